"""What the report of a log's scores shows beyond its tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from nludiv.dialogues.statuses import NAMES
from nludiv.masking import Masking
from nludiv.report import charts

_TRANSCRIPTS, _TURNS, _SERIES, _GROUPS = 30, 30, 6, 8


def first_chart(summary: dict[str, Any], groups: pl.DataFrame | None) -> charts.Intervals:
    """The score of the whole log and of its largest groups or, with no score, their shares of trouble."""
    rows = [("All dialogues", summary)]
    if groups is not None:
        keys = groups.columns[: groups.columns.index("dialogues")]
        largest = groups.filter(pl.col("dialogues").rank("ordinal", descending=True) <= _GROUPS)
        rows += [(", ".join(f"{key} {row[key]}" for key in keys), row) for row in largest.to_dicts()]
    if summary["score"] is None:
        shares = [
            charts.Estimate(name, row["trouble_rate"])
            for name, row in rows
            if row.get("trouble_rate") is not None
        ]
        return charts.Intervals("Requests with a sign of trouble", shares)
    scores = [
        charts.Estimate(name, row["score"], row["score_low"], row["score_high"])
        for name, row in rows
        if row["score"] is not None
    ]
    return charts.Intervals("The UE score, from 0 to 1", scores, ".3f")


def context(all_turns: pl.DataFrame, low_quality: pl.DataFrame, masking: Masking) -> dict[str, Any]:
    """The transcripts of the worst dialogues, and the share of each status."""
    worst = low_quality.head(_TRANSCRIPTS)
    turns = all_turns.filter(pl.col("dialogue_id").is_in(worst["dialogue_id"].implode()))
    turns = turns.with_columns(masking.texts(turns[name]) for name in ("user", "system"))
    transcripts = []
    for dialogue in worst.iter_rows(named=True):
        own = turns.filter(dialogue_id=dialogue["dialogue_id"])
        start = max(0, (own["turn"].index_of(dialogue["wrong_turn"]) or 0) - _TURNS // 3)
        transcripts.append(
            (dialogue, own.slice(start, _TURNS).select("turn", "user", "system", "status", "reason").rows())
        )
    counts = dict(all_turns["status"].value_counts().rows())
    statuses = [
        (f"{letter} · {word}", counts.get(letter, 0) / max(1, all_turns.height))
        for letter, word in NAMES.items()
    ]
    return {"transcripts": transcripts, "statuses": statuses}


def trend(
    times: pl.Series, every: str | None, is_grouped: bool, means: Callable[[str], pl.DataFrame | None]
) -> dict[str, Any] | None:
    """The score over time, with a line for each of the commonest values of the first `by` column.

    `means` gives the table of groups for a length of period.
    """
    if times.is_empty():
        return None
    hours = float(np.ptp(times.dt.epoch("s").to_numpy())) / 3600
    every = every or ("5m" if hours < 4 else "1h" if hours < 72 else "1d" if hours < 24 * 120 else "1w")
    table = means(every)
    if table is None or (table := table.drop_nulls(["period", "score"])).is_empty():
        return None
    name = pl.nth(0).cast(pl.String).fill_null("(none)") if is_grouped else pl.lit("")
    table = table.select("dialogues", "period", "score", name=name, x=pl.col("period").dt.epoch("s"))
    parts = sorted(table.partition_by("name"), key=lambda part: -part["dialogues"].sum())[:_SERIES]
    series = {
        part["name"][0]: part.gather_every(part.height // 1000 + 1).select("x", "score").rows()
        for part in parts
    }
    style = "%d %b %H:%M" if hours < 72 else "%d %b %Y"
    shown = pl.concat(parts).unique("x").sort("x").select("x", pl.col("period").dt.to_string(style)).rows()
    return charts.lines(dict(sorted(series.items())), dict(charts.evenly_spaced(shown, 4)), ".2f")
