"""What the executors do for `select`. Each step runs the code that one machine runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.dialogues.steps import TOOLS
from nludiv.encoders import Encoder
from nludiv.masking import Masking
from nludiv.masking.masker import RAW
from nludiv.selection.finishing import Finisher
from nludiv.selection.methods.method import Method
from nludiv.selection.picking import Group, Picker
from nludiv.spark.bridge import Tables, gathered, refuse, sheet, unsigned
from nludiv.tables import cells
from nludiv.tables.options import Reading
from nludiv.tables.sheet import BadRows
from nludiv.utterances.candidates import NO_WORDS, Divider, Pool, with_identity
from nludiv.utterances.others import ORIGIN
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import SCHEMA, WEIGHT, of_texts, stack

Merging = Callable[[pl.DataFrame], pl.DataFrame]
"""As `Units.merged`."""

_ROLES, _CORRUPT = "slot_roles", "_corrupt_record"


@dataclass(frozen=True)
class LogSchema:
    """The columns of a log's table of utterances. Every batch must have the same, whatever it holds."""

    blank: pl.DataFrame
    others: dict[str, str]
    """The log's other columns, each with the plain name that it has on Spark."""
    optional: list[str]
    """The other columns that a run on one machine leaves out if they are empty."""

    @classmethod
    def of(cls, log: pl.DataFrame, reader: UtteranceReader, has_units: bool) -> "LogSchema":
        """The layout for a log that has these columns."""
        filled = pl.DataFrame({name: ["1"] for name in log.columns})
        bare, full = (reader.convert(sheet(table)).table for table in (log, filled))
        names = full.drop(*SCHEMA, WEIGHT, strict=False).columns
        # Only the cells show whether these are there.
        for name in (_ROLES, "calls"):
            if name not in names:
                names.insert(len({"id", "source_id"} & {*names}), name)
        names += RAW
        types = {_ROLES: pl.String(), "calls": pl.String(), WEIGHT: pl.Float32(), **log.schema, **bare.schema}
        types |= dict(zip(RAW, (SCHEMA["text"], SCHEMA["slots"]), strict=True))
        # The hash that tells a sample's units apart keeps its name, by which the kernels know it.
        units = {TOOLS: TOOLS} if has_units else {}
        return cls(
            pl.DataFrame(
                schema={name: types.get(name, pl.UInt64) for name in (*SCHEMA, WEIGHT, *names, *units)}
            ),
            {name: f"other{at}" for at, name in enumerate(names)} | units,
            [name for name in names if name not in bare.columns],
        )

    def fitted(self, batch: pl.DataFrame) -> pl.DataFrame:
        """A table of utterances in this layout."""
        return pl.concat([self.blank, batch], how="diagonal").rename(self.others)


@dataclass(frozen=True)
class Read:
    """Turns a log's rows into utterances with their `key`.

    Equal rows of a batch are added up, so that the commonest utterances do not swamp one task.
    """

    layout: LogSchema
    reading: Reading
    weight: str | None
    masking: Masking
    units: Merging | None = None

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        reader = UtteranceReader("log", self.reading, weight=self.weight)
        for table in gathered(tables):
            # Not `reader.batches`, which may take the last row of a partition for a spreadsheet's totals.
            rows = sheet(table)
            if _CORRUPT in table:
                unparsed = rows.cells[_CORRUPT].is_not_null().arg_true()
                rows = rows.without(dict.fromkeys(unparsed, "Spark could not parse the line"))
            done = reader.convert(rows)
            batch, causes = done.table, done.causes
            if causes or rows.faults:
                bad = BadRows(skip=True)
                bad.add(rows, rows.without(causes).faults)
                refuse(bad.table(), bool(self.reading.get("skip_bad")))
                bad.report()
                batch = batch.filter(~pl.int_range(pl.len()).is_in(list(causes)))
            if hidden := (is_hidden := cells.is_hidden(batch["text"])).sum():
                runtime.notice("requests whose words are hidden, left out", count=int(hidden))
                batch = batch.filter(~is_hidden)
            batch = self.masking.to_merge(batch, with_raw=True)
            yield self.merged(self.layout.fitted(self.units(batch) if self.units else batch))

    def merged(self, batch: pl.DataFrame) -> pl.DataFrame:
        batch = batch.with_columns(with_identity(batch)["key"])
        if wordless := batch["key"].null_count():
            runtime.notice(NO_WORDS, count=wordless)
            batch = batch.drop_nulls("key")
        is_repeated = batch["key"].is_duplicated()
        if not is_repeated.any():
            return batch
        repeated = batch.filter(is_repeated)
        pool = Pool.of([repeated])
        sums = (
            repeated.with_row_index("row")
            .group_by(pl.concat(pool.others)[ORIGIN])
            .agg(pl.first("row"), pl.sum("count"), pl.max(WEIGHT))
        )
        distinct = repeated[sums["row"]].with_columns(
            sums["count"], sums[WEIGHT], *pool.others_of(sums[ORIGIN])
        )
        return pl.concat([batch.filter(~is_repeated), distinct])


@dataclass(frozen=True)
class Resolve:
    """Turns rows sorted by `key` into candidates, with their `draw` and whether each `is_free` to pick."""

    seed: int
    unavailable: NDArray[np.uint64]

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        return map(self.candidates, gathered(tables, "key"))

    def candidates(self, rows: pl.DataFrame) -> pl.DataFrame:
        pool = Pool.of([unsigned(rows).drop("key")])
        keys = pool.candidates.keys()
        found = pool.candidates.rows(np.arange(len(keys), dtype=np.uint32), runtime.job())
        of_words = with_identity(of_texts(found["text"]))["key"].to_numpy() if TOOLS in rows else keys
        places = (
            np.searchsorted(self.unavailable, of_words, "left"),
            np.searchsorted(self.unavailable, of_words, "right"),
        )
        return found.drop("origin").with_columns(
            *pool.others_of(found["origin"]),
            # With the top bit flipped, Spark's signed order is the draws' own.
            draw=_core.draws(keys, self.seed) ^ np.uint64(1 << 63),
            is_free=places[0] == places[1],
        )


@dataclass(frozen=True)
class Divide:
    """Gives the candidates that can be picked, and are in no pattern, their topic as `intent_key`."""

    divider: Divider
    pattern_keys: pl.Series

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        for rows in map(unsigned, gathered(tables)):
            tail = (rows["is_free"] & ~rows["pattern_key"].is_in(self.pattern_keys.implode())).arg_true()
            topics = self.divider.assign(rows["text"].gather(tail))
            yield rows.with_columns(rows["intent_key"].scatter(tail, topics))


@dataclass(frozen=True)
class Pick:
    """Picks from candidates sorted by `group`. Yields each test's `key` and its `place` in the test set."""

    planned: pl.DataFrame
    method: Method
    encoder: Encoder

    @cached_property
    def _firsts(self) -> pl.Series:
        return self.planned["added"].cum_sum() - self.planned["added"]

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        for table in gathered(tables, "group"):
            yield self._picks(unsigned(table))

    def _picks(self, table: pl.DataFrame) -> pl.DataFrame:
        batches = (
            of_texts(part["text"]).with_columns(part["count"], part["weight"].alias(WEIGHT))
            for part in table.iter_slices(100_000)
        )
        candidates = Pool.of(batches).candidates
        keys = candidates.keys()
        members = (
            table.select("group", "key").sort("key").with_row_index("number").group_by("group").agg("number")
        )
        groups = [
            Group.planned(numbers.to_numpy(), self.planned.row(at, named=True))
            for at, numbers in zip(members["group"], members["number"], strict=True)
        ]
        picks = self.method.pick(Picker(candidates, groups, lambda: self.encoder))
        places = [self._firsts[at] + np.arange(len(p)) for at, p in zip(members["group"], picks, strict=True)]
        return pl.DataFrame({"key": keys[np.concatenate(picks)], "place": np.concatenate(places)})


@dataclass(frozen=True)
class Finish:
    """Turns picked candidates into tests, whose columns match those of the `kept` tests."""

    finisher: Finisher
    names: dict[str, str]
    """The carried columns, from their plain names to the log's."""
    kept: list[pl.DataFrame]

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        return map(self.tests, gathered(tables))

    def tests(self, rows: pl.DataFrame) -> pl.DataFrame:
        others = rows.select(*self.names).rename(self.names)
        return stack([*self.kept, self.finisher.new(unsigned(rows), others)])
