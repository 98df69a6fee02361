"""The tests on which the log's model is likeliest to be wrong."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nludiv.selection.methods.method import Method

if TYPE_CHECKING:
    import polars as pl

    from nludiv.selection.picking import Numbers, Picker
    from nludiv.selection.risk.stand_in import StandIn
    from nludiv.utterances.candidates import Log


@dataclass(frozen=True, kw_only=True)
class Risk(Method):
    """Picks the candidates whose labels a stand-in doubts most, and in which the log has least confidence."""

    size: int | None
    checked: bool
    fit: StandIn | None = None

    @property
    def weight_column(self) -> str:
        from nludiv.utterances.schema import CONFIDENCE

        return CONFIDENCE

    @property
    def stand_in(self) -> StandIn:
        assert self.fit is not None, "the method has not seen a log"
        return self.fit

    def fitted(self, log: Log) -> Risk:
        from nludiv.selection.risk.stand_in import StandIn

        return replace(self, fit=StandIn.learn(log, self.checked))

    def pick(self, picker: Picker) -> list[Numbers]:
        import numpy as np
        import polars as pl

        from nludiv.selection.picking import Group
        from nludiv.selection.risk.choosing import Quota, choose, merit

        groups = picker.groups
        if not any(group.added for group in groups):
            return [group.members[:0] for group in groups]
        verdicts = self.stand_in.judge_all(picker.candidates, ((g.intent, g.members) for g in groups))
        merits, places = merit(verdicts).to_numpy(), np.full(verdicts.height, -1, np.int32)
        for at, group in enumerate(groups):
            places[group.members] = at

        def shortlist(lengths: list[int], overall: int) -> pl.DataFrame:
            everyone = np.flatnonzero(places >= 0).astype(np.uint32)
            lists = [
                *map(Group, (g.members for g in groups), lengths),
                Group(everyone, min(overall, len(everyone))),
            ]
            # Candidates are numbered in order of key, so a number will do for a key.
            numbers = np.unique(np.concatenate([some.highest(merits) for some in lists]))
            columns = {"key": numbers, "text": picker.texts(numbers), "group": places[numbers]}
            return pl.DataFrame(columns).with_columns(
                merit=merits[numbers], kind=verdicts["kind"].gather(numbers)
            )

        quotas = [Quota(group.intent, len(group.members), group.added, group.kept) for group in groups]
        picked = choose(quotas, shortlist, self.size is not None)
        ends = np.bincount(picked["group"], minlength=len(groups)).cumsum()
        return np.split(picked["key"].to_numpy(), ends[:-1])

    def columns(self, picked: pl.DataFrame) -> list[pl.Series]:
        verdicts = self.stand_in.judge(picked)
        return [verdicts["risk"].round(6), verdicts["suggested_intent"]]
