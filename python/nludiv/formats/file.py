"""A file that is being read."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from nludiv import _core
from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Place
from nludiv.tables import files
from nludiv.tables.columns import Columns
from nludiv.tables.decoding import Decoder
from nludiv.tables.documents import Document
from nludiv.tables.options import Reading

_JSON_LINES = (".jsonl", ".ndjson")
_LONGEST_LINE = 1 << 26


class File:
    """A file that is being read. Nothing is loaded, decoded or parsed until a format asks for it.

    A `Format.test` may use every member except `data` and `blocks`, which can be read only once.
    """

    def __init__(
        self,
        path: Path,
        columns: Columns | None = None,
        reading: Reading | None = None,
        content: bytes | None = None,
    ) -> None:
        """If `content` is given, it is read instead of the file at `path`."""
        self.path, self.name, self.suffix = path, files.shown(path), files.suffix(path)
        self.columns, self.reading = columns or Columns(), reading or Reading()
        self.shared: dict[str, Any] = {}
        """What a format wants to remember from one file of a source to the next."""
        self.may_defer = False
        """Whether columns that play no role may be left to `Sheet.fetch`."""
        can_be_named = self.columns.takes_encoding(self.suffix)
        self.decoder = Decoder(
            self.name, self.reading.get("encoding") if can_be_named else None, can_be_named
        )
        self._lines = 1
        """The line at which the bytes that were decoded so far end."""
        self._bytes = files.blocks(path) if content is None else iter([content])

    @cached_property
    def start(self) -> bytes:
        """The first block of bytes."""
        return next(self._bytes, b"")

    def data(self) -> bytes:
        """All the bytes."""
        return b"".join([self.start, *self._bytes])

    def _counted(self, block: bytes) -> bytes:
        self._lines += _core.count_lines(block)
        return block

    @cached_property
    def _texts(self) -> Iterator[str]:
        texts = self.decoder.all(map(self._counted, chain([self.start], self._bytes)))
        # Files from old Macs end their lines with a carriage return alone.
        return texts if b"\n" in self.start else (text.replace("\r", "\n") for text in texts)

    @cached_property
    def head(self) -> str:
        """The first block of text: some megabytes, or the whole of a smaller file."""
        head = next(self._texts, "")
        if "\0" in head[:2]:
            advice = Option("encoding", "utf-16-be" if head[0] == "\0" else "utf-16-le")
            raise InputError(Place(self.name), ": is not UTF-8 text; if it is UTF-16, give ", advice)
        return head

    @cached_property
    def text(self) -> str:
        """All the text."""
        # A JSON document may be all on one line, but no string in it is that long.
        return "".join([self.head, *self._limited('"' if self.is_json else "\n")])

    def blocks(self) -> Iterator[str]:
        """All the text, a block at a time. A block may end within a line."""
        return iter([self.text]) if "text" in vars(self) else chain([self.head], self._limited("\n"))

    def _limited(self, end: str) -> Iterator[str]:
        """The blocks after the head.

        A block without the character `end` is joined to the next, up to 64 MB.
        """
        line, held = self._lines, list[str]()
        for text in self._texts:
            held.append(text)
            if end in text:
                line = self._lines
                yield "".join(held)
                held.clear()
            elif sum(map(len, held)) >= _LONGEST_LINE:
                raise InputError(Place(self.name, line), ": the line is longer than 64 MB")
        yield from held

    @cached_property
    def is_json(self) -> bool:
        """Whether the file is JSON or JSON Lines."""
        return self.suffix in (".json", *_JSON_LINES) or bool(re.match(r'\s*(\[\s*)?\{\s*"', self.head))

    @cached_property
    def document(self) -> Document:
        """The file as one JSON value. Its `value` is None for JSON Lines, and for a file that is not JSON."""
        if not self.is_json or not self.head or self.head.isspace():
            return Document(self.name, "", None)
        is_one_value = re.match(r"\s*(\[|\{[ \t]*[\r\n])", self.head) or (
            self.suffix not in _JSON_LINES and not re.match(r"\s*+\{.*\}[^\S\n]*+\n[\s\ufeff]*+\{", self.head)
        )
        return Document.parse(self.name, self.text) if is_one_value else Document(self.name, "", None)

    def beside(self, name: str) -> "File":
        """Another file of the same folder, to be read in the same way."""
        return File(self.path.with_name(name), self.columns, self.reading)
