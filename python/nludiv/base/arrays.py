"""Checking the arrays and the lists of strings that the kernels take."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nludiv.base.errors import InputError


def as_matrix(vectors: object, name: str = "vectors") -> NDArray[np.floating]:
    """A C-contiguous float32 or float64 matrix. One that is so already is not copied."""
    try:
        array = np.asarray(vectors)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a matrix of numbers: {error}") from None
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a matrix of numbers, not {array.dtype} of shape {array.shape}")
    is_single = array.dtype.kind == "f" and array.itemsize <= 4
    return np.require(array, np.float32 if is_single else np.float64, ("C", "A", "E"))


@contextmanager
def unchecked_texts(texts: Iterable[Any]) -> Iterator[list[str]]:
    """Yield `texts` as a list, without checking its items.

    The block must fail on an item that is not a string. That failure is raised as an `InputError`.
    """
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise InputError(f"texts must be a list of strings, not one {type(texts).__name__}")
    listed = texts.to_list() if hasattr(texts, "to_list") else texts if type(texts) is list else list(texts)
    try:
        yield listed
    except (TypeError, UnicodeError) as error:
        raise InputError(f"texts must all be strings of valid Unicode: {error}") from None


def as_texts(texts: Iterable[Any]) -> list[str]:
    """A list of strings."""
    with unchecked_texts(texts) as listed:
        "".join(listed).encode()
    return listed
