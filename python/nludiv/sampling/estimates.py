"""Rates in the whole traffic, with intervals, from a sample of it.

A rate is a ratio of two weighted sums: events over trials. Its variance is that of what the known risks
leave unexplained or, in a systematic sample, comes from the differences between neighbours. Each limit is a
quantile of the beta distribution with that mean and variance after a part of one more event is added, as in
Jeffreys' interval. That part keeps the interval honest where few events, or none, were met.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from nludiv.sampling.design import Design

Floats = NDArray[np.float64]

ALPHA = 0.05
_UNSEEN = 0.6
"""The part of an event that is added: Jeffreys' interval has 0.5, and Clopper and Pearson's has 1."""


class Estimate(NamedTuple):
    """A figure for the whole traffic, and its 95% interval."""

    estimate: float
    low: float
    high: float


def variance(design: Design, values: Floats) -> float:
    """The variance of the sum of a value from each draw. Rows that were certain add nothing."""
    is_drawn = design.chances < 1
    values, unseen = values[is_drawn], 1 - design.chances[is_drawn]
    if len(values) < 2:
        return float((values**2 * unseen).sum())
    if design.known is not None:
        basis = (design.known * design.shares[:, None])[is_drawn] * np.sqrt(unseen)[:, None]
        axes, scaled = np.linalg.qr(basis)[0], values * np.sqrt(unseen)
        # A row with high leverage pulls the fit towards itself, so its residual is scaled up (HC2).
        leverage = (axes**2).sum(axis=1).clip(max=0.9)
        return float(((scaled - axes @ (axes.T @ scaled)) ** 2 / (1 - leverage)).sum())
    steps = np.diff(values) ** 2 * (unseen[1:] + unseen[:-1]) / 2
    return float(steps.sum() * len(values) / (2 * (len(values) - 1)))


@dataclass(frozen=True)
class Proportion:
    """Events among trials, both given for each row in the order of drawing. There must be a trial."""

    design: Design
    events: Floats
    trials: Floats
    residuals: Floats | None = None
    """What a model of the events leaves unexplained in each row, if it is not just the events' deviations."""

    @cached_property
    def value(self) -> float:
        return self._sum(self.events) / self._sum(self.trials)

    def _sum(self, values: Floats) -> float:
        return float((self.design.shares * values).sum())

    @cached_property
    def influences(self) -> Floats:
        """Each row's part in the error of `value`."""
        residuals = self.events - self.value * self.trials if self.residuals is None else self.residuals
        return self.design.shares * residuals / self._sum(self.trials)

    def limits(self, alpha: float = ALPHA) -> tuple[float, float]:
        """The interval. The lower limit of the events is the upper one of the trials without an event."""
        return max(0, 1 - self._upper(self.trials - self.events, alpha)), self._upper(self.events, alpha)

    def _upper(self, events: Floats, alpha: float) -> float:
        shares, unseen = self.design.shares / self._sum(self.trials), 1 - self.design.chances
        # Only the traffic that the drawn rows stand for is in doubt.
        doubtful, found, misses = shares * (unseen > 0), float((shares * events).sum()), self.trials - events
        room, missed = float((doubtful * self.trials).sum()), float((doubtful * misses).sum())
        if missed < 1e-12:
            return min(1, found)
        step = float((doubtful**2 * unseen * misses).sum()) / missed / room
        mean = (1 - missed / room + _UNSEEN * step) / (1 + _UNSEEN * step)
        # A variance from few rows is itself in doubt, so it is widened as Student's interval is.
        freedom = max(2, (np.count_nonzero(unseen) - 1) * (2 / 3 if self.design.known is None else 1))
        widening = (stdtrit(freedom, ALPHA / 2) / ndtri(ALPHA / 2)) ** 2
        spread = (
            widening * variance(self.design, self.influences) / room**2 + _UNSEEN * (step * (1 - mean)) ** 2
        )
        size = max(1, mean * (1 - mean) / spread)
        upper = float(betaincinv(size * mean, size * (1 - mean), 1 - alpha / 2))
        return min(1, max(found, found + missed - room * (1 - upper)))


@dataclass(frozen=True)
class Rate:
    """A rate of errors per trial.

    If `is_share` is false the rate can exceed 1, as SER can. It is then estimated as the odds of a
    proportion.
    """

    design: Design
    errors: Floats
    trials: Floats
    is_share: bool

    @cached_property
    def _proportion(self) -> Proportion:
        return Proportion(self.design, self.errors, self.trials + (0 if self.is_share else self.errors))

    @property
    def influences(self) -> Floats:
        """In proportion to each row's part in the error of the estimate."""
        return self._proportion.influences

    def estimate(self, alpha: float = ALPHA) -> Estimate:
        """The rate and its interval."""
        figures = (self._proportion.value, *self._proportion.limits(alpha))
        return Estimate(*(p if self.is_share else p / (1 - p) if p < 1 else np.inf for p in figures))


@dataclass(frozen=True)
class Change:
    """A rate minus a baseline's rate on the same rows: new errors (`came`) minus fixed ones (`went`)."""

    came: Rate
    went: Rate

    @classmethod
    def of(cls, design: Design, more: Floats, trials: Floats, is_share: bool) -> "Change":
        """From how many `more` errors each row has than it had."""
        return cls(*(Rate(design, side.clip(min=0), trials, is_share) for side in (more, -more)))

    @cached_property
    def _correlation(self) -> float:
        design, came, went = self.came.design, self.came.influences, self.went.influences
        scale = np.sqrt(variance(design, came) * variance(design, went))
        covariance = (variance(design, came + went) - variance(design, came - went)) / 4
        return float(covariance / scale) if scale else 0.0

    def estimate(self, alpha: float = ALPHA) -> Estimate:
        """The change, with an interval made from the limits of the two rates (the MOVER method)."""
        came, went = self.came.estimate(alpha), self.went.estimate(alpha)

        def margin(one: float, other: float) -> float:
            return float(np.sqrt(max(0, one**2 + other**2 - 2 * self._correlation * one * other)))

        change = came.estimate - went.estimate
        return Estimate(
            change,
            change - margin(came.estimate - came.low, went.high - went.estimate),
            change + margin(came.high - came.estimate, went.estimate - went.low),
        )


def p_value(change: Callable[[float], Estimate]) -> float:
    """The weighted counterpart of McNemar's test: the least alpha at which an interval leaves out 0."""
    low, high = np.log(1e-15), 0.0
    for _ in range(30):
        found = change(np.exp(middle := (low + high) / 2))
        low, high = (middle, high) if found.low <= 0 <= found.high else (low, middle)
    return float(np.exp(high))


def of_all_traffic(change: Estimate, share: float, error: float, alpha: float = ALPHA) -> Estimate:
    """Scale a change within a `share` of the traffic to all of it. `error` is the share's standard error."""
    doubt = ndtri(1 - alpha / 2) * error
    # The share's error is multiplied by the limit, so it adds nothing to a limit at 0.
    low, high = (
        change.estimate * share + side * np.hypot((limit - change.estimate) * share, doubt * limit)
        for side, limit in ((-1, change.low), (1, change.high))
    )
    return Estimate(change.estimate * share, float(low), float(high))


def reviews_to_halve(design: Design) -> int | None:
    """About how large a sample would give intervals half as wide. None if all the traffic was reviewed.

    It is four times as many, or fewer as more of the traffic is then taken for certain.
    """
    chances = np.minimum(1, np.geomspace(1, 4, 100)[:, None] * design.chances)
    variances = (design.shares**2 * design.chances / chances * (1 - chances)).sum(axis=1)
    if not variances[0]:
        return None
    enough = np.argmax(variances <= max(variances[0] / 4, variances[-1]))
    return int(float(f"{(chances[enough] / design.chances).sum():.2g}"))
