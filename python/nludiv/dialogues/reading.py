"""Reading dialogue logs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Unpack

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_choice
from nludiv.base.messages import Option
from nludiv.dialogues import history, rows, shapes
from nludiv.dialogues.marks import Conventions
from nludiv.dialogues.steps import Steps
from nludiv.dialogues.turns import Dialogues, assemble
from nludiv.formats import spans
from nludiv.formats.sources import Source, name_of, sheets
from nludiv.tables import options, times, zones
from nludiv.tables.columns import Columns
from nludiv.tables.options import Reading as Reading
from nludiv.tables.sheet import BadRows, Sheet, Types
from nludiv.tables.summary import ReadSummary

_FEW_ROWS = 20_000
_SHAPES = {"_span": "spans", "_identity": "lists of messages", "_event": "Rasa's events"}
"""The summary's name for each shape of log, keyed by a column that only that shape has."""
_IN_SPANS = dict(zip(spans.ROLES, ("session", "user_id", "_user", "_system", "_feedback"), strict=True))
"""For each role that the user can choose in spans, the column that receives the chosen field."""


class DialogueReader:
    """Reads sources with one set of options, and keeps count of the bad rows."""

    def __init__(self, reading: Reading, columns: Columns | None = None, steps: Steps | None = None) -> None:
        """`columns` overrides `reading["columns"]`. If `steps` is given, the model calls are stored in it."""
        options.check_names(reading)
        self.reading, self.date_order = reading, reading.get("date_order")
        if self.date_order is not None:
            check_choice("date order", self.date_order, times.DATE_ORDERS)
        self.steps = steps
        self.zone = reading.get("timezone")
        if self.zone is not None:
            zones.check(self.zone)
        self.columns = columns or Columns.of("turns", reading.get("columns"))
        self.gap = times.duration("gap", reading.get("gap", options.DEFAULT_GAP))
        self.bad = BadRows(reading.get("skip_bad", False))
        self.summary = ReadSummary()
        self.conventions = Conventions()
        self.cannot_label: InputError | None = None

    def parts(self, sheets: Iterable[Sheet]) -> Iterator[shapes.LogPart]:
        """The sheets that have cells, each with the roles of its columns."""
        for sheet in sheets:
            if not sheet.cells.width:
                self.summary.add(sheet, {})
                self.bad.add(sheet, sheet.faults)
                continue
            part = shapes.recognise(sheet, self.columns, self.steps.store if self.steps else None)
            if self.steps:
                turns = self.steps.without_replies(part.sheet.cells)
                part = replace(part, sheet=replace(part.sheet, cells=turns))
            self.summary.add(sheet, part.roles if part.given is None else part.given)
            self.summary.formats |= {
                shape: None for name, shape in _SHAPES.items() if name in part.sheet.cells
            }
            if not part.roles.keys() & {"user", "text"}:
                self._lacks(sheet, "what the user said", "user")
            elif not part.has_replies:
                self._lacks(sheet, "the assistant's replies", "system")
            yield part

    def _lacks(self, sheet: Sheet, what: str, role: str) -> None:
        problem = f"some turns have no status, and no column holds {what} to work it out from"
        self.cannot_label = self.cannot_label or self.columns.error(sheet, problem, role)

    def read(self, source: Source) -> Dialogues:
        """All the dialogues of a source."""
        return self.of_sheets(sheets(source, self.columns, self.reading))

    def of_sheets(self, found: Iterable[Sheet]) -> Dialogues:
        """All the dialogues in some sheets."""
        parts, types, count, limit = list[shapes.LogPart](), Types(), 0, _FEW_ROWS
        with runtime.stage("Reading") as job:
            for part in self.parts(runtime.ahead(found)):
                parts.append(part)
                types.note(part.sheet)
                job.advance(part.sheet.cells.height)
                if (count := count + part.sheet.cells.height) > limit:
                    parts = _without_repeats(parts)
                    count = sum(part.sheet.cells.height for part in parts)
                    limit = max(2 * count, _FEW_ROWS)
            _check_paths_in_spans(parts, self.columns)
            order = self.date_order or times.date_order(
                moments for part in parts if (moments := part.times) is not None
            )
            # Each part is let go as soon as it is converted.
            tables = [rows.common(parts.pop(0), order, self.zone, self.bad) for _ in range(len(parts))]
            dialogues = assemble(_joined(tables), self.gap, self.conventions, self.steps)
        given = dialogues.turns.get_column("feedback", default=None)
        if "feedback" in self.columns.chosen and given is not None and not given.count():
            runtime.notice("the column of feedback has no good or bad verdict; write up and down, or numbers")
        if dialogues.left_out and not len(dialogues):
            _tell_why_empty(dialogues, "spans" in self.summary.formats)
        self.summary.left_out.update({**dialogues.left_out, "bad rows": len(self.bad)})
        self.summary.publish()
        others = dialogues.turns.columns[len(rows.SCHEMA) :]
        turns = types.restore(dialogues.turns, [name for name in others if name != "slots"])
        return replace(dialogues, turns=turns, bad_rows=self.bad.table(), cannot_label=self.cannot_label)


def _check_paths_in_spans(parts: list[shapes.LogPart], columns: Columns) -> None:
    """Refuse a path that the user chose, if it leads to nothing in any span."""
    tables = [part.sheet.cells for part in parts if "_span" in part.sheet.cells]
    for role, name in _IN_SPANS.items():
        path = columns.chosen.get(role)
        if tables and path and not any(name in table and table[name].count() for table in tables):
            raise InputError(Option(columns.option, {role: path}), ": no span has anything there")


def _tell_why_empty(dialogues: Dialogues, has_spans: bool) -> None:
    counts = ", ".join(f"{kind}: {count:,}" for kind, count in dialogues.left_out.items())
    advice = (
        ". If the messages are under keys of your own, name both keys, as in ",
        Option("columns", {"user": "input.KEY", "system": "output.KEY"}),
    )
    runtime.notice(f"the whole log is left out ({counts})", *(advice if has_spans else ()))


def _without_repeats(parts: list[shapes.LogPart]) -> list[shapes.LogPart]:
    """Drop the turns that several parts repeat as history, so that they do not fill the memory."""
    keys = [
        part.sheet.cells.select(*history.KEYS, part=at, row=pl.int_range(pl.len()))
        for at, part in enumerate(parts)
        if "_identity" in part.sheet.cells and part.sheet.cells.height
    ]
    if len(keys) < 2:
        return parts
    every = pl.concat(keys)
    kept = every.select("part", "row")[history.wanted(every)].partition_by("part", as_dict=True)
    for at in (table["part"][0] for table in keys):
        parts[at] = parts[at].only(kept.get((at,), every.clear())["row"])
    return parts


def _joined(tables: list[pl.DataFrame]) -> pl.DataFrame:
    try:
        if all(table.schema == tables[0].schema for table in tables):
            return pl.concat(tables or [pl.DataFrame(schema=rows.SCHEMA)], rechunk=False)
        return pl.concat(tables, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the files disagree on a column's type: {str(error).splitlines()[0]}") from None


def load(source: Source, steps: Steps | None = None, **reading: Unpack[Reading]) -> Dialogues:
    """A source as `Dialogues`, with notices of what looks amiss in it."""
    if isinstance(source, Dialogues):
        return source
    reader = DialogueReader(reading, steps=steps)
    dialogues = replace(reader.read(source), name=name_of(source))
    reader.bad.report()
    turns = dialogues.turns
    if not dialogues.cannot_label:
        is_empty = pl.col("user").is_null() & (pl.col("payload").is_null() if "payload" in turns else True)
        if empty := turns.select(is_empty.sum()).item():
            runtime.notice("turns with no text from the user", count=empty)
        if turns["label"].has_nulls() and not turns["system"].count():
            runtime.notice("no turn has a reply from the assistant, so each request looks unanswered")
    is_again = (turns["turn"].diff() == 0).scatter(dialogues.offsets[:-1], False)
    if is_again.any():
        runtime.notice(
            "turns with the same number as another in their dialogue",
            count=int(is_again.sum()),
            first=[
                f"in {turns['dialogue_id'][is_again.arg_true()[0]]!r}. ",
                "All are kept, so check for repeated rows and for ids that two dialogues share",
            ],
        )
    return dialogues


def as_text(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """A table for the user, with plain strings in the columns that hold codes inside the package."""
    return table.with_columns(pl.col(name).cast(pl.String) for name in names)
