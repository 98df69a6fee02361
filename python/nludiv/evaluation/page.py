"""What the report of an evaluation shows beside the result's own tables."""

from typing import Any

import polars as pl

from nludiv.report import charts

_IN_THE_MATRIX = 30
_CURVES = {
    "in_scope_accuracy": "in-scope accuracy",
    "out_of_scope_recall": "out-of-scope recall",
    "answered": "answered",
    "answered_accuracy": "right when answered",
}


def context(failures: pl.DataFrame, pairs: pl.DataFrame, thresholds: pl.DataFrame) -> dict[str, Any]:
    """The template's variables. The last column of `failures` is what each counts for.

    `pairs` has the cells of the confusion matrix.
    """
    kinds = pl.col("error").str.split(", ")
    if "calls" in failures:
        # The errors of calls quote their values, so that few would be alike.
        kinds = pl.concat_list(pl.col("error").str.extract(r"^(.*?)(?: is | are |$)"))
    each = failures.select(kinds, count=pl.last()).explode("error", empty_as_null=False).drop_nulls()
    counts = each.group_by("error").agg(pl.col("count").sum().round().cast(pl.Int64))
    commonest = counts.sort("count", "error", descending=[True, False]).head(12)
    by_intent = failures.group_by("intent").agg(
        count=pl.col(failures.columns[-1]).sum().round().cast(pl.Int64)
    )
    intents = by_intent.sort("count", "intent", descending=[True, False]).head(12).rows()
    return {
        "kinds": commonest.rows(),
        "intents": intents,
        "matrix": _matrix(pairs),
        "curves": _curves(thresholds),
    }


def _matrix(pairs: pl.DataFrame) -> dict[str, Any] | None:
    """The confusion matrix of the most confused intents, in an order that puts each pair side by side.

    A last column has the predictions of any other intent, and of none.
    """
    wrong = pairs.filter(pl.col("intent").ne_missing(pl.col("predicted")))
    if wrong.is_empty():
        return None
    every = pl.concat([pairs["intent"], pairs["predicted"]]).drop_nulls().unique().sort()
    names: list[str] = []
    for pair in wrong.select("intent", "predicted").head(20 * _IN_THE_MATRIX).rows():
        new = [name for name in pair if name is not None and name not in names]
        if len(names) + len(new) <= _IN_THE_MATRIX:
            at = next((names.index(name) + 1 for name in pair if name in names), len(names))
            names[at:at] = new
    if len(every) <= _IN_THE_MATRIX:
        names += [name for name in every if name not in names]
    counts = {name: [0] * (len(names) + 1) for name in names}
    shown = pairs.filter(pl.col("intent").is_in(names)).select(
        "intent", "predicted", pl.col("weight").round().cast(pl.Int64)
    )
    for intent, predicted, tests in shown.rows():
        counts[intent][names.index(predicted) if predicted in counts else -1] += tests
    return {"names": names, "rows": [row for row in counts.items() if any(row[1])], "intents": len(every)}


def _curves(thresholds: pl.DataFrame) -> dict[str, Any] | None:
    series = {
        title: thresholds.select("threshold", name).drop_nulls().rows()
        for name, title in _CURVES.items()
        if thresholds[name].count()
    }
    if not series:
        return None
    ticks = {step: f"{step:g}" for step in charts.evenly_spaced(thresholds["threshold"].to_list())}
    return charts.lines(dict(series), ticks, ".0%", from_zero=True)
