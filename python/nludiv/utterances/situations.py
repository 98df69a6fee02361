"""The requests of a log of dialogues, told apart by their situation: the turns before, and the labels.

Candidates merge on text alone. But "yes" means something else after each question, and a model may call
another tool each time, so one such request cannot stand for the traffic of all.
"""

from dataclasses import dataclass

import polars as pl

from nludiv.dialogues.requests import TURN, Requests
from nludiv.dialogues.steps import STEP, TOOLS
from nludiv.masking import Masking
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
    def of(
        cls, batches: list[pl.DataFrame], fetch: FetchOthers | None, requests: Requests, masking: Masking
    ) -> "Situations":
        """From masked tables of utterances. `masking` keeps earlier turns' identifiers out of the hashes."""
        batches = [batch.with_columns(_hashes(batch, requests, masking).alias(ORIGIN)) for batch in batches]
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


def _hashes(batch: pl.DataFrame, requests: Requests, masking: Masking) -> pl.Series:
    steps = requests.dialogues.steps
    if steps:
        before = [
            steps.fingerprints(batch[STEP], masking.mask).cast(pl.String),
            masking.texts(batch["calls"]),
        ]
    else:
        whole = requests.completed(batch) if TURN in batch else batch
        before = [masking.texts(whole["context"])] if "context" in whole else []
    slot = pl.element().struct.field("name") + " " + pl.element().struct.field("value")
    parts = ["text", "domain", "intent", pl.col("slots").list.eval(slot).list.join(" "), *before]
    spelled = batch.select(
        "domain",
        "intent",
        pl.col("slots").list.head(0),
        text=pl.concat_str(parts, separator=" ", ignore_nulls=True),
    )
    return with_identity(spelled)["key"].fill_null(0)
