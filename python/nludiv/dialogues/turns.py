"""Turns in dialogue order, and how rows become them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.dialogues import history, marks, steps, traces, versions
from nludiv.dialogues.marks import Conventions, marked_as_fallback
from nludiv.dialogues.rows import SCHEMA
from nludiv.dialogues.steps import Steps
from nludiv.formats.messages import ASSISTANT, NOTE, RESTART, USER
from nludiv.tables import cells, times

Offsets = NDArray[np.uint32]
_WORKING = (
    *("_kind", "_event", "_by_gap", "_key", "_start", "_is_undated", "_is_bot", "_was_greeted", "_rating"),
    *("_calls", "_call", "_replaced", "_before", "_response", *history.KEYS, *versions.COLUMNS),
    *steps.COLUMNS,
)
"""The columns that only `assemble` reads."""


@dataclass(frozen=True)
class Dialogues:
    """A row per user turn, with each dialogue's turns together and in order."""

    turns: pl.DataFrame
    offsets: Offsets
    """The row at which each dialogue starts, and then the number of rows."""
    bad_rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    cannot_label: InputError | None = None
    """The error to raise if the turns are to be labelled, where the log lacks the text for that."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many replies, notes and turns were left out, by reason."""
    steps: Steps | None = None
    """The steps that the ids in the column `_steps` refer to, if the turns have that column."""
    name: str = ""
    """What a report calls the log."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def numbers(self) -> Offsets:
        """The position of each turn's dialogue."""
        return np.repeat(np.arange(len(self), dtype=np.uint32), np.diff(self.offsets))

    @property
    def positions(self) -> Offsets:
        """The position of each turn in its dialogue."""
        return np.arange(self.turns.height, dtype=np.uint32) - self.offsets[self.numbers]

    @property
    def labels(self) -> NDArray[np.int8]:
        """The code of each turn's own status, or -1 where it is unknown."""
        return self.turns["label"].to_physical().cast(pl.Int8).fill_null(-1).to_numpy()

    def holding(self, turns: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each dialogue, whether any of its turns is true in the mask `turns`."""
        return np.logical_or.reduceat(turns, self.offsets[:-1]) if len(self) else turns

    def only(self, wanted: NDArray[np.bool_]) -> "Dialogues":
        """Some of the dialogues."""
        if wanted.all():
            return self
        sizes = np.diff(self.offsets)
        offsets = np.concatenate([[0], np.cumsum(sizes[wanted])]).astype(np.uint32)
        return replace(self, turns=self.turns.filter(np.repeat(wanted, sizes)), offsets=offsets)

    def batches(self, size: int) -> Iterator["Dialogues"]:
        """Whole dialogues, about `size` turns at a time."""
        first = 0
        while first < len(self):
            start = int(self.offsets[first])
            last = min(len(self), int(np.searchsorted(self.offsets, np.uint32(start + size))))
            turns = self.turns[start : int(self.offsets[last])]
            yield replace(self, turns=turns, offsets=self.offsets[first : last + 1] - np.uint32(start))
            first = last

    def texts(self) -> pl.DataFrame:
        """What the kernels read: `user`, `system`, and whether the log marks the reply as a `fallback`."""
        schema, user = self.turns.schema, pl.col("user")
        if "payload" in schema:
            # A button press answers the assistant without naming a subject, so it is treated like "yes".
            is_pressed = pl.col("payload").is_not_null() & pl.Series(self.positions > 0)
            user = user.fill_null(pl.when(is_pressed).then(pl.lit("yes")))
        return self.turns.select(user, "system", marked_as_fallback(schema))


def assemble(
    rows: pl.DataFrame, gap: timedelta, conventions: Conventions, found: Steps | None = None
) -> Dialogues:
    """Order rows, split them into dialogues, and make turns of messages, model calls and spans.

    Rows are grouped by `_key` where there is one, and otherwise by `dialogue_id`. `found` holds the steps
    that were collected while reading. With it, the turns of a log of tool calls get the column `_steps`.
    """
    left_out = Counter[str]()
    conventions.learn(rows)
    key = "_key" if "_key" in rows else "dialogue_id"
    rows = _each_once(rows, key, left_out)
    if found and "_prompt" in rows:
        rows = rows.with_columns(pl.col("_prompt").first(ignore_nulls=True).over(key))
    elif not found:
        rows = rows.drop(steps.COLUMNS, strict=False)
    if "_kind" in rows:
        left_out["prompts, notices and private notes"] += int((rows["_kind"] == NOTE).sum())
        rows = marks.with_people_apart(rows.filter(pl.col("_kind").ne_missing(NOTE)), conventions)
    rows, offsets = _ordered(rows, key)
    rows = rows.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in SCHEMA.items() if name not in rows
    )
    if (found and found.are_required) or any(name in rows for name in (*_WORKING, "handed_over")):
        starts = np.zeros(rows.height, bool)
        starts[offsets[:-1]] = True
        rows = _turns(rows.with_columns(_start=starts), gap, conventions, left_out, found)
        offsets = np.append(rows["_start"].arg_true().to_numpy(), rows.height).astype(np.uint32)
    if (is_hidden := _is_hidden(rows)).any():
        left_out["turns whose words are hidden"] += int(is_hidden.sum())
        kept = np.append(0, (~is_hidden).cum_sum().to_numpy())
        rows, offsets = rows.filter(~is_hidden), np.unique(kept[offsets]).astype(np.uint32)
    rows = rows.with_columns(pl.col(name).fill_null(False) for name in marks.FLAGS if name in rows)
    dialogues = Dialogues(
        rows.select(*SCHEMA, pl.exclude(*SCHEMA, *_WORKING)),
        offsets,
        left_out=+left_out,
        steps=found if "_steps" in rows else None,
    )
    if rows["turn"].has_nulls():
        unnumbered = dialogues.holding(rows["turn"].is_null().to_numpy())[dialogues.numbers]
        turn = pl.when(pl.Series(unnumbered)).then(pl.Series(dialogues.positions)).otherwise("turn")
        return replace(dialogues, turns=dialogues.turns.with_columns(turn=turn.cast(pl.Int64)))
    return dialogues


def _is_hidden(turns: pl.DataFrame) -> pl.Series:
    """Whether a logging tool hid a turn's words or calls, or took out their middle, as LiteLLM does."""
    texts = [turns[name] for name in ("user", "system", "_calls") if name in turns]
    is_cut = (pl.col(text.name).str.contains(steps.CUT, literal=True) for text in texts)
    return turns.select(pl.any_horizontal(*map(cells.is_hidden, texts), *is_cut).fill_null(False)).to_series()


def _each_once(rows: pl.DataFrame, key: str, left_out: Counter[str]) -> pl.DataFrame:
    """Drop duplicate events and the history that model calls repeat, and merge spans into turns."""
    if "_event" in rows:
        rows = rows.filter(pl.col("_event").is_null() | pl.struct(key, "_event").is_first_distinct())
    if "_identity" in rows:
        kept = history.wanted(rows.with_columns(_id=key, _system="system"))
        rows = rows if len(kept) == rows.height else rows[kept]
        left_out["replies that were generated again"] += int(rows["_replaced"].sum())
    if "_span" in rows:
        rows = traces.as_turns(rows, left_out)
    return history.linked(rows) if "_is_unlinked" in rows and key == "dialogue_id" else rows


def _ordered(rows: pl.DataFrame, key: str) -> tuple[pl.DataFrame, Offsets]:
    """The rows as `_core.dialogues.order` sorts them, and the offset at which each dialogue starts."""
    keys = {name: pl.col(name).to_physical() for name in ("turn", "time") if name in rows}
    if "turn" in keys and "_kind" in rows:
        # A message and its reply may share a turn number.
        keys["tie"] = pl.when(pl.col("turn").is_not_null()).then(pl.col("_kind").cast(pl.Int64))
    if "turn" in keys and "_by_gap" in rows:
        # One user's turn numbers start again in each dialogue, so they can only settle equal times.
        keys["tie"] = keys["turn"] * 4 + keys.get("tie", 0)
        keys["turn"] = pl.when(pl.col("_by_gap").is_null()).then("turn")
    if "_sequence" in rows and "turn" not in keys and versions.descends(rows, key):
        keys["tie"] = pl.col("_sequence")
    if "_kind" in rows:
        kind = pl.when(pl.col("_call").is_null()).then("_kind") if "_call" in rows else pl.col("_kind")
        keys |= {"is_request": kind == USER, "is_reply": kind == ASSISTANT}
    if "_is_undated" in rows:
        keys["is_undated"] = pl.col("_is_undated")
    if "time" in rows and 0 < rows["time"].null_count() < rows.height:
        # A row with no time stays beside its neighbour, so that the others' times still count.
        for name in keys.keys() & {"time", "is_undated"}:
            known = pl.when(pl.col("time").is_not_null()).then(keys[name])
            keys[name] = known.forward_fill().backward_fill().over(key)
    table, heads = rows.select(id=key, **keys), None
    rows = rows.drop("_sequence", strict=False)
    if "_call" in rows:
        # A list of messages has its own order, whatever its times say, so it moves as one.
        is_same = (rows["_call"] == rows["_call"].shift()) & (table["id"] == table["id"].shift())
        heads = (~is_same.fill_null(False)).arg_true().to_numpy()
        table = table[heads]
    order, offsets, turned, dated = _core.dialogues.order(table, runtime.job())
    if turned:
        runtime.notice(
            "requests put before a reply that has the same time but comes first in the log ",
            "(to keep the log's order, give ",
            Option("columns", {"time": ""}),
            ")",
            count=turned,
        )
    if dated:
        at, moments = np.array(dated).T
        mended = rows["time"].to_physical().clone().scatter(at if heads is None else heads[at], moments)
        rows = rows.with_columns(mended.cast(times.TIME))
    if heads is not None:
        moved = slice(None) if order is None else order
        sizes = np.diff(heads, append=rows.height)[moved]
        ends = np.concatenate([[0], np.cumsum(sizes)])
        offsets = ends[offsets].astype(np.uint32)
        order = None if order is None else np.arange(rows.height) + np.repeat(heads[order] - ends[:-1], sizes)
    # Gathering from one chunk is several times as fast as from many.
    return rows if order is None else rows.rechunk()[pl.Series(order)], offsets


def _turns(
    rows: pl.DataFrame, gap: timedelta, conventions: Conventions, left_out: Counter[str], found: Steps | None
) -> pl.DataFrame:
    """Ordered rows as turns. `_start` marks the first of each dialogue."""
    if "_identity" in rows:
        rows = history.completed(rows).with_columns(turn=pl.when(pl.col("_call").is_null()).then("turn"))
    # One user's ids of messages may start again in each dialogue.
    rows = versions.latest(rows, pl.col("_start") | _follows_silence(rows, gap), left_out)
    if "_kind" in rows or "_by_gap" in rows:
        rows = _split(rows, gap, left_out)
    if found:
        rows = found.of_turns(rows)
    if "_calls" in rows:
        rows = marks.with_calls(rows)
    if "handed_over" in rows:
        rows = marks.without_peoples_turns(rows, left_out)
    return marks.with_feedback(rows, conventions) if "feedback" in rows else rows


def _follows_silence(rows: pl.DataFrame, gap: timedelta) -> pl.Expr:
    """Whether a row that is grouped by its user comes more than `gap` after the one before it."""
    if "_by_gap" not in rows:
        return pl.lit(False)
    return (pl.col("_by_gap") & (pl.col("time").diff() > gap)).fill_null(False)


def _split(rows: pl.DataFrame, gap: timedelta, left_out: Counter[str]) -> pl.DataFrame:
    """Start a dialogue after each silence and each restart, and name it."""
    name, start = pl.col("dialogue_id"), pl.col("_start")
    kind = pl.col("_kind").fill_null(USER) if "_kind" in rows else pl.lit(USER)
    by_gap = pl.col("_by_gap").fill_null(False) if "_by_gap" in rows else pl.lit(False)
    is_late = _follows_silence(rows, gap) & (kind == USER)
    rows = rows.with_columns(_key=start.cum_sum(), _start=start | is_late | (kind == RESTART))
    if "_kind" in rows:
        rows = _folded(rows, left_out)
    count = start.cum_sum()
    session = count - pl.when(pl.col("_key").is_first_distinct()).then(count).forward_fill() + 1
    named = (
        pl.when(by_gap)
        .then(name + "@" + pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S"))
        .when(pl.col("_session") > 1)
        .then(name + "#" + pl.col("_session").cast(pl.String))
        .otherwise(name)
    )
    names = rows.with_columns(_session=session).filter(start).select(named).to_series()
    return rows.with_columns(dialogue_id=names.gather(rows["_start"].cum_sum() - 1))


def _folded(rows: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
    """A turn is a user's message with all that the assistant says up to the next one."""
    kind, dialogue = pl.col("_kind"), pl.col("_start").cum_sum()
    if "_call" in rows:
        # History that was trimmed may start with a reply that an earlier call has.
        is_new = pl.struct(dialogue, "system").is_first_distinct()
        rows = rows.filter(kind.is_null() | pl.col("_call").is_null() | (pl.col("_distance") == 0) | is_new)
    is_head = pl.col("_start") | (kind.fill_null(USER) != ASSISTANT)
    rows = rows.with_columns(
        pl.when(kind.is_null()).then("turn").alias("turn"),
        _kind=kind.fill_null(USER),
        _start=dialogue,
        _event=is_head.cum_sum().set_sorted(),
    )
    latest = [name for name in ("tool_error", "feedback", "_rating") if name in rows]
    marked = [name for name in ("handed_over", "tool_loop") if name in rows]
    # A cell that is empty in the user's row, such as the label, is taken from a reply's row.
    turns = rows.group_by("_event", maintain_order=True).agg(
        pl.exclude("system", "_steps", "_said", *latest, *marked).first(ignore_nulls=True),
        *steps.folded(rows),
        pl.col("system").drop_nulls(),
        *(pl.col(name).last(ignore_nulls=True) for name in latest),
        *(pl.col(name).any() for name in marked),
    )
    unasked = pl.when(kind != USER).then(pl.col("system").list.len())
    left_out["replies to no request"] += turns.select(unasked.sum()).item()
    if "handed_over" in rows:
        turns = turns.with_columns(_was_greeted=unasked.sum().over("_start") > 0)
    return turns.filter(kind == USER).with_columns(
        pl.col("system").list.join("\n").replace("", None), pl.col("_start").is_first_distinct()
    )
