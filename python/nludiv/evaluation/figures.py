"""An evaluation's rates as people read them: with their full names, and with differences in points."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from nludiv.report.charts import Estimate, Intervals
from nludiv.report.wording import points

TITLES = {
    "intent_accuracy": "intent accuracy",
    "irer": "share with any error (IRER)",
    "ser": "slot error rate (SER)",
    "semer": "semantic error rate (SemER)",
    "in_scope_accuracy": "in-scope accuracy",
    "out_of_scope_recall": "out-of-scope recall",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
}
_DIFFERENCE = ("difference", "difference_low", "difference_high")
_OF_SLOTS = ("irer", "ser", "semer")
_DETAILS = ("macro_f1", "weighted_f1")


@dataclass(frozen=True)
class Figure:
    """One rate, with what a sample or a baseline adds to it. The fields are the columns of `production`."""

    rate: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    baseline: float | None = None
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None

    @property
    def title(self) -> str:
        return TITLES[self.rate]

    @property
    def spelled(self) -> str:
        """Such as "97.9% (96.5% to 98.8%), baseline 95.0%, +2.9 points (+1.1 to +4.6)"."""
        style, parts = ".3f" if self.rate in _DETAILS else ".1%", []
        if self.estimate is not None:
            interval = "" if self.low is None else f" ({self.low:{style}} to {self.high:{style}})"
            parts.append(f"{self.estimate:{style}}{interval}")
        if self.baseline is not None:
            parts.append(f"baseline {self.baseline:{style}}")
        if (
            self.difference is not None
            and self.difference_low is not None
            and self.difference_high is not None
        ):
            change, low, high = points(self.difference, self.difference_low, self.difference_high, "+")
            parts.append(f"{change} points ({low} to {high})")
        return ", ".join(parts)


def main(
    summary: Mapping[str, Any], production: pl.DataFrame | None, has_slots: bool, details: bool
) -> list[Figure]:
    """An evaluation's rates. Those that count slot errors are left out where there are no slots."""
    estimated = {} if production is None else {row["rate"]: Figure(**row) for row in production.to_dicts()}
    found = []
    for name in TITLES:
        if (name in _OF_SLOTS and not has_slots) or (name in _DETAILS and not details):
            continue
        if name in estimated:
            found.append(estimated[name])
        elif summary.get(name) is not None:
            found.append(Figure(name, summary[name], baseline=summary.get(f"baseline_{name}")))
    return found


def by_group(groups: pl.DataFrame, has_slots: bool) -> pl.DataFrame:
    """`Evaluation.groups` with a row for each group, and its main rates in words."""
    rates = ["intent_accuracy", "irer"] if has_slots else ["intent_accuracy"]
    rows = []
    for (column, value, tests), own in groups.group_by("column", "value", "tests", maintain_order=True):
        figures = [Figure(**row) for row in own.drop("column", "value", "tests").to_dicts()]
        spelled = {figure.title: figure.spelled for figure in figures if figure.rate in rates}
        rows.append({"column": column, "value": value, "tests": tests, **spelled})
    return pl.DataFrame(rows, infer_schema_length=None)


def to_chart(summary: Mapping[str, Any], figures: list[Figure]) -> Intervals:
    """The report's first chart: the gains over an earlier model, or else the share that is right."""
    by_name = {figure.rate: figure for figure in figures}
    intents, wrong = by_name.get("intent_accuracy"), by_name.get("irer")
    rows = []
    if summary.get("difference") is not None:
        gains = {"Right answer": [summary[name] for name in _DIFFERENCE]}
        if wrong and intents and intents.difference is not None:
            gains["Right intent"] = [getattr(intents, name) for name in _DIFFERENCE]
        rows = [Estimate(label, *(100 * share for share in gain)) for label, gain in gains.items()]
        return Intervals("The gain over the earlier model, in points", rows, "+.1f", is_difference=True)
    if wrong and wrong.estimate is not None:
        low, high = (None if end is None else 1 - end for end in (wrong.high, wrong.low))
        rows.append(Estimate("Right intent and slots", 1 - wrong.estimate, low, high))
    if intents and intents.estimate is not None:
        rows.append(Estimate("Right intent", intents.estimate, intents.low, intents.high))
    return Intervals("What the model gets right", rows)
