"""Reading Excel workbooks: which worksheets hold the data, and what their cells mean."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Place, some_of
from nludiv.formats.file import File
from nludiv.tables import cells, headers
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import MOST_COLUMNS, Sheet, Worksheet
from nludiv.tables.vocabulary import NAME_ROLES, WORD_ROLES

_ASIDE = re.compile(r"(?i)\b(legend|key|notes|read ?me|instructions|lookup|backup|copy|old)\b|\(\d+\)$")
"""The titles that people give to worksheets that are not the data."""

_ROUNDED = "holds a number that Excel has rounded to 15 digits; format the column as text, and fill it again"
_UNCALCULATED = "holds a formula that was never calculated; open the workbook in Excel and save it"


def read(file: File) -> Iterator[Sheet]:
    """The worksheets that the user named, or else the visible ones that have the most known columns."""
    try:
        book = _core.Workbook(file.data(), runtime.job())
        titles = dict(book.titles())
        named = _named(file, list(titles))
        loaded = [_load(file, book, title) for title in named or filter(titles.get, titles)]
    except InputError as error:
        raise error if error.file else InputError(Place(file.name), ": ", *error.args) from None
    found = {title: sheet for sheet in loaded if sheet and sheet.worksheet for title in sheet.worksheet[:1]}
    if not named and found:
        ranks = {title: _rank(sheet, file.columns) for title, sheet in found.items()}
        if passed := [title for title in found if ranks[title] != max(ranks.values())]:
            about = ": worksheets left out because they have no known columns: "
            runtime.notice(Place(file.name), about, some_of(list(map(repr, passed))))
        found = {title: sheet for title, sheet in found.items() if title not in passed}
        if doubt := _why_not_together(found, file.columns):
            raise InputError(
                Place(file.name),
                f": {doubt}. Its worksheets are {some_of(list(map(repr, titles)), 40)}. ",
                "Name each one to read with ",
                Option("sheet", "NAME"),
            )
        for title in list(found)[:1]:
            found[title] = replace(found[title], left_out={"worksheets": len(passed)})
    return iter(found.values())


def _named(file: File, titles: list[str]) -> list[str]:
    """The titles that the option `sheet` stands for: each in any case, or as a position from 1."""
    given = file.reading.get("sheet")
    known = {str(at): title for at, title in enumerate(titles, 1)} | {t.strip().casefold(): t for t in titles}
    wanted = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    found = [known.get(str(name).strip().casefold()) for name in wanted]
    if None in found and not file.columns.is_borrowed:
        problem = f"no worksheet is named {wanted[found.index(None)]!r}"
        if not any(found) and not file.columns.optional:
            raise InputError(f"{problem}. Its worksheets are {some_of(list(map(repr, titles)), 40)}")
        # The name may be meant for another of the command's files.
        runtime.notice(Place(file.name), f": {problem}")
    return list(dict.fromkeys(filter(None, found)))


def _rank(sheet: Sheet, columns: Columns) -> tuple[bool, int]:
    """How much a worksheet looks like data: whether it has a text column, and how many known roles.

    The count stops at two, so that a worksheet is not skipped just because another has more columns.
    """
    names = sheet.cells.columns
    return any(map(columns.holds_words, names)), min(2, len(set(map(columns.role_of, names)) - {None}))


def _why_not_together(sheets: dict[str, Sheet], columns: Columns) -> str | None:
    """A reason to doubt that the worksheets are parts of one log, such as one for each month, or None."""
    words = {
        title: {n.casefold() for n in sheet.cells.columns if columns.holds_words(n)}
        for title, sheet in sheets.items()
    }
    rows = {title: sheet.cells.hash_rows().unique() for title, sheet in sheets.items() if sheet.cells.height}
    for first, second in combinations(rows, 2):
        if not words[first] & words[second] and words[first]:
            return f"{first!r} and {second!r} have the text in different columns, so one may be a legend"
        fewer, more = sorted((rows[first], rows[second]), key=len)
        if fewer.is_in(more.implode()).sum() > 0.8 * len(fewer):
            return f"{first!r} and {second!r} have much the same rows, so one may be a copy"
        if _say_the_same(sheets[first], sheets[second], columns):
            return f"{first!r} and {second!r} have the same texts in the same order, so one may be a copy"
    aside = [title for title in rows if _ASIDE.search(title.replace("_", " "))]
    return f"by its title, {aside[0]!r} may not be part of the data" if aside and len(rows) > 1 else None


def _say_the_same(first: Sheet, second: Sheet, columns: Columns) -> bool:
    """Whether the texts agree row by row, as they do in a copy whose labels were corrected since."""
    size = min(first.cells.height, second.cells.height)
    shared = [name for name in first.cells.columns if name in second.cells and columns.holds_words(name)]
    return bool(shared) and all(
        first.cells[name][:size].eq_missing(second.cells[name][:size]).sum() > max(1, 0.8 * size)
        for name in shared
    )


def _load(file: File, book: _core.Workbook, title: str) -> Sheet | None:
    table, typed, flaws, merged = book.values(title, runtime.job())
    if not table.height:
        return None
    columns, lines = file.columns, table["line"] + 1
    raw = {int(column.name): column for column in table.drop("line")}
    blank = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    places = range(min(raw), min(max(raw), min(raw) + MOST_COLUMNS) + 1)
    grid = pl.DataFrame({str(at): cells.trimmed(raw[at]) if at in raw else blank for at in places})
    filled = grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
    rows = [[cell or "" for cell in row] for row in grid[filled[: headers.HEAD]].rows()]
    if not rows:
        return None
    header = (headers.find(rows, columns) or (0, None))[1]
    names, skipped = headers.names(
        file.name,
        rows,
        header,
        columns,
        file.reading.get("header"),
        lambda at, cell: (grid[:, at] == cell).sum() > 1,
    )
    at_of = dict(zip(names, places, strict=False))
    grid = grid.select(pl.col(str(at)).alias(name) for name, at in at_of.items())
    if (spanned := headers.verbatim(names, columns)) is not None and spanned < len(names):
        grid = grid.with_columns(raw.get(places[spanned], blank).alias(names[spanned]))

    place = "{name}, sheet " + repr(title).replace("{", "{{").replace("}", "}}") + ", row {line}"
    worksheet = Worksheet(title, lines[filled[skipped - 1]] if skipped else None, at_of)
    sheet = Sheet(file.name, grid, lines, place=place, worksheet=worksheet)
    roles = columns.likely_roles(sheet)
    worded = {at_of[name]: name for name, role in roles.items() if role in WORD_ROLES | NAME_ROLES}
    if wanted := sorted(typed & worded.keys()):
        shown = table.select("line").join(
            book.shown(title, wanted, runtime.job()), "line", "left", maintain_order="left"
        )
        grid = grid.with_columns(
            cells.trimmed(column).fill_null(grid[worded[int(column.name)]]).alias(worded[int(column.name)])
            for column in shown.drop("line")
        )
    grid = _unmerged(
        grid,
        lines,
        merged,
        {at: name for name, at in at_of.items() if roles.get(name) not in {*WORD_ROLES, "count"}},
    )

    # A formula with no result arrives as "=". In a column with no role, it becomes an empty cell.
    uncalculated = {at for at, _, flaw in flaws if flaw == "Formula"}
    idle = [name for name, at in at_of.items() if at in uncalculated and name not in roles]
    grid = grid.with_columns(grid[name].replace("=", None) for name in idle)
    body = filled[skipped:]
    body = body.filter(grid.select(pl.any_horizontal(pl.all().is_not_null())).to_series().gather(body))
    if skipped and len(names) > 1:
        is_header = pl.all_horizontal(
            pl.col(name).fill_null("") == cell for name, cell in zip(names, rows[skipped - 1], strict=False)
        )
        body = body.filter(~grid[body].select(is_header).to_series())
    sheet = replace(sheet, cells=grid[body], lines=lines[body])
    return sheet.without(_causes(sheet, flaws, {at_of[name]: (name, role) for name, role in roles.items()}))


def _unmerged(
    grid: pl.DataFrame, lines: pl.Series, merged: list[tuple[int, int, int]], labels: dict[int, str]
) -> pl.DataFrame:
    """Copy the value of a merged cell into all its rows, in the columns `labels`.

    The caller leaves out texts and counts, because copies of those would add traffic.
    """
    numbers, sources = lines.to_numpy() - 1, dict[int, np.ndarray]()
    for at, first, last in merged:
        start, end = np.searchsorted(numbers, [first, last + 1])
        if at in labels and start < end and numbers[start] == first:
            if at not in sources:
                sources[at] = np.arange(grid.height)
            sources[at][start:end] = start
    return grid.with_columns(grid[labels[at]].gather(rows) for at, rows in sources.items())


def _causes(
    sheet: Sheet, flaws: list[tuple[int, int, str]], roles: dict[int, tuple[str, str]]
) -> dict[int, str]:
    """Why rows are bad, for the flawed cells in columns that play a role."""
    rows = dict(zip(sheet.lines, range(len(sheet.lines)), strict=True)) if flaws else {}
    causes = {}
    for at, line, flaw in flaws:
        if at in roles and (row := rows.get(line + 1)) is not None:
            name, role = roles[at]
            if flaw == "Error":
                causes[row] = f"{name!r} holds the spreadsheet's error {sheet.cells[name][row]}"
            elif flaw == "Formula" or (flaw == "Zero" and role in WORD_ROLES):
                causes[row] = f"{name!r} {_UNCALCULATED}"
            elif flaw == "Rounded" and (role in WORD_ROLES or role.endswith("id")):
                causes[row] = f"{name!r} {_ROUNDED}"
    return causes
