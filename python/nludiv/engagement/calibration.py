"""Correcting a labeller's score with people's verdicts on a sample of the dialogues.

The corrected score is the mean of the verdicts, moved by how far the labeller finds the sample to be from the
whole log. This is a regression estimator: a good labeller narrows the interval, and a poor one does no harm.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.dialogues.rows import parse_labels
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement.formula import RATES
from nludiv.formats.sources import Source, sheets
from nludiv.sampling import design
from nludiv.tables import cells
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import BadRows
from nludiv.tables.vocabulary import spelled_as

PLACE = "place"
"""A sampled dialogue's rank in the log, in order of id. Unlike the id, it is never masked."""

_NEEDED = ("label", "turn", PLACE, *design.COLUMNS)


def by_id(log: Dialogues) -> pl.DataFrame:
    """Each dialogue's `number` in the log and its `dialogue_id`, sorted by id. Its row is its `PLACE`."""
    return log.turns.select("dialogue_id")[log.offsets[:-1]].with_row_index("number").sort("dialogue_id")


def names(ranked: pl.DataFrame, places: pl.Series) -> list[str]:
    """The texts that are hashed into a sample's name, which shows whether it was drawn from this log."""
    return [f"{name} in {ranked.height}" for name in ranked["dialogue_id"].gather(places)]


@dataclass(frozen=True)
class Verdicts:
    """People's statuses for a sample of a log's dialogues. Every array is in the order of drawing."""

    design: design.Design
    numbers: NDArray[np.uint32]
    """Which of the log's dialogues were drawn."""
    rates: pl.DataFrame
    """Their rates by people's statuses, which are null for a dialogue with no request."""

    @classmethod
    def read(cls, source: Source, log: Dialogues, alpha: float) -> "Verdicts":
        """From a table that `sample` drew from this log, with a `label` in every row."""
        turns = _turns(source).sort("draw", "turn", nulls_last=True)
        firsts = turns["draw"].is_first_distinct()
        drawn, ranked = design.read(turns.filter(firsts)), by_id(log)
        places = turns[PLACE].filter(firsts).gather(drawn.rows)
        is_inside = places.is_between(0, ranked.height - 1).all(ignore_nulls=False)
        if not is_inside or design.name_of(names(ranked, places)) != drawn.name:
            raise InputError(
                Option("calibrate"),
                ": the sample was not drawn from this log, or its column 'place' was changed; score the same"
                " files with the same options as when it was drawn, or draw a new one",
            )
        numbers = ranked["number"].gather(places).to_numpy()
        offsets = np.append(firsts.arg_true().to_numpy(), turns.height).astype(np.uint32)
        for at in np.flatnonzero(np.diff(offsets)[drawn.rows] != np.diff(log.offsets)[numbers])[:1]:
            raise design.BrokenSampleError(f"turns were added to or deleted from draw {at + 1} of the sample")
        if missing := turns["label"].null_count():
            raise design.BrokenSampleError(
                f"{missing:,} of the sample's {turns.height:,} turns have no label yet, and calibration"
                " needs them all; put F, C, R, A or N under 'label' in each row"
            )
        tallies = _core.engagement.tally(
            turns["label"].to_physical().to_numpy(), offsets, alpha, runtime.job()
        )
        return cls(drawn, numbers, tallies.select(RATES)[drawn.rows])


def _turns(source: Source) -> pl.DataFrame:
    bad, tables = BadRows(None), []
    for sheet in sheets(source, Columns("turns"), {}):
        found = spelled_as(_NEEDED, sheet.cells.columns)
        if lost := [name for name in _NEEDED if name not in found]:
            raise design.BrokenSampleError(
                f"{sheet.name}: has no column {lost[0]!r}; only a table that engagement's sample drew can"
                " calibrate a score, since other dialogues need not be like the rest of the log"
            )
        given = {role: cells.trimmed(sheet.cells[name]) for role, name in found.items()}
        given["label"], causes = parse_labels(given["label"])
        bad.add(sheet, sheet.faults + (sheet.faults_at(causes) if causes else []))
        given |= {name: cells.numbers(given[name]).cast(pl.Int64, strict=False) for name in ("turn", PLACE)}
        tables.append(pl.DataFrame(given).select(_NEEDED))
    if not tables:
        raise InputError(Option("calibrate"), ": the sample is empty")
    return pl.concat(tables)


@dataclass(frozen=True)
class Calibration:
    """A log's rates by the labeller, a row for each dialogue, beside people's verdicts on some of them."""

    labelled: pl.DataFrame
    verdicts: Verdicts

    SUMS: ClassVar[list[pl.Expr]] = [
        pl.col("_draw").drop_nulls().implode(),
        pl.struct(pl.col(f"_{name}").mean().alias(name) for name in RATES).alias("_guessed"),
    ]
    """The aggregates of `columns` that `corrected` needs for each group."""

    def columns(self) -> list[pl.Series]:
        """For each dialogue: its place in the order of drawing if it was drawn, and its `_guesses`."""
        draws = pl.repeat(None, self.labelled.height, dtype=pl.Int64, eager=True).alias("_draw")
        draws = draws.scatter(self.verdicts.numbers, np.arange(len(self.verdicts.numbers)))
        return [draws, *(rate.alias(f"_{rate.name}") for rate in self._guesses)]

    def corrected(self, groups: pl.DataFrame) -> pl.DataFrame:
        """Groups with the corrected rates in place of the labeller's. With no verdict they are null."""
        schema = {"sampled": pl.Int64} | dict.fromkeys(
            [*RATES, "score_low", "score_high", "variance"], pl.Float64
        )
        figures = [self._figures(*group) for group in groups["_draw", "_guessed"].rows()]
        return groups.with_columns(uncalibrated="score").with_columns(*pl.DataFrame(figures, schema))

    @cached_property
    def _guesses(self) -> pl.DataFrame:
        """The labeller's rates. A missing rate is replaced by the mean, so it does not shift the estimate."""
        return self.labelled.select(pl.col(RATES).fill_null(strategy="mean").fill_null(0))

    @cached_property
    def _sampled(self) -> dict[str, tuple[NDArray[np.float64], NDArray[np.float64], float]]:
        """For each rate: people's values, the labeller's, and the slope of the first on the second.

        All groups share one slope, since a small group would fit its own to its noise.
        """
        found, shares = {}, self.verdicts.design.shares
        for name in RATES:
            truth = self.verdicts.rates[name].cast(pl.Float64).to_numpy()
            guess, known = self._guesses[name].gather(self.verdicts.numbers).to_numpy(), ~np.isnan(truth)
            moments = np.zeros((2, 2))
            if known.any():
                centred = np.nan_to_num(truth - np.average(truth[known], weights=shares[known]))
                moments = np.cov(guess, centred, aweights=shares, bias=True)
            slope = np.clip(moments[0, 1] / moments[0, 0], 0, 1) if moments[0, 0] > 1e-12 else 0
            found[name] = truth, guess, float(slope)
        return found

    def _figures(self, draws: list[int], guessed: dict[str, float]) -> dict[str, Any]:
        """The corrected rates of a group, from its `draws` and the mean of each of its `_guesses`."""
        from nludiv.sampling.estimates import Proportion, variance  # only a calibrated score waits for SciPy

        rows, whole = np.sort(draws).astype(np.intp), self.verdicts.design
        part = design.Design(rows, whole.shares[rows], whole.chances[rows])
        figures: dict[str, Any] = {"sampled": len(rows)}
        for name in RATES:
            truths, guesses, slope = self._sampled[name]
            truth, guess, known = np.nan_to_num(truths[rows]), guesses[rows], ~np.isnan(truths[rows]) * 1.0
            if not known.any():
                break
            plain, mean_guess = Proportion(part, truth, known), np.average(guess, weights=part.shares)
            shift = slope * (guessed[name] - mean_guess) / np.average(known, weights=part.shares)
            figures[name] = float(np.clip(plain.value + shift, *((1, None) if name == "fatigue" else (0, 1))))
            if name == "score":
                residuals = truth - plain.value * known - slope * (guess - mean_guess)
                fitted = Proportion(part, truth, known, residuals)
                low, high = np.clip(np.add(fitted.limits(), shift), 0, 1).tolist()
                figures |= {
                    "score_low": low,
                    "score_high": high,
                    "variance": variance(part, fitted.influences),
                }
        return figures
