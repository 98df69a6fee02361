"""A log of dialogues as a log of requests, from which tests are picked."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nludiv.dialogues.rows import making_room
from nludiv.dialogues.turns import Dialogues
from nludiv.tables.cells import as_text
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import ROLES

_BATCH = 10_000
_MOST_TURNS, _LONGEST_TEXT, _LONGEST_CONTEXT = 10, 6_000, 30_000
"""A context must fit in one cell of a workbook."""


def columns_for(columns: Columns) -> Columns:
    """The user's choices for a table of requests that was made from turns, so that it is read as a table."""
    of_requests = {role: name for role, name in columns.chosen.items() if role not in ROLES["dialogues"]}
    return replace(columns, chosen=of_requests | {"text": "text", "speaker": ""})


def with_labels(table: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """Requests that were made from turns, with the columns that their intents and slots are read from."""
    names = {columns.role_of(name): name for name in table.columns}
    if "source_label" in table and "intent" not in names:
        # The log's own `label` holds no statuses, so it is the intent, as in any table of requests.
        table = table.rename({"source_label": "label"})
    # Beside a list of slots, even an empty one, brackets that a user typed are text.
    if "slots" in names:
        return table.with_columns(as_text(table[names["slots"]]).fill_null("[]"))
    return table if "annotated" in names else table.with_columns(slots=pl.lit("[]"))


def sheets(dialogues: Dialogues, name: str, columns: Columns, defer: bool) -> Iterator[Sheet]:
    """The turns that have text, each with the `reply` to it and its `context`.

    With `defer`, the context is made only for the rows that are fetched.
    """
    turns = dialogues.turns
    table = making_room(turns.drop("label"), ["text", "reply", "context"])
    table = table.rename({"user": "text", "system": "reply"}).select("text", pl.exclude("text"))
    table = table.select(c for c in table if c.count() or c.name == "text")
    table = with_labels(table, columns)
    rows = table["text"].is_not_null().arg_true()
    has_context = len(dialogues) < turns.height

    def cells(rows: pl.Series, is_whole: bool = True) -> pl.DataFrame:
        earlier = context(turns, rows) if is_whole and has_context else pl.lit(None, pl.String)
        return table[rows].with_columns(context=earlier) if has_context else table[rows]

    fetch = (lambda rows, names: cells(rows).select(names)) if defer else None
    for start in range(0, max(len(rows), 1), _BATCH):
        some = rows[start : start + _BATCH]
        yield Sheet(name, cells(some, not defer), some + 1, place="{name}, turn {line}", fetch=fetch)


def context(turns: pl.DataFrame, rows: pl.Series) -> pl.Series:
    """For some rows of ordered turns, the turns before each as a JSON list of messages, or null if none."""
    earlier = rows.to_numpy().astype(np.int64)[:, None] - np.arange(1, _MOST_TURNS + 1)
    needed, places = np.unique(earlier.clip(0), return_inverse=True)
    places = places.reshape(earlier.shape)

    def message(role: str, name: str) -> pl.Expr:
        # Half of an address or a number would escape masking, so a text is cut before those.
        text, cut = (
            pl.col(name),
            pl.col(name).str.head(_LONGEST_TEXT).str.replace(r"[\d\s().+-]*[!-~]{0,80}$", ""),
        )
        said = pl.struct(
            role=pl.lit(role), content=pl.when(text.str.len_chars() > _LONGEST_TEXT).then(cut).otherwise(text)
        )
        return pl.when(pl.col(name).is_not_null()).then(said.struct.json_encode())

    both = pl.concat_str(
        message("user", "user"), message("assistant", "system"), separator=",", ignore_nulls=True
    )
    spoken = turns.select("dialogue_id", "user", "system")[needed].select("dialogue_id", text=both)
    spoken = spoken.with_columns(size=pl.col("text").str.len_chars())
    own, size, texts = turns["dialogue_id"].gather(rows), pl.zeros(len(rows), pl.UInt32, eager=True), []
    for back in range(_MOST_TURNS):
        turn = spoken[places[:, back]]
        size += turn["size"]
        is_kept = (turn["dialogue_id"] == own) & pl.Series(earlier[:, back] >= 0) & (size <= _LONGEST_CONTEXT)
        texts.append(pl.when(is_kept & (turn["size"] > 0)).then(turn["text"]))
    joined = pl.concat_str(reversed(texts), separator=",", ignore_nulls=True)
    return pl.select(context="[" + joined.replace("", None) + "]").to_series()
