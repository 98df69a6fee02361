"""Scoring live traffic."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_whole
from nludiv.base.forks import fork_safe
from nludiv.base.messages import Option, Place
from nludiv.dialogues import marks, rows, shapes
from nludiv.dialogues.reading import DialogueReader
from nludiv.dialogues.turns import assemble
from nludiv.engagement import labelling, long_replies
from nludiv.engagement.formula import check_alpha
from nludiv.engagement.means import means
from nludiv.engagement.scoring import Scores
from nludiv.formats import json_lines, platforms
from nludiv.masking import Masking
from nludiv.tables import times
from nludiv.tables.decoding import Decoder
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import BadRows, Cause, Fault, Sheet

T = TypeVar("T")
Turns = Iterable[Mapping[str, Any]] | Mapping[str, Any] | str | bytes

_NAME = "input"
_HELD = {
    **rows.SCHEMA,
    **dict.fromkeys(("fallback", "feedback", *marks.FLAGS), pl.Boolean),
    **dict.fromkeys(("_by_gap", "_is_undated", "_is_open", "_is_unlinked"), pl.Boolean),
    **dict.fromkeys(("payload", "_event", "_calls", "_message", "_parent", "_piece"), pl.String),
    **dict.fromkeys(("_call", "_identity", "_before", "_after", "_response"), pl.UInt64),
    **{"_kind": pl.UInt8, "_distance": pl.UInt32, "_replaced": pl.UInt32, "_rating": pl.Float64},
    "_sequence": pl.Int64,
}
"""The columns that a score can depend on."""
_AS_HELD = _HELD | {"label": pl.UInt8, "time": pl.Int64}
"""The types in which rows are held. Integers take less time and memory than Python's datetimes."""
_DAY = 86_400
_LEAST_STEPS = 4
"""One jump in the timestamps counts for at most `idle` divided by this number.

So a single turn from a server with a wrong clock cannot end the open dialogues.
"""


@dataclass(frozen=True, eq=False)
class Update:
    """What a `Watcher` returns when dialogues end."""

    dialogues: pl.DataFrame
    """The dialogues that ended, as in `Scores.dialogues`."""
    low_quality: pl.DataFrame
    """The low-quality dialogues among them, as in `Scores.low_quality`."""
    rolling: dict[str, Any]
    """The means over the latest dialogues, and `Watcher.counts`."""


class _Reported(BadRows):
    """Reports each bad line at once, and keeps only a count of them."""

    def __init__(self) -> None:
        super().__init__(skip=True)
        self.count = 0

    def add(self, sheet: Sheet, faults: Iterable[Fault]) -> None:
        for fault in sorted(faults):
            self.count += 1
            runtime.notice(sheet.where(fault.line), ": ", *fault.parts, "; skipped")


@dataclass(slots=True)
class _Open:
    """A dialogue that may still go on."""

    heard: float
    """When it was last heard, by the stream's time."""
    asked: float
    """The time that its latest request has in the log."""
    rows: list[tuple[Any, ...]]


@fork_safe
def _stepped(watcher: "Watcher", step: Callable[..., T], *arguments: Any) -> tuple[T, dict[str, Any]]:
    """A step's result and the watcher's new state.

    After `fork` the step runs in another process, so the state has to be sent back.
    """
    with runtime.using(watcher._threads):
        return step(watcher, *arguments), vars(watcher)


class Watcher:
    """Scores each dialogue of a stream once it has been idle, as `score` would score its turns.

    Idle time is measured by the turns' timestamps, so a replayed log behaves as it did live. While timestamps
    are missing or do not advance, `clock` is used. One jump in the timestamps counts for at most a quarter of
    `idle`. Only the open dialogues and the latest `window` scores are kept in memory.

    Args:
        model: As in `score`, and so are `alpha`, `fallbacks`, `mask` and `threads`.
        idle: How long a dialogue must be silent to have ended.
        window: The number of latest dialogues in the rolling score.
        columns: As in `read_dialogues`, and so are `date_order`, `timezone` and `encoding`.
        clock: A monotonic clock, in seconds.

    >>> watcher = Watcher(idle="5m")
    >>> watcher.add([{"dialogue_id": "a", "user": "play jazz", "system": "Playing jazz."}])
    >>> watcher.close().rolling["score"]
    1.0
    """

    def __init__(
        self,
        model: labelling.Model = None,
        *,
        idle: str | timedelta = "5m",
        window: int = 1000,
        alpha: float = 1,
        fallbacks: Sequence[str] = (),
        mask: bool = True,
        columns: Mapping[str, str | int] | None = None,
        date_order: str | None = None,
        timezone: str | None = None,
        encoding: str | None = None,
        threads: int | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._reader = DialogueReader(
            {
                "columns": columns,
                "gap": times.duration("idle", idle),
                "date_order": date_order,
                "timezone": timezone,
            }
        )
        self._reader.conventions.is_stream = True
        self._decode = Decoder(_NAME, encoding)
        self._reader.bad = self._bad = _Reported()
        self._alpha, self._threads, self._clock = check_alpha(alpha), threads, clock
        self._mask = mask
        self._window = check_whole("window", window, 1)
        self._labeller = labelling.choose(model, fallbacks)
        self._open: OrderedDict[str, _Open] = OrderedDict()
        """Longest idle first."""
        self._ended: list[_Open] = []
        self._names = list(rows.SCHEMA)
        """The columns of the rows that are held. It grows, so earlier rows may be shorter."""
        self._ends: dict[int, str] = {}
        """For model calls with no dialogue id: the open dialogue's id, by the hash of the conversation."""
        self._latest = pl.DataFrame()
        self._lines = self._count = self._left_out = 0
        self._has_read = self._has_unlabelled = False
        self._now, self._looked, self._newest = 0.0, clock(), math.nan
        self._credit = 0.0
        """The seconds that the clock has added to `_now` since the turns' own times last did."""

    @property
    def counts(self) -> dict[str, int]:
        """How many dialogues are `open` and have `ended`, the `bad_lines`, and the messages `left_out`."""
        counts = {"open": len(self._open), "ended": self._count}
        return counts | {"bad_lines": self._bad.count, "left_out": self._left_out}

    def add(self, turns: Turns) -> Update | None:
        """Take turns, as dicts or whole JSON Lines, and `poll`. A call costs milliseconds, so pass many."""
        self._run(Watcher._read, turns)
        return self.poll()

    def poll(self) -> Update | None:
        """Score the dialogues that have gone idle, if there are any. Call it while no turns arrive."""
        self._tick()
        heard_before = self._now - self._reader.gap.total_seconds()
        while self._open and next(iter(self._open.values())).heard < heard_before:
            self._ended.append(self._open.popitem(last=False)[1])
        return self._run(Watcher._score) if self._ended else None

    def close(self) -> Update | None:
        """End and score every dialogue that is still open."""
        self._ended += self._open.values()
        self._open.clear()
        self._reader.conventions.is_closing = True
        update = self._run(Watcher._score) if self._ended else None
        self._reader.conventions.is_closing = False
        return update

    def follow(self, chunks: Iterable[bytes | str]) -> Iterator[Update]:
        """Updates for a stream of whole lines, up to its end. An empty chunk only lets time pass."""
        for chunk in chunks:
            if update := self.add(chunk) if chunk else self.poll():
                yield update
        if update := self.close():
            yield update

    def _run(self, step: Callable[..., T], *arguments: Any) -> T:
        result, state = _stepped(self, step, *arguments)
        vars(self).update(state)
        return result

    def _read(self, turns: Turns) -> None:
        first = self._lines
        for sheet in self._sheets(turns):
            faults = [fault._replace(line=fault.line + first) for fault in sheet.faults]
            self._take(replace(sheet, lines=sheet.lines.cast(pl.Int64) + first, faults=faults))

    def _sheets(self, turns: Turns) -> Iterable[Sheet]:
        if not isinstance(turns, str | bytes):
            records = [turns] if isinstance(turns, Mapping) else list(turns)
            self._lines += len(records)
            return sheets_of(_NAME, records)
        text = self._decode(turns) if isinstance(turns, bytes) else turns.encode(errors="replace").decode()
        self._lines += text.count("\n") + (not text.endswith("\n") and bool(text))
        return map(self._decode.checked, json_lines.read(_NAME, text))

    def _take(self, sheet: Sheet) -> None:
        self._bad.add(sheet, sheet.faults)
        sheet, tables = replace(sheet, faults=[]), None
        if not any(sheet.cells[name].has_nulls() for name in ("messages", "events") if name in sheet.cells):
            with suppress(InputError):
                tables = [self._rows(sheet)]
        if tables := tables or list(self._rows_by_shape(sheet)):
            for table in tables:
                self._reader.conventions.learn(table)
            held = pl.concat(map(self._held, tables), how="diagonal").sort("_line", maintain_order=True)
            self._hold(self._linked(held.drop("_line")))

    def _held(self, table: pl.DataFrame) -> pl.DataFrame:
        """The columns that a score depends on, and each row's line."""
        is_fallback = table.select(marks.marked_as_fallback(table.schema)).to_series()
        table = table.drop("fallback", strict=False)
        if is_fallback.any():
            table = table.with_columns(fallback=pl.when(is_fallback).then(True))
        self._names += [name for name in _HELD if name in table and name not in self._names]
        column = {name: pl.col(name) if name in table else pl.lit(None) for name in self._names}
        return table.select(
            *(column[name].cast(_HELD[name], strict=False).to_physical().alias(name) for name in column),
            "_line",
        )

    def _linked(self, held: pl.DataFrame) -> pl.DataFrame:
        """Give each model call without a dialogue id the id of the call that it continues."""
        ids = {}
        if "_is_unlinked" in held:
            calls = held.filter("_is_unlinked", _distance=0)
            for name, before, *ends in calls["dialogue_id", "_before", "_after", "_response"].iter_rows():
                ids[name] = self._ends.pop(before, name)
                self._ends |= dict.fromkeys(filter(None, ends), ids[name])
        held = held.with_columns(pl.col("dialogue_id").replace(ids)) if ids else held
        return held.select(self._names)

    def _rows_by_shape(self, sheet: Sheet) -> Iterator[pl.DataFrame]:
        """Lines with the same keys are read together, so that a stray one cannot spoil the others."""
        shapes = pl.DataFrame([sheet.lines.alias("_line"), *(column.is_null() for column in sheet.cells)])
        for shape in shapes.with_row_index("_at").partition_by(sheet.cells.columns or "_at"):
            cells = pl.DataFrame([column for column in sheet.cells[shape["_at"]] if not column.has_nulls()])
            alike = replace(sheet, cells=cells, lines=shape["_line"])
            try:
                yield self._rows(alike)
            except InputError as error:
                cause = Cause(
                    "these keys cannot be read", *(p for p in error.args if not isinstance(p, Place))
                )
                self._bad.add(sheet, [Fault(line, cause, "") for line in alike.lines])

    def _rows(self, sheet: Sheet) -> pl.DataFrame:
        part = shapes.recognise(platforms.unnested(sheet, self._reader.columns), self._reader.columns)
        if "_span" in part.sheet.cells:
            raise InputError(
                ": they are spans of a trace, which cannot be read one at a time; use score on the export"
            )
        if not part.has_replies and "label" not in part.roles and not self._has_read:
            runtime.notice(
                "the first turns have no reply; if a key holds it, name it with ",
                Option("columns", {"system": "NAME"}),
            )
        self._has_read = True
        numbered = replace(part.sheet, cells=part.sheet.cells.with_columns(_line=part.sheet.lines))
        return rows.common(
            replace(part, sheet=numbered), self._reader.date_order, self._reader.zone, self._bad
        )

    def _tick(self) -> None:
        """Advance the stream's time by the time that has passed on the clock."""
        looked, self._looked = self._looked, self._clock()
        self._now += self._looked - looked
        self._credit += self._looked - looked

    def _hold(self, held: pl.DataFrame) -> None:
        self._tick()
        seconds = held["time"].cast(pl.Float64).to_numpy() / 1e6
        # One time from the far future must not end every dialogue, now and from then on.
        newest = np.fmax.accumulate(
            np.append(self._newest, np.where(seconds < time.time() + _DAY, seconds, np.nan))
        )
        idle, still_open = self._reader.gap.total_seconds(), self._open
        passed = np.cumsum(np.nan_to_num(np.diff(newest)).clip(max=idle / _LEAST_STEPS))
        nows = self._now + np.maximum(passed - self._credit, 0)
        if len(passed) and (passed[-1] or math.isnan(self._newest)):
            self._credit = 0
        # Only the times of new requests are compared. Replies and repeated history may use another clock.
        is_request = pl.lit(True)
        for name in {"_kind", "_distance"} & {*held.columns}:
            is_request &= pl.col(name).fill_null(0) == 0
        asks = np.where(held.with_columns(_is=is_request)["_is"].to_numpy(), seconds, np.nan)
        for row, now, asked in zip(held.iter_rows(), nows.tolist(), asks.tolist(), strict=True):
            dialogue = still_open.pop(row[0], None)
            if dialogue and (now - dialogue.heard > idle or asked - dialogue.asked > idle):
                self._ended.append(dialogue)
                dialogue = None
            still_open[row[0]] = dialogue = dialogue or _Open(now, asked, [])
            dialogue.heard = self._now = now
            if asked == asked and not asked < dialogue.asked:
                dialogue.asked = asked
            dialogue.rows.append(row)
        self._newest = newest[-1]

    def _score(self) -> Update | None:
        ended, self._ended = self._ended, []
        held = [row for dialogue in ended for row in dialogue.rows]
        if min(map(len, held)) < len(self._names):
            held = [row + (None,) * (len(self._names) - len(row)) for row in held]
        columns = {name: list(map(itemgetter(at), held)) for at, name in enumerate(self._names)}
        for after in (*columns.get("_after", ()), *columns.get("_response", ())):
            if self._ends.get(after) not in self._open:
                self._ends.pop(after, None)
        numbers = np.repeat(np.arange(len(ended)), [len(dialogue.rows) for dialogue in ended])
        table = pl.DataFrame(columns, {name: _AS_HELD[name] for name in columns}).with_columns(
            pl.col("time").cast(times.TIME),
            label=pl.col("label").cat.to(rows.STATUS),
            _key=pl.Series(numbers).cast(pl.String),
        )
        log = assemble(table, self._reader.gap, self._reader.conventions)
        self._left_out += log.left_out.total()
        if not len(log):
            return None
        statuses = labelling.decide(log, self._labeller)
        if not self._has_unlabelled and statuses["status"].has_nulls():
            self._has_unlabelled = True
            labelling.tell_of_unlabelled(statuses["status"], statuses["reason"])
        self._count += len(log)
        scores = Scores(log, statuses, self._alpha, _masking=Masking(self._mask))
        # A stream has no whole log, so the rolling window decides whether the score is withheld.
        latest = self._with_latest(scores)
        if latest.select(long_replies.WITHHOLDS_SCORE).item():
            self._reader.conventions.tell(f"there is no UE score, because {long_replies.CAUSE}")
            scores = replace(scores, _is_withheld=True)
            latest = latest.with_columns(long_replies.without_rates(latest)["low_quality"])
        return Update(scores.dialogues, scores.low_quality, means(latest).row(0, named=True) | self.counts)

    def _with_latest(self, scores: Scores) -> pl.DataFrame:
        """Add the dialogues that ended to those of the rolling window, and give the window."""
        scored = scores._tallies.hstack(scores._counts).drop_nulls("score")
        both = pl.concat([self._latest, scored]) if self._latest.width else scored
        self._latest = both.tail(self._window).rechunk()
        return self._latest
