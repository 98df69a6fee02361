"""Judging tool calls as calls. The rules of the comparison are in `rust/core/src/calls/compare.rs`."""

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.formats.messages import NO_CALL
from nludiv.tables import cells
from nludiv.testsets import calls, states

NO_CALLS = "[]"


def as_judged(tests: pl.DataFrame) -> pl.DataFrame:
    """Tests with the labels of their calls.

    Where a person corrected the intent or the slots and not the calls, that correction is the test.
    """
    if "calls" not in tests:
        return tests
    is_emptied = tests["calls"].is_null() & calls.column(tests, "guessed_calls").is_not_null()
    for text in tests["text"].filter(is_emptied & tests["review"].is_in(states.CHECKED)).head(1):
        raise InputError(
            f"the `calls` of the test {text[:80]!r} were emptied; write [] if nothing should be called"
        )
    is_relabelled = states.is_relabelled(tests) & tests["calls"].is_not_null()
    if count := int(is_relabelled.sum()):
        runtime.notice(
            "tests that are judged by their intent and slots, since those were corrected and `calls` was not",
            count=count,
        )
    own = (
        tests["calls"]
        .set(is_relabelled, None)
        .set(is_relabelled & tests["intent"].eq_missing(NO_CALL), NO_CALLS)
    )
    judged = calls.relabelled(tests.with_columns(own))
    if "guessed_calls" not in tests and (count := int((judged["intent"] != tests["intent"]).sum())):
        runtime.notice("tests whose intent is ignored, since their `calls` name other tools", count=count)
    return judged


def predicted_calls(predicted: pl.DataFrame) -> pl.Series:
    """A model's calls. A missing intent or `no_call` gives `[]`. Another intent without calls gives null."""
    is_none = predicted["intent"].is_null() | (predicted["intent"] == NO_CALL)
    return calls.column(predicted, "calls").set(is_none, NO_CALLS)


def errors(tests: pl.DataFrame, predicted: pl.DataFrame) -> pl.DataFrame:
    """For each `row` in which both sides have calls: the `error` in words, and the `slot_errors`."""
    table = tests.select(
        "text",
        "calls",
        calls.requests_of(tests),
        also_right=cells.as_json(calls.column(tests, "also_right")),
        predicted=predicted["calls"],
    )
    table = table.with_row_index("row").drop_nulls(["calls", "predicted"])
    words, slots = _core.call_errors(table, runtime.job())
    lists = slots.group_by("row").agg(slot_errors=pl.struct("name", "expected", "predicted"))
    found = words.with_row_index("row").join(lists, "row", "left", maintain_order="left")
    return found.with_columns(table["row"], pl.col("slot_errors").fill_null([]))
