"""A model's rates in production, estimated from the reviewed part of a sample of the traffic."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.evaluation import grouping
from nludiv.evaluation.answers import PART, TEST
from nludiv.evaluation.rates import RATES, counts, fractions
from nludiv.sampling import design, estimates
from nludiv.sampling.estimates import ALPHA, Change, Estimate, Rate
from nludiv.sampling.progress import Progress
from nludiv.testsets import states

Floats = NDArray[np.float64]

_COLUMNS = ("estimate", "low", "high", "baseline", "difference", "difference_low", "difference_high")
_SHARES = ("intent_accuracy", "irer")
"""The rates in which each test is one trial.

A comparison reports only these, because the number of slots in the whole traffic is unknown.
"""
_ALL = pl.lit(1.0)
"""The value of `among` that counts every outcome in full. `among` is the part of each that counts."""
_MOST_OPEN = 0.5
"""No estimate is given if more than this share of the traffic has no verdict."""


@dataclass(frozen=True)
class Production:
    """What a sample says of production. Without a `table`, the `figures` say why there is none."""

    table: pl.DataFrame | None
    groups: pl.DataFrame | None
    """The rates of `table` for each value of the columns in `by`."""
    figures: dict[str, Any]
    """For the summary."""
    traffic: pl.Series
    """What each row of the outcomes stands for."""
    weights: pl.Series
    """How much each counts in a rate."""


@dataclass(frozen=True)
class _Errors:
    """One rate of one model, in each row of a design. What is `open` has no verdict, and may be all wrong."""

    errors: Floats
    trials: Floats
    open: Floats


class _Estimator:
    """Estimates from the outcomes of a sample.

    A rejected test has none, so its traffic leaves the population.
    """

    def __init__(
        self, progress: Progress, outcomes: pl.DataFrame, places: NDArray[np.intp], with_slots: bool
    ) -> None:
        """`places` has each outcome's row in the design."""
        self._progress, self._outcomes = progress, outcomes
        self._places, self._with_slots = places, with_slots
        self._has_baseline = "baseline_error" in outcomes

    def sums(self, values: pl.Expr) -> Floats:
        """For each row of the design, the mean of some values over its traffic."""
        each = self._outcomes.select((values.cast(pl.Float64) * pl.col(PART)).fill_null(0)).to_series()
        return np.bincount(self._places, each.to_numpy(), len(self._progress.design.rows)).astype(float)

    def _errors(self, name: str, prefix: str, among: pl.Expr) -> _Errors:
        errors, trials = fractions(**counts(self._with_slots, prefix))[name]
        scored, doubt = among * pl.col("is_scored"), pl.max_horizontal(trials, 1)
        return _Errors(
            self.sums(errors * scored),
            self.sums(trials * scored),
            self.sums(doubt * among * ~pl.col("is_scored")),
        )

    def _rate(self, name: str, found: _Errors) -> Estimate:
        """The rate among tests with a verdict.

        The limits allow for open tests being all right or all wrong.
        """
        rate, every = (
            partial(Rate, self._progress.design, is_share=name in _SHARES),
            found.trials + found.open,
        )
        known = rate(found.errors, found.trials).estimate()
        if not found.open.any():
            return known
        return Estimate(
            known.estimate,
            rate(found.errors, every).estimate().low,
            rate(found.errors + found.open, every).estimate().high,
        )

    def change(self, name: str, among: pl.Expr, alpha: float = ALPHA) -> Estimate:
        """How many more errors the model makes than the baseline."""
        model, baseline = (self._errors(name, prefix, among) for prefix in ("", "baseline_"))
        progress, more, trials = self._progress, model.errors - baseline.errors, model.trials
        if progress.is_comparison:
            # A comparison's change is a share of all traffic, including rejected tests and other groups.
            trials = 1 - model.open

        def limited(extra: Floats, trials: Floats) -> Estimate:
            return Change.of(progress.design, more + extra, trials, name in _SHARES).estimate(alpha)

        found = limited(0 * more, trials)
        if progress.is_comparison and not progress.is_whole:
            low, high = progress.reviews(np.where(model.open > 0, np.nan, more)).limits()
            found = Estimate(found.estimate, min(low, found.estimate), max(high, found.estimate))
        elif model.open.any():
            least, most = (limited(side * model.open, trials + model.open) for side in (-1, 1))
            found = Estimate(found.estimate, least.low, most.high)
        if not (progress.ranking and progress.ranking.population.differing):
            return found
        whole = progress.ranking.population
        return estimates.of_all_traffic(found, whole.differing or 1, whole.differing_error or 0, alpha)

    def table(self, among: pl.Expr) -> pl.DataFrame:
        """A row for each rate that applies to some test. Accuracy is computed as 1 minus an error rate."""
        rows = []
        for name in _SHARES if self._progress.is_comparison else RATES:
            model = self._errors(name, "", among)
            if not (self._progress.design.shares * model.trials).any():
                continue
            shown = _from if name == "intent_accuracy" else lambda _, errors: errors
            own: list[float | None] = [None] * 4
            if not self._progress.is_comparison:
                own = [*shown(1, self._rate(name, model))]
                if self._has_baseline:
                    own.append(shown(1, self._rate(name, self._errors(name, "baseline_", among))).estimate)
            rows.append((name, *own, *(shown(0, self.change(name, among)) if self._has_baseline else ())))
        schema = {"rate": pl.String} | dict.fromkeys(
            _COLUMNS[: None if self._has_baseline else 3], pl.Float64
        )
        return pl.DataFrame(rows, schema, orient="row")

    def difference(self) -> dict[str, Any]:
        """The gain in the share of the traffic that passes, and how sure it is."""
        change = partial(self.change, "irer", _ALL)
        figures: dict[str, Any] = dict(zip(_COLUMNS[-3:], _from(0, change()), strict=True))
        if self._progress.is_comparison and not self._progress.is_whole:
            model, baseline = (self._errors("irer", prefix, _ALL) for prefix in ("", "baseline_"))
            gains = np.where(model.open > 0, np.nan, baseline.errors - model.errors)
            return figures | {"p_value": self._progress.reviews(gains).p_value()}
        return figures | {"p_value": estimates.p_value(change)}


def _from(whole: float, errors: Estimate) -> Estimate:
    """`whole` minus an estimate. The two limits swap places."""
    return Estimate(whole - errors.estimate, whole - errors.high, whole - errors.low)


def estimate(
    tests: pl.DataFrame, outcomes: pl.DataFrame, with_slots: bool, by: Sequence[str], objection: str | None
) -> Production:
    """Estimate the rates in production from a sample's outcomes.

    `tests` has every row, with its state under `review`. `outcomes` has a row for each answer to a test that
    is not rejected, with its `TEST` and `PART`. An `objection` is a reason to give no estimate.
    """
    if not design.is_sample(tests):
        return Production(
            None, None, {}, outcomes["count"].cast(pl.Float64), pl.ones(outcomes.height, eager=True)
        )

    def without_figures(cause: str) -> Production:
        nothing = pl.zeros(outcomes.height, eager=True)
        return Production(
            None, None, {"no_production_figure": cause}, outcomes["count"].cast(pl.Float64), nothing
        )

    if objection:
        return without_figures(objection)
    try:
        progress = Progress.of(tests, ((tests["review"] == states.TO_CHECK) & ~tests["is_unsure"]).to_numpy())
    except design.BrokenSampleError as error:
        return without_figures(str(error))

    drawn, places = progress.design, np.full(tests.height, -1)
    places[drawn.rows] = np.arange(len(drawn.rows))
    is_rejected = (tests["review"] == states.REJECTED).to_numpy()
    places = places[~is_rejected][outcomes[TEST].to_numpy()]
    estimator = _Estimator(progress, outcomes.filter(places >= 0), places[places >= 0], with_slots)
    scored, still_open = (
        drawn.shares @ estimator.sums(flag) for flag in (pl.col("is_scored"), ~pl.col("is_scored"))
    )
    if not scored or still_open > _MOST_OPEN * (scored + still_open):
        unchecked = (tests["review"] == states.TO_CHECK).sum()
        cause = (
            f"{unchecked:,} of the sample's {tests.height:,} tests are still to check or unsure; decide them"
            " in their order"
        )
        return without_figures(
            cause if unchecked else "too few of the sample's tests have a label and a verdict"
        )

    whole = progress.ranking.population if progress.ranking else None
    figures: dict[str, Any] = {
        "log": whole and whole.log,
        "traffic": whole.traffic if whole else round(progress.traffic),
        "differing_share": whole and whole.differing,
        "reviews_counted": None if len(drawn.rows) == tests.height else len(drawn.rows),
        "rejected_share": float(drawn.shares @ is_rejected[drawn.rows]) * progress.traffic,
        "open_share": float(still_open) * progress.traffic,
    }
    figures |= {name: figures[name] / figures["traffic"] for name in ("rejected_share", "open_share")}
    figures["reviews_to_halve"] = estimates.reviews_to_halve(drawn)
    figures |= estimator.difference() if "baseline_error" in outcomes else {}
    traffic = pl.Series(np.where(places >= 0, drawn.shares[places], 0) * progress.traffic) * outcomes[PART]
    groups = [
        estimator.table(grouping.part_in(name, value)).select(
            pl.lit(name).alias("column"), pl.lit(value, pl.String).alias("value"), pl.all()
        )
        for name in by
        for value in grouping.spread(outcomes, name)["value"].unique().sort()
    ]
    weights = traffic * 0 if progress.is_comparison else traffic
    return Production(estimator.table(_ALL), pl.concat(groups) if groups else None, figures, traffic, weights)
