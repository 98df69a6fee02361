"""Traces, as OpenTelemetry, Phoenix, Langfuse and LangSmith export them."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.formats.messages import spelled, spread
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import Sheet

DETAILS = ("session", "user_id", "model", "version", "environment")
"""What any span may say about its whole trace."""

ROLES = ("dialogue_id", "user_id", "user", "system", "feedback")
"""The roles that the user can choose for spans."""

_SIGNS = (
    # A batch of OTLP, or a Langfuse trace with its observations.
    [{"resourcespans", "resourcelogs", "observations"}],
    # A span, an observation or a score.
    [
        {"traceid", "context.traceid"},
        {"spanid", "context.spanid", "parentobservationid", "datatype"},
        {"name", "spanname", "type"},
    ],
    # A run of LangSmith.
    [{"runtype"}, {"traceid", "id"}],
    [{"context"}, {"attributes"}, {"starttime"}],
    # A row of Langfuse's traces.
    [{"id"}, {"input"}, {"bookmarked", "htmlpath"}],
)
"""A table holds spans if it has a column from each set of one of these lists."""
_UNREAD = re.compile(r"usage|cost|price|token|embedding|retrieval", re.IGNORECASE)
_FOR_STEPS = re.compile(r"parameters|llm\.tools", re.IGNORECASE)


def recognised(sheet: Sheet) -> bool:
    """Whether a sheet holds spans."""
    names = {name.lower().replace("_", "") for name in sheet.cells.columns}
    # A table of turns may name the span that each came from.
    has_content = any(name.startswith(("attributes", "spanattributes")) for name in names) or names & {
        *("resourcespans", "resourcelogs", "trace", "observations", "input", "inputs", "datatype")
    }
    return bool(has_content) and any(all(names & some for some in sign) for sign in _SIGNS)


def read(sheet: Sheet, chosen: Mapping[str, str], steps: _core.dialogues.Steps | None) -> Sheet:
    """A row for each span, with the last turn of its input and output.

    `chosen` maps any of the `ROLES` to a field or an attribute. If `steps` is given, the model calls are
    stored in it.
    """
    unread = [_UNREAD] if steps else [_UNREAD, _FOR_STEPS]
    wanted = (
        c for c in sheet.cells if c.name in chosen.values() or not any(p.search(c.name) for p in unread)
    )
    table = pl.DataFrame(list(map(spelled, wanted)))
    paths = [chosen[role].removeprefix("attributes.") if role in chosen else None for role in ROLES]
    found, causes = _core.dialogues.spans(table, table.columns, paths, steps, runtime.job())
    # An entry in `kinds` keeps numeric times from being read as a spreadsheet's day numbers.
    return replace(spread(sheet, found.rechunk(), causes, sheet.cells.columns), kinds={"_time": 0})


def _is_printed(file: File) -> bool:
    """Whether a file has the indented spans that OpenTelemetry's console exporter prints."""
    return file.start.startswith(b"{") and bool(
        re.match(r'\{\s*\n\s*"name": ".*",\s*"context": \{\s*"trace_id"', file.head)
    )


def _read_printed(file: File) -> Iterable[Sheet]:
    text, records, lines, line, at = file.text, [], [], 1, 0
    while found := re.compile(r"\S").search(text, at):
        try:
            record, end = json.JSONDecoder().raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            raise InputError(Place(file.name, getattr(error, "lineno", line)), ": not valid JSON") from None
        records.append(record)
        lines.append(line + text.count("\n", at, found.start()))
        line, at = line + text.count("\n", at, end), end
    return sheets_of(file.name, records, lines)


PRINTED = Format("printed spans", test=_is_printed, read=_read_printed)
