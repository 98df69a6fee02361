"""What every editor does."""

import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import polars as pl

from nludiv.base.errors import InputError
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables.sheet import Sheet
from nludiv.utterances.schema import SCHEMA


class Json(str):
    """Text that is already JSON. A JSON file stores it as a value, and other formats store it as text."""


Cells = Mapping[str, str | list[dict[str, Any]] | None]
"""New values by column: text, a list of slots, or None for an empty cell. A new name adds a column."""
Span = tuple[int, int]


class Editor(ABC):
    """One version of a file. Its rows are those of its sheets, counted from 0 through all of them."""

    def edited(self, changes: Mapping[int, Cells]) -> Self:
        """The next version. This one stays as it is, to go back to."""
        version = copy(self)
        vars(version).update({name: copy(value) for name, value in vars(self).items()})
        version._apply(changes)
        return version

    @abstractmethod
    def _apply(self, changes: Mapping[int, Cells]) -> None: ...

    @abstractmethod
    def content(self) -> bytes:
        """The whole file."""


class TextEditor(Editor):
    """A text file cut into pieces. Those at odd positions are rows, and the others the text between them."""

    def __init__(self, file: File, spans: Iterable[Span]) -> None:
        self._pieces: list[str] = cut(file.decoder.whole(file.text), spans)
        self._encoding = file.decoder.encoding
        mark = "\ufeff".encode(self._encoding, errors="ignore")
        self._mark = mark if file.start.startswith(mark) else b""
        self._newline = "\r\n" if "\r\n" in file.head else "\n"

    def _apply(self, changes: Mapping[int, Cells]) -> None:
        for row, cells in changes.items():
            self._pieces[2 * row + 1] = self._changed(self._pieces[2 * row + 1], cells)

    @abstractmethod
    def _changed(self, text: str, cells: Cells) -> str:
        """A row's text with some cells replaced."""

    def _text(self) -> str:
        return "".join(self._pieces)

    def content(self) -> bytes:
        try:
            return self._mark + self._text().encode(self._encoding)
        except UnicodeEncodeError as error:
            lacking = error.object[error.start : error.end]
            raise InputError(
                f"the file is in {self._encoding}, which has no {lacking!r}; save it as UTF-8"
            ) from None


def cut(text: Any, spans: Iterable[Span]) -> list[Any]:
    """Text or bytes in pieces, of which those at odd positions are the spans."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], text[start:end]]
        done = end
    return [*pieces, text[done:]]


def line_starts(text: str) -> list[int]:
    """Where each line starts, by its number from 1, and then where the text ends."""
    return [0, 0, *(found.end() for found in re.finditer("\n", text)), len(text)]


def lines_of(sheets: Sequence[Sheet]) -> list[int]:
    """The line of each row."""
    return [line for sheet in sheets for line in sheet.lines]


def names_in(changes: Mapping[int, Cells]) -> list[str]:
    """The columns that some changes touch."""
    return list(dict.fromkeys(name for cells in changes.values() for name in cells))


def spelled_by(format: Format, text: str, slots: list[dict[str, Any]]) -> str:
    """A file with one utterance, to see how a format spells its slots."""
    file, row = io.BytesIO(), {"text": text, "intent": None, "slots": slots}
    assert format.write
    format.write(pl.DataFrame([row], {name: SCHEMA[name] for name in row}), file)
    return file.getvalue().decode()


def flat(value: object) -> str:
    """A value for a format whose cells are text."""
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
