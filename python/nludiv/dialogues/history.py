"""Counting each turn once in a log of model calls, where every call repeats the conversation so far.

`formats.chats.conversations` says what the columns are.
"""

import numpy as np
import polars as pl

from nludiv.dialogues import steps

KEYS = ("_id", "_identity", "_distance", "_after", "_is_open", "_is_unlinked", "_system")
"""The columns that `wanted` reads."""

_ANSWER = ("system", "_calls", "tool_error", "tool_loop", "handed_over")
_VERDICTS = ("label", "feedback", "_rating")


def wanted(rows: pl.DataFrame) -> pl.Series:
    """The positions of the rows to keep, so that a turn which several calls repeat is counted once.

    Each call keeps its own turn. An earlier turn is kept only from the call that has it nearest to its end.

    The calls may come in any order. Rows that were kept may be passed in again, together with new ones.
    """
    distance = pl.col("_distance")
    settled = pl.when(~pl.col("_is_open")).then(distance)
    keys = [pl.col("_id").hash() ^ pl.col("_identity")]
    if rows["_is_unlinked"].any():
        keys.append(pl.when("_is_unlinked").then("_after"))
    rows = rows.select(*KEYS).with_row_index()
    for key in keys:
        rows = rows.with_columns(_key=key)
        if rows["_key"].n_unique() < rows.height:
            key = pl.col("_key")
            is_nearest = (distance == settled.min().over(key)) & (
                key ^ (pl.col("_system").hash() + distance)
            ).is_first_distinct()
            rows = rows.filter(key.is_null() | (distance == 0) | is_nearest)
    return rows["index"]


def only(rows: pl.DataFrame, kept: pl.Series) -> pl.DataFrame:
    """The `kept` rows. Their texts are copied, so that the memory of the dropped rows can be freed."""
    return rows if len(kept) == rows.height else rows[kept].with_columns(pl.col(pl.String) + "")


def linked(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows in which a call that names no dialogue has the id of the first call of its conversation."""
    calls = rows.select(
        "dialogue_id", "_before", "_distance", "_is_unlinked", pl.col("^(time|_after|_response)$")
    )
    calls = calls.filter("_is_unlinked", _distance=0).filter(pl.col("dialogue_id").is_unique())
    if not calls["_before"].count():
        return rows
    calls = (calls.sort("time", maintain_order=True) if "time" in calls else calls).with_row_index()

    def ranked(name: str) -> pl.DataFrame:
        """Number the calls that share a link.

        Several conversations may start with the same messages. The nth call that continues such a start is
        paired with the nth call that ended in it.
        """
        return calls.select("index", link=name, rank=pl.int_range(pl.len()).over(name))

    ends = pl.concat(ranked(name) for name in ("_after", "_response") if name in calls)
    pairs = ranked("_before").join(ends, on=["link", "rank"])
    first = np.arange(calls.height)
    first[pairs["index"].to_numpy()] = pairs["index_right"].to_numpy()
    for _ in range(calls.height.bit_length()):
        first = first[first]
    ids = calls["dialogue_id"]
    return rows.with_columns(pl.col("dialogue_id").replace(ids, ids.gather(first)))


def completed(rows: pl.DataFrame) -> pl.DataFrame:
    """Ordered rows, in which a turn that one call leaves open has its answer from the next call."""
    identity = pl.col("_identity")
    goes_on = pl.col("_is_open") & (identity == identity.shift(-1)) & ~pl.col("_start").shift(-1)
    goes_on = goes_on.fill_null(False)
    if not rows.select(goes_on.any()).item():
        return rows
    last = pl.when(~goes_on).then(pl.int_range(pl.len())).backward_fill()
    if "_steps" in rows:
        turns = rows.group_by(last, maintain_order=True).agg(steps.folded(rows.select("_steps")))
        rows = rows.with_columns(pl.lit(turns["_steps"]).gather(last.rle_id()))
    rows = rows.with_columns(
        *(pl.col(name).gather(last) for name in _ANSWER if name in rows),
        *(pl.col(name).gather(last).fill_null(pl.col(name)) for name in _VERDICTS if name in rows),
    )
    return rows.filter(~goes_on.shift(1, fill_value=False))
