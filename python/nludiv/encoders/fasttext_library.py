"""Any model of the fastText library: a classifier, a quantised `.ftz`, or the user's own object."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.arrays import as_texts
from nludiv.base.errors import InputError
from nludiv.tables.files import naming

Vector = NDArray[np.float32]
_FEW = 10


@runtime_checkable
class LibraryModel(Protocol):
    """What `fasttext.load_model` and the library's training functions return."""

    def get_dimension(self) -> int: ...
    def get_sentence_vector(self, text: str) -> Vector: ...
    def get_input_vector(self, ind: int) -> Vector: ...
    def get_subwords(self, word: str, on_unicode_error: str) -> tuple[list[str], NDArray[np.integer]]: ...


def is_classifier(path: Path) -> bool:
    """Whether a file holds a classifier. Word vectors have a faster reader of nludiv's own."""
    with naming(path):
        try:
            return _core.is_classifier(path)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


class LibraryEncoder:
    """The library's own sentence vectors, from a model or its file."""

    def __init__(self, origin: LibraryModel | Path, pooling: str = "word") -> None:
        self.origin = origin.resolve() if isinstance(origin, Path) else origin
        self.pooling, self._has_told = pooling, False
        self._model = _loaded(origin) if isinstance(origin, Path) else origin

    def __reduce__(self) -> tuple[type["LibraryEncoder"], tuple[LibraryModel | Path, str]]:
        return type(self), (self.origin, self.pooling)

    def encode(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """A row for each text."""
        listed = as_texts(texts)
        vector_of = self._model.get_sentence_vector if self.pooling == "word" else self._mean_of_subwords
        vectors = np.empty((len(listed), self._model.get_dimension()), np.float32)
        for row, text in enumerate(listed):
            vectors[row] = vector_of(text.replace("\n", " "))  # the library takes one line at a time
        unknown = int((vectors == vector_of("")).all(axis=1).sum())
        if unknown > max(len(listed) / 2, _FEW) and not self._has_told:
            self._has_told = True
            runtime.notice(
                f"the encoder knows no word of {unknown:,} of {len(listed):,} texts, so it cannot tell them"
                " apart; use one for the log's language, or the default"
            )
        return vectors

    def _mean_of_subwords(self, text: str) -> Vector:
        rows = [row for word in text.split() for row in self._model.get_subwords(word, "replace")[1]]
        vectors = list(map(self._model.get_input_vector, rows))
        return np.mean(vectors, axis=0) if vectors else np.zeros(self._model.get_dimension(), np.float32)


def _loaded(path: Path) -> LibraryModel:
    import fasttext

    try:
        model: LibraryModel = fasttext.load_model(str(path))
    except (ValueError, RuntimeError, MemoryError) as error:
        raise InputError(f"{path}: the fastText library cannot load it: {error}") from None
    return model
