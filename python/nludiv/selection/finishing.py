"""Picked candidates as the rows of a test set."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from nludiv.masking import Masking
from nludiv.sampling import design
from nludiv.selection.methods.method import Method
from nludiv.testsets import calls, states
from nludiv.testsets.refresh import Refresh
from nludiv.utterances.candidates import ids, keys_of, with_identity
from nludiv.utterances.schema import free_name

TEST_COLUMNS = ["id", "text", "domain", "intent", "slots", "frame", "count", "group"]


@dataclass(frozen=True)
class Finisher:
    """Gives new and kept tests their columns. On Spark it is pickled for the executors."""

    pattern_keys: pl.Series
    method: Method
    masking: Masking
    checked: bool
    topics: Mapping[int, str | None]
    """If topics are among the groups, their names by their keys."""

    def new(self, picked: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        """Picked rows of `Candidates.rows`, with the log's other columns that `carried` names."""
        own, others = self.masking.tests(picked, others)
        if self.masking.mask and "calls" in others:
            own = own.with_columns(
                calls.relabelled(own.with_columns(picked["intent"], others["calls"]))["slots"]
            )
        tests = picked.with_columns(*own, ids(picked["key"]))
        tests = tests.with_columns(with_identity(tests)["frame"])
        tests = self._own(tests).hstack(self.method.columns(picked))
        if self.topics:
            keys, names = pl.Series(self.topics.keys(), dtype=pl.UInt64), list(self.topics.values())
            topics = picked["intent_key"].replace_strict(keys, names, default=None, return_dtype=pl.String)
            tests = tests.with_columns(topic=topics)
        return states.as_picked(_beside(tests, others), self.checked)

    def kept(self, kept: pl.DataFrame, refresh: Refresh) -> list[pl.DataFrame]:
        """The kept and the rejected tests as a table, if there are any. Their cells are never rewritten."""
        rows = pl.concat([self._own(kept), self._own(refresh.rejected)])
        return [_beside(rows, refresh.others.select(carried(refresh.others)))] if rows.height else []

    def _own(self, rows: pl.DataFrame) -> pl.DataFrame:
        is_pattern = pl.col("pattern_key").is_in(self.pattern_keys.implode())
        group = pl.when(is_pattern).then(pl.lit("pattern")).otherwise(pl.lit("tail"))
        return rows.with_columns(group=group).select(TEST_COLUMNS)


def carried(others: pl.DataFrame) -> list[str]:
    """The other columns that go into a test set: all but those that nludiv wrote, and works out anew."""

    def is_ours(column: pl.Series) -> bool:
        if column.name == "group" and column.dtype == pl.String:
            return column.count() > 0 and column.is_in(["pattern", "tail"]).all()
        return column.name == "id" and len(keys_of(column)) == column.count() > 0

    stale = {column.name for column in others if is_ours(column)}
    stale |= {"frame"} if "group" in stale else set()
    stale |= {*design.own_columns(others)}
    return [name for name in others.columns if name not in stale]


def _beside(tests: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Tests with other columns. One that is named like a test's own gets `source_` before its name."""
    return tests.hstack(
        [c.alias(free_name(c.name, others.columns)) if c.name.lower() in tests.columns else c for c in others]
    )
