"""Guarding against overwriting a person's work in a file of tests, such as the file given to `keep`."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Place
from nludiv.formats import sources
from nludiv.formats.file import File
from nludiv.tables import files, guard, receipts
from nludiv.testsets import states
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import SCHEMA, stack


def claim(name: files.PathLike, kept: guard.Kept, force: bool) -> None:
    """Claim an output for tests. A kept file may be replaced only if it holds nothing but tests."""
    path = files.resolved(name)
    is_new_claim = not guard.is_claimed(path)
    files.claim(name, force, kept)
    if is_new_claim and not force and path in kept.files and path.exists():
        with files.naming(name):
            more = _beside_tests(path) if receipts.find(path) is None else None
        if more:
            raise InputError(
                Place(files.shown(name)),
                f": holds {more}, which would be lost; write to another name, or replace it with ",
                Option("force", True),
            )


def are_fresh(tests: pl.DataFrame) -> bool:
    """Whether a table is picked tests that nobody has marked or corrected."""
    if not {*states.COLUMNS} <= {*tests.columns}:
        return False
    is_unmarked = tests["review"].cast(pl.String).eq_missing(states.TO_CHECK).all()
    return is_unmarked and (states.of(tests) == states.TO_CHECK).all()


def _beside_tests(path: Path) -> str | None:
    """What a file holds that would be lost if its tests were written back to it."""
    file = File(path)
    format = sources.format_of(file)
    if more := format.beside_tests(file):
        return more
    reader = UtteranceReader()
    # A file that needs the user's options to be read is left to the run itself.
    with suppress(InputError):
        sheets = [sheet for sheet in sources.sheets(path, reader.columns, {}) if len(sheet.lines)]
        tests = stack([pl.DataFrame(schema=SCHEMA), *(reader.convert(sheet).table for sheet in sheets)])
        if (tests["text"] == "").any():
            return "rows with no text, such as notes"
        limits = sources.format_to_write(path, None, "utterances").limits
        own = [
            name for name in tests.columns if name not in (*SCHEMA, *states.COLUMNS, "dataset", "language")
        ]
        if own and limits and "domain" not in limits.holds:
            return f"the column {own[0]!r}"
        if format.is_for_people and sheets and sheets[0].lines[0] > 2:
            return "rows above its first test that are not its header"
    return None
