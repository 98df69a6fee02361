"""What a format is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from nludiv.formats.file import File
from nludiv.tables import files
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import Subject

Writer = Callable[[pl.DataFrame, BinaryIO], int | None]
"""Writes a table to a file. If it may leave rows out, it returns the number that it wrote."""
Row = dict[str, Any]


@dataclass(frozen=True)
class Limits:
    """What a format for test sets can hold. A written file is also read back, to find rows that changed."""

    title: str
    """The format's name in a message."""
    needs: str
    """Ends the sentence "A test needs ..."."""
    can_hold: Callable[[Row], bool] = lambda row: True
    """Returns False for a row that the other tool would refuse, even though nludiv could read it back."""
    holds: Sequence[str] = ("text", "domain", "intent", "slots")
    has_spans: bool = True
    has_review: bool = True


@dataclass(frozen=True)
class Format:
    """A kind of file. List it in `registry.py`."""

    name: str
    """As `format=` takes it."""
    suffixes: tuple[str, ...] = ()
    """The endings of its files' names, by which they are found in a folder and chosen for writing."""
    test: Callable[[File], bool] | None = None
    """Whether a file is in this format. With no test, the suffixes decide."""
    read: Callable[[File], Iterable[Sheet]] | None = None
    write: Writer | None = None
    subject: Subject | None = None
    """What its files hold. None is a plain table, which may hold anything."""
    limits: Limits | None = None
    is_for_people: bool = False
    """Whether people edit it in a spreadsheet, so that slots are written inline."""
    beside_tests: Callable[[File], str | None] = lambda file: None
    """What a file holds that would be lost if its tests were written back to it."""
    companions: Callable[[Sequence[Path]], Iterable[Path]] = lambda paths: ()
    """Among a source's files, those that belong to another one and are not read on their own."""

    def takes(self, file: File) -> bool:
        """Whether this format reads a file."""
        return self.test(file) if self.test else bool(files.ending(file.path, self.suffixes))
