"""Figures for each intent and slot, and for requests that are out of scope.

Each outcome counts by its `weight`. A test with several answers has several outcomes, of which one
`is_first`.
"""

import numpy as np
import polars as pl

SCORES, MEANS = ("precision", "recall", "f1"), ("macro", "weighted")
_STEPS = 20
_TESTS = pl.col("is_first").sum().cast(pl.Int64).alias("tests")


def pairs(outcomes: pl.DataFrame, prefix: str = "") -> pl.DataFrame:
    """The cells of the confusion matrix: `intent`, `predicted`, `tests` and `weight`, the largest first."""
    predicted = pl.col("baseline_intent" if prefix else "predicted_intent").alias("predicted")
    cells = outcomes.filter(pl.col("weight") > 0).group_by("intent", predicted, "is_outside")
    found = cells.agg(_TESTS, pl.sum("weight"))
    return found.drop_nulls("intent").sort("weight", "intent", "predicted", descending=[True, False, False])


def _scores(parts: list[pl.DataFrame], key: pl.Expr) -> pl.DataFrame:
    """Precision, recall and F1 from sums of `weight`, `given` and `right`. As in scikit-learn, 0/0 is 0."""
    table = pl.concat(parts, how="diagonal_relaxed").drop_nulls("name").group_by(key.alias("key"))
    weight, given, right = (pl.col(name).sum().round(9) for name in ("weight", "given", "right"))
    return (
        table.agg(
            pl.col("name").first(),
            pl.sum("tests", "weight"),
            precision=(right / given).fill_nan(0.0),
            recall=(right / weight).fill_nan(0.0),
            f1=2 * right / (weight + given),
        )
        .drop("key")
        .sort(pl.col("weight") == 0, "f1", -pl.col("weight"), "name")
    )


def intent_scores(pairs: pl.DataFrame) -> pl.DataFrame:
    """`name`, `tests`, `precision`, `recall` and `f1` of each intent in a test or a prediction."""
    right = pl.col("weight") * pl.col("intent").eq_missing(pl.col("predicted"))
    parts = [
        pairs.select("tests", "weight", name="intent", right=right),
        pairs.select(name="predicted", given="weight"),
    ]
    return _scores(parts, pl.col("name"))


def slot_scores(outcomes: pl.DataFrame) -> pl.DataFrame:
    """Precision, recall and F1 of each slot name. A wrong value is both a missed slot and an extra one."""
    counted = outcomes.filter(pl.col("weight") > 0)
    slots, errors = (
        counted.select(name, "weight", "is_first")
        .explode(name, empty_as_null=False)
        .unnest(name)
        .group_by("name")
        for name in ("slots", "slot_errors")
    )
    missed, extra = (
        (pl.col(side).is_not_null() * pl.col("weight")).sum() for side in ("expected", "predicted")
    )
    parts = [
        slots.agg(_TESTS, pl.sum("weight")).sort("name").with_columns(given="weight", right="weight"),
        errors.agg(given=extra - missed, right=-missed).sort("name"),
    ]
    return _scores(parts, pl.col("name").str.to_lowercase())


def mean(scores: pl.DataFrame, kind: str, name: str) -> float | None:
    """The macro or the weighted mean of a column of scores, or None where there are no tests."""
    weights = scores["weight"].to_numpy() if kind == "weighted" else None
    return float(np.average(scores[name].to_numpy(), weights=weights)) if scores["weight"].sum() else None


def table_of_means(tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Both means of all scores, for each of some named tables that has tests."""
    rows = [
        (title, kind, *(mean(scores, kind, name) for name in SCORES))
        for title, scores in tables.items()
        for kind in MEANS
        if scores["weight"].sum()
    ]
    schema = {"of": pl.String, "mean": pl.String} | dict.fromkeys(SCORES, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def _share(is_right: pl.Expr, among: pl.Expr, weight: pl.Expr) -> pl.Expr:
    return ((weight * (is_right & among)).sum() / (weight * among).sum()).fill_nan(None)


def scope(pairs: pl.DataFrame) -> dict[str, float | None]:
    """The accuracy on the tests that are in scope, and the recall of the others (Larson et al. 2019)."""
    is_right, is_outside = pl.col("intent").eq_missing(pl.col("predicted")), pl.col("is_outside")
    return pairs.select(
        in_scope_accuracy=_share(is_right, ~is_outside, pl.col("weight")),
        out_of_scope_recall=_share(is_right, is_outside, pl.col("weight")),
    ).row(0, named=True)


def over_thresholds(outcomes: pl.DataFrame) -> pl.DataFrame:
    """Accuracy and the share answered at a range of confidence thresholds. Empty without confidences."""
    tests = outcomes.filter(pl.col("weight") > 0).drop_nulls("intent")
    ceiling = tests.select(pl.col("confidence").filter(pl.col("confidence").is_finite()).max()).item()
    steps = pl.Series(np.arange(_STEPS + 1) * max(1, np.ceil(ceiling or 0)) / _STEPS)
    # Tests are counted by the number of thresholds that they reach, so that each is looked at once.
    reached = steps.search_sorted(tests["confidence"].fill_null(float("inf")), side="right")
    is_right = pl.col("intent").eq_missing(pl.col("top_intent")).alias("is_right")
    groups = tests.group_by(reached.alias("reached"), is_right, "is_outside").agg(pl.sum("weight"))
    table = steps.to_frame("threshold").with_row_index("step").join(groups, how="cross")
    is_answered, is_outside, weight = (
        pl.col("step") < pl.col("reached"),
        pl.col("is_outside"),
        pl.col("weight"),
    )
    passes = pl.when(is_answered).then("is_right").otherwise(is_outside)
    found = table.group_by("threshold").agg(
        intent_accuracy=_share(passes, weight > 0, weight),
        in_scope_accuracy=_share(passes, ~is_outside, weight),
        out_of_scope_recall=_share(passes, is_outside, weight),
        answered_accuracy=_share(pl.col("is_right"), is_answered, weight),
        answered=_share(is_answered, weight > 0, weight),
    )
    return found.sort("threshold").head(0 if ceiling is None else len(steps))
