"""The part of a sample that is reviewed so far."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.sampling import design, ranking
from nludiv.sampling.design import Design
from nludiv.sampling.ranking import Ranking
from nludiv.sampling.sequential import Reviews
from nludiv.tables import cells

_USUAL_WIDTH = 1.3
"""The interval of a rate is about this wide, divided by the square root of the number of reviews."""


@dataclass(frozen=True)
class Progress:
    """The first rows of a sample, which the figures rest on."""

    design: Design
    ranking: Ranking | None
    """None for a sample of release 0.2, which cannot be cut short and is always used whole."""
    traffic: float
    """What the rows stand for."""
    is_whole: bool
    """Whether the reviewer has been through every row."""

    @classmethod
    def of(cls, tests: pl.DataFrame, is_unseen: NDArray[np.bool_]) -> "Progress":
        """Raises `BrokenSampleError`. A row that `is_unseen` is neither decided nor marked as unsure."""
        whole = design.read(tests)
        ranked, gaps = ranking.read(tests, whole), is_unseen[whole.rows].cumsum()
        if ranked is None:
            counts = cells.numbers(tests["count"]).to_numpy()[whole.rows]
            return cls(whole, None, float((counts / whole.chances).sum()), not gaps[-1])
        # Use the number of rows that gives the narrowest interval. Each review narrows it, and each skipped
        # row widens it, since that row could be right or wrong.
        lengths = np.arange(1, len(gaps) + 1)
        count = int(lengths[np.argmin(_USUAL_WIDTH / np.sqrt(lengths) + gaps / lengths)])
        first = replace(ranked.first(count), rows=whole.rows[:count])
        return cls(first, ranked, ranked.drawn_from, not gaps[-1])

    @property
    def is_comparison(self) -> bool:
        return self.ranking is not None and self.ranking.population.differing is not None

    def reviews(self, gains: NDArray[np.float64]) -> Reviews:
        """The reviews of a comparison, given the candidate's gain in each of these rows."""
        assert self.ranking
        return Reviews(self.ranking.rows["count"].to_numpy()[: len(gains)] / self.traffic, gains)


def is_candidate_first(tests: pl.DataFrame) -> pl.Series | None:
    """For each row of a comparison, whether its guess is the candidate's answer. None for other tests."""
    if design.RANKED not in design.own_columns(tests):
        return None
    orders = cells.as_text(tests[design.RANKED]).str.json_path_match("$.order")
    return orders.eq_missing("1") if orders.count() else None
