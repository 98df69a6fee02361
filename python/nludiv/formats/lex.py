"""Amazon Lex V2's test sets. Its logs are in `platforms.py`."""

import re
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from nludiv.formats.format import Format, Limits, Row
from nludiv.tables import cells, vocabulary
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import Sheet

_ROLES = {"input": "text", "expectedoutputintent": "intent", "actualoutputintent": "predicted_intent"}
_SLOTS = {"expectedoutputslot": "slots", "actualoutputslot": "predicted_slots"}
_INTENT = re.compile(r"([0-9a-zA-Z][_-]?){1,100}")
_SLOT = re.compile(r"([0-9a-zA-Z][_.-]?){1,100}")
"""The part of a composite slot has a dot in its name."""
_LONGEST_TEXT = 1024


def is_test_set(sheet: Sheet) -> bool:
    """Whether a table has the columns of Lex's Test Workbench."""
    return {"source", "input", "expectedoutputintent"} <= set(map(vocabulary.plain, sheet.cells.columns))


def as_utterances(sheet: Sheet, columns: Columns) -> Sheet:
    """The rows that the user spoke, with the columns `Expected Output Slot 1`, `2` and so on as one list."""
    names = {vocabulary.plain(name): name for name in sheet.cells.columns}
    is_agent = cells.trimmed(sheet.cells[names["source"]]).str.to_lowercase().eq_missing("agent")
    sheet = sheet.leaving_out(is_agent, "the agent's rows")
    table = sheet.cells
    sources = {role: [names[name]] for name, role in _ROLES.items() if name in names}
    added = {role: table[name] for role, (name,) in sources.items()}
    for start, role in _SLOTS.items():
        if found := [name for plain, name in names.items() if re.fullmatch(start + r"\d*", plain)]:
            # The items of a list are written `Topping[0] = olives`.
            pair = pl.element().str.extract_groups(
                r"(?s)^\s*(?<name>[^=]*?)(?:\[\d+\])?\s*(?:=\s*(?<value>.*))?$"
            )
            filled = pl.concat_list(pl.lit(cells.trimmed(table[name])) for name in found).list.drop_nulls()
            added[role], sources[role] = (
                cells.as_text(table.select(filled.list.eval(pair)).to_series()),
                found,
            )
    added = {role: column for role, column in added.items() if role not in columns.chosen}
    used = {
        names["source"],
        names.get("line"),
        *(name for found in sources.values() for name in found),
        *added,
    }
    kept = {
        column.name: column for column in table if column.name not in used or columns.is_choice(column.name)
    }
    return replace(
        sheet,
        cells=pl.DataFrame(added | kept),
        paths={role: found[0] for role, found in sources.items()},
        origin=sheet.origin and sheet.origin._replace(format="Lex V2 test set"),
    )


def _write(tests: pl.DataFrame, file: BinaryIO) -> None:
    """Each test is a lone utterance, which has no conversation number."""
    name, value = (pl.element().struct[field] for field in ("name", "value"))
    index = pl.when(name.is_duplicated()).then(pl.format("[{}]", name.rank("ordinal") - name.rank("min")))
    pairs = tests["slots"].list.eval(name + index.fill_null("") + " = " + value)
    most = max([1, *pairs.list.len()])
    columns: dict[str, pl.Expr | pl.Series] = {
        "Line #": pl.int_range(1, tests.height + 1),
        "Conversation #": pl.lit(None, pl.String),
        "Source": pl.lit("User"),
        "Input": pl.col("text"),
        "Expected Output Intent": pl.col("intent"),
        **{f"Expected Output Slot {at + 1}": pairs.list.get(at, null_on_oob=True) for at in range(most)},
    }
    tests.select(**columns).write_csv(file)


def _can_hold(row: Row) -> bool:
    """Whether a test meets Lex's limits on names and text.

    A text that starts like a formula is refused. It would need an apostrophe in front to be safe in a
    spreadsheet, and Lex would read that as part of the text.
    """
    are_named = _INTENT.fullmatch(row["intent"] or "") and all(
        _SLOT.fullmatch(s["name"]) for s in row["slots"]
    )
    is_text = len(row["text"]) <= _LONGEST_TEXT and not row["text"].startswith(("=", "+", "-", "@"))
    return is_text and bool(are_named)


_NEEDS = (
    "an intent, intent and slot names of at most 100 letters and digits with single _ or - between, "
    "and a text of at most 1,024 characters that does not start with =, +, - or @"
)
FORMAT = Format(
    "lex",
    (".lex.csv",),
    write=_write,
    subject="utterances",
    limits=Limits(
        "A Lex test set", _NEEDS, _can_hold, ("text", "intent", "slots"), has_spans=False, has_review=False
    ),
)
