"""From spans to turns. One request is one turn, however many spans it has."""

from collections import Counter

import numpy as np
import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.formats.spans import DETAILS


def as_turns(rows: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
    """Replace the span rows with turns. On input, a span's `dialogue_id` is the id of its trace."""
    is_span = pl.col("_span").is_not_null()
    spans = rows.filter(is_span).with_columns(_trace=pl.col("dialogue_id").rank("dense"))
    spans = spans.sort("_trace", pl.col("^time$"), nulls_last=True, maintain_order=True)
    shared = [name for name in DETAILS if spans[name].count()]
    if "feedback" in spans:
        shared += ["feedback", "_rating"]
    traces = spans.group_by("_trace", maintain_order=True).agg(
        pl.col(shared).first(ignore_nulls=True), size=pl.len(), trace_id=pl.first("dialogue_id")
    )
    offsets = np.concatenate([[0], traces["size"].cum_sum().to_numpy()]).astype(np.uint32)
    found = _core.dialogues.traced_turns(spans, offsets, runtime.job())
    left_out["traces with no request that can be read"] += traces.height - found["trace"].n_unique()
    left_out["turns whose messages were cut or are of an unknown shape"] += int(found["is_unread"].sum())
    found = found.filter(~pl.col("is_unread"))

    turns = traces.drop("_trace", "size")[found["trace"]].with_columns(
        *spans.select("user", pl.col("^time$"))[found["request"]],
        *spans.select("_before", "_after")[found["link"]],
        spans["system"].gather(found["reply"]),
        *(column for column in found["_calls", "tool_error", "tool_loop"] if column.count() and column.max()),
        *([found["_steps"]] if found["_steps"].count() else []),
        _distance=pl.lit(0, pl.UInt32),
    )
    session, user = (
        pl.col(name) if name in turns else pl.lit(None, pl.String) for name in ("session", "user_id")
    )
    by_gap = (
        session.is_null() & user.is_not_null() & (pl.col("time").is_not_null() if "time" in turns else False)
    )
    turns = turns.with_columns(
        dialogue_id=pl.coalesce(session, pl.when(by_gap).then(user), "trace_id"),
        _by_gap=pl.when(by_gap).then(True),
        _is_unlinked=session.is_null() & ~by_gap,
    ).drop("session", strict=False)
    others = rows.filter(~is_span)
    others = others.select(column.name for column in others if column.count())
    return pl.concat([others, turns], how="diagonal_relaxed") if others.height else turns
