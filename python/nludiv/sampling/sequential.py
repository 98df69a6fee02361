"""Which of two models is better, by a test that stays valid wherever the review stops.

A gambler bets on each next review against a supposed difference between the models. If that is the true one,
the bets are fair, and her wealth ever reaches 1 / alpha with a chance of at most alpha (Ville's inequality).
The requests are drawn by traffic and not put back, as in Shekhar et al. (2023). The stakes are a Beta(4, 4)
mixture.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_ALPHA = 0.05
_STAKES = np.linspace(0.025, 0.975, 20)
"""The fractions of the gambler's wealth that may be bet on one side."""
_PRIOR = (1 - _STAKES**2) ** 3 / ((1 - _STAKES**2) ** 3).sum() / 2
_SUPPOSED = np.linspace(-1, 1, 201)


@dataclass(frozen=True)
class Reviews:
    """The reviews of a comparison so far, in the order of drawing."""

    shares: Floats
    """Each request's own share of the traffic on which the models differ."""
    gains: Floats
    """1 where only the candidate is right, -1 where only the log's model is, else 0. NaN is not known."""

    def _wealth(self, supposed: float, side: int) -> Floats:
        """After each review, from betting that the mean gain lies to one side of a supposed one."""
        # A review with an unknown outcome counts as a lost bet.
        gains, shares = np.nan_to_num(side * self.gains, nan=-1), self.shares
        seen, gained = (np.cumsum(values) - values for values in (shares, shares * gains))
        expected = ((side * supposed - gained) / np.maximum(1 - seen, shares)).clip(-1 + 1e-9, 1)
        factors = 1 + _STAKES[:, None] * (gains - expected) / (1 + expected)
        return np.asarray(_PRIOR @ np.exp(np.log(factors).cumsum(axis=1).clip(max=200)))

    def evidence(self, supposed: float = 0) -> Floats:
        """The gambler's wealth after each review.

        It is given a minus sign where most of it comes from bets on the log's model.
        """
        above, below = self._wealth(supposed, 1), self._wealth(supposed, -1)
        return np.where(above >= below, 1, -1) * (above + below)

    def better(self) -> int:
        """1 once it is clear that the candidate is better, -1 if the log's model is, and otherwise 0."""
        evidence = self.evidence()
        clear = evidence[np.abs(evidence) >= 1 / _ALPHA]
        return int(np.sign(clear[-1])) if len(clear) else 0

    def p_value(self) -> float:
        """The lowest alpha at which `better` would name a model."""
        return float(1 / np.abs(self.evidence()).max(initial=1))

    def limits(self) -> tuple[float, float]:
        """The lowest and the highest mean gain that the reviews have not ruled out."""
        is_open = np.array([np.abs(self.evidence(gain)).max(initial=0) < 1 / _ALPHA for gain in _SUPPOSED])
        # The exact limit lies between two grid points, so widen the interval almost to the next point.
        reach = 0.99 * (_SUPPOSED[1] - _SUPPOSED[0])
        left = _SUPPOSED[is_open] if is_open.any() else _SUPPOSED
        return max(-1, float(left[0] - reach)), min(1, float(left[-1] + reach))
