"""The result of an evaluation: its figures, tables and files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from nludiv.evaluation import classes, gates, grouping, junit, masked, page, verdict
from nludiv.evaluation.outcomes import CHANGED, Criteria
from nludiv.evaluation.rates import RATES, rates
from nludiv.formats.sources import write_table
from nludiv.masking import Masking
from nludiv.report.result import Page, Result
from nludiv.tables import files
from nludiv.testsets import states
from nludiv.testsets.writing import FOR_PEOPLE
from nludiv.utterances.candidates import PATTERN

_SHOWN = [
    *("id", "text", *PATTERN, "count", "error", "predicted_domain", "predicted_intent"),
    *("slots", "predicted_slots", "slot_errors"),
]
_CALLS = pl.selectors.by_name("calls", "predicted_calls", require_all=False)
_TRAFFIC = pl.col("traffic").round().cast(pl.Int64)
_BASELINE = pl.selectors.by_name("baseline_error", "baseline_intent", require_all=False)


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """Error rates, and the tests behind them. They rest on the checked tests that have a label.

    A figure that is undefined is None, as SER is with no slots, and every rate with no checked test. For a
    sample, every rate is weighted by the traffic, and `traffic` is an estimate.
    """

    intent_accuracy: float | None
    ser: float | None
    """Slot errors for each expected slot."""
    semer: float | None
    """The same, with the intent as one more slot."""
    irer: float | None
    """The share of tests with any error."""
    macro_f1: float | None
    """The mean of the F1 in `intents`."""
    weighted_f1: float | None
    """The same, with each intent weighted by its tests."""
    in_scope_accuracy: float | None
    """With `out_of_scope`, the intent accuracy on all other tests."""
    out_of_scope_recall: float | None
    """The share of the out-of-scope tests that the model turns away."""
    p_value: float | None
    """Against the baseline, McNemar's exact test of `broken` and `fixed`; for a sample, its weighted form."""
    production: pl.DataFrame | None
    """For a checked sample, each `rate` in the whole traffic: its `estimate`, and the 95% interval from `low`
    to `high`. With a baseline also `baseline`, `difference`, `difference_low` and `difference_high`. A sample
    that was drawn `against` a candidate has only those three: the candidate's rate less that of the log's
    model."""
    unchecked: int
    """How many tests still have the log's guess as their label."""
    undecided: int
    """How many tests masking keeps from being judged. They are in no rate."""
    agreement: float | None
    """The share of the unchecked guesses that the model repeats."""
    caveats: list[str]
    """Sentences on how the tests were picked, where that bears on the figures."""
    summary: dict[str, Any]
    _outcomes: pl.DataFrame
    """A row for each test that is not rejected."""
    _every: pl.DataFrame
    """The same, with more rows where a sample's test has several answers."""
    _by: Sequence[str]
    _estimated_groups: pl.DataFrame | None
    _is_sample: bool
    _criteria: Criteria
    _masking: Masking

    @cached_property
    def _scored(self) -> pl.DataFrame:
        return masked.labelled(self._outcomes.filter("is_scored"), self._masking)

    @cached_property
    def _weighed(self) -> pl.DataFrame:
        return masked.labelled(self._every.filter("is_scored"), self._masking)

    def _with_traffic(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table's `weight` as its `traffic`. Only in a sample is that more than its number of tests."""
        return (
            table.rename({"weight": "traffic"}).with_columns(_TRAFFIC)
            if self._is_sample
            else table.drop("weight")
        )

    @property
    def verdict(self) -> list[str]:
        """For a sample, what it says and which traffic that holds for, in plain sentences."""
        return [] if self.production is None else verdict.of_sample(self.summary, self.production)

    @property
    def results(self) -> pl.DataFrame:
        """Every test that is not rejected, in its order, with its prediction and its `review`.

        `error` is null where a test passed, and where it is unchecked, has no label or is undecided. If any
        test is undecided, a column `is_undecided` says which.
        """
        errors = pl.selectors.by_name("error", "baseline_error", require_all=False)
        shown = masked.shown(self._outcomes, self._masking).with_columns(pl.when("is_scored").then(errors))
        more = ["is_undecided"] if self.undecided else []
        return shown.select(*_SHOWN, _CALLS, _BASELINE, "confidence", "review", *more)

    def _ranked(self, outcomes: pl.DataFrame, by: str = "error", *more: str) -> pl.DataFrame:
        """Tests of one group together, the groups with most traffic first."""
        kind = ["domain", "intent", "group_frame", by]
        grouped = masked.shown(outcomes, self._masking).with_columns(group_frame=self._group_frame())
        order = [pl.col("traffic").sum().over(kind), *kind, "traffic", "id"]
        ranked = grouped.sort(order, descending=[True, False, False, False, False, True, False])
        return ranked.select(*_SHOWN, _CALLS, _BASELINE, *more)

    def _group_frame(self) -> pl.Expr:
        """Without slots a frame is the whole text, which would give each test a group of its own."""
        return pl.when(pl.col("slots").list.len() * int(self._criteria.with_slots) > 0).then("frame")

    @cached_property
    def failures(self) -> pl.DataFrame:
        """The failed tests, in the order of `failure_groups`."""
        return self._ranked(self._scored.drop_nulls("error"))

    @cached_property
    def failure_groups(self) -> pl.DataFrame:
        """The failures by pattern and kind of error, ranked by `traffic`, with `tests` and an `example`.

        Tests without slots are grouped by their confusion alone, and have no `frame`.
        """
        failures = self._ranked(self._weighed.drop_nulls("error"), "error", "traffic")
        groups = failures.with_columns(frame=self._group_frame()).group_by(
            *PATTERN, "error", maintain_order=True
        )
        return groups.agg(pl.sum("traffic"), tests=pl.len(), example=pl.col("text").first()).with_columns(
            _TRAFFIC
        )

    def _rates_by(self, scored: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        table = scored.group_by(keys).agg(
            pl.sum("traffic"),
            pl.col("is_first").sum().cast(pl.Int64).alias("tests"),
            *rates(self._criteria.with_slots),
        )
        worst = (pl.col("irer") * pl.col("traffic")).fill_null(0) if self._is_sample else pl.col("failures")
        return table.sort(
            worst, "traffic", *keys, descending=[True, True] + [False] * len(keys)
        ).with_columns(_TRAFFIC)

    @cached_property
    def by_intent(self) -> pl.DataFrame:
        """The rates for each intent."""
        return self._rates_by(self._weighed, ["domain", "intent"])

    @cached_property
    def by_pattern(self) -> pl.DataFrame:
        """The rates for each pattern."""
        return self._rates_by(masked.shown(self._weighed, self._masking), PATTERN)

    @cached_property
    def groups(self) -> pl.DataFrame | None:
        """With `by`, each `rate` for each `value` of a `column`, and its `tests`.

        A sample's are as in `production`.

        In a comparison, a group's difference is its part of the whole one, so the groups add up to that.
        """
        if not self._by:
            return None
        own = [
            self._rates_by(
                grouping.spread(self._weighed, name).with_columns(column=pl.lit(name)), ["column", "value"]
            )
            for name in self._by
        ]
        sizes = pl.concat(own).sort("column", "value")
        if self._estimated_groups is not None:
            return sizes.select("column", "value", "tests").join(
                self._estimated_groups, ["column", "value"], nulls_equal=True, maintain_order="left_right"
            )
        found = sizes.unpivot(
            RATES, index=["column", "value", "tests"], variable_name="rate", value_name="estimate"
        )
        return found.drop_nulls("estimate").sort("column", "value", maintain_order=True)

    @cached_property
    def _pairs(self) -> pl.DataFrame:
        return classes.pairs(self._weighed)

    @cached_property
    def _scores(self) -> dict[str, pl.DataFrame]:
        slots = classes.slot_scores(self._weighed[: None if self._criteria.with_slots else 0])
        return {"intents": classes.intent_scores(self._pairs), "slots": slots}

    @cached_property
    def intents(self) -> pl.DataFrame:
        """`name`, `tests`, `precision`, `recall` and `f1` of each intent, the worst first."""
        return self._with_traffic(self._scores["intents"])

    @cached_property
    def slots(self) -> pl.DataFrame:
        """The same for each slot. `tests` counts the expected slots of that name."""
        return self._with_traffic(self._scores["slots"])

    @cached_property
    def means(self) -> pl.DataFrame:
        """The macro and weighted `mean` of `precision`, `recall` and `f1`, `of` intents and of slots."""
        return classes.table_of_means(self._scores)

    @cached_property
    def confusions(self) -> pl.DataFrame:
        """`intent`, the wrong one that was `predicted`, and on how many `tests`, the commonest first."""
        return self._with_traffic(
            self._pairs.filter(pl.col("intent").ne_missing(pl.col("predicted"))).drop("is_outside")
        )

    @cached_property
    def thresholds(self) -> pl.DataFrame:
        """With confidences, the accuracies at each `threshold`, and the share of tests that is `answered`."""
        return classes.over_thresholds(self._weighed)

    def _against_baseline(self, failed: bool, fails: bool) -> pl.DataFrame:
        if "baseline_error" not in self._outcomes:
            return self.failures.clear()
        rows = self._scored.filter(
            pl.col("baseline_error").is_not_null() == failed, pl.col("error").is_not_null() == fails
        )
        return self._ranked(rows, "error" if fails else "baseline_error")

    @cached_property
    def broken(self) -> pl.DataFrame:
        """The tests that the baseline passed and the model fails."""
        return self._against_baseline(failed=False, fails=True)

    @cached_property
    def fixed(self) -> pl.DataFrame:
        """The tests that the baseline failed and the model passes."""
        return self._against_baseline(failed=True, fails=False)

    @cached_property
    def still_failing(self) -> pl.DataFrame:
        """The tests that both fail."""
        return self._against_baseline(failed=True, fails=True)

    def _unchecked(self, wanted: pl.Expr) -> pl.DataFrame:
        rows = self._outcomes.filter(pl.col("review") == states.TO_CHECK, wanted)
        return self._ranked(rows).drop("baseline_error", strict=False).rename({"error": "difference"})

    @cached_property
    def disagreements(self) -> pl.DataFrame:
        """The unchecked tests on which the model departs from the log's guess, with the `difference`."""
        return self._unchecked(pl.col("has_label") & pl.col("error").is_not_null())

    @cached_property
    def changed(self) -> pl.DataFrame:
        """The unchecked tests that the model and the baseline answer differently. Either may be right."""
        return self._unchecked(CHANGED if "baseline_error" in self._outcomes else pl.lit(False))

    def missed(self, **thresholds: gates.Limit) -> list[str]:
        """A sentence for each missed threshold. It is an error if no test is checked.

        `ser`, `semer`, `irer`, `failures`, `broken` and `still_failing` are a most, and any other figure is a
        least. `precision`, `recall` and `f1` hold for every intent, or take a dict of single intents.
        `fail_if_worse=True` is missed by a model that is significantly worse than the baseline, and
        `min_difference` where the lower end of the difference's interval is below it. While a sample
        has tests still to check, a rate meets a threshold only if its whole interval does.
        """
        return gates.missed(self.summary, self.production, self.intents, thresholds)

    def write_failures(self, path: files.PathLike, *, force: bool = False) -> None:
        """Write `failures` to a table. In CSV, TSV and xlsx, slots are spelled `name = value`."""
        table = self.failures
        if files.ending(path, FOR_PEOPLE):
            spelled = pl.col("slots", "predicted_slots").list.eval(states.SLOT).list.join("; ")
            table = table.drop("slot_errors").with_columns(spelled)
        with files.guarded(path, force):
            write_table(table, path)

    def write_junit(self, path: files.PathLike, *, force: bool = False) -> None:
        """Write JUnit XML, with a case for each test. An unchecked one is skipped."""
        with files.guarded(path, force), files.replacing(path) as file:
            junit.write(self.results, self._outcomes["is_scored"], file)

    def _page(self) -> Page:
        failures = self._ranked(
            self._weighed.drop_nulls("error"), "error", "traffic" if self._is_sample else "weight"
        )
        return "evaluation.html", page.context(failures, self._pairs, self.thresholds)
