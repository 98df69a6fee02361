"""A sample in order of priority, from which the weights of its first n rows can be computed for any n.

Each row stores the numbers for that as JSON in the column `design`, since its other cells may be edited.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, fields

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.sampling import design
from nludiv.sampling.design import BrokenSampleError, Design
from nludiv.tables import cells

Floats = NDArray[np.float64]

_OF_A_ROW = ("count", "risk", "size", "priority")
_FEWEST_FOR_RISKS = 30
"""With fewer rows than this, calibrating the weights to the risks would add variance, not remove it."""


@dataclass(frozen=True)
class Population:
    """What a sample was drawn from."""

    log: str
    traffic: int
    cutoff: float
    """The priority of the first request that was not drawn, or 0 if all were."""
    mean_risk: float | None = None
    differing: float | None = None
    """In a comparison, the share of the traffic that the two models answer differently."""
    differing_error: float | None = None
    """The standard error of that share, if the candidate was asked only a first sample of the log."""


@dataclass(frozen=True)
class Ranking:
    """The requests of a sample, the highest priority first."""

    rows: pl.DataFrame
    """`count`, `risk`, `size` and `priority`.

    In a comparison, `order` is 1 if the candidate's answer is first.
    """
    population: Population

    @property
    def drawn_from(self) -> float:
        """The traffic that the rows stand for."""
        return self.population.traffic * (self.population.differing or 1)

    def first(self, count: int) -> Design:
        """The design of the sample that the first rows make."""
        cutoff = self.rows["priority"][count] if count < self.rows.height else self.population.cutoff
        counts, risks, sizes = (self.rows[name].to_numpy()[:count] for name in ("count", "risk", "size"))
        odds = sizes / cutoff if cutoff else np.full(count, np.inf)
        chances = np.minimum(1, odds) if self.population.differing is None else -np.expm1(-odds)
        weights = counts / chances / self.drawn_from
        # Two totals are known: the shares add up to 1, and their mean risk is that of the whole log.
        known, totals = (
            np.column_stack([np.ones(count), risks]),
            np.array([1, self.population.mean_risk or 0]),
        )
        has_risks = (
            self.population.mean_risk is not None and np.count_nonzero(chances < 1) >= _FEWEST_FOR_RISKS
        )
        for width in (2, 1) if has_risks else (1,):
            if (shares := _calibrated(weights, chances, known[:, :width], totals[:width])) is not None:
                return Design(np.arange(count), shares, chances, known=known[:, :width])
        return Design(np.arange(count), weights / weights.sum(), chances, known=known[:, :1])

    def columns(self, names: list[str]) -> pl.DataFrame:
        """The columns of a sample's design, for rows that have these ids."""
        whole = {name: value for name, value in asdict(self.population).items() if value is not None}
        spelled = [
            json.dumps(whole | row, ensure_ascii=False, separators=(",", ":")) for row in self.rows.to_dicts()
        ]
        found = self.first(self.rows.height)
        made = design.columns(
            names, pl.Series(found.shares * found.chances), pl.Series(found.chances), is_ranked=True
        )
        return made.with_columns(pl.Series(design.RANKED, spelled))


def _calibrated(weights: Floats, chances: Floats, known: Floats, totals: Floats) -> Floats | None:
    """Calibrate weights so that the `known` values add up to their `totals` (Deville and Särndal 1992).

    Each weight is adjusted in proportion to 1 - chance, so a request that was certain to be drawn keeps its
    weight. Returns None if no positive weights fit.
    """
    moves, factors = known * (weights * (1 - chances))[:, None], np.zeros(len(totals))
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        for _ in range(30):
            shares = weights * np.exp(moves @ factors)
            gaps = totals - shares @ known
            if np.abs(gaps).max() < 1e-12:
                return shares if (shares > 0).all() else None
            factors = factors + np.linalg.solve(known.T @ (moves * shares[:, None]), gaps)
    return None


def read(table: pl.DataFrame, drawn: Design) -> Ranking | None:
    """The ranking of a sample whose design is `drawn`. The samples of release 0.2 have none."""
    if not drawn.is_ranked:
        return None
    if design.RANKED not in table:
        raise BrokenSampleError(f"the sample has lost its column {design.RANKED!r}")
    try:
        rows = [json.loads(cell) for cell in cells.as_text(table[design.RANKED])[drawn.rows]]
        population = Population(
            **{own.name: rows[0][own.name] for own in fields(Population) if own.name in rows[0]}
        )
        found = pl.DataFrame({name: [float(row[name]) for row in rows] for name in _OF_A_ROW})
        if found["priority"].is_sorted(descending=True):
            return Ranking(
                found.with_columns(order=pl.Series([row.get("order", 0) for row in rows])), population
            )
    except (ValueError, TypeError, KeyError):
        pass
    raise BrokenSampleError(f"the sample's column {design.RANKED!r} was changed")
