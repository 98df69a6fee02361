"""Topics by spherical k-means, learnt from a sample.

Vectors are rounded to whole numbers that are small enough for their products to be exact. So a text has the
same topic in any batch, on any number of threads and with any BLAS.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from nludiv import _core
from nludiv.base import runtime
from nludiv.encoders import Encoder, FastTextEncoder, LibraryEncoder, vectors_of
from nludiv.selection.kernels import kmeans
from nludiv.selection.topics.naming import described

MOST_TEXTS = 30_000
"""No more of a log than this is clustered. The rest goes to the nearest topic."""

_LENGTH = 2048
_ITERATIONS, _SETTLED = 30, 0.003
_WHITENING = 0.4
_AT_ONCE = 1 << 14

Floats = NDArray[np.float32]


def _rounded(vectors: NDArray[np.floating]) -> Floats:
    """Each row at the same length, in whole numbers."""
    lengths = np.sqrt(np.square(vectors, dtype=np.float64).sum(axis=1, keepdims=True))
    rounded: Floats = np.rint(
        vectors * (_LENGTH / np.maximum(lengths, 1e-30)).astype(np.float32), dtype=np.float32
    )
    return rounded


def _whitening(centred: NDArray[np.float64], power: float, count: int) -> NDArray[np.float64]:
    """A matrix that shrinks the directions in which some vectors vary most.

    The centres of `count` topics span one direction fewer than that. Any others are noise, and gain nothing.
    """
    variances, axes = np.linalg.eigh(centred.T @ centred)
    variances = np.maximum(variances, variances[-min(max(1, count - 1), len(variances))])
    shrunk: NDArray[np.float64] = axes * (variances.clip(0) + variances.mean() / 100 + 1) ** -power
    return shrunk


def _centroids(vectors: Floats, count: int, seed: int) -> Floats:
    """Lloyd's iterations, from the picks of the k-means selector."""
    centroids, topics = vectors[kmeans(vectors, count, seed=seed)], np.full(len(vectors), -1)
    for _ in range(_ITERATIONS):
        before, topics = topics, (vectors @ centroids.T).argmax(axis=1)
        order = np.argsort(topics, kind="stable")
        starts = np.unique(topics[order], return_index=True)[1]
        centroids = _rounded(np.add.reduceat(vectors[order], starts, dtype=np.float64))
        if (before != topics).mean() < _SETTLED:
            break
    return centroids


@dataclass(frozen=True)
class TopicModel:
    """Gives each text the number of its topic, from 1."""

    encoder: Encoder
    directions: Floats
    """A column for each topic. A text's topic has the highest product with its vector, less `offsets`."""
    offsets: Floats
    table: pl.DataFrame
    """`topic`, `terms` and `examples`, from the sample."""

    @classmethod
    def learn(cls, sample: pl.Series, encoder: Encoder, count: int, seed: int) -> "TopicModel":
        """Up to `count` topics of some texts."""
        with runtime.stage("Finding topics"):
            vectors = _rounded(vectors_of(encoder, sample.to_list())).astype(np.float64)
            centre = np.rint(vectors.mean(axis=0))
            # Averaged word vectors vary mostly along a few axes, so they are whitened. A transformer's
            # vectors do not need that.
            power = _WHITENING if isinstance(encoder, FastTextEncoder | LibraryEncoder) else 0
            with threadpool_limits(1):
                whitening = _whitening(vectors - centre, power, count)
                whitened = _rounded((vectors - centre) @ whitening)
            centroids = _centroids(whitened, min(count, len(sample)), seed)
            with threadpool_limits(1):
                directions = whitening @ centroids.T
            longest = max(np.linalg.norm(directions, axis=0).max(), 1e-30)
            directions = np.rint(directions * (_LENGTH / longest))
            topics = ((vectors - centre) @ directions).argmax(axis=1)
            found = pl.DataFrame(
                {
                    "text": sample,
                    "topic": topics.astype(np.uint64) + 1,
                    "closeness": (whitened * centroids[topics]).sum(axis=1),
                }
            )
            offsets = (centre @ directions).astype(np.float32)
            return cls(encoder, directions.astype(np.float32, order="C"), offsets, described(found))

    def assign(self, texts: pl.Series) -> NDArray[np.uint64]:
        """The topic of each text."""
        starts = range(0, len(texts), _AT_ONCE)
        batches = (vectors_of(self.encoder, texts[first : first + _AT_ONCE].to_list()) for first in starts)
        return np.concatenate([np.empty(0, np.uint64), *map(self.of_vectors, batches)])

    def of_vectors(self, vectors: Floats | _core.Embedding) -> NDArray[np.uint64]:
        """The topic of each text, given the texts' vectors."""
        found = _core.assign_topics(vectors, self.directions, self.offsets, runtime.job())
        return found.astype(np.uint64) + 1
