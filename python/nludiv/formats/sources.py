"""Reading any source into sheets, and writing a table in the format that a name asks for."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_choice
from nludiv.base.messages import Place, some_of
from nludiv.formats import memory, platforms
from nludiv.formats.file import File
from nludiv.formats.format import Format, Writer
from nludiv.formats.registry import FORMATS
from nludiv.tables import files, receipts
from nludiv.tables.authorship import written_as
from nludiv.tables.columns import Columns
from nludiv.tables.options import Reading
from nludiv.tables.sheet import POLARS_ERRORS, Origin, Sheet
from nludiv.tables.vocabulary import Subject


class ArrowTable(Protocol):
    """A table or a Series of polars, pandas or Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class HasTests(Protocol):
    """A result that holds tests, such as a `Selection`."""

    @property
    def tests(self) -> pl.DataFrame: ...


class HasTurns(Protocol):
    """Dialogues that have been read already."""

    @property
    def turns(self) -> pl.DataFrame: ...


_Table = ArrowTable | pl.LazyFrame | NDArray[Any] | Sequence[Mapping[str, Any]] | HasTests | HasTurns
Source = files.PathLike | _Table | Sequence[files.PathLike | _Table]
"""A path, a folder, a glob, a table, a list of dicts, or a list of those.

Texts alone may be given as a list, a Series or an array.
"""

_ENDINGS = {suffix for format in FORMATS for suffix in format.suffixes}
_LOOKED_AT = 20


def are_file_names(items: Sequence[Any]) -> bool:
    """Whether at least half of a list's first items exist as files, or look like the names of files."""

    def is_name(item: Any) -> bool:
        if not isinstance(item, str):
            return False
        is_spelled_so = item == "-" or "*" in item or bool(files.ending(item.replace("\0", ""), _ENDINGS))
        return is_spelled_so or os.path.exists(item)  # noqa: PTH110 - pathlib raises for a long text

    return 2 * sum(map(is_name, items[:_LOOKED_AT])) >= len(items[:_LOOKED_AT])


def _are_texts(items: Sequence[Any]) -> bool:
    """Whether a list holds what users said. Single English words could as well be mistyped folders."""
    if len(items) < 2 or not all(isinstance(item, str) for item in items) or are_file_names(items):
        return False
    return any(" " in item or not item.isascii() for item in items)


def name_of(source: Source) -> str:
    """What a report calls a source."""
    return some_of([files.shown(path.name) for path in paths(source)], 3) or "a table in memory"


def tests_of(source: Source) -> Source:
    """The tests of a `Selection`. Any other source is returned as it is."""
    tests = getattr(source, "tests", None)
    return tests if isinstance(tests, pl.DataFrame) else source


def paths(source: Source) -> list[Path]:
    """The files of a source."""
    return [part for part in _parts(source) if isinstance(part, Path)]


def _parts(source: Source) -> list[Any]:
    """The files and tables of a source. Each file counts once. `seq.out` beside `seq.in` does not count."""
    distinct: dict[object, Any] = {}
    folder = cache(Path.resolve)
    for at, part in enumerate(_named(source)):
        if isinstance(part, Path):
            # Resolving takes a call for each folder on the way, which adds up over thousands of files.
            distinct.setdefault(
                part.resolve() if part.is_symlink() else folder(part.parent) / part.name, part
            )
        else:
            distinct[at] = part
    found = [part for part in distinct.values() if isinstance(part, Path)]
    companions = {path for format in FORMATS for path in format.companions(found)}
    return [part for part in distinct.values() if not (isinstance(part, Path) and part in companions)]


def _named(source: Source) -> list[Any]:
    if isinstance(source, str | os.PathLike):
        return files.expand(source, _ENDINGS)
    if isinstance(source, list | tuple) and _are_texts(source):
        return [np.array(source, dtype=object)]
    if isinstance(source, list | tuple) and not any(isinstance(item, dict) for item in source):
        return [part for item in source for part in _named(item)]
    return [source]


def sheets(source: Source, columns: Columns, reading: Reading, may_defer: bool = False) -> Iterator[Sheet]:
    """Every row of a source, a sheet at a time, and at least one sheet for each file.

    In the folder of a log, nludiv's own outputs are passed over. `may_defer` is as for `File`.
    """
    given = source if isinstance(source, list | tuple) else [source]
    names = [] if _are_texts(given) else [item for item in given if isinstance(item, str | os.PathLike)]
    named = {files.STDIN, *map(files.in_home, names)}
    shared: dict[str, Any] = {}

    def opened(part: Any) -> Iterator[Sheet]:
        if not isinstance(part, Path):
            yield from memory.read(part, columns)
            return
        file = File(part, columns, reading)
        file.shared, file.may_defer = shared, may_defer
        format, sheet = format_of(file), None
        for sheet in read(file, format):
            yield replace(sheet, origin=Origin(format.name, file.decoder.encoding, part in named))
        if sheet is None:
            yield Sheet(
                file.name,
                pl.DataFrame(),
                pl.Series(dtype=pl.UInt32),
                origin=Origin(format.name, None, part in named),
            )

    parts = _parts(source)
    is_log = columns.purpose in ("log", "predictions", "turns")
    found = _without_outputs(parts, opened) if is_log else chain.from_iterable(map(opened, parts))
    return platforms.each_unnested(found, columns)


def _without_outputs(parts: list[Any], opened: Callable[[Any], Iterator[Sheet]]) -> Iterator[Sheet]:
    """The sheets of all files but nludiv's own outputs, unless there is nothing else."""
    outputs: list[Path] = []
    named: list[Path] = []
    for part in parts:
        found = opened(part)
        for first in islice(found, 1):
            if len(parts) > 1 and first.origin and _is_output(part, first):
                (named if first.origin.is_named else outputs).append(part)
            if not outputs or outputs[-1] is not part:
                yield from chain([first], found)
    if len(outputs) == len(parts):
        yield from chain.from_iterable(map(opened, parts))
    elif outputs:
        about = "files left out because nludiv wrote them; name one itself to read it"
        runtime.notice(about, count=len(outputs), first=[Place(files.shown(outputs[0]))])
    if 0 < len(named) < len(parts):
        about = "files that nludiv wrote, and that are read as part of the log since they were named"
        runtime.notice(about, count=len(named), first=[Place(files.shown(named[0]))])


def is_passed_over(path: Path, log: list[str]) -> bool:
    """Whether the file at a resolved path is one of nludiv's own, which is not read with a log's folder."""
    if any(files.resolved(name) == path for name in log):
        return False

    def is_ours(part: Path) -> bool:
        with suppress(InputError):
            return _is_output(part, next(sheets(part, Columns(), Reading())))
        return False

    # Where there is nothing else, the outputs are the log.
    return is_ours(path) and not all(part != files.STDIN and is_ours(part) for part in paths(log))


def _is_output(path: Path, sheet: Sheet) -> bool:
    # These formats have no place for an id, and a log may have the same columns as the members of topics.
    if files.ending(path, (".clu.json", ".lex.csv")) or {*sheet.cells.columns} == {"text", "topic", "count"}:
        return receipts.find(path) is not None
    return written_as(sheet) is not None


def format_of(file: File) -> Format:
    """The format that reads a file."""
    return next(
        found
        for found in FORMATS
        if found.read and found.subject in (None, file.columns.subject) and found.takes(file)
    )


def read(file: File, format: Format) -> Iterable[Sheet]:
    """The sheets of one file."""
    return map(file.decoder.checked, format.read(file) if format.read else ())


def format_to_write(path: files.PathLike, name: str | None = None, subject: Subject | None = None) -> Format:
    """The format that is named, or else that a file's name ends in. Ask before long work, to fail at once."""
    formats = [format for format in FORMATS if format.write and format.subject in (None, subject)]
    endings = {suffix: format for format in formats for suffix in format.suffixes}
    if name is not None:
        names = {format.name: format for format in formats} | {"ndjson": endings[".ndjson"]}
        check_choice("format", name, names)
        return names[name]
    if not (ending := files.ending(path, endings)):
        problem = f": cannot tell what format to write; end the name in {', '.join(endings)}"
        raise InputError(Place(files.shown(path)), problem)
    return endings[ending]


def write_table(table: pl.DataFrame, path: files.PathLike, write: Writer | None = None) -> int:
    """Write a table atomically, and count the rows written. Without `write`, the name tells the format."""
    write = write or format_to_write(path).write
    assert write
    with files.replacing(path) as file:
        try:
            written = write(table, file)
        except (InputError, *POLARS_ERRORS) as error:
            raise InputError(Place(files.shown(path)), ": ", *error.args) from None
    return table.height if written is None else written
