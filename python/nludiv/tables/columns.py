"""The user's choices of columns, and the columns that the vocabulary gives for the other roles."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import polars as pl

from nludiv.base.errors import InputError, check_choice
from nludiv.base.messages import Option, Part, some_of
from nludiv.tables import paths
from nludiv.tables.authorship import is_test_set
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import LABEL_ROLES, ROLES, WORD_ROLES, Rank, Side, Subject, meanings, plain

Purpose = Literal["log", "tests", "predictions", "exclusions", "turns", "copy"]
"""What a source is read as. A copy is a table that is only written again, with its columns as they are."""

Fits = Mapping[str, Callable[[pl.Series], bool]]
"""For some roles, whether a column with a weak name has the right cells."""

EVERY_ROLE = frozenset({*ROLES["utterances"], *ROLES["dialogues"]})
_ALWAYS_UTF8 = (".json", ".jsonl", ".ndjson", ".yml", ".yaml", ".conll")
"""nludiv writes these with no byte-order mark, and no spreadsheet saves them in a code page."""


@dataclass(frozen=True)
class Columns:
    """What a source is read for, and the columns that the user chose."""

    purpose: Purpose = "copy"
    chosen: Mapping[str, str] = field(default_factory=dict)
    """For some roles: a name, a path, a position from 1, or "" for no column at all."""
    option: str = "columns"
    """The argument that gave the choices, for messages."""
    optional: frozenset[str] = frozenset()
    """The roles whose choice may be meant for another input. It is ignored if the column is not there."""
    is_borrowed: bool = False
    """Whether the options were given for a log, and not for this source, as with kept tests."""

    @classmethod
    def of(
        cls, purpose: Purpose, given: Mapping[str, str | int] | None, option: str = "columns"
    ) -> "Columns":
        """From the user's argument. A log of requests may be one of dialogues, so it has their roles too."""
        chosen = {role.lower(): "" if name is None else str(name) for role, name in (given or {}).items()}
        known = ROLES["dialogues"] if purpose == "turns" else ROLES["utterances"] | ROLES["dialogues"]
        for role in chosen:
            check_choice("column role", role, known)
        return cls(purpose, chosen, option)

    def lent(self, purpose: Purpose) -> "Columns":
        """A log's choices, for a source that may be laid out like it."""
        return replace(self, purpose=purpose, optional=EVERY_ROLE, is_borrowed=True)

    @property
    def subject(self) -> Subject:
        return "dialogues" if self.purpose == "turns" else "utterances"

    def takes_encoding(self, suffix: str) -> bool:
        """Whether the option `encoding` applies to a file with this suffix."""
        has_company = self.purpose in ("tests", "predictions")
        return not self.is_borrowed and not (has_company and suffix in _ALWAYS_UTF8)

    @cached_property
    def _own(self) -> dict[str, str]:
        """The choices for the roles of this subject."""
        return {role: name for role, name in self.chosen.items() if role in (*ROLES[self.subject], "weight")}

    @cached_property
    def paths(self) -> dict[str, str]:
        """The choices that may be paths."""
        return {role: name for role, name in self._own.items() if len(paths.starts(name)) > 1}

    @cached_property
    def positions(self) -> dict[int, str]:
        """The role at each position, from 0, that was chosen."""
        return {int(name) - 1: role for role, name in self.chosen.items() if name.isdecimal()}

    @cached_property
    def _named(self) -> dict[str, str]:
        """The role of each chosen name. The column that a chosen path starts in maps to its own name."""
        starts = {plain(start): start for path in self.paths.values() for start in paths.starts(path)}
        return starts | {plain(name): role for role, name in self.chosen.items() if not name.isdecimal()}

    def is_choice(self, name: str) -> bool:
        """Whether the user chose a column, for any role."""
        return plain(name) in map(plain, self.chosen.values())

    def role_of(self, name: str) -> str | None:
        """What a name stands for, if the user chose it or it is a usual one."""
        if not 0 < len(name) <= 2 * max(map(len, self.chosen.values()), default=0) + 60:
            return None
        usual = (meaning.role for meaning in meanings(name, self.subject) if meaning.rank < Rank.WEAK)
        return self._named.get(plain(name)) or next(usual, None)

    def is_named(self, name: str, role: str) -> bool:
        """Whether a column's name would give it a role."""
        return self.role_of(name) == role and (role not in self.chosen or self.is_choice(name))

    def holds_words(self, name: str) -> bool:
        """Whether a column would be taken for what the user said."""
        return self.role_of(name) in WORD_ROLES - {"system"}

    def choices(self, sheet: Sheet) -> dict[str, str]:
        """The column, or "" for none, of each choice that holds for a sheet."""
        names, found = sheet.cells.columns, {}
        is_ours = bool(self.optional and self._own) and is_test_set(sheet)
        if self.is_borrowed:
            # The log's choices apply only if this table has all the chosen columns, and no other column that
            # is named after one of the chosen roles.
            there, wanted = ({*map(plain, some)} - {""} for some in (names, self._own.values()))
            if is_ours or wanted - there or (there - wanted) & {*map(plain, self._own)}:
                return {}
        for role, choice in self._own.items():
            matches = (
                [choice] if choice in names else [name for name in names if plain(name) == plain(choice)]
            )
            if len(matches) == 1:
                found[role] = matches[0]
            elif is_ours and role in self.optional and role != "review":
                # A position, or "no column", would fit any table, so it was meant for the other source.
                continue
            elif not choice:
                found[role] = ""
            elif choice.isdecimal() and 1 <= int(choice) <= len(names):
                found[role] = names[int(choice) - 1]
            elif role not in self.optional:
                raise self.error(sheet, f"no column is named {choice!r}", role)
        return found

    def find(
        self,
        sheet: Sheet,
        fits: Fits | None = None,
        sides: Mapping[str, Sequence[Side]] | None = None,
        without: Collection[str] = (),
    ) -> dict[str, str]:
        """The column that plays each role: the user's choice, or else the one with the surest name.

        `sides` lists the accepted sides for some roles, best first, as in `{"intent": ["true", "plain"]}`.
        Other roles accept only "plain".
        """
        chosen = self.choices(sheet)
        found = {role: name for role, name in chosen.items() if name}
        offers: dict[str, list[tuple[tuple[bool, int, Rank], str]]] = {}
        for column in sheet.cells:
            for role, side, rank in meanings(column.name, self.subject):
                wanted, fit = (sides or {}).get(role, ["plain"]), (fits or {}).get(role)
                if side in wanted and (rank < Rank.WEAK or (fit and fit(column))):
                    offers.setdefault(role, []).append(
                        ((rank == Rank.WEAK, wanted.index(side), rank), column.name)
                    )
        for role in (role for role in ROLES[self.subject] if role in offers and role not in chosen):
            free = [offer for offer in offers[role] if offer[1] not in (*found.values(), *without)]
            best = [name for order, name in free if order == min(free)[0]]
            # A tie is an error, except between weak names or between confidences, which may not matter.
            if len(best) > 1 and not min(free)[0][0] and role != "confidence":
                raise self.error(sheet, f"{' or '.join(map(repr, best))} could be the {role}", role)
            if best:
                found[role] = min(best, key=lambda name: "conf" not in name.lower())
        return found

    def likely_roles(self, sheet: Sheet) -> dict[str, str]:
        """A first guess at each column's role, for the format readers. `roles.resolver` has the last word."""
        try:
            every = dict.fromkeys(LABEL_ROLES, get_args(Side))
            return {name: role for role, name in self.find(sheet, sides=every).items()}
        except InputError:
            return {name: role for name in sheet.cells.columns if (role := self.role_of(name))}

    def error(self, sheet: Sheet, problem: str, role: str) -> InputError:
        """An error that lists the columns that are there, and the paths in those that hold JSON."""
        there = some_of([repr(name[:60]) for name in sheet.cells.columns], 40)
        if self.is_borrowed:
            # Do not advise the option here, because it would apply to the log too.
            return InputError(sheet.where(), f": {problem}; rename one of {there} to {role!r}")
        if inner := paths.every(sheet.cells):
            there += f". The paths in them are {some_of([path[:100] for path in inner])}"
        advice = Option("weight", "NAME") if role == "weight" else Option(self.option, {role: "NAME"})
        parts: list[Part] = [f": {problem}. Its columns are {there}. Name one with ", advice]
        # Column names seldom have several words, so these may be the first row of data.
        if any(name.count(" ") and name.islower() for name in sheet.cells.columns) and role != "weight":
            parts += [" or, if the first row is data, by position as in ", Option(self.option, {role: 1})]
        return InputError(sheet.where(), *parts)
