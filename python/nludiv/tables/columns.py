"""Finding columns under their usual names, and the header among a file's first rows."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from nludiv.base.errors import InputError, check_choice
from nludiv.base.messages import Option, Part, Place, some_of
from nludiv.tables import paths
from nludiv.tables.paths import plain
from nludiv.tables.sheet import MOST_COLUMNS, Sheet

HEAD = 50
"""The header is looked for among this many rows that are not empty."""

Borrowing = Literal["always", "unless named"] | None
"""How to treat column choices that the user made for another file, such as the log's when reading kept tests.

They apply only to a sheet that has all the chosen columns. With "unless named", they also yield to a column
that has the role's own name, as in a test set that nludiv wrote.
"""


class Columns:
    """The roles that a reader looks for, each with its usual names, and the user's own choices.

    Names match in any case, with or without spaces and underscores. A column named after the role itself
    beats the other usual names. A choice is a name, a path, a position from 1, or "" for no column at all.
    """

    WORDS = frozenset({"text", "annotated", "tokens", "user", "system", "messages"})
    """The roles that hold what was said."""
    LABELS = frozenset({"intent", "domain", "action"})

    def __init__(
        self,
        usual: Mapping[str, Sequence[str]],
        chosen: Mapping[str, str | int] | None = None,
        borrowed: Borrowing = None,
        option: str = "columns",
    ) -> None:
        """`option` is the argument that gave the choices, for messages."""
        self._borrowed, self.option = borrowed, option
        self._chosen = {
            role.lower(): "" if name is None else str(name) for role, name in (chosen or {}).items()
        }
        for role in self._chosen:
            check_choice("column role", role, usual)
        self._usual = {role: {plain(name) for name in (role, *names)} for role, names in usual.items()}
        self._roles = {name: role for role, names in self._usual.items() for name in names}
        self._roles |= {plain(role): role for role in usual}
        self.paths = {role: name for role, name in self._chosen.items() if len(paths.starts(name)) > 1}
        """The choices that may be paths."""
        starts = (start for path in self.paths.values() for start in paths.starts(path))
        self._roles = {plain(start): start for start in starts} | self._roles
        self._roles |= {plain(name): name for name in self._chosen.values() if name and not name.isdecimal()}
        self._longest = 2 * max(map(len, [*self._roles, *self._chosen.values()]), default=0) + 10
        self._places = {int(name) - 1: role for role, name in self._chosen.items() if name.isdecimal()}

    @property
    def is_borrowed(self) -> bool:
        """Whether the choices were made for another file."""
        return self._borrowed is not None

    def takes_encoding(self, suffix: str) -> bool:
        """Whether the option `encoding` is for a file."""
        return not self.is_borrowed

    @property
    def has_positions(self) -> bool:
        """Whether any column is chosen by its position."""
        return bool(self._places)

    def is_open(self, role: str) -> bool:
        """Whether a word is the name of a role that the user has not settled."""
        return role.lower() in self._usual.keys() - self._chosen.keys()

    def is_choice(self, name: str) -> bool:
        """Whether the user chose a column, for any role."""
        return plain(name) in map(plain, self._chosen.values())

    def role_of(self, name: str) -> str | None:
        """What a column's name stands for, if it is a known one."""
        return self._roles.get(plain(name)) if len(name) <= self._longest else None

    def is_named(self, name: str, role: str) -> bool:
        """Whether a column would be taken for a role."""
        if choice := self._chosen.get(role):
            return plain(name) == plain(choice)
        return role not in self._chosen and plain(name) in self._usual.get(role, ())

    def spanned(self, names: Sequence[str]) -> int | None:
        """The position of the text if there is a column of slots, whose spans count its leading spaces."""
        places = {
            role: at
            for at, name in enumerate(names)
            for role in ("text", "slots")
            if self.is_named(name, role)
        }
        places |= {role: at for at, role in self._places.items() if at >= 0}
        return places.get("text") if "slots" in places else None

    def is_chosen(self, role: str) -> bool:
        """Whether the user settled a role."""
        return role in self._chosen

    def header(self, rows: Sequence[Sequence[str]]) -> tuple[int, int] | None:
        """How many roles the header names, and which of a file's first rows it is."""
        widths = [sum(map(bool, row)) for row in rows]
        best = None
        for at, row in enumerate(rows):
            roles = {place: role for place, name in enumerate(row) if name and (role := self.role_of(name))}
            known = len(set(roles.values()))
            if known == 1 and any(self._places.get(place, role) != role for place, role in roles.items()):
                continue
            # One known name could be data, unless all that is above it looks like a title.
            under_title = max(widths[:at], default=0) < widths[at] or (at <= 2 and max(widths[at:]) == 1)
            if (known > 1 or (known and under_title)) and (best is None or known > best[0]):
                best = (known, at)
        return best

    def choices(self, sheet: Sheet) -> Mapping[str, str]:
        """The user's choices that hold for a sheet."""
        if not self._borrowed:
            return self._chosen
        there, wanted = (set(map(plain, names)) for names in (sheet.cells.columns, self._chosen.values()))
        is_named = self._borrowed == "unless named" and (there - wanted) & set(map(plain, self._chosen))
        return self._chosen if wanted - {""} <= there and not is_named else {}

    def holds_words(self, name: str) -> bool:
        """Whether a column would be taken for what the user said."""
        roles = ("text", "annotated", "tokens", "user", "messages")
        return any(self.is_named(name, role) or self.role_of(name) == role for role in roles)

    def find(self, sheet: Sheet) -> dict[str, str]:
        """The column that plays each role, for the roles that the sheet has."""
        names = sheet.cells.columns
        chosen = self.choices(sheet)
        found = {role: self._choice(sheet, role, name) for role, name in chosen.items() if name}
        for role in (role for role in self._usual if role not in chosen):
            usual = [
                name for name in names if plain(name) in self._usual[role] and name not in found.values()
            ]
            usual = [name for name in usual if plain(name) == plain(role)] or usual
            if len(usual) > 1:
                raise self.error(
                    sheet, f"{' or '.join(map(repr, usual))} could be the {role}", role, self.option
                )
            if usual:
                found[role] = usual[0]
        return found

    def likely_roles(self, sheet: Sheet) -> dict[str, str]:
        """The role of each column, for a format. Where that is in doubt, it is for the reader to say so."""
        try:
            return {name: role for role, name in self.find(sheet).items()}
        except InputError:
            return {name: role for name in sheet.cells.columns if (role := self.role_of(name))}

    def _choice(self, sheet: Sheet, role: str, choice: str) -> str:
        names = sheet.cells.columns
        matches = [choice] if choice in names else [name for name in names if plain(name) == plain(choice)]
        if not matches and choice.isdecimal() and 1 <= int(choice) <= len(names):
            return names[int(choice) - 1]
        if len(matches) != 1:
            raise self.error(sheet, f"no column is named {choice!r}", role, self.option)
        return matches[0]

    @staticmethod
    def error(sheet: Sheet, problem: str, role: str, option: str = "columns") -> InputError:
        """An error that lists the columns that are there, and the paths in those that hold JSON."""
        there = some_of([repr(name[:60]) for name in sheet.cells.columns], 40)
        if inner := paths.every(sheet.cells):
            there += f". The paths in them are {some_of([path[:100] for path in inner], 40)}"
        advice = Option("weight", "NAME") if role == "weight" else Option(option, {role: "NAME"})
        parts: list[Part] = [f": {problem}. Its columns are {there}. Name one with ", advice]
        # Column names seldom have several words, so these may be the first row of data.
        if any(name.count(" ") and name.islower() for name in sheet.cells.columns) and role != "weight":
            parts += [" or, if that is no header, by position as in ", Option(option, {role: 1})]
        return InputError(sheet.where(), *parts)

    def names(
        self,
        file: str,
        rows: Sequence[Sequence[str]],
        header: int | None,
        has_header: bool | None,
        recurs: Callable[[int, str], bool],
    ) -> tuple[list[str], int]:
        """The column names of a file, and how many of its first rows come before the data.

        `has_header` is the user's word on it. `recurs` tells whether a column has a cell more than once.
        """
        if any(any(row[MOST_COLUMNS:]) for row in rows[: (header or 0) + 1]):
            raise InputError(Place(file), f": has more than {MOST_COLUMNS:,} columns")
        if self._borrowed and header is not None:
            has_header = True
        if self._places and header is None and has_header is None and _may_be_header(rows, recurs):
            raise InputError(
                Place(file),
                f": the first row, {', '.join(rows[0])[:80]!r}, may be a header; say which with ",
                *(Option("header", True), " or ", Option("header", False)),
            )
        if self._places and not (header is not None if has_header is None else has_header):
            return [str(at + 1) for at in range(min(MOST_COLUMNS, max(map(len, rows))))], 0
        return distinct(rows[header or 0][:MOST_COLUMNS]), (header or 0) + 1


def _may_be_header(rows: Sequence[Sequence[str]], recurs: Callable[[int, str], bool]) -> bool:
    """Whether a first row is made of names that come nowhere else, and stands out in some column."""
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
