"""Turning utterances into vectors."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nludiv.base.arrays import as_matrix, as_texts
from nludiv.base.errors import InputError, check_choice
from nludiv.base.messages import Option
from nludiv.encoders import hub
from nludiv.encoders.fasttext import POOLINGS, FastTextEncoder
from nludiv.encoders.fasttext_library import LibraryEncoder, LibraryModel, is_classifier
from nludiv.encoders.subwords import subword_encoder
from nludiv.encoders.training import train_encoder

__all__ = [
    "Encoder",
    "FastTextEncoder",
    "LibraryEncoder",
    "Spec",
    "Untrained",
    "load_encoder",
    "train_encoder",
    "vectors_of",
]


class Encoder(Protocol):
    """Anything that gives a row of numbers for each text."""

    def encode(self, texts: list[str], /) -> ArrayLike: ...


Spec = str | os.PathLike[str] | Encoder | LibraryModel


class Untrained:
    """The default encoder before it has a log.

    Used on its own, it trains on the first texts that it is given.
    """

    def __init__(self, pooling: str) -> None:
        self.pooling = pooling
        self._trained: FastTextEncoder | None = None

    def encode(self, texts: Iterable[str]) -> NDArray[np.float32]:
        listed = as_texts(texts)
        self._trained = self._trained or train_encoder(listed, pooling=self.pooling)
        return self._trained.encode(listed)


def load_encoder(spec: Spec, *, pooling: str = "word") -> Encoder:
    """An object whose `encode(texts)` gives a float32 matrix with a row for each text.

    `spec` is "fasttext" (trained on the log), "fasttext:en" (pretrained, from the Hugging Face hub), the path
    of a fastText `.bin` or `.ftz`, a model of the fastText library, "subwords" (fixed random vectors for
    character n-grams), "hf:ORG/MODEL" or a folder (a sentence transformer), or any object with `encode`.
    `pooling` is "word" or "ngram".

    >>> load_encoder("fasttext").encode(["play jazz", "stop"]).shape
    (2, 100)
    """
    check_choice("pooling", pooling, POOLINGS)
    if isinstance(spec, LibraryModel):
        return LibraryEncoder(spec, pooling)
    if not isinstance(spec, str | os.PathLike):
        _refuse_pooling(pooling)
        if not callable(getattr(spec, "encode", None)):
            raise InputError(f"an encoder needs a method encode(texts), which a {type(spec).__name__} lacks")
        return spec
    kind, _, name = os.fspath(spec).partition(":")
    if spec == "fasttext":
        return Untrained(pooling)
    if spec == "subwords":
        return subword_encoder(pooling)
    if kind == "fasttext" and name:
        return FastTextEncoder(hub.fasttext_model(name), pooling)
    path = Path(spec).expanduser()
    if kind == "hf" or path.is_dir():
        from nludiv.encoders.transformer import TransformerEncoder

        _refuse_pooling(pooling)
        return TransformerEncoder.open(hub.transformer_folder(name) if kind == "hf" else path)
    if not path.exists():
        raise InputError(
            f"{spec}: no such encoder; use fasttext, fasttext:LANGUAGE, subwords, hf:ORG/MODEL, a .bin or"
            " .ftz file, or a folder"
        )
    return LibraryEncoder(path, pooling) if is_classifier(path) else FastTextEncoder(path, pooling)


def _refuse_pooling(pooling: str) -> None:
    if pooling != POOLINGS[0]:
        raise InputError(Option("pooling"), " applies only to fastText models, and this encoder is not one")


def vectors_of(encoder: Encoder, texts: list[str]) -> NDArray[np.float32]:
    """Encode, and check what came back."""
    with np.errstate(over="ignore"):
        matrix = as_matrix(encoder.encode(texts), "the encoder's result").astype(np.float32, copy=False)
    if len(matrix) != len(texts):
        raise InputError(f"the encoder gave {len(matrix):,} vectors for {len(texts):,} texts")
    for row in np.flatnonzero(~np.isfinite(matrix).all(axis=1))[:1]:
        raise InputError(f"the encoder gave NaN or an infinite value in row {row}, for {texts[row]!r}")
    return matrix
