"""The requests of a log of dialogues, told apart by their situation: the turns before, and the labels.

Candidates merge on text alone. But "yes" means something else after each question, and a model may call
another tool each time, so one such request cannot stand for the traffic of all.
"""

from dataclasses import dataclass

import polars as pl

from nludiv.dialogues.steps import TOOLS
from nludiv.utterances.candidates import with_identity
from nludiv.utterances.others import ORIGIN, FetchOthers, others_of
from nludiv.utterances.schema import SCHEMA, WEIGHT, stack


@dataclass(frozen=True)
class Situations:
    """The distinct requests of a log."""

    rows: pl.DataFrame
    """As `Candidates.rows` gives them, in order of `origin`, which is a stable hash of the situation."""
    _others: list[pl.DataFrame]
    _fetch: FetchOthers | None

    @classmethod
    def of(cls, batches: list[pl.DataFrame], fetch: FetchOthers | None) -> "Situations":
        """From masked tables of utterances, with a hash of each row's situation as `ORIGIN`."""
        ours = pl.selectors.by_name(*SCHEMA, WEIGHT, TOOLS, require_all=False)
        every = stack([batch.select(ours, origin=ORIGIN) for batch in batches])
        weight = pl.col(WEIGHT).max().over("origin") if WEIGHT in every else pl.lit(None, pl.Float32)
        rows = every.with_columns(pl.col("count").sum().over("origin"), weight=weight)
        rows = rows.sort("origin", "text", "intent").unique("origin", keep="first", maintain_order=True)
        return cls(with_identity(rows).drop_nulls("key"), [batch.drop(ours) for batch in batches], fetch)

    def find(self, keys: pl.Series) -> pl.DataFrame:
        """The `key` and `count` of the situations that have these hashes."""
        return self.rows.select("count", key="origin").filter(pl.col("key").is_in(keys.implode()))

    def others_of(self, origins: pl.Series) -> pl.DataFrame:
        """The other columns of one turn behind each situation."""
        return others_of(origins, self._others, self._fetch)
