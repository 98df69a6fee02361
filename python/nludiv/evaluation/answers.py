"""The answers that a table of predictions gives to each test.

A test that was picked from a log stands for all the rows with its words, and those may be answered in several
ways. Then the commonest answer counts. In a sample, each answer counts by its part of the traffic instead,
since the commonest alone would hide the mistakes that a model makes only now and then.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nludiv.base.errors import InputError
from nludiv.dialogues.requests import Requests
from nludiv.dialogues.steps import TOOLS
from nludiv.evaluation import masked
from nludiv.evaluation.joining import Wanted, join
from nludiv.evaluation.words import TEST as TEST
from nludiv.sampling import design
from nludiv.testsets import calls, guesses, states
from nludiv.utterances.candidates import Pool, with_identity
from nludiv.utterances.schema import SCHEMA

PART = "answered_part"
"""The column that says for what part of its test's traffic an answer stands."""

_AT_ONCE = 10_000
_VALUES = pl.col("slots").list.eval(pl.element().struct["name"] + "=" + pl.element().struct["value"])
_BESIDE_THE_LABELS = pl.selectors.by_name(
    "retrieval_intent", "slot_roles", "calls", "is_under", require_all=False
)


def of(
    tests: pl.DataFrame, predictions: pl.DataFrame, name: str, threshold: float | None, log: Requests | None
) -> pl.DataFrame:
    """The predictions in the order of the tests, masked as they are.

    If a test of a sample has several answers, each has a row, the commonest first, and all rows have `TEST`
    and `PART`. Answers on two sides of the `threshold` differ.
    """
    rows = join(tests, predictions, name, log)
    if rows.height == tests.height:
        return masked.like_the_tests(tests, rows, log).drop(TEST)
    if threshold is not None and "confidence" in rows:
        rows = rows.with_columns(is_under=pl.col("confidence") < threshold)
    rows = _merged(rows, "text")
    rows = _merged(masked.like_the_tests(tests[rows[TEST]], rows, log))
    for text in tests["text"].gather(
        rows.filter(pl.col(TEST).is_duplicated(), ~pl.col("may_differ"))[TEST][:1]
    ):
        raise InputError(
            f"the {name} disagree about {text!r}, which they have more than once; give each row an id of"
            " its own that its test has too, or keep only the row that should count"
        )
    if not design.is_sample(tests):
        return _commonest(rows).drop(TEST)
    rows = _own_answers(tests, rows)
    # A test that has no traffic left in the log keeps one answer.
    rows = rows.sort(TEST, -pl.col("count"), maintain_order=True).filter(
        (pl.col("count") > 0) | pl.col(TEST).is_first_distinct()
    )
    return rows.with_columns((pl.col("count") / pl.col("count").sum().over(TEST)).fill_nan(1.0).alias(PART))


def _own_answers(tests: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Keep only a test's own logged answer, if the predictions have it.

    A test in a sample is one request with one answer. If the predictions are the log that it was drawn from,
    that answer is recognised by having the test's guessed labels and exactly its count.
    """
    if design.RANKED not in tests:
        return rows
    own = tests[rows[TEST]]
    logged = guesses.labels(own, guesses.GUESSED) if guesses.are_carried(own).all() else own
    ours, theirs = (states.spelled_slots(side).str.to_lowercase() for side in (logged, rows))
    is_own = (own["count"] == rows["count"]) & logged["intent"].eq_missing(rows["intent"]) & (ours == theirs)
    return (
        rows.with_columns(is_own=is_own)
        .filter(pl.col("is_own") | ~pl.col("is_own").any().over(TEST))
        .drop("is_own")
    )


def for_log(
    log: pl.DataFrame, predictions: pl.DataFrame, ours: Requests | None, theirs: Requests | None
) -> pl.DataFrame:
    """A prediction for each raw row of a log.

    `ours` holds the dialogues of the log, and `theirs` those of the predictions. Either may be None.
    """
    is_in_order = predictions.height == log.height and (predictions["text"] == log["text"]).all()
    if is_in_order and calls.step_numbers(predictions).equals(calls.step_numbers(log)):
        return predictions
    tests = with_identity(log.drop(TOOLS, strict=False))
    predictions, found = Wanted(tests.clear()).with_keys(predictions), []
    # The requests of dialogues are long, so few are completed at once.
    for some in tests.iter_slices(_AT_ONCE if ours else max(1, tests.height)):
        some = ours.completed(some) if ours else some
        own = of(some, predictions, "predictions", None, theirs)
        found.append(own.drop(pl.selectors.starts_with("given_")))
    return pl.concat(found, how="diagonal_relaxed")


def _merged(rows: pl.DataFrame, *more: str) -> pl.DataFrame:
    """One row for each answer to a test, with the `count` of all. It is the same whatever the rows' order."""
    rows = rows.with_columns(values=_VALUES.list.sort().list.join("\0").str.to_lowercase())
    answer = rows.select(TEST, "domain", "intent", "values", _BESIDE_THE_LABELS, *more).columns
    rows = rows.with_columns(pl.col("count").sum().over(answer))
    order = rows.select(
        *answer, pl.selectors.by_name("text", "confidence", require_all=False) - pl.selectors.by_name(answer)
    ).columns
    return (
        rows.sort(order, nulls_last=True, maintain_order=True)
        .unique(answer, keep="first", maintain_order=True)
        .drop("values")
    )


def _commonest(rows: pl.DataFrame) -> pl.DataFrame:
    """For each test, the answer that `select` would take as its label."""
    pool = Pool.of([rows.select(*SCHEMA)])
    taken = pool.rows_of(np.arange(len(pool.candidates), dtype=np.uint32))
    values = _VALUES.list.join("\0").str.to_lowercase()
    ranks = with_identity(rows.select(*SCHEMA)).join(
        taken.select("key", wanted_pattern="pattern_key", wanted=values), "key", "left", maintain_order="left"
    )
    ranks = ranks.select(
        rows[TEST],
        other=pl.col("pattern_key") != pl.col("wanted_pattern"),
        less=values != pl.col("wanted"),
        rarer=-pl.col("count"),
    )
    best = (
        ranks.with_row_index("row")
        .sort(pl.exclude("row"), "row")
        .unique(TEST, keep="first", maintain_order=True)
    )
    return rows[best["row"]]


def lined_up(
    tests: pl.DataFrame, sides: Sequence[pl.DataFrame]
) -> tuple[pl.DataFrame, list[pl.DataFrame], pl.DataFrame]:
    """The tests and each model's answers in matching rows, and a table of each row's `TEST` and `PART`.

    If a test has several answers, its traffic is cut wherever either model's answer changes. For example,
    parts of 0.7 and 0.3 against 0.6 and 0.4 give three rows: 0.6, 0.1 and 0.3. A test's first row has the
    commonest answers.
    """
    rows = tests.select(pl.int_range(pl.len(), dtype=pl.UInt32).alias(TEST), pl.lit(1.0).alias(PART))
    if not any(TEST in side for side in sides):
        return tests, list(sides), rows
    starts = [
        (side if TEST in side else rows).select(
            TEST, start=(pl.col(PART).cum_sum() - pl.col(PART)).over(TEST).round(12)
        )
        for side in sides
    ]
    cuts = pl.concat(starts).unique().sort(TEST, "start")
    cuts = cuts.with_columns(
        (pl.col("start").shift(-1, fill_value=1) - pl.col("start")).over(TEST).alias(PART)
    )
    lined = []
    for side, own in zip(sides, starts, strict=True):
        places = cuts.join(
            own.with_row_index().unique([TEST, "start"], keep="first"),
            [TEST, "start"],
            "left",
            maintain_order="left",
        )
        lined.append(side.drop(TEST, PART, strict=False)[places["index"].forward_fill()])
    return tests[cuts[TEST]], lined, cuts.select(TEST, PART)
