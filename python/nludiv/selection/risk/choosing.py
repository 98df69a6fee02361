"""From the riskiest candidates to good tests: many intents, many kinds of failure, no repeats and no junk.

Only a shortlist is looked at, so on Spark this runs on the driver, and gives the same tests.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime

DECAY = 0.9
"""A candidate's merit is multiplied by this for each better one with its intent and kind of failure."""
NEAR_DUPLICATES = "tests that are near-duplicates of others or junk, because nothing better was left"

_LONGEST = 200_000
"""A shortlist of this many rows is not made longer."""


@dataclass(frozen=True)
class Quota:
    """What the plan says of a group."""

    intent: int
    candidates: int
    added: int
    kept: Sequence[str]


Shortlist = Callable[[list[int], int], pl.DataFrame]
"""Returns the best candidates, given how many to take from each group and from the whole log.

The best have the highest `merit`, and then the lowest key. The columns are `key`, `text`, `group`, `merit`
and `kind`.
"""


def merit(verdicts: pl.DataFrame) -> pl.Series:
    """A candidate's surprise, or −1 for junk."""
    return verdicts["surprise"].set(verdicts["is_junk"], -1).alias("merit")


def choose(quotas: Sequence[Quota], shortlist: Shortlist, is_shared: bool) -> pl.DataFrame:
    """The picked rows of the shortlist, by group and then by merit.

    With `is_shared`, the groups share one total, so a group may get more or fewer tests than its quota.
    """
    total, depth = sum(quota.added for quota in quotas), 1
    while True:
        lengths = [min(quota.candidates, depth * (3 * quota.added + 30)) for quota in quotas]
        choice = _Choice(quotas, shortlist(lengths, depth * 30 * total if is_shared else 0))
        needs = choice.share() if is_shared else choice.fill_groups()
        has_more = any(lengths[group] < quotas[group].candidates for group in needs)
        if not has_more or choice.rows.height > _LONGEST:
            break
        depth *= 5
    if choice.makeshifts:
        runtime.notice(NEAR_DUPLICATES, count=choice.makeshifts)
    return choice.rows.filter(choice.is_picked).sort("group", "merit", "key", descending=[False, True, False])


class _Choice:
    """One attempt, on one shortlist. Its steps return the groups that ran out of good candidates."""

    def __init__(self, quotas: Sequence[Quota], rows: pl.DataFrame) -> None:
        self._added = np.array([quota.added for quota in quotas])
        self._has_kept = np.array([bool(quota.kept) for quota in quotas])
        self._kept = [text for quota in quotas for text in quota.kept]
        keys = np.array([quota.intent for quota in quotas], np.uint64)
        self._intents = np.unique(keys, return_inverse=True)[1]
        repeats = pl.int_range(pl.len()).over("intent", "kind")
        self.rows = (
            rows.with_columns(intent=self._intents[rows["group"].to_numpy()])
            .sort("merit", "key", descending=[True, False])
            .with_columns(priority=pl.col("merit").log() + repeats * np.log(DECAY))
            .sort(
                pl.col("merit") < 0,
                pl.col("priority").fill_nan(0),
                descending=[False, True],
                maintain_order=True,
            )
        )
        self._groups = self.rows["group"].to_numpy()
        self._is_junk = (self.rows["merit"] < 0).to_numpy()
        self.is_picked = np.zeros(rows.height, bool)
        self.makeshifts = 0

    def share(self) -> set[int]:
        """Give each untested intent a test, using at most half the total.

        Pick the rest from the whole log.
        """
        intents = self._intents[self._groups]
        riskiest_first = intents[np.sort(np.unique(intents, return_index=True)[1])]
        untested = riskiest_first[~np.isin(riskiest_first, self._intents[self._has_kept])]
        wanted = np.bincount(untested[: self._added.sum() // 2], minlength=self._intents.max() + 1)
        needs = self._take(self._intents, wanted, with_junk=True)
        rest = self._added.sum() - self.is_picked.sum()
        return needs | self._take(np.zeros_like(self._intents), np.array([rest]), with_junk=True)

    def fill_groups(self) -> set[int]:
        """Each group's own number of tests. Only an intent that has nothing else gets junk."""
        needs = self._take(np.arange(len(self._added)), self._added, with_junk=False)
        return needs | self._cover()

    def _cover(self) -> set[int]:
        wanted = np.bincount(self._intents, self._added) > 0
        wanted[self._intents[self._has_kept]] = False
        wanted[self._intents[self._groups[self.is_picked]]] = False
        return self._take(self._intents, wanted.astype(int), with_junk=True)

    def _take(self, lots: NDArray[np.int64], wanted: NDArray[np.int64], with_junk: bool) -> set[int]:
        """Pick `wanted[lot]` more tests from each lot.

        A lot is a set of groups, and `lots[group]` names it.
        """
        if not wanted.any():
            return set()
        table = self.rows.select("text", group=pl.Series(lots[self._groups], dtype=pl.UInt32))
        free = np.flatnonzero(~self.is_picked & ~self._is_junk)
        taken = [*self._kept, *table["text"].filter(self.is_picked)]
        good = free[_core.distinct(table[free], wanted.tolist(), taken, runtime.job())]
        self.is_picked[good] = True

        short = wanted - np.bincount(lots[self._groups[good]], minlength=len(wanted))
        rest = table.with_row_index().with_columns(short=short[lots[self._groups]])
        rest = rest.filter(~self.is_picked & (with_junk | ~self._is_junk))
        makeshifts = rest.filter(pl.int_range(pl.len()).over("group") < pl.col("short"))["index"].to_numpy()
        self.is_picked[makeshifts] = True
        self.makeshifts += len(makeshifts)
        return set(np.flatnonzero(short[lots] > 0).tolist())
