"""A table of turns under review. A person's verdict goes into `label`."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import polars as pl

from nludiv.base.errors import check_choice
from nludiv.dialogues import rows
from nludiv.dialogues.statuses import LETTERS
from nludiv.formats import sources
from nludiv.formats.file import File
from nludiv.review.items import Changes, facts
from nludiv.roles.resolver import resolve
from nludiv.sampling import design
from nludiv.tables import cells
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import BadRows, Sheet
from nludiv.tables.vocabulary import spelled_as
from nludiv.testsets.states import CORRECTED, OK, TO_CHECK
from nludiv.utterances.schema import stack

_ROLES = ("dialogue_id", "turn", "user", "system")
_REACH = 30
"""How many turns are shown on each side of the one under review."""


def are_in(file: File) -> bool:
    """Whether a file is a table of turns. Tests may have a dialogue's columns too, beside their own."""
    sheet = next(iter(sources.read(file, sources.format_of(file))), None)
    names = sheet.cells.columns if sheet else []
    of_tests, needed = (
        spelled_as(("text", "review", "intent"), names).keys(),
        {"dialogue_id", "user", "system"},
    )
    if {"text", "review"} <= of_tests:
        return False
    roles = set(map(replace(file.columns, purpose="turns").role_of, names))
    return needed <= {*spelled_as(needed, names), *file.columns.chosen} or (needed <= roles and not of_tests)


def _converted(sheet: Sheet, columns: Columns, bad: BadRows) -> pl.DataFrame:
    """The turns under the names of their roles. `_verdicts` names the column that takes the verdict."""
    found = {role: name for role, name in resolve(sheet, columns).roles.items() if role in (*_ROLES, "label")}
    # Beside a `label`, `status` is the labeller's guess. Alone, it is the log's own labels.
    guesses = spelled_as(("predicted", "status"), [n for n in sheet.cells.columns if n != found.get("label")])
    found |= {"predicted": next(iter(guesses.values()))} if guesses else {}
    blank = pl.Series(dtype=pl.String).clear(sheet.cells.height)
    given = {
        role: cells.trimmed(sheet.cells[found[role]]) if role in found else blank
        for role in (*_ROLES, "label", "predicted")
    }
    labels, causes = rows.parse_labels(given["label"])
    bad.add(sheet, sheet.faults + sheet.faults_at(causes))
    given |= {
        "label": labels.cast(pl.String),
        "predicted": rows.parse_labels(given["predicted"])[0].cast(pl.String),
        "turn": cells.numbers(given["turn"]),
    }
    others = sheet.cells.drop(*found.values(), *given, strict=False)
    return others.with_columns(**given, _verdicts=pl.lit(found.get("label", "label")))


class ReviewedTurns:
    kind = "turns"

    def __init__(self, sheets: Sequence[Sheet], columns: Columns, bad: BadRows) -> None:
        # A sheet may have been sorted by any column, so each dialogue is put together again.
        table = stack([_converted(sheet, columns, bad) for sheet in sheets]).with_row_index("_row")
        bad.report()
        self._table = table.sort(pl.col("_row").min().over("dialogue_id"), "turn", "_row")
        self._labels: list[str | None] = self._table["label"].to_list()
        self.states = list(map(_state, self._labels, self._table["predicted"]))

    def text(self, at: int) -> str:
        return self._table["user"][at] or ""

    def conclusion(self) -> None:
        """A table of turns never compares two models."""

    def view(self, at: int) -> dict[str, Any]:
        row, first = self._table.row(at, named=True), max(0, at - _REACH)
        near = self._table[first : at + _REACH + 1].select("dialogue_id", "user", "system")
        dialogue = [
            {"user": user, "system": system, "label": self._labels[place], "is_current": place == at}
            for place, (name, user, system) in enumerate(near.rows(), first)
            if name == row["dialogue_id"]
        ]
        hidden = ("user", "system", "label", "predicted", "_row", "_verdicts")
        drawn = (*design.COLUMNS, "place") if "draw" in row else ()
        shown = {"label": self._labels[at], "guess": row["predicted"], "facts": facts(row, hidden + drawn)}
        return {"item": shown | {"dialogue": dialogue}}

    def decided(self, at: int, decision: Mapping[str, Any]) -> tuple[Self, Changes]:
        label, row = decision.get("label"), self._table.row(at, named=True)
        check_choice("status", label, list(LETTERS))
        version = copy(self)
        version._labels, version.states = list(self._labels), list(self.states)
        version._labels[at], version.states[at] = label, _state(label, row["predicted"])
        return version, {row["_row"]: {row["_verdicts"]: label}}


def _state(label: str | None, guess: str | None) -> str:
    return TO_CHECK if label is None else OK if guess in (label, None) else CORRECTED
