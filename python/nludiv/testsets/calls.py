"""Tests of tool calls, whose `intent` and `slots` follow from their `calls`."""

import polars as pl

from nludiv.formats.labels import calls_in, requests_in
from nludiv.tables import cells
from nludiv.utterances import annotation


def labels_of(texts: pl.Series, calls: pl.Series) -> pl.DataFrame:
    """The `intent` and the `slots` that some calls stand for, and the `calls` in nludiv's own spelling."""
    found = calls_in(calls)
    given = {"text": texts, "slots": found["slots"].fill_null("[]")}
    slots = annotation.parse(given, "plain", is_labelled=True)["slots"]
    return pl.DataFrame({"intent": found["name"], "slots": slots, "calls": found["calls"]})


def relabelled(tests: pl.DataFrame) -> pl.DataFrame:
    """Set each test's intent and slots from its `calls`. Tests without calls are unchanged."""
    if "calls" not in tests:
        return tests
    labels = labels_of(tests["text"], tests["calls"])
    return tests.with_columns(own.zip_with(labels["calls"].is_not_null(), tests[own.name]) for own in labels)


def column(tests: pl.DataFrame, name: str) -> pl.Series:
    """A column as text. It is empty if the tests lack it."""
    return cells.trimmed(tests.get_column(name, default=pl.Series(name, dtype=pl.String).clear(tests.height)))


def histories(tests: pl.DataFrame) -> pl.Series:
    """A hash of each test's request, or else of the turns before it, however their JSON is spaced."""
    before = requests_of(tests).fill_null(column(tests, "context"))
    return before.str.replace_all(r"\s+", "").fill_null("").hash()


def requests_of(tests: pl.DataFrame) -> pl.Series:
    """Each test's `request` as OpenAI's chat completions take it, or null if it has none."""
    return requests_in(column(tests, "request"))["request"]


def step_numbers(tests: pl.DataFrame) -> pl.Series:
    """Each row's step within its turn, from 1. A row without a step number counts as step 1."""
    numbers = column(tests, "step").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
    return (
        numbers.fill_null(1)
        if "calls" in tests
        else pl.ones(tests.height, pl.Int64, eager=True).alias("step")
    )
