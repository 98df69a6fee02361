"""A log's candidates, and its high-traffic patterns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.dialogues.requests import TURN
from nludiv.dialogues.steps import STEP, TOOLS, Steps
from nludiv.dialogues.turns import Dialogues
from nludiv.formats.sources import Source
from nludiv.masking import Masking
from nludiv.utterances import whole_dialogues
from nludiv.utterances.others import KEY, ORIGIN, FetchOthers, others_of, rows_with
from nludiv.utterances.reading import UtteranceReader, empty_error
from nludiv.utterances.schema import LABELS, SCHEMA, WEIGHT, of_texts

PATTERN = ["domain", "intent", "frame"]
ID = "^t[0-9a-f]{16}$"
NO_WORDS = "rows left out because their text is empty or has no words"

_TOOLS = pl.selectors.by_name(TOOLS, require_all=False)


def with_identity(table: pl.DataFrame) -> pl.DataFrame:
    """A table of utterances with `frame`, and the hashes `key`, `pattern_key` and `intent_key`."""
    found = _core.identify(table.select(*LABELS, _TOOLS), runtime.job())
    return table.with_columns(found.get_columns())


def ids(keys: pl.Series) -> pl.Series:
    """The ids that candidates' keys are written as. The letter keeps a spreadsheet from seeing a number."""
    digits = keys.fill_null(0).to_numpy().astype(">u8").tobytes().hex(" ", 8)
    return ("t" + pl.Series(digits.split(), dtype=pl.String)).set(keys.is_null(), None).alias("id")


def keys_of(written: pl.Series) -> list[int]:
    """The keys of those ids that nludiv gave."""
    return [int(id[1:], 16) for id in written.filter(written.str.contains(ID))]


def equal_share(sizes: pl.Series, total: int) -> int:
    """The most that may be taken from each of some lots, so that about `total` are taken in all.

    >>> equal_share(pl.Series([2, 50, 900]), 42)
    20
    """
    for at, size in enumerate(sizes.sort()):
        if size * (len(sizes) - at) > total:
            return max(1, total // (len(sizes) - at))
        total -= size
    return max(1, max(sizes, default=1))


class Divider(Protocol):
    """Sorts texts into topics. It is picklable."""

    def assign(self, texts: pl.Series) -> NDArray[np.uint64]:
        """A small number from 1 for each text."""


class Log(Protocol):
    """What planning asks of a log that is merged into candidates, on one machine or on Spark."""

    def patterns(self, top: int, min_count: int) -> pl.DataFrame:
        """The high-traffic patterns, the busiest first, with their keys, `rows` and `candidates`."""

    def intents(self) -> pl.DataFrame:
        """Every intent, with its `rows`, `candidates` and `patterns`."""

    def find(self, keys: pl.Series) -> pl.DataFrame:
        """The candidates that have these keys."""

    def sample(self, count: int, seed: int) -> pl.DataFrame:
        """The candidates with the lowest draws, in that order: a random sample, whatever the rows' order."""

    def sample_intents(self, total: int) -> pl.DataFrame:
        """About `total` of those that can be picked: an `equal_share` of each intent, by lowest key."""

    def doubts(self) -> pl.DataFrame | None:
        """In a log of steps, each candidate's `key` and its `Steps.doubts`, in the candidates' order."""

    def divide(self, divider: Divider, pattern_keys: pl.Series) -> pl.DataFrame:
        """In a log with no intents, give the candidates outside some patterns their topic as `intent_key`.

        The result has each such key, with its `rows` and `candidates`.
        """


def by_answer(batch: pl.DataFrame, more: pl.Series | None = None) -> pl.DataFrame:
    """Rows that are merged only if their labels are equal too, and any `more` texts."""
    table = batch.select(*LABELS, _TOOLS, **({} if more is None else {"more": more}))
    return batch.with_columns(_core.answer_hashes(table, runtime.job())["answer"].alias(TOOLS))


def _in_dialogues(
    batches: list[pl.DataFrame], dialogues: Dialogues, masking: Masking, by_situation: bool
) -> Iterator[pl.DataFrame]:
    """Add to unmasked requests what masking learned from their dialogues (`LESSONS`).

    With `by_situation`, also add a hash of each request's history, so that equal texts with different
    histories are not merged.
    """
    lessons = whole_dialogues.lessons(batches, dialogues, masking) if masking.mask else None
    hashes = whole_dialogues.situations(batches, dialogues, masking) if by_situation else None
    start = 0
    for batch in batches:
        more = [] if lessons is None else [lessons.gather(batch[TURN])]
        more += [] if hashes is None else [hashes.slice(start, batch.height).alias(TOOLS)]
        start += batch.height
        yield batch.with_columns(more)


Batches = Iterable[pl.DataFrame]


@dataclass(frozen=True)
class Units:
    """How a sample merges rows.

    Equal texts are one candidate only if their answers and histories are equal.
    """

    chosen: Callable[[Batches], Batches] = iter
    """Gives the raw rows to draw from."""
    merged: Callable[[pl.DataFrame], pl.DataFrame] = by_answer
    """Adds a hash to masked rows. Rows with different hashes are not merged."""


@dataclass
class Pool:
    """A `Log` on one machine."""

    candidates: _core.Candidates
    rows: int
    empty_rows: int
    others: list[pl.DataFrame]
    """The log's other columns, with each row's `origin`."""
    fetch: FetchOthers | None = None
    excluded: int = 0
    topics: NDArray[np.uint64] | None = None
    """After `divide`, each candidate's topic, or 0."""
    steps: Steps | None = None
    """Set if the rows are the steps of a log of tool calls."""
    repeats_texts: bool = False
    """Whether several candidates may have one text, as steps and the units of a sample do."""
    keyed: list[pl.DataFrame] = field(default_factory=list)
    """For a sample: the log's other columns, with each row's `KEY` and `count`."""

    @classmethod
    def of(cls, batches: Iterable[pl.DataFrame], keep_others: bool = True, with_keys: bool = False) -> "Pool":
        """Merge tables of utterances."""
        log, rows, empty, others, keyed = _core.Log(), 0, 0, [], []
        with runtime.stage("Reading") as job:
            for batch in batches:
                weight = {"weight": WEIGHT} if WEIGHT in batch.columns else {}
                origins = log.add(batch.select(*SCHEMA, _TOOLS, **weight), job)["origin"]
                rows, empty = rows + batch.height, empty + origins.null_count()
                own = batch.drop(*SCHEMA, *weight.values(), _TOOLS)
                if keep_others and own.width:
                    others.append(own.with_columns(origins.alias(ORIGIN)))
                    if with_keys:
                        keys = with_identity(batch)["key"].alias(KEY)
                        keyed.append(own.with_columns(keys, batch["count"]))
                job.advance(batch.height)
            return cls(log.finish(job), rows, empty, others, keyed=keyed)

    @classmethod
    def read(
        cls,
        source: Source,
        reader: UtteranceReader,
        masking: Masking,
        keep_others: bool = True,
        units: Units | None = None,
    ) -> "Pool":
        """Read a log that must not be empty."""

        def masked() -> Iterator[pl.DataFrame]:
            batches = reader.batches(source, defer=True)
            every: Batches = chain(list(islice(batches, 1)), batches)
            if reader.requests:
                every = _in_dialogues(list(every), reader.requests.dialogues, masking, units is not None)
            for batch in units.chosen(every) if units else every:
                # The other columns are masked only once a row is picked. The raw text is kept until then, so
                # that they get the same stand-ins as the text.
                has_others = keep_others and bool({*batch.columns} - {*SCHEMA, WEIGHT})
                batch = masking.to_merge(batch, with_raw=has_others)
                yield units.merged(batch) if units else batch

        pool = cls.of(runtime.ahead(masked()), keep_others, with_keys=units is not None)
        pool.fetch = reader.fetch
        pool.steps = reader.requests.dialogues.steps if reader.requests else None
        pool.repeats_texts = bool(pool.steps or units)
        if not len(pool.candidates):
            raise empty_error(source)
        if pool.empty_rows:
            runtime.notice(NO_WORDS, count=pool.empty_rows)
        return pool

    def others_of(self, origins: pl.Series) -> pl.DataFrame:
        """The other columns of one row behind each candidate."""
        return others_of(origins, self.others, self.fetch)

    def rows_behind(self, keys: pl.Series) -> Iterator[pl.DataFrame]:
        """The other columns of every row of some candidates, with its `KEY` and `count`."""
        if self.keyed:
            yield from rows_with(KEY, keys, self.keyed, self.fetch)

    def withhold(self, excluded: NDArray[np.uint64], kept: NDArray[np.uint64]) -> None:
        """Keep the candidates with these keys out of every group. Their rows still count as traffic."""
        if self.repeats_texts and (len(excluded) or len(kept)):
            # The key of a text alone, as in a training set, stands for all the candidates that have it.
            texts = self.candidates.texts(np.arange(len(self.candidates), dtype=np.uint32), runtime.job())
            of_texts_alone = with_identity(of_texts(texts["text"]))["key"].to_numpy()
            excluded, kept = (
                np.append(keys, self.candidates.keys()[np.isin(of_texts_alone, keys)])
                for keys in (excluded, kept)
            )
        if len(excluded):
            self.excluded = self.candidates.exclude(excluded, runtime.job())
        if len(kept):
            self.candidates.exclude(kept, runtime.job())

    def patterns(self, top: int, min_count: int) -> pl.DataFrame:
        return self.candidates.busiest(top, min_count, runtime.job())

    def intents(self) -> pl.DataFrame:
        return self.candidates.intents(runtime.job())

    def find(self, keys: pl.Series) -> pl.DataFrame:
        return self.candidates.rows(self.candidates.find(keys.to_list()), runtime.job())

    def sample(self, count: int, seed: int) -> pl.DataFrame:
        drawn = _core.draws(self.candidates.keys(), seed)
        lowest = np.argpartition(drawn, count)[:count] if len(drawn) > count else np.arange(len(drawn))
        return self.candidates.rows(lowest[np.argsort(drawn[lowest])].astype(np.uint32), runtime.job())

    def sample_intents(self, total: int) -> pl.DataFrame:
        topics = [] if self.topics is None else np.unique(self.topics).tolist()
        members = self.members([*self.intents()["intent_key"], *filter(None, topics)])
        each = equal_share(pl.Series(map(len, members)), total)
        return self.rows_of(np.concatenate([numbers[:each] for numbers in members]))

    def doubts(self) -> pl.DataFrame | None:
        if not self.steps:
            return None
        rows = self.candidates.rows(np.arange(len(self.candidates), dtype=np.uint32), runtime.job())
        return self.steps.doubts(self.others_of(rows["origin"])[STEP]).with_columns(rows["key"])

    def divide(self, divider: Divider, pattern_keys: pl.Series) -> pl.DataFrame:
        tail = self.members([*pattern_keys, self.intents()["intent_key"].item()])[-1]
        self.topics = np.zeros(len(self.candidates), np.uint64)
        self.topics[tail] = divider.assign(self.candidates.texts(tail, runtime.job())["text"])
        found = pl.DataFrame({"intent_key": self.topics[tail], "count": self.candidates.counts()[tail]})
        return found.group_by("intent_key").agg(rows=pl.sum("count"), candidates=pl.len().cast(pl.Int64))

    def members(self, keys: list[int]) -> list[NDArray[np.uint32]]:
        """For each key, the candidates of that pattern or topic.

        For an intent's key, those in none of the others.
        """
        members = self.candidates.members(keys, runtime.job())
        if self.topics is None:
            return members
        of_topics = pl.DataFrame({"topic": self.topics}).with_row_index().group_by("topic").agg("index")
        divided = {topic: numbers.to_numpy() for topic, numbers in zip(*of_topics, strict=True)}
        return [
            divided.get(key, rest[self.topics[rest] == 0]) for key, rest in zip(keys, members, strict=True)
        ]

    def rows_of(self, numbers: NDArray[np.uint32]) -> pl.DataFrame:
        """All columns of the numbered candidates."""
        rows = self.candidates.rows(numbers, runtime.job())
        if self.topics is None:
            return rows
        return rows.with_columns(
            intent_key=pl.Series(self.topics[numbers]).replace(0, None).fill_null(rows["intent_key"])
        )
