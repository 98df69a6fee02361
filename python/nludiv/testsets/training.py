"""Training data from reviewed tests."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.formats.json_document import loaded
from nludiv.formats.labels import requests_in
from nludiv.formats.messages import NO_CALL
from nludiv.formats.sources import Source
from nludiv.masking import Masking
from nludiv.tables.files import PathLike
from nludiv.tables.options import Reading
from nludiv.testsets import calls, states
from nludiv.testsets.refresh import read_excluded
from nludiv.utterances.candidates import with_identity
from nludiv.utterances.schema import LABELS

_COLUMNS = (*LABELS, "slot_roles", "calls", "reply", "request", "context")


def for_training(tests: pl.DataFrame, is_excluded: pl.Series) -> pl.DataFrame:
    """The texts and labels of the checked tests, without the columns that only a review needs."""
    is_checked = states.of(tests).is_in(states.CHECKED)
    if not is_checked.any():
        raise InputError("no test is checked, so there is no training data; review the tests first")
    if not (is_checked & ~is_excluded).any():
        raise InputError(
            "every checked test shares its text or its dialogue with ",
            Option("exclude"),
            ", so there is no training data. Pick the tests from another part of the log",
        )
    # A corrected intent whose domain was left alone takes the domain of that intent's other tests.
    known = tests.with_columns(states.domains(tests))
    usual = states.usual_domain_of(known["intent"], known)
    is_doubtful = known["domain"].is_null() & tests["domain"].is_not_null()
    checked = known.with_columns(
        _fitting_replies(tests),
        domain=pl.when(is_doubtful).then(usual).otherwise("domain"),
        _is_doubtful=is_doubtful,
    ).filter(is_checked & ~is_excluded)
    if unknown := checked.filter("_is_doubtful")["domain"].null_count():
        runtime.notice(
            "tests that are written with no domain, because no other test shows the domain of their"
            " corrected intent",
            count=unknown,
        )
    own = checked.select(pl.selectors.by_name(_COLUMNS, require_all=False))
    return own.select(cells for cells in own if cells.count() or cells.name in LABELS)


def _fitting_replies(tests: pl.DataFrame) -> pl.Series:
    """The logged reply of each test in which the model rightly called no tool.

    In any other test, the reply follows a call, so it is not the answer to the test's own request.
    """
    guess = calls.column(tests, "guessed_intent").fill_null(NO_CALL)
    is_fitting = (
        calls.column(tests, "calls").is_not_null() & (tests["intent"] == NO_CALL) & (guess == NO_CALL)
    )
    return calls.column(tests, "reply").set(~is_fitting.fill_null(False), None)


def are_excluded(tests: pl.DataFrame, exclude: Source, reading: Reading) -> pl.Series:
    """Whether each test has a text that is in `exclude`. Either side may be masked or not.

    A test with earlier turns is also excluded if its dialogue has a row in `exclude`, since those turns may
    hold that row with its answer.
    """
    masking = Masking()
    excluded = read_excluded(exclude, reading, masking)
    keys = with_identity(masking(tests.select(LABELS)))["key"]
    has_text = keys.is_in(excluded["key"].implode()).fill_null(False)
    dialogues = masking.ids(excluded["dialogue_id"].unique()).append(excluded["dialogue_id"].unique())
    has_dialogue = calls.column(tests, "dialogue_id").is_in(dialogues.implode()).fill_null(False)
    has_history = calls.column(tests, "context").is_not_null() | (calls.step_numbers(tests) > 1)
    return has_text | (has_dialogue & has_history)


def with_tools(tests: pl.DataFrame, tools: PathLike | Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Tests of calls, with these tools in each request that has none."""
    if "calls" not in tests:
        raise InputError(Option("tools"), " is for tests of tool calls, and these tests have no `calls`")
    given = loaded(tools)
    asked = json.dumps(given if isinstance(given, dict) else {"tools": given})
    listed = json.loads(requests_in(pl.Series([asked]))["request"][0] or "{}").get("tools")
    if not listed:
        raise InputError(Option("tools"), " must be a list of tools, each with a name")
    requests = []
    for text, request in zip(tests["text"], calls.requests_of(tests), strict=True):
        own = json.loads(request) if request else {"messages": [{"role": "user", "content": text}]}
        requests.append(json.dumps({"tools": listed} | own, ensure_ascii=False))
    return tests.with_columns(request=pl.Series(requests))
