"""The result of an evaluation: its figures, tables and files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from nludiv.evaluation import classes, figures, gates, grouping, junit, masked, page, verdict
from nludiv.evaluation.explaining import explanation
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

    An undefined figure is None, such as SER where there are no slots. For a
    sample, every rate is weighted by the traffic, and `traffic` is an estimate.
    """

    intent_accuracy: float | None
    ser: float | None
    """The slot error rate: slot errors divided by expected slots."""
    semer: float | None
    """The semantic error rate: like `ser`, with the intent counted as one more slot."""
    irer: float | None
    """The share of tests with any error."""
    macro_f1: float | None
    """The mean of the F1 in `intents`."""
    weighted_f1: float | None
    """The mean F1, with each intent weighted by its number of tests."""
    in_scope_accuracy: float | None
    """With `out_of_scope`, the intent accuracy on all other tests."""
    out_of_scope_recall: float | None
    """The share of the out-of-scope tests that the model turns away."""
    p_value: float | None
    """Against the baseline, McNemar's exact test of `broken` and `fixed`; for a sample, its weighted form."""
    production: pl.DataFrame | None
    """For a checked sample, each `rate` in the whole traffic: its `estimate`, and the 95% interval from `low`
    to `high`. A baseline adds `baseline`, `difference`, `difference_low` and `difference_high`. A sample that
    was drawn `against` a new model has only the differences: its rate minus that of the log's model."""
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
    """Like `_outcomes`, but a sample's test that got several answers has a row for each."""
    _by: Sequence[str]
    _estimated_groups: pl.DataFrame | None
    _is_sample: bool
    _criteria: Criteria
    _masking: Masking
    _sources: dict[str, str]
    """What the tests, the model and any baseline are called in the report."""

    @cached_property
    def _scored(self) -> pl.DataFrame:
        return masked.labelled(self._outcomes.filter("is_scored"), self._masking)

    @cached_property
    def _weighed(self) -> pl.DataFrame:
        return masked.labelled(self._every.filter("is_scored"), self._masking)

    def _with_traffic(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table's `weight` as its `traffic`. Outside a sample, the weight is only the number of tests."""
        return (
            table.rename({"weight": "traffic"}).with_columns(_TRAFFIC)
            if self._is_sample
            else table.drop("weight")
        )

    @property
    def verdict(self) -> list[str]:
        """What the evaluation found, in a few plain sentences."""
        return verdict.sentences(self.summary, self.production)

    @cached_property
    def _has_slots(self) -> bool:
        slots = self._outcomes.select(pl.col("slots", "slot_errors").list.len().sum())
        return self._criteria.with_slots and bool(slots.sum_horizontal().item())

    def _figures(self, details: bool) -> list[figures.Figure]:
        return figures.main(self.summary, self.production, self._has_slots, details)

    def _by_group(self) -> pl.DataFrame:
        return pl.DataFrame() if self.groups is None else figures.by_group(self.groups, self._has_slots)

    @property
    def results(self) -> pl.DataFrame:
        """Every test that is not rejected, in its order, with its prediction and its `review`.

        `error` is null where a test passed, and where it is unchecked, has no label or is undecided. If any
        test is undecided, a column `is_undecided` says which.
        """
        errors = pl.selectors.by_name("error", "baseline_error", require_all=False)
        shown = masked.shown(self._outcomes, self._masking).with_columns(pl.when("is_scored").then(errors))
        more = ["is_undecided"] if self.undecided else []
        return shown.select(*_SHOWN, _CALLS, _BASELINE, "confidence", "review", *more, explanation(shown))

    def _ranked(self, outcomes: pl.DataFrame, by: str = "error", *more: str) -> pl.DataFrame:
        """Tests of one group together, the groups with most traffic first."""
        kind = ["domain", "intent", "group_frame", by]
        grouped = masked.shown(outcomes, self._masking).with_columns(group_frame=self._group_frame())
        order = [pl.col("traffic").sum().over(kind), *kind, "traffic", "id"]
        ranked = grouped.sort(order, descending=[True, False, False, False, False, True, False])
        return ranked.select(*_SHOWN, _CALLS, _BASELINE, explanation(ranked), *more)

    def _group_frame(self) -> pl.Expr:
        """Without slots a frame is the whole text, which would give each test a group of its own."""
        return pl.when(pl.col("slots").list.len() > 0, pl.lit(self._criteria.with_slots)).then("frame")

    @cached_property
    def failures(self) -> pl.DataFrame:
        """The failed tests, in the order of `failure_groups`, each with an `explanation` in words."""
        return self._ranked(self._scored.drop_nulls("error"))

    @cached_property
    def failure_groups(self) -> pl.DataFrame:
        """The failures by pattern and kind of error, ranked by `traffic`, with `tests` and an `example`.

        `explanation` says what was expected of the example and what came.

        Tests without slots are grouped by their confusion alone, and have no `frame`.
        """
        failures = self._ranked(self._weighed.drop_nulls("error"), "error", "traffic")
        groups = failures.with_columns(frame=self._group_frame()).group_by(
            *PATTERN, "error", maintain_order=True
        )
        return groups.agg(
            pl.sum("traffic"), tests=pl.len(), example=pl.first("text"), explanation=pl.first("explanation")
        ).with_columns(_TRAFFIC)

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

        For a sample, the other columns are those of `production`. In a comparison, the groups' differences
        add up to the whole difference.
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
        """Like `intents`, for each slot. `tests` counts the expected slots of that name."""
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

        The thresholds for `ser`, `semer`, `irer`, `failures`, `broken` and `still_failing` are upper limits,
        and all others are lower limits. `precision`, `recall` and `f1` take a number for every intent, or a
        dict of intents and numbers.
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
        first_screen = {
            "about": self._sources,
            "chart": figures.to_chart(self.summary, self._figures(details=False)),
            "figures": self._figures(details=True),
            "groups": self._by_group(),
            "has_slots": self._has_slots,
        }
        return "evaluation.html", page.context(failures, self._pairs, self.thresholds) | first_screen
