"""The steps of a log of tool calls. A step is one call of the model: all that it was given, and its answer.

The requests stay in `_core.dialogues.Steps`, which holds each message once. Tables have only the steps' ids.
"""

from dataclasses import dataclass, field

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.formats import chats
from nludiv.formats.labels import calls_in
from nludiv.formats.messages import ASSISTANT, NO_CALL

STEP = "__step__"
"""The column of a step's id."""
TOOLS = "__tools__"
"""A hash of the tools that a step was offered and that it called. Rows that differ in it are not merged."""

COLUMNS = ("_said", "_prompt", "_step")
"""What steps are made from: a row's calls or results as JSON, its dialogue's prompt, and a span's step."""
CUT = "(litellm_truncated"
"""What LiteLLM puts in place of the middle of a long text."""

_SHORT_REPLY = 200


@dataclass(frozen=True)
class Steps:
    """The steps of one log, and how they are read."""

    are_required: bool = False
    """Whether to make steps even if the log shows no tools, as for predictions for tests of tool calls."""
    with_history: bool = False
    """Whether to make a step also for a turn that appears only in the history of later calls."""
    needs_replies: bool = True
    """Whether the turns must keep their replies, of which the store has a copy."""
    store: _core.dialogues.Steps = field(default_factory=_core.dialogues.Steps)

    def without_replies(self, turns: pl.DataFrame) -> pl.DataFrame:
        """Turns in which each long reply that the store holds is replaced by its hash, to save memory."""
        if self.needs_replies or not {"_steps", "_system"} <= {*turns.columns}:
            return turns
        reply = pl.col("_system")
        # A reply that a logging tool hid or cut stays, so that its turn is left out as usual.
        is_whole = (reply.str.len_bytes() > _SHORT_REPLY) & ~reply.str.contains(CUT, literal=True)
        is_stored = pl.col("_steps").list.len() > 0
        shortened = pl.when(is_whole, is_stored).then(reply.hash().cast(pl.String)).otherwise(reply)
        # Adding an empty text makes a copy, which lets go of the memory of the long replies.
        return turns.with_columns(_system=shortened + "")

    def of_turns(self, turns: pl.DataFrame) -> pl.DataFrame:
        """Ordered turns, with the list of their `_steps` if the log is one of tool calls."""
        beside = chats.beside_messages(turns.drop("system"))
        if "intent" in turns or not (self.are_required or self.store.has_tools() or _have_tools(turns)):
            return turns.drop("_steps", strict=False)
        names = {"_start": "start", "user": "user", "system": "reply", "_calls": "calls", "_said": "exchange"}
        names |= {"_steps": "steps", "_prompt": "beside.system"}
        table = turns.select(pl.selectors.by_name(*names, require_all=False)).rename(names, strict=False)
        if "calls" in table:
            table = table.with_columns(calls_in(table["calls"])["calls"])
        if self.with_history and "steps" in table:
            table = table.with_columns(pl.when(pl.col("steps").list.len() > 0).then("steps"))
        found = self.store.of_turns(table.with_columns(beside.values()), runtime.job())
        return turns.drop(beside).with_columns(_steps=found["steps"])

    def spread(self, turns: pl.DataFrame) -> pl.DataFrame:
        """A row for each step, with its number in its turn, its `calls`, and those as `intent` and `slots`.

        A turn that has no step keeps one row, with no `step`. A call that failed has no `calls`.
        """
        rows = turns.drop("intent", "slots", strict=False).with_row_index("_turn")
        rows = rows.explode("_steps", empty_as_null=True).rename({"_steps": STEP})
        found = self.store.describe(rows.select(step=STEP), runtime.job())
        called = calls_in(found["calls"])
        rows = rows.with_columns(found["rounds"].cast(pl.Int64).alias("step"))
        # A log may lack a turn's first calls, so the numbering starts after the rounds of tool calls that the
        # first logged request already holds.
        number = (pl.col("step").first() + pl.int_range(1, pl.len() + 1)).over("_turn")
        return rows.with_columns(
            number,
            found["tools"].alias(TOOLS),
            intent=called["name"],
            slots=called["slots"],
            calls=called["calls"],
        ).drop("_turn")

    def requests(self, ids: pl.Series) -> pl.Series:
        """The whole `request` of each step, as JSON."""
        return self.store.requests(ids.to_frame("step"), runtime.job())["request"]

    def doubts(self, ids: pl.Series) -> pl.DataFrame:
        """Each step's `surprise` (how unexpected its answer is), the strongest `sign`, and any `missed_tool`.

        `offered` has the names of the tools that the step was offered, one on each line.
        """
        return self.store.doubts(ids.to_frame("step"), runtime.job())


def _have_tools(turns: pl.DataFrame) -> bool:
    return "_calls" in turns and (calls_in(turns["_calls"])["name"] != NO_CALL).any()


def folded(rows: pl.DataFrame) -> list[pl.Expr]:
    """Aggregations that merge `_steps` and `_said` over the rows of one turn, if those columns exist."""
    sums: list[pl.Expr] = []
    if "_steps" in rows:
        ids = pl.col("_steps").explode().drop_nulls().implode()
        sums.append(pl.when(pl.col("_steps").count() > 0).then(ids))
    if "_said" in rows:
        words = pl.struct(role=pl.lit("assistant"), content="system").struct.json_encode()
        message = pl.col("_said").fill_null(pl.when(pl.col("system").is_not_null()).then(words))
        listed = "[" + message.filter(pl.col("_kind") == ASSISTANT).str.join(",") + "]"
        sums.append(listed.alias("_said"))
    return sums
