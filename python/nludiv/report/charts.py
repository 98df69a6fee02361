"""The geometry of the charts. The templates draw it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 560, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 24, 12, 30
_LABEL_LENGTH, _LETTER, _LINE, _MOST_LABELS = 38, 6.2, 14, 14


@dataclass(frozen=True)
class Dot:
    """An utterance on a map. Some picks show their text, starting at `label_x`."""

    x: float
    y: float
    text: str
    is_pick: bool
    label: str = ""
    label_x: float = 0


def dots(vectors: NDArray[np.float32], texts: list[str], picks: int) -> list[Dot]:
    """Utterances on the first two principal components of their unit vectors.

    The first ones are the picks. The others have no text, since a report holds none that its result lacks.
    """
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    units = np.pad(units - units.mean(axis=0), ((0, 0), (0, 1)))
    flat = units @ np.linalg.eigh(units.T @ units)[1][:, :-3:-1]
    flat = (flat - flat.min(axis=0)) / np.maximum(np.ptp(flat, axis=0), 1e-6)
    flat = flat * [WIDTH - 30, HEIGHT - 40] + [15, 25]
    found: list[Dot] = []
    labelled: list[Dot] = []
    for at, ((x, y), text) in enumerate(zip(flat.astype(float).round(1).tolist(), texts, strict=True)):
        label = text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "…"
        width = _LETTER * len(label)
        left = round(min(max(x - width / 2, 4), WIDTH - 4 - width), 1)
        is_free = not any(
            abs(other.y - y) < _LINE + 6
            and other.label_x < left + width
            and left < other.label_x + _LETTER * len(other.label)
            for other in labelled
        )
        if at < picks and is_free and len(labelled) < _MOST_LABELS:
            labelled.append(Dot(x, y, text, True, label, left))
        else:
            found.append(Dot(x, y, text if at < picks else "", at < picks))
    return found[::-1] + labelled


def lines(
    series: dict[str, Sequence[tuple[float, float]]],
    ticks: dict[float, str],
    style: str,
    from_zero: bool = False,
) -> dict[str, Any]:
    """Points in pixels for some named series of (x, y), with `ticks` on x and round values on y."""
    xs, ys = zip(*(point for points in series.values() for point in points), strict=True)
    levels = round_values(0 if from_zero else min(ys), max(ys))
    start, span = min(xs), max(xs) - min(xs)

    def across(x: float) -> float:
        return round(_LEFT + (WIDTH - _LEFT - _RIGHT) * ((x - start) / span if span else 0.5), 1)

    def down(y: float) -> float:
        return round(_TOP + (HEIGHT - _TOP - _BOTTOM) * (levels[-1] - y) / (levels[-1] - levels[0]), 1)

    return {
        "series": {
            name: [(across(x), down(y), format(y, style)) for x, y in points]
            for name, points in series.items()
        },
        "x_ticks": [(across(x), label) for x, label in ticks.items()],
        "y_ticks": [(down(level), format(level, style)) for level in levels],
        "left": _LEFT,
        "right": WIDTH - _RIGHT,
    }


@dataclass(frozen=True)
class Estimate:
    """A figure, with its 95% interval if it has one."""

    label: str
    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Intervals:
    """Estimates on one axis. The chart on a report's first screen."""

    title: str
    estimates: Sequence[Estimate]
    style: str = ".1%"
    """How a value is formatted."""
    is_difference: bool = False
    """Whether the values are differences, so that the axis must show 0. Others lie from 0 to 1."""

    @cached_property
    def ticks(self) -> list[float]:
        """Round values that span all the estimates and their intervals."""
        ends = [end for row in self.estimates for end in (row.low, row.value, row.high) if end is not None]
        if self.is_difference:
            return round_values(min(0, *ends), max(0, *ends), least_span=0.01)
        return round_values(max(0, min(ends) - 0.05), min(1, max(ends) + 0.05))

    def across(self, value: float) -> float:
        """Where a value lies, in per cent of the axis."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1)

    def tick_label(self, tick: float) -> str:
        """A tick's value, without needless decimals."""
        return f"{100 * tick:g}%" if self.style.endswith("%") else f"{tick:g}"


def round_values(low: float, high: float, least_span: float = 0.02) -> list[float]:
    """About five round values for an axis, from at most `low` to at least `high`.

    >>> round_values(0.13, 0.58)
    [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    """
    rough = max(high - low, least_span) / 5
    unit: float = 10 ** math.floor(math.log10(rough))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough)
    first = math.floor(low / step)
    last = max(first + 1, math.ceil(high / step - 1e-9))
    return [round(at * step, 9) for at in range(first, last + 1)]


def bars(rows: Sequence[tuple[Any, float | None]]) -> list[tuple[Any, float | None, float, float]]:
    """Each (label, value) with its bar's start and width, in per cent, on a scale that holds 0."""
    values = [value or 0 for _, value in rows]
    low = min([0, *values])
    scale = 100 / (max([0, *values]) - low or 1)
    return [
        (*row, round((min(v, 0) - low) * scale, 1), round(abs(v) * scale, 1))
        for row, v in zip(rows, values, strict=True)
    ]


def evenly_spaced(values: list[Any], most: int = 5) -> list[Any]:
    """A few evenly spaced items, with the first and the last."""
    return [values[round(at * (len(values) - 1) / (most - 1))] for at in range(most)]
