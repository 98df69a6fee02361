"""Finding the header among a file's first rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Place
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import MOST_COLUMNS

HEAD = 50
"""The header is looked for among this many rows that are not empty."""


def find(rows: Sequence[Sequence[str]], columns: Columns) -> tuple[int, int] | None:
    """How many roles the header names, and which of a file's first rows it is."""
    widths = [sum(map(bool, row)) for row in rows]
    best = None
    for at, row in enumerate(rows):
        roles = {place: role for place, name in enumerate(row) if (role := columns.role_of(name))}
        known = len(set(roles.values()))
        if known == 1 and any(columns.positions.get(place, role) != role for place, role in roles.items()):
            continue
        # One known name could be data, unless all that is above it looks like a title.
        under_title = max(widths[:at], default=0) < widths[at] or (at <= 2 and max(widths[at:]) == 1)
        if (known > 1 or (known and under_title)) and (best is None or known > best[0]):
            best = (known, at)
    if best is None and columns.purpose != "turns":
        # A log of requests may be one of dialogues.
        best = find(rows, replace(columns, purpose="turns"))
        return best if best and best[0] > 1 else None
    return best


def verbatim(names: Sequence[str], columns: Columns) -> int | None:
    """The position of the text column, if its cells must not be trimmed.

    Trimming would shift the offsets of slots, or lose the spaces between the pieces of a streamed message.
    """
    places = {
        role: at
        for at, name in enumerate(names)
        for role in ("text", "slots")
        if columns.is_named(name, role)
    }
    if "message_id" in map(columns.role_of, names):
        return places.get("text")
    places |= {role: at for at, role in columns.positions.items() if at >= 0}
    return places.get("text") if "slots" in places else None


def names(
    file: str,
    rows: Sequence[Sequence[str]],
    header: int | None,
    columns: Columns,
    has_header: bool | None,
    recurs: Callable[[int, str], bool],
) -> tuple[list[str], int]:
    """The column names of a file, and how many of its first rows come before the data.

    `header` is the row that `find` took for the header, and `has_header` is the user's option `header`.
    `recurs(position, cell)` tells whether a value occurs more than once in a column.
    """
    if any(any(row[MOST_COLUMNS:]) for row in rows[: (header or 0) + 1]):
        raise InputError(Place(file), f": has more than {MOST_COLUMNS:,} columns")
    if columns.optional and header is not None:
        has_header = True
    if columns.positions and header is None and has_header is None and _may_be_header(rows, recurs):
        raise InputError(
            Place(file),
            f": the first row, {', '.join(rows[0])[:80]!r}, may be a header; say whether it is with ",
            Option("header", True),
            " or ",
            Option("header", False),
        )
    if columns.positions and not (header is not None if has_header is None else has_header):
        return [str(at + 1) for at in range(min(MOST_COLUMNS, max(map(len, rows))))], 0
    return distinct(rows[header or 0][:MOST_COLUMNS]), (header or 0) + 1


def _may_be_header(rows: Sequence[Sequence[str]], recurs: Callable[[int, str], bool]) -> bool:
    """Whether the first row looks like a header.

    Its cells must look like names, and must not occur again. In some column, the cells below must also
    repeat, as labels do, or differ from it in form, such as by starting in lower case.
    """
    first = [cell for cell in rows[0] if cell]
    if len(set(first)) < len(first) or not all(
        re.fullmatch(r"[^\W\d][\w.#-]*( [\w.#-]+){0,2}", cell) for cell in first
    ):
        return False
    marks: list[Callable[[str], object]] = [
        lambda cell: cell[0].isupper(),
        lambda cell: " " not in cell,
        lambda cell: not cell[0].isdigit(),
    ]
    stands_out = False
    for at, cell in enumerate(rows[0]):
        below = [row[at] for row in rows[1:] if row[at:] and row[at]]
        if cell and recurs(at, cell):
            return False
        if cell and below:
            are_labels = len(set(below)) < len(below)
            stands_out |= are_labels or any(mark(cell) and not any(map(mark, below)) for mark in marks)
    return stands_out


def distinct(header: Iterable[str]) -> list[str]:
    """A name for each column, where some have none or the same one."""
    names: dict[str, None] = {}
    for at, name in enumerate(header):
        name = name or f"column_{at + 1}"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)
