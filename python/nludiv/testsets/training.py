"""Training data from reviewed tests."""

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.formats.messages import NO_CALL
from nludiv.formats.sources import Source
from nludiv.masking import Masking
from nludiv.tables.options import Reading
from nludiv.testsets import calls, states
from nludiv.testsets.refresh import excluded_keys
from nludiv.utterances.candidates import with_identity
from nludiv.utterances.schema import LABELS

_COLUMNS = (*LABELS, "slot_roles", "calls", "reply", "request", "context")


def for_training(tests: pl.DataFrame) -> pl.DataFrame:
    """The texts and labels of the checked tests, without the columns that only a review needs."""
    # A corrected intent whose domain was left alone takes the domain of that intent's other tests.
    known = tests.with_columns(states.domains(tests))
    usual = states.usual_domain_of(known["intent"], known)
    is_doubtful = known["domain"].is_null() & tests["domain"].is_not_null()
    checked = known.with_columns(
        _fitting_replies(tests),
        domain=pl.when(is_doubtful).then(usual).otherwise("domain"),
        _is_doubtful=is_doubtful,
    ).filter(states.of(tests).is_in(states.CHECKED))
    if unknown := checked.filter("_is_doubtful")["domain"].null_count():
        runtime.notice(
            "tests that are written with no domain, because no other test shows the domain of their"
            " corrected intent",
            count=unknown,
        )
    if checked.is_empty():
        raise InputError("no test is checked, so there is no training data; review the tests first")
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


def without_texts_of(tests: pl.DataFrame, exclude: Source, reading: Reading) -> pl.DataFrame:
    """The tests whose texts are not in `exclude`. Either side may be masked or not."""
    masking = Masking()
    keys = with_identity(masking(tests.select(LABELS)))["key"]
    left = tests.filter(~keys.is_in(excluded_keys(exclude, reading, masking).implode()).fill_null(False))
    if left.is_empty():
        raise InputError("every checked test is among the excluded texts, so there is no training data")
    return left
