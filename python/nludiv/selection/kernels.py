"""Picking diverse rows of a matrix."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.arrays import as_matrix
from nludiv.base.errors import InputError, check_choice, check_whole
from nludiv.base.messages import Option

METRICS = ("cosine", "euclidean")
BALANCE = 0.1
"""The default balance of `hybrid`: 0 is diversity alone, and near 1 the weights alone."""

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Kernel:
    """A selector of the Rust core, with its settings."""

    method: str
    metric: str = "cosine"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, METRICS)
        check_whole("seed", self.seed, 0)

    def pick(
        self, vectors: ArrayLike, count: int, threads: int | None, weights: NDArray[np.float64] | None = None
    ) -> Rows:
        matrix, count = as_matrix(vectors), check_whole("count", count, 0)
        with runtime.using(threads):
            return _core.select(
                self, matrix, np.empty(0) if weights is None else weights, count, runtime.job()
            )


def maxsum(vectors: ArrayLike, count: int, *, metric: str = "cosine", threads: int | None = None) -> Rows:
    """Greedily maximise the sum of distances between `count` rows, and return them in pick order.

    The first pick is the row farthest from the centroid. Under "cosine", zero vectors come last.

    >>> maxsum([[0.0], [1.0], [2.0], [9.0]], 2, metric="euclidean").tolist()
    [3, 0]
    """
    return Kernel("maxsum", metric).pick(vectors, count, threads)


def psa(vectors: ArrayLike, count: int, *, threads: int | None = None) -> Rows:
    """Part and Select: split the widest cell until there are `count`, and take the middle of each.

    >>> psa([[0.0], [1.0], [2.0], [9.0]], 2).tolist()
    [1, 3]
    """
    return Kernel("psa").pick(vectors, count, threads)


def kmeans(vectors: ArrayLike, count: int, *, seed: int = 0, threads: int | None = None) -> Rows:
    """Make `count` clusters, and take from each the member nearest its centroid.

    >>> kmeans([[0.0], [1.0], [2.0], [9.0]], 2).tolist()
    [1, 3]
    """
    return Kernel("kmeans", seed=seed).pick(vectors, count, threads)


def hybrid(
    vectors: ArrayLike,
    count: int,
    weights: ArrayLike,
    *,
    balance: float = BALANCE,
    metric: str = "cosine",
    threads: int | None = None,
) -> Rows:
    """Start at the heaviest row, then add the one with the largest weight^balance × distance^(1 − balance).

    The distance is to the nearest pick. Rows are returned in pick order.

    >>> hybrid([[0.0], [1.0], [2.0], [9.0]], 2, [1, 50, 1, 1], metric="euclidean").tolist()
    [1, 3]
    """
    values = as_matrix([weights], "[weights]")[0].astype(np.float64)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("weights must be finite numbers of at least 0")
    return Kernel("hybrid", metric).pick(vectors, count, threads, factors(values, balance, metric))


def check_balance(balance: float) -> None:
    """Refuse a balance that is out of range."""
    if not isinstance(balance, Real) or not 0 <= balance <= 0.9:
        raise InputError(Option("balance"), f" must be from 0 to 0.9, not {balance!r}")


def factors(weights: NDArray[np.float64], balance: float, metric: str) -> NDArray[np.float64]:
    """What the kernel multiplies squared distances by. A cosine distance is half a squared distance."""
    check_balance(balance)
    # The power stays just above 0 at a balance of 0, so that the heaviest row is still the first pick.
    power = max(balance / (1 - balance), 1e-6) * (1 if metric == "cosine" else 2)
    with np.errstate(over="ignore", under="ignore"):
        return np.clip(weights**power, 1e-90, 1e90)
