"""A table of turns under review. A person's verdict goes into `label`."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import polars as pl

from nludiv.base.errors import check_choice
from nludiv.dialogues import rows, shapes
from nludiv.dialogues.statuses import LETTERS
from nludiv.formats import sources
from nludiv.formats.file import File
from nludiv.review.items import Changes, facts
from nludiv.sampling import design
from nludiv.tables import cells
from nludiv.tables.columns import Columns
from nludiv.tables.options import Reading
from nludiv.tables.sheet import BadRows, Sheet
from nludiv.testsets.states import CORRECTED, OK, TO_CHECK
from nludiv.utterances.reading import stack

_ROLES = {role: shapes.ROLES[role] for role in ("dialogue_id", "turn", "user", "system")}
_REACH = 30
"""How many turns are shown on each side of the one under review."""


def are_in(file: Callable[[Columns], File]) -> bool:
    """Whether a file is a table of turns. Tests may have a dialogue's columns too, beside their own."""
    columns = Columns({**_ROLES, "intent": (), "text": (), "review": ()})
    opened = file(columns)
    sheet = next(iter(sources.read(opened, sources.format_of(opened, "utterances"))), None)
    names = {name.lower() for name in sheet.cells.columns} if sheet else set()
    if {"text", "review"} <= names:
        return False
    needed, chosen = {"dialogue_id", "user", "system"}, set(opened.reading.get("columns") or ())
    roles = set(map(columns.role_of, names)) | chosen
    return needed <= names | chosen or (needed <= roles and not roles & {"intent", "text", "review"})


class TurnReader:
    """Finds the columns of turns. Beside a `label`, `status` is the labeller's guess."""

    def __init__(self, reading: Reading) -> None:
        self.columns = Columns({**_ROLES, "label": (), "predicted": ["status"]}, reading.get("columns"))
        self.bad = BadRows(reading.get("skip_bad", False))

    def convert(self, sheet: Sheet) -> pl.DataFrame:
        """The turns under the names of their roles. `_verdicts` names the column that takes the verdict."""
        found = self.columns.find(sheet)
        if "label" not in found and found.get("predicted", "").lower() == "status":
            # Alone, this column is the log's own labels, which an empty `label` would hide.
            found["label"] = found.pop("predicted")
        blank = pl.Series(dtype=pl.String).clear(sheet.cells.height)
        given = {
            role: cells.trimmed(sheet.cells[found[role]]) if role in found else blank
            for role in (*_ROLES, "label", "predicted")
        }
        labels, causes = rows.parse_labels(given["label"])
        self.bad.add(sheet, sheet.faults + (sheet.faults_at(causes) if causes else []))
        given |= {
            "label": labels.cast(pl.String),
            "predicted": rows.parse_labels(given["predicted"])[0].cast(pl.String),
            "turn": cells.numbers(given["turn"]),
        }
        others = sheet.cells.drop(*found.values(), *given, strict=False)
        return others.with_columns(**given, _verdicts=pl.lit(found.get("label", "label")))


class ReviewedTurns:
    kind = "turns"

    def __init__(self, sheets: Sequence[Sheet], reader: TurnReader) -> None:
        # A sheet may have been sorted by any column, so each dialogue is put together again.
        table = stack([reader.convert(sheet) for sheet in sheets]).with_row_index("_row")
        self._table = table.sort(pl.col("_row").min().over("dialogue_id"), "turn", "_row")
        self._labels: list[str | None] = self._table["label"].to_list()
        self.states = list(map(_state, self._labels, self._table["predicted"]))

    def text(self, at: int) -> str:
        return self._table["user"][at] or ""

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
