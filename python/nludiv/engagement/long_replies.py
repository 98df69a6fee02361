"""When the built-in labeller's statuses cannot give a score.

After a long reply, as an LLM gives, users seldom show that it was wrong. The built-in labeller still finds
some failures there, but a score that rests on it is no better than chance.
"""

import numpy as np
import polars as pl

from nludiv.dialogues.turns import Dialogues
from nludiv.engagement.formula import RATES
from nludiv.engagement.labellers import BUILT_IN

LONG = 200
"""A reply of more bytes than this is long. That is about 35 words of English."""

COUNTS = ("_requests", "_built_in", "_replies", "_long", "_troubled")
"""What is counted in each dialogue, among the turns that hold a request."""

WITHHOLDS_SCORE = (2 * pl.col("_built_in").sum() > pl.col("_requests").sum()) & (
    2 * pl.col("_long").sum() > pl.col("_replies").sum()
)
"""Whether, in some dialogues, most statuses are the built-in labeller's and most replies are long."""

TROUBLE_RATE = (pl.col("_troubled").sum() / pl.col("_requests").sum()).alias("trouble_rate")
"""The share of the requests that are R or A."""

CAUSE = "most replies are long, and the built-in labeller cannot tell how many of those were wrong"


def may_withhold(log: Dialogues, statuses: pl.DataFrame) -> bool:
    """Whether the score could be withheld. This quick test lets most logs skip `counts`."""
    has_built_in = bool((statuses["status_from"] == BUILT_IN).any())
    return has_built_in and bool((log.turns["system"].str.len_bytes() > LONG).any())


def withholds_score(log: Dialogues, statuses: pl.DataFrame) -> bool:
    """Whether a log as a whole gets no score from these statuses."""
    return may_withhold(log, statuses) and bool(counts(log, statuses).select(WITHHOLDS_SCORE).item())


def counts(log: Dialogues, statuses: pl.DataFrame) -> pl.DataFrame:
    """The `COUNTS` of each dialogue."""
    is_request, length = pl.col("status") != "N", pl.col("system").str.len_bytes()
    marks = statuses.with_columns(log.turns["system"]).select(
        _requests=is_request,
        _built_in=is_request & (pl.col("status_from") == BUILT_IN),
        _replies=is_request & (length > 0),
        _long=is_request & (length > LONG),
        _troubled=(pl.col("status") == "R") | (pl.col("status") == "A"),
    )
    starts = log.offsets[:-1]
    return pl.DataFrame(
        {
            mark.name: np.add.reduceat(mark.fill_null(False).to_numpy(), starts, dtype=np.int64)
            for mark in marks
        }
    )


def without_rates(tallies: pl.DataFrame) -> pl.DataFrame:
    """Set every rate to null. A dialogue then counts as low quality if any of its turns went wrong."""
    no_rates = (pl.lit(None, tallies.schema[name]).alias(name) for name in RATES)
    return tallies.with_columns(*no_rates, low_quality=pl.col("wrong_row").is_not_null())
