"""A log of dialogues as a log of requests, from which tests are picked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nludiv.dialogues.rows import making_room
from nludiv.dialogues.steps import CUT, STEP, TOOLS
from nludiv.dialogues.turns import Dialogues
from nludiv.tables.cells import as_text
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import ROLES

TURN = "__turn__"
"""The column of the position of a request's turn in its log."""
HANDLES = (TURN, STEP, TOOLS)
"""Internal columns that point to a request's turn, step and tools. The user never sees them."""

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
    # With a column of slots, even of empty lists, brackets that a user typed are not read as markup.
    if "slots" in names:
        return table.with_columns(as_text(table[names["slots"]]).fill_null("[]"))
    return table if "annotated" in names else table.with_columns(slots=pl.lit("[]"))


@dataclass(frozen=True)
class Requests:
    """The turns of a log that have text or, in a log of tool calls, their steps.

    A request's history is long, and few requests are picked. So a row only points to its history, with `TURN`
    and `STEP`, until `completed` adds it.
    """

    dialogues: Dialogues

    def sheets(self, name: str, columns: Columns) -> Iterator[Sheet]:
        """The requests, each with the `reply` to it."""
        table = making_room(self.dialogues.turns.drop("label"), ["text", "reply", "context"])
        table = table.rename({"user": "text", "system": "reply"}).select("text", pl.exclude("text"))
        table = table.select(c for c in table if c.count() or c.name == "text")
        table = table.with_columns(pl.int_range(pl.len(), dtype=pl.UInt32).alias(TURN)).drop_nulls("text")
        table, left_out = self.in_steps(table, columns.purpose == "predictions")
        table = with_labels(table, columns)
        for start in range(0, max(table.height, 1), _BATCH):
            some, counts = table[start : start + _BATCH], {} if start else left_out
            yield Sheet(name, some, some[TURN] + 1, place="{name}, turn {line}", left_out=counts)

    def in_steps(self, turns: pl.DataFrame, with_others: bool) -> tuple[pl.DataFrame, dict[str, int]]:
        """Some turns as their steps, if the log has any, and how many were left out.

        `with_others` keeps a row for each turn that has no step.
        """
        if not self.dialogues.steps:
            return turns, {}
        rows = self.dialogues.steps.spread(making_room(turns, ["step", "calls", "request"]))
        first = pl.selectors.by_name("text", "dialogue_id", "turn", "step", require_all=False)
        rows = rows.select(first, ~first)
        is_cut = rows["calls"].str.contains(CUT, literal=True).fill_null(False)
        is_other = rows[STEP].is_null() & (not with_others)
        left_out = {
            "turns that no logged call of the model answered": int(is_other.sum()),
            "calls whose arguments are hidden": int(is_cut.sum()),
        }
        return rows.filter(~is_other, ~is_cut), left_out

    def completed(self, table: pl.DataFrame) -> pl.DataFrame:
        """Rows with their `context` and, for steps, their `request`."""
        turns, steps = self.dialogues.turns, self.dialogues.steps
        if TURN in table and len(self.dialogues) < turns.height:
            table = table.with_columns(context(turns, table[TURN]))
        if steps and STEP in table:
            table = table.with_columns(steps.requests(table[STEP]))
        return table.drop(TURN, strict=False)


def shortened(name: str, longest: int) -> pl.Expr:
    """Cut the texts of a column to at most `longest` characters.

    An address or a number at the cut is removed whole, because masking would not recognise half of one.
    """
    text = pl.col(name)
    cut = text.str.head(longest).str.replace(r"[\d\s().+-]*[!-~]{0,80}$", "")
    return pl.when(text.str.len_chars() > longest).then(cut).otherwise(text)


def context(turns: pl.DataFrame, rows: pl.Series) -> pl.Series:
    """For some rows of ordered turns, the turns before each as a JSON list of messages, or null if none."""
    earlier = rows.to_numpy().astype(np.int64)[:, None] - np.arange(1, _MOST_TURNS + 1)
    needed, places = np.unique(earlier.clip(0), return_inverse=True)
    places = places.reshape(earlier.shape)

    def message(role: str, name: str) -> pl.Expr:
        said = pl.struct(role=pl.lit(role), content=shortened(name, _LONGEST_TEXT))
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
