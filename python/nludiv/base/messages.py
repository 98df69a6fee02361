"""The parts that errors and notices are made of.

A message keeps its facts apart from its prose, so that no code has to parse English. It names an option as a
Python argument; the command line spells the same `Option` as a flag.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """A Python argument that a message names, with the value to give it if the message advises one."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class Place:
    """Where a fault is: a file, and a line or a row of it if one is known."""

    file: str
    line: int | None = None
    layout: str = "{name}:{line}"

    def __str__(self) -> str:
        return self.file if self.line is None else self.layout.format(name=self.file, line=self.line)


Part = str | Option | Place
Spelling = Callable[[Option], str]


def spell(parts: Iterable[Part], spelling: Spelling = str) -> str:
    """A message as text."""
    return "".join(spelling(part) if isinstance(part, Option) else str(part) for part in parts)


def without_identifiers(message: str) -> str:
    """A message in which the cells that it quotes are masked, since messages end up in the logs of CI."""

    def masked(quoted: re.Match[str]) -> str:
        from nludiv import _core

        return _core.masking.mask_text(quoted[0].encode(errors="backslashreplace").decode())

    return re.sub(r"""(?<!\w)(['"])(?:\\.|(?!\1)[^\\])*\1""", masked, message)


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, and that is not an error. It is the `msg` of its log record."""

    parts: tuple[Part, ...]
    count: int | None = None
    """How many rows it is about. Notices with equal parts can be merged by adding their counts."""
    first: tuple[Part, ...] = ()
    """The first of those rows."""

    def spelled(self, spelling: Spelling) -> str:
        """The notice as text."""
        count = "" if self.count is None else f": {self.count:,}"
        first = f"; the first is {spell(self.first, spelling)}" if self.first else ""
        return without_identifiers(spell(self.parts, spelling) + count + first)

    def __str__(self) -> str:
        return self.spelled(str)


def some_of(names: list[str], most: int = 6) -> str:
    """A list for a message, cut short."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
