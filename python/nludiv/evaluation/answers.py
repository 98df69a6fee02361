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
from nludiv.evaluation import masked
from nludiv.evaluation.joining import join
from nludiv.evaluation.words import TEST as TEST
from nludiv.sampling import design
from nludiv.utterances.candidates import Pool, with_identity
from nludiv.utterances.schema import SCHEMA

PART = "answered_part"
"""The column that says for what part of its test's traffic an answer stands."""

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
    # A test that has no traffic left in the log keeps one answer.
    rows = rows.sort(TEST, -pl.col("count"), maintain_order=True).filter(
        (pl.col("count") > 0) | pl.col(TEST).is_first_distinct()
    )
    return rows.with_columns((pl.col("count") / pl.col("count").sum().over(TEST)).fill_nan(1.0).alias(PART))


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
    """The tests and each side's answers, row beside row, with a row for each pair of answers to a test.

    The last table has each row's `TEST` and `PART`. A test's first row has the commonest answers.
    """
    rows = tests.select(pl.int_range(pl.len(), dtype=pl.UInt32).alias(TEST), pl.lit(1.0).alias(PART))
    if not any(TEST in side for side in sides):
        return tests, list(sides), rows
    for at, side in enumerate(sides):
        own = side if TEST in side else side.with_row_index(TEST).with_columns(pl.lit(1.0).alias(PART))
        own = own.select(TEST, own=PART).with_row_index(str(at))
        rows = rows.join(own, TEST, maintain_order="left_right")
        rows = rows.with_columns(pl.col(PART) * pl.col("own")).drop("own")
    lined = [side.drop(TEST, PART, strict=False)[rows[str(at)]] for at, side in enumerate(sides)]
    return tests[rows[TEST]], lined, rows.select(TEST, PART)
