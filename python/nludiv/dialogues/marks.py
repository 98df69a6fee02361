"""What a log itself says about a turn: the user's feedback, a handover, and trouble with tools."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from nludiv.base import runtime
from nludiv.formats.labels import labels_in
from nludiv.formats.messages import AGENT, ASSISTANT, NO_CALL, PERSON
from nludiv.tables import cells, feedback

FLAGS = ("handed_over", "tool_error", "tool_loop")
"""Columns of true and false, which turns have only if the log does."""

_TRUE = ("true", "yes", "y", "1", "x", "t")
_ENOUGH_RATINGS = 20


@dataclass
class Conventions:
    """Facts about a whole log, such as its rating scale.

    A stream learns them as rows arrive. On Spark they are computed before the rows are read.
    """

    has_bot: bool = False
    """Whether any speaker is clearly a bot. If so, a speaker named "agent" is taken for a person."""
    ratings: frozenset[float] = frozenset()
    """The log's distinct ratings, rounded up."""
    rated: int = 0
    """How many ratings the log has."""
    is_stream: bool = False
    is_closing: bool = False
    """Whether a stream has no more to come."""
    told: frozenset[str] = frozenset()
    """The notices given so far, which a stream must not repeat."""
    rated_whole: int = 0
    rated_by_turn: int = 0
    """How many dialogues of several turns have the same feedback on every turn, and how many do not."""

    def learn(self, rows: pl.DataFrame) -> None:
        """Take in rows with the columns that `rows.common` gives."""
        self.has_bot |= "_is_bot" in rows and rows["_is_bot"].any()
        if "_rating" in rows:
            self.ratings |= set(rows["_rating"].drop_nulls().clip(-101, 101).ceil().unique())
            self.rated += rows["_rating"].count()

    def scale(self) -> tuple[float, float] | None:
        """The lowest and highest possible rating, or None while the ratings do not show them."""
        seen = sorted(self.ratings)
        # Among star ratings, an outlier such as 99 or -1 means "not rated", and must not widen the scale.
        if len(seen) > 2 and seen[-2] <= 10 < seen[-1]:
            seen.pop()
        if len(seen) > 2 and seen[0] < 0 <= seen[1] and seen[-1] > 2:
            seen.pop(0)
        if not seen or (self.is_stream and seen == [1]):
            return None
        high = next((top for top in (1, 5, 7, 10) if seen[-1] <= top), 100)
        # The first few ratings on a scale of ten may all be low, and would pass for stars.
        if self.is_stream and not self.is_closing and high in (5, 7) and self.rated < _ENOUGH_RATINGS:
            return None
        return min(seen[0], 0 if high in (1, 100) else 1), high

    def tell(self, notice: str) -> None:
        """Give a notice, unless it has been given."""
        if notice not in self.told:
            self.told |= {notice}
            runtime.notice(notice)


def is_set(column: pl.Series) -> pl.Series:
    """Whether each cell says yes."""
    return column if column.dtype == pl.Boolean else cells.trimmed(column).str.to_lowercase().is_in(_TRUE)


def with_feedback(turns: pl.DataFrame, conventions: Conventions) -> pl.DataFrame:
    """Turns with ratings as feedback."""
    rating, dialogue = pl.col("_rating"), pl.col("_start").cum_sum()
    given = rating.fill_null(pl.col("feedback").cast(pl.Float64))
    each = turns.group_by(dialogue).agg(size=pl.len(), count=given.count(), kinds=given.n_unique())
    kinds = each.filter(pl.col("size") > 1, pl.col("count") > 0)["kinds"]
    conventions.rated_whole += int((kinds == 1).sum())
    conventions.rated_by_turn += int((kinds > 1).sum())
    # A dialogue's rating that is repeated on every row says nothing about any one turn.
    if conventions.rated_whole >= 3 and not conventions.rated_by_turn:
        return turns.drop("feedback")
    if not turns["_rating"].count():
        return turns
    if not (scale := conventions.scale()):
        conventions.tell("ratings are ignored until their scale is clear; write them as in 4/5 to state it")
        return turns
    low, high = scale
    is_on_scale = rating.ceil().is_between(low, high)
    if conventions.is_stream or not turns.select(is_on_scale.all()).item():
        conventions.tell(f"ratings are read on a scale from {low:g} to {high:g}, and others are ignored")
    rated = pl.when(is_on_scale).then(feedback.is_good((rating - low) / (high - low)))
    return turns.with_columns(pl.col("feedback").fill_null(rated))


def with_people_apart(rows: pl.DataFrame, conventions: Conventions) -> pl.DataFrame:
    """Turn each message from a human agent into the flag `handed_over`, and drop its text as a reply."""
    kind = pl.col("_kind")
    is_person = kind.is_in([PERSON, AGENT] if conventions.has_bot else [PERSON]).fill_null(False)
    if rows.select(is_person.any()).item():
        rows = rows.with_columns(
            handed_over=is_person | (pl.col("handed_over") if "handed_over" in rows else False),
            system=pl.when(~is_person).then("system"),
        )
    return rows.with_columns(kind.replace([PERSON, AGENT], ASSISTANT))


def without_peoples_turns(turns: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
    """Turns, without those after a handover and those of dialogues in which only a person answers."""
    dialogue = pl.col("_start").cum_sum()
    is_bots = pl.col("system").is_not_null() | pl.col("label").is_not_null()
    has_person = pl.when("handed_over").then(True).when(is_bots | pl.col("_start")).then(False).forward_fill()
    is_after = has_person.shift(1) & ~pl.col("_start") & ~is_bots
    was_greeted = pl.col("_was_greeted").any() if "_was_greeted" in turns else False
    is_peoples = is_after | (pl.col("handed_over").any() & ~(is_bots.any() | was_greeted)).over(dialogue)
    kept = turns.filter(~is_peoples.fill_null(False))
    left_out["turns that a person answered"] += turns.height - kept.height
    return kept


def with_calls(turns: pl.DataFrame) -> pl.DataFrame:
    """Turns with their tool calls as `intent` and `slots`. A call with no words is still a reply."""
    called = labels_in(turns["_calls"].alias("tool_calls")).rename({"name": "intent"})
    if not (is_call := called["intent"] != NO_CALL).any():
        return turns
    turns = turns.with_columns(
        pl.col("system").fill_null(pl.when(is_call).then("[called " + called["intent"] + "]"))
    )
    if "intent" in turns:
        return turns
    turns = turns.rename({"slots": "source_slots"}, strict=False)
    # Nothing says what a model would have called for a request that it never answered.
    is_answered = pl.col("system").is_not_null() | pl.col("_calls").is_not_null()
    return turns.with_columns(pl.when(is_answered).then(called["intent"]).alias("intent"), called["slots"])


def marked_as_fallback(schema: pl.Schema) -> pl.Expr:
    """Whether the log itself says that the assistant fell back, in a column `fallback` or by its `intent`."""
    is_marked = pl.lit(False)
    for name, pattern in (("fallback", "(?i)^(true|1|yes)$"), ("intent", "(?i)fallback")):
        if schema.get(name) in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Int64):
            is_marked |= pl.col(name).cast(pl.String).str.contains(pattern)
    return is_marked.fill_null(False).alias("fallback")
