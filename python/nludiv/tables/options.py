"""The options of reading. They are declared here once, and passed on as one dict."""

from collections.abc import Mapping
from datetime import timedelta
from typing import TypedDict

from nludiv.base.errors import InputError
from nludiv.base.messages import Option

DEFAULT_GAP = "30m"


class Reading(TypedDict, total=False):
    """How to read a source. Every function that takes one has these as keyword arguments."""

    columns: Mapping[str, str | int] | None
    """The column for a role: a name, a path into JSON, a position from 1, or "" for none."""
    header: bool | None
    """Whether a table whose columns are chosen by position starts with a header."""
    skip_bad: bool | None
    """Whether to leave out the rows that cannot be read. None stops at one without offering to skip it."""
    encoding: str | None
    """The encoding of text files that are not UTF-8 and have no byte-order mark."""
    sheet: str | list[str] | None
    """The worksheets to read of each workbook."""
    gap: str | timedelta
    """In a log of dialogues with no ids for them, the silence that ends one."""
    date_order: str | None
    """For a log of dialogues whose dates do not show their order: "dmy" or "mdy"."""
    timezone: str | None
    """The zone of the times in a log of dialogues that name none, such as "Europe/Berlin"."""


def check_names(reading: Mapping[str, object]) -> None:
    """Raise `TypeError` for an unknown option, as Python would, and `InputError` for malformed `columns`."""
    for name in reading.keys() - Reading.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    columns = reading.get("columns") or {}
    if not isinstance(columns, Mapping) or not all(isinstance(role, str) for role in columns):
        example = Option("columns", {"text": "Query"})
        raise InputError(Option("columns"), " must map roles to names, as in ", example, f", not {columns!r}")
