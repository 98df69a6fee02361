"""From a dialogue log to tests of the requests that failed in it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.settings import taking
from nludiv.dialogues import requests
from nludiv.dialogues.reading import Reading, load
from nludiv.dialogues.requests import TURN
from nludiv.dialogues.steps import Steps
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement import Scores, labelling
from nludiv.failures.defaults import SIZE
from nludiv.formats.sources import Source
from nludiv.selection.options import SETTINGS, FailureOptions, Options
from nludiv.selection.pipeline import Pipeline
from nludiv.selection.results import Selection
from nludiv.selection.select import run
from nludiv.tables.columns import Columns
from nludiv.tables.vocabulary import ROLES
from nludiv.testsets.states import LOG_HAS_SLOTS
from nludiv.utterances import whole_dialogues
from nludiv.utterances.reading import UtteranceReader, empty_error
from nludiv.utterances.schema import free_name

_TURN = ["dialogue_id", "turn", "user", "system", "label", "status", "status_from", "reason"]
_ADDED = ["review", "guessed_intent", "next_try", "reply", "dialogue", "context"]

_REACH, _LONGEST_LINE = 10, 600


@taking(SETTINGS.values(), but=["fraction"])
def select_failures(
    source: Source,
    model: Any = None,
    *,
    size: int = SIZE,
    fallbacks: Sequence[str] = (),
    threads: int | None = None,
    **options: Unpack[FailureOptions],
) -> Selection:
    """Select `size` diverse tests from the turns that users reformulated or abandoned.

    Statuses are found as in `engagement.score`. Each test has the assistant's `reply`, the user's `next_try`
    and the `dialogue` around it. Its labels are the old model's guesses, so `review` says "to check". Tests
    in `keep` count toward `size`.

    >>> log = [
    ...     {"dialogue_id": 1, "user": "lights pls", "system": "Sorry, I didn't understand."},
    ...     {"dialogue_id": 1, "user": "turn on the lights", "system": "The lights are on."},
    ... ]
    >>> select_failures(log, size=1).tests.select("text", "next_try", "review").rows()
    [('lights pls', 'turn on the lights', 'to check')]
    """
    picking = {name: value for name, value in options.items() if name not in Reading.__annotations__}
    reading: Any = {name: value for name, value in options.items() if name not in picking}
    chosen = Columns.of("log", reading.pop("columns", None))
    columns = {role: name for role, name in chosen.chosen.items() if role in ROLES["dialogues"]}
    of_requests, skip_bad = requests.columns_for(chosen), reading.get("skip_bad", False)
    with runtime.using(threads):
        pipeline = Pipeline(Options.of({**picking, "size": size, "skip_bad": skip_bad}))
        pipeline.reader = UtteranceReader(of_requests, {"skip_bad": skip_bad}, pipeline.method.weight_column)
        dialogues = load(source, Steps(), columns=columns, **reading)
        if not len(dialogues):
            raise empty_error(source)
        statuses = labelling.decide(dialogues, labelling.choose(model, fallbacks), to_find_failures=True)
        labelling.tell_of_unlabelled(statuses["status"], statuses["reason"])
        scores = Scores(dialogues, statuses, alpha=1)
        turns = scores.turns
        failed = _failed(turns.with_row_index(TURN), of_requests.chosen.values())
        log = requests.with_labels(_as_steps(failed, dialogues), of_requests)
        every_request = _every_request(dialogues, of_requests)
        if pipeline.masking.mask:
            # Masking learns from all the turns of a dialogue, and not only from the failed ones.
            lessons = whole_dialogues.lessons(every_request, dialogues, pipeline.masking)
            log = log.with_columns(lessons.gather(log[TURN]))
        has_slots = any(batch["slots"].list.len().sum() and "calls" not in batch for batch in every_request)
        del every_request  # It is as large as the log, and the picking needs the memory.
        pipeline.reader.completion = partial(_completed, dialogues, has_slots)
        result = run(pipeline, log)
        tests = result.tests
    first = ["id", "text", "domain", "intent", "slots", *_ADDED]
    tests = tests.select(pl.selectors.by_name(first, require_all=False), pl.exclude(first))
    summary = {"dialogues": len(dialogues), "turns": turns.height, "failed_turns": failed.height} | {
        f"labels_from_{origin}".replace("-", "_"): count
        for origin, count in scores.summary["labels"].items()
        if count
    }
    bad_rows = pl.concat([scores.bad_rows, result.bad_rows])
    summary |= result.summary | {"bad_rows": bad_rows.height}
    return replace(result, tests=tests, summary=summary, bad_rows=bad_rows, _log=dialogues.name)


def _failed(turns: pl.DataFrame, chosen: Collection[str]) -> pl.DataFrame:
    """The failed turns as a log of utterances. Of the empty columns, only the `chosen` ones stay."""
    is_request = (pl.col("status") != "N") & pl.col("user").is_not_null()
    follows = pl.col("dialogue_id").shift(-1) == pl.col("dialogue_id")
    failed = (
        turns.filter(is_request)
        .with_columns(
            pl.when(follows, pl.col("status") == "R").then(pl.col("user").shift(-1)).alias("__next__")
        )
        .filter(pl.col("status").is_in(["R", "A"]))
    )
    if failed.is_empty() and turns["status"].has_nulls():
        raise InputError(
            "some turns have no status, and none of the others failed, so there is nothing to select"
        )
    if failed.is_empty():
        raise InputError("no turn with any text was reformulated or abandoned, so there is nothing to select")
    others = failed.drop(*_TURN, "__next__")
    others = others.rename(lambda name: free_name(name, [*_ADDED, "guessed_domain", "text"]))
    # Of equal requests, the row that sorts first is shown, so one that has a next try comes first.
    log = failed.select(
        "dialogue_id", "turn", "status", "reason", next_try="__next__", reply="system", text="user"
    )
    filled = [column for column in others if column.count() or column.name in chosen]
    return log.hstack(filled)


def _as_steps(failed: pl.DataFrame, dialogues: Dialogues) -> pl.DataFrame:
    """In a log of tool calls, each step of a failed turn is a request, since any may be at fault."""
    rows = requests.Requests(dialogues).in_steps(failed, with_others=True)[0]
    return rows.select("next_try", pl.exclude("next_try"))


def _every_request(dialogues: Dialogues, columns: Columns) -> list[pl.DataFrame]:
    """All the turns as utterances, in batches."""
    reader, sheets = UtteranceReader(columns), requests.Requests(dialogues).sheets("the log", columns)
    return [reader.convert(sheet).table for sheet in sheets]


def _completed(dialogues: Dialogues, has_slots: bool, tests: pl.DataFrame) -> pl.DataFrame:
    """Tests with the `dialogue` around each, in which its own turn is marked, and with what a model gets."""
    turns, rows = dialogues.turns, tests[TURN]
    around = pl.int_ranges(pl.col("own") - _REACH, pl.col("own") + _REACH + 1)
    places = (
        rows.cast(pl.Int64).to_frame("own").with_row_index("test").with_columns(row=around).explode("row")
    )
    places = places.filter(pl.col("row").is_between(0, turns.height - 1))
    is_near = dialogues.numbers[places["row"]] == dialogues.numbers[places["own"]]
    near = places.hstack(turns.select("user", "system")[places["row"]]).filter(is_near)
    user = pl.when(pl.col("row") == pl.col("own")).then(pl.lit("USER: ")).otherwise(pl.lit("user: "))
    spoken = pl.concat_str(
        user + requests.shortened("user", _LONGEST_LINE),
        "assistant: " + requests.shortened("system", _LONGEST_LINE),
        separator="\n",
        ignore_nulls=True,
    )
    each = near.group_by("test").agg(dialogue=spoken.str.join("\n")).sort("test")
    if has_slots:
        tests = tests.with_columns(pl.lit("yes").alias(LOG_HAS_SLOTS))
    return requests.Requests(dialogues).completed(
        tests.with_columns(each["dialogue"], requests.context(turns, rows))
    )
