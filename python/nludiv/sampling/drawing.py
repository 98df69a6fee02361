"""Drawing a sample: requests are put in a random order of *priority*, and the first of them are taken.

A request's priority is its *size* over a random number, so every beginning of that order is itself a sample
(Duffield, Lund and Thorup 2007). A review can therefore stop anywhere, and a sample can grow. The random
number is a hash of the request, so the samples of two logs overlap as much as they can.

A request's size is its count times the *tilt* of its risk. Risks are rounded to *levels*, and only the
traffic of each level and its first requests are needed. So Spark draws the same sample as one machine.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core

Floats = NDArray[np.float64]

_LEVELS, _LEVELS_PER_LOGIT = 256, 10
_LEVEL_RISKS = 1 / (1 + np.exp(-(np.arange(_LEVELS) + 0.5 - _LEVELS / 2) / _LEVELS_PER_LOGIT))

_MOST_LOSS = 1.125
"""If risk says nothing of a model's errors, the tilt may raise the variance by this factor and no more."""

_EVEN_ODDS = 0.5
"""Risks are capped at this value. A review is most informative when its outcome is least predictable."""


def uniform(keys: NDArray[np.uint64], seed: int) -> Floats:
    """For each key, a number between 0 and 1 that is as good as random."""
    return ((_core.draws(keys, seed) >> 12) + 0.5) / 2**52


def lined_up(
    keys: NDArray[np.uint64], counts: NDArray[np.int64], risks: Floats | None, seed: int
) -> pl.DataFrame:
    """Requests with their `key`, `count` and `level`, and their `priority` before the tilt.

    A comparison has no `risks`. Its random numbers are exponential, so that each request that comes next is
    drawn from the rest by its traffic alone. The test of `sequential` rests on that.
    """
    lots = uniform(keys, seed)
    if risks is None:
        lots, risks = -np.log1p(-lots), np.full(len(keys), 0.5)
    with np.errstate(divide="ignore"):
        logits = np.log(risks / (1 - risks))
    levels = (logits * _LEVELS_PER_LOGIT + _LEVELS / 2).clip(0, _LEVELS - 1).astype(np.int32)
    return pl.DataFrame({"key": keys, "count": counts, "level": levels, "priority": counts / lots}).filter(
        counts > 0
    )


def tilts(risks: Floats, traffic: Floats) -> Floats:
    """How much likelier a request of each risk is to be drawn, given the traffic at each risk.

    The square root is about the spread of an error's indicator, to which Neyman allocation is proportional.
    A floor under it is raised until Kish's design effect is `_MOST_LOSS`.
    """
    spread, shares = np.sqrt(np.minimum(risks, _EVEN_ODDS)), traffic / traffic.sum()
    choices = spread + np.geomspace(0.05, 2, 100)[:, None]
    losses = (choices * shares).sum(axis=1) * (shares / choices).sum(axis=1)
    return np.asarray(choices[np.argmax(losses <= _MOST_LOSS)])


def level_sums(line: pl.DataFrame) -> pl.DataFrame:
    """Each `level` with its `traffic`."""
    return line.group_by("level").agg(traffic=pl.col("count").sum())


def draw(line: pl.DataFrame, sums: pl.DataFrame, size: int) -> tuple[pl.DataFrame, float, float]:
    """The first requests, the priority of the next one or else 0, and the mean risk of all the traffic.

    The requests have `key`, `count`, `risk`, `size` and `priority`. `line` must hold at least the first
    `size + 1` requests of each level, and `sums` is from `level_sums` of them all.
    """
    traffic = np.bincount(sums["level"], sums["traffic"], _LEVELS).astype(float)
    tilt = pl.Series(tilts(_LEVEL_RISKS, traffic)).gather(line["level"])
    ranked = line.with_columns(size=pl.col("count") * tilt, priority=pl.col("priority") * tilt)
    first = ranked.top_k(size + 1, by=["priority", "key"]).sort("priority", "key", descending=True)
    first = first.with_columns(risk=pl.Series(_LEVEL_RISKS).gather(first["level"])).drop("level")
    cutoff = first["priority"][size] if first.height > size else 0.0
    return first.head(size), cutoff, float(_LEVEL_RISKS @ traffic / traffic.sum())
