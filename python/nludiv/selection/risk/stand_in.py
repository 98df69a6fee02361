"""The stand-in: a quick model that learns a log's own labels, and says which rows it doubts."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.selection.picking import Numbers
from nludiv.selection.risk import calls
from nludiv.utterances.candidates import Log

MOST_ROWS = 50_000
"""No more of a log than this is learnt from."""
FEWEST_ROWS = 5
"""An intent with fewer candidates is too rare to learn, so its rows get no `suggested_intent`."""

_COLUMNS = ["key", "intent_key", "text", "domain", "intent", "slots", "weight"]


def risk_of(surprise: pl.Series) -> pl.Series:
    """The chance that a row is wrong, from −ln of the chance that it is right."""
    return (1 - (-surprise.cast(pl.Float64)).exp()).alias("risk")


class StandIn:
    """Judges candidates, each by a model that did not learn from it. Their `weight` is the log's confidence.

    It is pickled as its sample, and learns the same again where it is next used.
    """

    def __init__(
        self, sample: pl.DataFrame, checked: bool = False, doubts: pl.DataFrame | None = None
    ) -> None:
        """`sample` has rows of `Candidates.rows`. `checked` says that people gave the labels.

        A log of tool calls also has the `doubts` of all its candidates, as `Log.doubts` gives them.
        """
        self.sample, self._checked, self._doubts = sample.select(_COLUMNS), checked, doubts

    @classmethod
    def learn(cls, log: Log, checked: bool = False) -> Self:
        """Learn from a sample that is balanced across intents, so that rare intents are learnt too."""
        return cls(log.sample_intents(MOST_ROWS), checked, log.doubts())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.sample, self._checked, self._doubts)

    @cached_property
    def _model(self) -> _core.StandIn:
        with runtime.stage("Training the stand-in") as job:
            return _core.StandIn(self.sample, self._checked, job)

    def judge(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For rows of `Candidates.rows`: `risk`, `suggested_intent`, and the columns of `judge_all`."""
        if rows.is_empty() or self.sample.is_empty():
            schema = {
                "surprise": pl.Float32,
                "suggested": pl.UInt64,
                "kind": pl.UInt32,
                "is_junk": pl.Boolean,
            }
            verdicts = pl.DataFrame(schema=schema).clear(rows.height)
        else:
            verdicts = self._model.judge(rows.select(_COLUMNS), runtime.job())
        intents = self.sample.unique("intent_key")
        names = verdicts["suggested"].replace_strict(
            intents["intent_key"], intents["intent"], default=None, return_dtype=pl.String
        )
        sizes = self.sample["intent_key"].value_counts().filter(pl.col("count") >= FEWEST_ROWS)
        names = names.set(~rows["intent_key"].is_in(sizes["intent_key"].implode()), None)
        if self._doubts is not None:
            doubts = rows.select("key").join(self._doubts, "key", "left", maintain_order="left")
            verdicts, names = calls.with_doubts(verdicts, doubts), calls.suggestions(names, doubts)
        return verdicts.with_columns(risk_of(verdicts["surprise"]), suggested_intent=names)

    def judge_all(self, candidates: _core.Candidates, intents: Iterable[tuple[int, Numbers]]) -> pl.DataFrame:
        """For every candidate: its `surprise`, the `kind` of its likely failure, and whether it `is_junk`.

        Only those in `intents` are looked at, which pairs the keys of intents with some of their members.
        """
        labels = np.zeros(len(candidates), np.uint64)
        for key, members in intents:
            labels[members] = key
        model = self._model
        with runtime.stage("Judging", len(candidates)) as job:
            verdicts = model.judge_all(candidates, labels, job)
        return verdicts if self._doubts is None else calls.with_doubts(verdicts, self._doubts)

    def risks(self, candidates: _core.Candidates) -> NDArray[np.float64]:
        """Every candidate's risk, from 0 to 1. Those that are kept out of the groups have none."""
        keys = candidates.intents(runtime.job())["intent_key"].to_list()
        intents = zip(keys, candidates.members(keys, runtime.job()), strict=True)
        return risk_of(self.judge_all(candidates, intents)["surprise"]).to_numpy()
