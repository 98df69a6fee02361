"""Writing a test set, so that it reads back the same."""

import io
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option, some_of
from nludiv.formats import fine_tuning, inline, platforms, sources
from nludiv.formats.file import File
from nludiv.formats.format import Limits, Writer
from nludiv.formats.registry import FORMATS
from nludiv.sampling import design
from nludiv.tables import cells, files, guard
from nludiv.tables.columns import Columns
from nludiv.testsets import saving, sheets, states
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import SCHEMA, stack

FOR_PEOPLE = tuple(suffix for format in FORMATS if format.is_for_people for suffix in format.suffixes)


def _rendered(write: Writer, tests: pl.DataFrame) -> bytes:
    write(tests, file := io.BytesIO())
    return file.getvalue()


def _checked(tests: pl.DataFrame, limits: Limits) -> pl.DataFrame:
    """The tests for a format that has no place for `review`, and so would make guesses look checked."""
    review = states.of(tests)
    if unchecked := (review == states.TO_CHECK).sum():
        raise InputError(
            f"{limits.title} cannot say that {unchecked:,} of the tests are still to check. Review them",
            " in another format first or, if people labelled the log, give ",
            Option("checked", True),
        )
    return tests.filter(review != states.REJECTED)


def _held(tests: pl.DataFrame, limits: Limits) -> pl.Series:
    """The fields of each row that must be unchanged after writing and reading the format."""
    if not limits.has_spans:
        pair = pl.element().struct["name"] + "=" + pl.element().struct["value"].str.strip_chars()
        tests = tests.with_columns(pl.col("slots").list.eval(pair).list.sort())
    return tests.select(limits.holds).to_struct()


def _write_within(
    limits: Limits, write: Writer, suffix: str, skip_bad: bool, tests: pl.DataFrame, file: BinaryIO
) -> int:
    """Write in a format that cannot hold every row, and count the rows written."""
    if design.has_draws(tests):
        raise InputError(
            f"{limits.title} has no place for a sample's {', '.join(design.COLUMNS)}, without which its error"
            " rates would be wrong; write a table format"
        )
    if "calls" in tests and tests["calls"].count():
        raise InputError(
            f"{limits.title} has no place for tool calls and their requests; write JSON Lines (.jsonl)"
        )
    if not limits.has_review:
        tests = _checked(tests, limits)
    rows, content = tests.to_dicts(), _rendered(write, tests)

    def changed(part: pl.DataFrame, content: bytes) -> set[int]:
        """The rows that read back differently. If the row count differs, they are found by bisection."""
        reader = UtteranceReader()
        file = File(Path(f"tests{suffix}"), reader.columns, content=content)
        parts = sources.read(file, sources.format_of(file))
        tables = (platforms.unnested(sheet, reader.columns) for sheet in parts if sheet.cells.width)
        back = stack([pl.DataFrame(schema=SCHEMA), *(reader.convert(sheet).table for sheet in tables)])
        if back.height == part.height:
            before, after = (_held(table, limits) for table in (part, back))
            return set(after.ne_missing(before).arg_true())
        if part.height == 1:
            return {0}
        half = part.height // 2
        halves = {0: part[:half], half: part[half:]}
        return {first + at for first, some in halves.items() for at in changed(some, _rendered(write, some))}

    if lost := {at for at, row in enumerate(rows) if not limits.can_hold(row)} | changed(tests, content):
        named = some_of([f"row {at + 1} ({rows[at]['text'][:60]!r})" for at in sorted(lost)], 5)
        problem = f"{limits.title} cannot hold {len(lost):,} of the tests as they are: {named}"
        if not skip_bad:
            advice = "Write a table format, or leave them out with "
            raise InputError(f"{problem}. A test needs {limits.needs}. {advice}", Option("skip_bad", True))
        runtime.notice(f"{problem}; they are left out")
        content = _rendered(write, tests.filter(~pl.int_range(pl.len()).is_in(list(lost))))
    if "domain" not in limits.holds:
        runtime.notice(
            f"{limits.title} has no place for ids, domains, counts or other columns; they are left out"
        )
    file.write(content)
    return tests.height - len(lost)


def _write_examples(write: Writer, tests: pl.DataFrame, file: BinaryIO) -> int | None:
    """Write examples for fine-tuning, which must come from `merge` so that all of them are checked."""
    if "review" in tests or design.has_draws(tests):
        raise InputError(
            "the format openai holds training data, so make it from reviewed tests with merge and ",
            Option("only_checked", True),
        )
    return write(tests, file)


def _write_sheet(write: Writer, tests: pl.DataFrame, file: BinaryIO) -> None:
    """Slots go inline in `annotated`, for people to edit, or as JSON in `slots` where that is not exact."""
    markup = pl.Series(list(map(inline.brackets, tests["text"], tests["slots"].to_list())), dtype=pl.String)
    back = _core.annotate(tests.select("text", markup=markup), "any", runtime.job())
    is_exact = (
        back["slots"].eq_missing(tests["slots"]) & (back["text"] == tests["text"]) & back["fault"].is_null()
    )
    is_exact &= back["intent"].is_null() & back["roles"].is_null()
    sheet = tests.with_columns(slots=markup.set(~is_exact, None)).rename({"slots": "annotated"})
    # Without a column `slots`, one of the user's such as `tags` would be read back in its place.
    if not is_exact.all() or any(Columns().is_named(name, "slots") for name in sheet.columns):
        spelled = cells.as_text(tests["slots"]).set(is_exact, None)
        sheet.insert_column(sheet.columns.index("annotated") + 1, spelled)
    write(sheet, file)


def writers(
    path: files.PathLike,
    format: str | None = None,
    skip_bad: bool = False,
    intents: Iterable[str | None] = (),
) -> Writer:
    """What writes a test set to a file, for `write_table`. Fails if neither `path` nor `format` tells.

    A workbook offers the `intents` in a drop-down list, beside those of the tests.
    """
    found = sources.format_to_write(path, format, "utterances")
    assert found.write
    if found.limits:
        return partial(_write_within, found.limits, found.write, found.suffixes[0], skip_bad)
    if found is fine_tuning.FORMAT:
        return partial(_write_examples, found.write)
    if found.name == "xlsx":
        return partial(_write_sheet, partial(sheets.write, intents=intents))
    return partial(_write_sheet, found.write) if found.is_for_people else found.write


def write_tests(
    tests: sources.Source,
    path: files.PathLike,
    *,
    format: str | None = None,
    skip_bad: bool = False,
    force: bool = False,
) -> None:
    """Write tests, or any utterances, atomically. The file's suffix sets the format unless `format` does.

    Rasa YAML, CoNLL and CLU cannot hold every row. An error names such rows; `skip_bad` leaves them out.
    Newly selected tests replace a file that a person made or edited only with `force`.
    """
    chosen = writers(path, format, skip_bad)
    given, tests = tests, sources.tests_of(tests)
    table = UtteranceReader().table(tests)
    own = tests.columns if isinstance(tests, pl.DataFrame) else getattr(tests, "column_names", [])
    order = own if set(own) == set(table.columns) else table.columns
    with guard.claiming():
        # Only freshly picked tests are guarded and get a receipt. Any other table may hold a person's edits,
        # which they are saving back to their own file.
        if given is not tests or saving.are_fresh(table):
            saving.claim(path, getattr(given, "_kept", guard.Kept()), force)
        sources.write_table(table.select(pl.selectors.by_name(order)), path, chosen)
