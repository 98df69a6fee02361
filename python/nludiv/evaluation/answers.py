"""A log as the predictions for a sample, where it answers one utterance in several ways.

A test of a sample stands for all the traffic of its utterance. So each answer counts by its part of that
traffic. The commonest alone would hide the mistakes that a model makes only now and then.
"""

from collections.abc import Sequence

import polars as pl

from nludiv.dialogues.requests import Requests
from nludiv.evaluation import masked
from nludiv.evaluation.joining import join
from nludiv.sampling import design
from nludiv.utterances.candidates import ids, with_identity

TEST, PART = "answered_test", "answered_part"
"""The columns that say which test an answer is for, and for what part of its traffic."""


def of(
    tests: pl.DataFrame, predictions: pl.DataFrame, name: str, threshold: float | None, log: Requests | None
) -> pl.DataFrame:
    """The predictions in the order of the tests, masked as they are.

    If a test of a sample has several answers, each has a row, the commonest first, and all rows have `TEST`
    and `PART`. A test from dialogues stands for its situation alone, and has one answer.
    """
    several = _several(tests, predictions, threshold) if design.is_sample(tests) else None
    if several is None or several.is_empty():
        return masked.like_the_tests(tests, join(tests, predictions, name, log))
    rest = tests.with_row_index(TEST).join(several, TEST, "anti", maintain_order="left")
    if rest.height:
        single = join(rest.drop(TEST), predictions, name, log).with_columns(
            rest[TEST], pl.lit(1.0).alias(PART)
        )
        several = pl.concat([single, several], how="diagonal").sort(TEST, maintain_order=True)
    return masked.like_the_tests(tests[several[TEST]], several)


def _several(tests: pl.DataFrame, predictions: pl.DataFrame, threshold: float | None) -> pl.DataFrame:
    """The answers to the tests that have more than one. Those on two sides of the `threshold` differ."""
    wanted = tests.with_row_index(TEST).filter(pl.col("key").is_unique())
    if "id" in wanted:
        # A test from dialogues has the id of its situation, and not that of its text.
        wanted = wanted.filter(ids(wanted["key"]).eq_missing(wanted["id"]))
    labels = masked.masking_of(tests)(predictions.select("text", "domain", "intent", "slots"))
    apart = [predictions[name] for name in ("retrieval_intent", "slot_roles", "calls") if name in predictions]
    if threshold is not None and "confidence" in predictions:
        apart.append(predictions["confidence"] < threshold)
    rows = (
        with_identity(labels)
        .with_row_index("row")
        .with_columns(predictions["count"], *apart, raw=predictions["text"])
    )
    rows = rows.filter(pl.col("count") > 0).join(wanted.select(TEST, "key"), "key")
    slots = pl.col("slots").list.eval(pl.element().struct["name"] + "=" + pl.element().struct["value"])
    answer = [TEST, "domain", "intent", "values", *(column.name for column in apart)]
    found = (
        rows.with_columns(values=slots.list.sort().list.join("\0").str.to_lowercase())
        .sort("raw", "row")
        .group_by(answer)
        .agg(pl.col("row").first(), pl.col("count").sum())
        .filter(pl.len().over(TEST) > 1)
        .sort(TEST, -pl.col("count").cast(pl.Float64), *answer[1:])
        .with_columns((pl.col("count") / pl.col("count").sum().over(TEST)).alias(PART))
    )
    return predictions.drop("id", "source_id", strict=False)[found["row"]].hstack(found.select(TEST, PART))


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
