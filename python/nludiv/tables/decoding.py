"""Bytes to text. Text is UTF-8, unless a byte-order mark or the user says otherwise."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl
import webencodings

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Place
from nludiv.tables.sheet import Cause, Sheet

_DAMAGE = "\ufffd\ufdd0"
"""Replaces bytes that cannot be decoded.

U+FFFD alone occurs in real logs, so the reserved U+FDD0 is added.
"""
_SPELLINGS = [_DAMAGE, ascii(_DAMAGE).strip("'")]
"""In a cell that holds nested values as JSON, it may be escaped."""
codecs.register_error("nludiv", lambda error: (_DAMAGE, error.end))


class Decoder:
    """Decodes the blocks of one file or stream."""

    def __init__(self, name: str, encoding: str | None = None, can_be_named: bool = True) -> None:
        """If `can_be_named` is false, error messages do not suggest the option `encoding`."""
        self.name, self._can_be_named, self.is_damaged = name, can_be_named, False
        self._named = "utf-8" if encoding is None else encoding
        try:
            "".encode(self._named)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                Option("encoding"), f" must be a name such as cp1252, not {encoding!r}"
            ) from None
        self._unless_marked = webencodings.Encoding(self._named, codecs.lookup(self._named))
        self._decoder = webencodings.IncrementalDecoder(self._unless_marked, "nludiv")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle the settings only, since the webencodings decoder cannot be pickled.

        No state is lost, because a `Watcher` is pickled (after `fork`) only between two lines.
        """
        return Decoder, (self.name, self.encoding, self._can_be_named)

    @property
    def encoding(self) -> str:
        """The encoding in use."""
        return str(self._decoder.encoding.name) if self._decoder.encoding else self._named

    @property
    def cause(self) -> Cause:
        """The error message for a row with bytes that cannot be decoded."""
        advice = (", or name its encoding, as in ", Option("encoding", "cp1252"))
        would_help = self._can_be_named and self._decoder.encoding is self._unless_marked
        problem = f"is not valid {self.encoding.upper()}; save the file as UTF-8"
        return Cause(problem, *(advice if would_help else ()))

    def __call__(self, block: bytes, is_last: bool = False) -> str:
        try:
            text: str = self._decoder.decode(block, is_last)
        except UnicodeError as error:
            raise InputError(Place(self.name), f": {error}") from None
        # A search for one character is many times as fast as one for two.
        self.is_damaged |= _DAMAGE[1] in text
        return text

    def all(self, blocks: Iterable[bytes]) -> Iterator[str]:
        """The text of each block of a whole file."""
        return filter(None, (self(block, not block) for block in chain(filter(None, blocks), [b""])))

    def whole(self, text: str) -> str:
        """The text of a file that has no rows to skip, so that any damage stops the run."""
        if self.is_damaged:
            line = text.count("\n", 0, text.find(_DAMAGE)) + 1
            raise InputError(Place(self.name, line), ": ", *self.cause.parts)
        return text

    def checked(self, sheet: Sheet) -> Sheet:
        """Turn each row of a sheet that has bytes that could not be decoded into a bad row."""
        if not self.is_damaged:
            return sheet
        if any(_DAMAGE in name for name in sheet.cells.columns):
            raise InputError(Place(self.name), ": the name of a column ", *self.cause.parts)
        damaged = [column.str.contains_any(_SPELLINGS) for column in sheet.cells.select(pl.col(pl.String))]
        sheet = sheet.without({row: self.cause for column in damaged for row in column.arg_true()})
        faults = [
            fault._replace(cause=self.cause, raw=fault.raw.replace(_DAMAGE, "\ufffd"))
            if _DAMAGE in fault.raw
            else fault
            for fault in sheet.faults
        ]
        return replace(sheet, faults=faults)
