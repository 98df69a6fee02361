"""Training the default encoder on a log."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.arrays import as_texts
from nludiv.base.errors import InputError
from nludiv.base.forks import fork_safe
from nludiv.encoders.fasttext import FastTextEncoder, model_file, trailer

if TYPE_CHECKING:
    import polars as pl

MOST_TEXTS = 100_000
"""No more of a log than this is ever trained on."""
MOST_BYTES = 4_000_000

_DIM = 100


@dataclass(frozen=True)
class Skipgram:
    """How to train, as chosen by benches/quality.py. Much more training finds fewer failures."""

    buckets: int
    epochs: int = 3
    rate: float = 0.2
    window: int = 2
    sampling: float = 1e-3
    lengths: tuple[int, int] = (3, 5)


@fork_safe
def train_encoder(texts: Iterable[str], *, pooling: str = "word", seed: int = 0) -> FastTextEncoder:
    """Train fastText on a capped sample of some texts, whatever their order."""
    import polars as pl

    from nludiv.utterances.candidates import Pool
    from nludiv.utterances.schema import of_texts

    pool = Pool.of([of_texts(pl.Series(as_texts(texts), dtype=pl.String))])
    return train_on(pool.sample(MOST_TEXTS, seed), pooling)


def train_on(sample: "pl.DataFrame", pooling: str) -> FastTextEncoder:
    """Train on as much of an ordered sample as the cap allows, and centre the word vectors on it."""
    if sample.is_empty():
        raise InputError("there is no text to train an encoder on")
    lines = _core.tokenise(sample.select("text"), runtime.job())["tokens"]
    lines = lines.filter((lines.str.len_bytes() + 1).cast(int).cum_sum() <= MOST_BYTES)
    words = lines.str.split(" ").explode().value_counts().sort("tokens")
    settings = Skipgram(buckets=min(100_000, 1000 + 4 * int(words["tokens"].str.len_bytes().sum())))
    with runtime.stage("Training the encoder", settings.epochs * len(lines)) as job:
        vocabulary, rows = _core.Words(lines.to_list(), False, runtime.job()).skipgram(settings, job)
    model = model_file(vocabulary, rows.reshape(-1, _DIM), settings.lengths)
    del rows
    vectors = FastTextEncoder(model, "ngram").encode(words["tokens"])
    counts = words["count"].to_numpy()
    centre = (np.einsum("i,ij->j", counts, vectors, dtype=float) / counts.sum()).astype(np.float32)
    return FastTextEncoder(model + trailer(centre.tolist()), pooling)
