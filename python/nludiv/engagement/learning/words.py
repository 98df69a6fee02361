"""Texts as numbered words."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime


def tokenised(texts: list[str]) -> pl.Series:
    """The list of tokens of each text."""
    joined = _core.tokenise(pl.DataFrame({"text": texts}, {"text": pl.String}), runtime.job())["tokens"]
    return joined.str.extract_all(r"[^ ]+")


def commonest(tokens: pl.Series, most: int) -> list[str]:
    """The words that occur in the most texts, and in at least two if any does."""
    counts = tokens.list.unique().explode(empty_as_null=False).drop_nulls().rename("word").value_counts()
    counts = counts.filter(pl.col("count") >= pl.col("count").max().clip(upper_bound=2))
    return counts.sort("count", "word", descending=[True, False])["word"].head(most).to_list() or ["-"]


def pack(words: list[str]) -> NDArray[np.uint8]:
    """Words as an array, for a saved model."""
    return np.frombuffer(" ".join(words).encode(), np.uint8)


def unpack(packed: NDArray[np.uint8]) -> list[str]:
    """The reverse of `pack`."""
    return packed.tobytes().decode().split(" ")


def numbered(tokens: pl.Series, words: list[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each token: the index of its text, and its index in `words` (-1 if it is not there)."""
    flat = tokens.explode(empty_as_null=False)
    numbers = flat.replace_strict(words, list(range(len(words))), default=-1, return_dtype=pl.Int64)
    return np.repeat(np.arange(len(tokens)), tokens.list.len().to_numpy()), numbers.to_numpy()
