"""The one loop that reads utterances, from the sheets of any format and for any purpose."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Unpack

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Notice, Place, spell
from nludiv.dialogues import requests
from nludiv.dialogues.reading import DialogueReader
from nludiv.dialogues.steps import Steps
from nludiv.formats import platforms
from nludiv.formats.sources import Source, paths, sheets
from nludiv.masking.rows import LESSONS
from nludiv.roles.plan import KnownTests, ReadingPlan
from nludiv.roles.resolver import resolve
from nludiv.tables import batching, cells, files, totals
from nludiv.tables.columns import Columns, Purpose
from nludiv.tables.options import Reading, check_names
from nludiv.tables.sheet import POLARS_ERRORS, BadRows, Sheet, Types
from nludiv.tables.summary import ReadSummary
from nludiv.tables.vocabulary import CALL_COLUMNS
from nludiv.utterances.conversion import Converted, convert
from nludiv.utterances.schema import CONFIDENCE, OWN, SCHEMA, WEIGHT, carried_columns, stack


class UtteranceReader:
    """Reads a source in batches, and keeps count of what it met."""

    def __init__(
        self,
        purpose: Purpose | Columns = "copy",
        reading: Reading | None = None,
        weight: str | None = None,
        tests: KnownTests | None = None,
    ) -> None:
        """`weight` names a column of numbers to give as `WEIGHT` too. `tests` is as for `resolve`.

        If `purpose` is a `Columns`, it overrides `reading["columns"]`.
        """
        self.reading = reading = reading or Reading()
        check_names(reading)
        self.columns = (
            purpose if isinstance(purpose, Columns) else Columns.of(purpose, reading.get("columns"))
        )
        if weight and weight != CONFIDENCE:
            self.columns = replace(self.columns, chosen={**self.columns.chosen, "weight": weight})
        self._weight, self._tests = weight, tests
        self.bad = BadRows(reading.get("skip_bad", False))
        self.types = Types()
        self.summary = ReadSummary()
        self.requests: requests.Requests | None = None
        """Set if the source is a log of dialogues, whose requests the batches then hold."""
        self.completion: Callable[[pl.DataFrame], pl.DataFrame] | None = None
        """Adds their history (`context` and `request`) to some rows of `requests`."""
        self._plans: dict[tuple[str, ...], ReadingPlan] = {}
        self._spare = batching.Spare()
        self._notes: dict[str, Notice] = {}
        """The notices about rows so far, by their text."""
        self._with_words: set[str] = set()
        """Of the files with utterances to exclude, those in which a row has any text."""
        self._totals: tuple[Place, totals.Totals] | None = None

    def plan(self, sheet: Sheet) -> ReadingPlan:
        """The plan for a sheet. The first rows of a file decide it for all the rest."""
        key = (str(sheet.where(0)), *sheet.cells.columns)
        if key not in self._plans:
            columns = requests.columns_for(self.columns) if self.requests else self.columns
            self._plans[key] = resolve(sheet, columns, self._tests)
        return self._plans[key]

    def convert(self, sheet: Sheet) -> Converted:
        """The utterances of one sheet, with its bad rows still among them."""
        plan = self.plan(sheet)
        if plan.shape != "utterances":
            raise InputError(
                sheet.where(), ": holds dialogues, which cannot be read as part of a table of requests"
            )
        with_confidence = self._weight == CONFIDENCE or self.columns.purpose == "predictions"
        try:
            done = convert(sheet, plan, self.columns.option, with_confidence)
        except POLARS_ERRORS as error:
            raise InputError(sheet.where(), f": cannot read a column: {error}") from None
        if self._weight == CONFIDENCE and CONFIDENCE in done.table:
            done.table = done.table.with_columns(pl.col(CONFIDENCE).cast(pl.Float32)).rename(
                {CONFIDENCE: WEIGHT}
            )
        return done

    def batches(
        self,
        source: Source,
        finish: Callable[[Converted], pl.DataFrame] = lambda done: done.table,
        defer: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """The good rows of each sheet. `finish` makes the table of a sheet, with all its rows.

        With `defer`, a wide source has the column `HANDLE` in place of the user's own columns, which `fetch`
        loads later. Requests from dialogues then lack their history until `finished` adds it.
        """
        found, named = self._sheets(source, defer), set()
        is_log = self.columns.purpose == "log"
        is_whole = not defer and self.columns.purpose not in ("predictions", "exclusions")
        for run in runtime.ahead(batching.alike(found) if is_log else ([sheet] for sheet in found)):
            named |= {sheet.name for sheet in run if sheet.origin and sheet.origin.is_named}
            if len(run) > 1 and (batch := self._together(run, defer)) is not None:
                yield batch
                continue
            for sheet in run:
                if sheet.cells.width:
                    done = self._converted(sheet, defer)
                    batch = self._good_rows(done, finish(done))
                    yield self.requests.completed(batch) if self.requests and is_whole else batch
                else:
                    self.summary.add(sheet, {})
                    self.bad.add(sheet, sheet.faults)
        self._report(named)

    def table(
        self, source: Source, finish: Callable[[Converted], pl.DataFrame] = lambda done: done.table
    ) -> pl.DataFrame:
        """All batches as one table."""
        return self.typed(stack([pl.DataFrame(schema=SCHEMA), *self.batches(source, finish)]))

    def typed(self, table: pl.DataFrame) -> pl.DataFrame:
        """A table with the types that JSON gave the user's own columns."""
        table = table.drop(() if self.columns.purpose == "predictions" else requests.HANDLES, strict=False)
        as_text = (*OWN, *(CALL_COLUMNS if "calls" in table else ()))
        return self.types.restore(table, [name for name in table.columns if name not in as_text])

    def finished(self, table: pl.DataFrame) -> pl.DataFrame:
        """Some rows of deferred batches, with all their columns as the user gets them."""
        return self.typed(self.completion(table) if self.completion and requests.TURN in table else table)

    def fetch(self, handles: pl.Series) -> Iterator[pl.DataFrame]:
        """The user's own columns for some rows of deferred batches, beside each row's `HANDLE`."""
        for some, table in self._spare.fetch(handles):
            yield pl.DataFrame({batching.HANDLE: some, **carried_columns(table, ())})

    def _sheets(self, source: Source, defer: bool) -> Iterator[Sheet]:
        """The sheets of a source or, if it holds dialogues or traces, sheets of the users' requests."""
        found = sheets(source, self.columns, self.reading, defer)
        first = list(islice(found, 1))
        if not (first and first[0].cells.width and self.plan(first[0]).shape == "dialogues"):
            yield from chain(first, found)
            return
        name, reading = first[0].name, self.reading
        if not self.columns.takes_encoding(files.suffix(Path(name))):
            reading = reading | Reading(encoding=None)
        are_answers = self.columns.purpose == "predictions"
        are_calls = self._tests is not None and "calls" in self._tests.columns
        # A test that has its request is never looked for by the earlier replies.
        have_requests = are_calls and self._tests is not None and self._tests.have_requests
        steps = Steps(are_calls, with_history=are_answers, needs_replies=not have_requests)
        steps_wanted = self.columns.purpose != "exclusions"
        reader = DialogueReader(
            reading, replace(self.columns, purpose="turns"), steps if steps_wanted else None
        )
        reader.bad = self.bad
        # Read the source again, this time as dialogues. Standard input cannot be read twice, so its sheets
        # are reused.
        log = reader.of_sheets(chain(first, found)) if files.STDIN in paths(source) else reader.read(source)
        self.requests, columns = requests.Requests(log), requests.columns_for(self.columns)
        self.completion = self.requests.completed
        yield from platforms.each_unnested(self.requests.sheets(name, columns), columns)

    def _converted(self, sheet: Sheet, defer: bool) -> Converted:
        self.types.note(sheet)
        plan = self.plan(sheet)
        # These are read as numbers, and also stay among the user's own.
        weighed = {plan.roles.get("weight"), plan.roles.get("confidence")}
        used = {*plan.roles.values(), *plan.text_from.values(), "slot_roles", LESSONS, *requests.HANDLES}
        # Masking needs these for every row.
        personal = [name for name in sheet.cells.columns if _core.masking.is_personal(name)]
        spare = [name for name in sheet.cells.columns if name not in (*used, *personal) or name in weighed]
        if not (defer and (sheet.fetch or len(spare) > batching.WIDE)):
            return self.convert(sheet)
        handles = self._spare.put(sheet, spare)
        hollow = sheet.cells.with_columns(pl.lit(None).alias(name) for name in spare if name not in weighed)
        done = self.convert(replace(sheet, cells=hollow))
        ours = pl.selectors.by_name(
            *OWN, "slot_roles", WEIGHT, LESSONS, *requests.HANDLES, *personal, require_all=False
        )
        return replace(done, sheet=sheet, table=done.table.select(ours, handles))

    def _together(self, run: list[Sheet], defer: bool) -> pl.DataFrame | None:
        """One batch for many small files.

        None if a row must be reported, since that needs its own file's name.
        """
        done = self._converted(batching.joined(run), defer)
        is_no_request = totals.is_unlabelled(done.table) | cells.is_hidden(done.table["text"])
        if done.causes or done.notes or is_no_request.any():
            return None
        self.summary.slots |= dict.fromkeys(done.slot_forms)
        for sheet in run:
            self.summary.add(sheet, done.plan.roles)
        return done.table

    def _good_rows(self, done: Converted, table: pl.DataFrame) -> pl.DataFrame:
        """Add a sheet to the summary, and return its table without bad rows, totals and hidden requests."""
        sheet, causes = done.sheet, done.causes
        self.summary.add(sheet, done.plan.roles)
        self.summary.slots |= dict.fromkeys(done.slot_forms)
        self.bad.add(sheet, sheet.faults + sheet.faults_at(causes))
        for rows, parts in done.notes:
            note = self._notes.get(spell(parts)) or Notice(parts, 0, (sheet.where(sheet.lines[rows[0]]),))
            self._notes[spell(parts)] = replace(note, count=(note.count or 0) + len(rows))
        if self.columns.purpose == "exclusions" and table["text"].str.len_bytes().max():
            self._with_words.add(sheet.name)
        if not self._totals or self._totals[0] != sheet.where():
            self._totals = sheet.where(), totals.Totals()
        # A test or a prediction may well lack its intent.
        is_log = self.columns.purpose == "log" and not (done.plan.has_stored_labels or self.requests)
        summed = self._totals[1].rows(table, (is_log and sheet.is_first, is_log and sheet.is_last))
        for row in summed:
            runtime.notice(sheet.where(sheet.lines[row]), ": the row of totals or the footer is left out")
            self.summary.leave_out("rows of totals")
        is_stored = self.columns.purpose in ("tests", "copy")
        hidden = [] if is_stored else cells.is_hidden(table["text"]).arg_true().to_list()
        self.summary.leave_out("requests whose words are hidden", len(hidden))
        left_out = [*causes, *summed, *hidden]
        return table.filter(~pl.int_range(pl.len()).is_in(left_out)) if left_out else table

    def _report(self, named: Collection[str]) -> None:
        """Tell what a source held. A file of earlier tests or of utterances to exclude must hold some."""
        self.bad.report()
        for note in self._notes.values():
            runtime.notice(*note.parts, count=note.count, first=note.first)
        needs_words = self.columns.purpose == "exclusions"
        rows = self.summary.files
        empty = [name for name in rows if not (name in self._with_words if needs_words else rows[name])]
        is_all = len(empty) == len(rows)
        for name in (name for name in empty if self.columns.is_borrowed and (is_all or name in named)):
            raise InputError(
                Place(name), ": holds no utterance that nludiv reads, so it would have no effect"
            )
        if empty and not is_all:
            runtime.notice("files that hold no utterance", count=len(empty), first=[Place(empty[0])])
        self.summary.left_out["bad rows"] = len(self.bad)
        self.summary.publish()


def read_utterances(
    source: Source, *, threads: int | None = None, **reading: Unpack[Reading]
) -> pl.DataFrame:
    """A row for each input row: `text`, `domain`, `intent`, `slots`, `count`, then the other columns.

    Every function that reads a source takes these options. `columns` gives the column, path or position for a
    role, as in `{"text": "Query"}`, and `header` says whether a table that is read by position has a header.
    `encoding` names the encoding of files that are not UTF-8, and `sheet` the worksheets to read. With
    `skip_bad`, rows that cannot be read are left out and counted in a notice.

    >>> read_utterances([{"text": "play [song : Help]"}])["slots"].to_list()
    [[{'name': 'song', 'value': 'Help', 'start': 5, 'end': 9}]]
    """
    with runtime.using(threads):
        table = UtteranceReader("log", reading).table(source)
    if empty := (table["text"] == "").sum():
        runtime.notice("rows with empty text", count=int(empty))
    return table


def empty_error(source: Source) -> InputError:
    """The error for a source with nothing to work on."""
    name = source if isinstance(source, str) else ", ".join(map(str, paths(source)[:3])) or "the table"
    return InputError(Place(name), ": the log is empty; no row has any words")
