"""Whether nludiv wrote a table. A user's own table may share any one column's name with such a table."""

import re
from typing import Literal

from nludiv.tables.sheet import Sheet

_OTHER_TABLES = (
    {"frame", "rows", "candidates"},
    {"file", "line", "cause", "row"},
    {"dialogue_id", "turn", "label", "predicted", "reason"},
    {"dialogue_id", "score", "reform_rate", "fatigue"},
    {"dialogue_id", "turn", "status", "status_from"},
    {"topic", "rows", "share", "terms"},
)


def written_as(sheet: Sheet) -> Literal["test set", "other table"] | None:
    """What nludiv wrote a sheet as, or None if it is the user's own."""

    def holds(name: str, pattern: str) -> bool:
        # A person may have added tests at the top.
        first = sheet.cells[name].head(100).to_list() if name in sheet.cells else []
        return any(isinstance(cell, str) and re.fullmatch(pattern, cell) for cell in first)

    names, has_ids = set(sheet.cells.columns), holds("id", "t[0-9a-f]{16}")
    if {"review", "guessed_intent"} <= names or (
        "frame" in names and (has_ids or holds("group", "pattern|tail"))
    ):
        return "test set"
    return "other table" if has_ids or any(names >= columns for columns in _OTHER_TABLES) else None


def is_test_set(sheet: Sheet) -> bool:
    """Whether a sheet holds tests that nludiv picked."""
    return written_as(sheet) == "test set"
