"""`engagement.score` on Spark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sf

from nludiv import engagement
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Place
from nludiv.dialogues import shapes
from nludiv.dialogues.marks import Conventions
from nludiv.dialogues.reading import DialogueReader, Reading
from nludiv.engagement import labelling, long_replies
from nludiv.engagement.formula import RATES
from nludiv.formats import chats
from nludiv.spark import bridge
from nludiv.spark.jobs import Call
from nludiv.tables import feedback, times
from nludiv.tables.columns import Columns

_WHOSE, _ROW = "__whose__", "__row__"


@dataclass(frozen=True)
class _Score:
    """Turns rows that are sorted by `_WHOSE` into scored dialogues."""

    options: dict[str, Any]
    reading: Reading
    conventions: Conventions
    numbers: dict[Any, pl.DataType]
    """The columns of the result that hold numbers."""

    def __call__(self, tables: bridge.Tables) -> Iterator[pl.DataFrame]:
        for table in bridge.gathered(tables, _WHOSE):
            reader = DialogueReader({**self.reading, "skip_bad": True})
            reader.conventions = replace(self.conventions)
            log = reader.read(table.drop(_WHOSE))
            reader.bad.report()
            bridge.refuse(log.bad_rows, bool(self.reading.get("skip_bad")))
            for what, count in log.left_out.items():
                runtime.notice(f"{what}, left out", count=count)
            # Only the driver sees the whole log, so it decides whether the rates are withheld.
            scores = replace(engagement.score(log, **self.options), _is_withheld=False)
            # A pseudonym is text, so in a `by` column of numbers it becomes null.
            yield scores.dialogues.cast(self.numbers, strict=False).hstack(scores._counts)


@dataclass(frozen=True)
class _DateOrders:
    """Yields each `order` of day and month ("dmy" or "mdy") that the rows' dates prove."""

    columns: Columns

    def __call__(self, tables: bridge.Tables) -> Iterator[pl.DataFrame]:
        for table in bridge.gathered(tables):
            if (dates := shapes.recognise(bridge.sheet(table), self.columns).times) is not None:
                # Adding a date of the other order makes a conflict only if the rows show this order.
                for order, other in (("dmy", "01/31/2000"), ("mdy", "31/01/2000")):
                    if times.date_order([dates, pl.Series([other])]) is None:
                        yield pl.DataFrame({"order": [order]})


def score(
    dataframe: DataFrame,
    model: labelling.Model = None,
    *,
    alpha: float = 1,
    by: str | Sequence[str] = (),
    fallbacks: Sequence[str] = (),
    mask: bool = True,
    **reading: Unpack[Reading],
) -> DataFrame:
    """The rows of `engagement.score(...).dialogues`, in no particular order, as a cached DataFrame.

    The log needs a column of dialogue ids, or of user ids and times. Turns with no number or time keep the
    DataFrame's order.
    """
    bridge.check(dataframe)
    blank, columns = bridge.empty(dataframe), DialogueReader(reading).columns
    # Some shapes of log show only in their cells.
    part = shapes.recognise(bridge.sheet(pl.DataFrame(dataframe.limit(100).toArrow())), columns)
    roles = part.roles if part.given is None else part.given
    name = roles.get("dialogue_id") or roles.get("user_id")
    # Model calls that name no dialogue are linked by their history, which takes them all in one place.
    is_unlinked = "_is_unlinked" in part.sheet.cells and part.sheet.cells["_is_unlinked"].any()
    if name is None or name not in blank.columns or is_unlinked:
        raise columns.error(bridge.sheet(blank), "no column holds the dialogue's id", "dialogue_id")
    if "speaker" in roles:
        reading["columns"] = {**(reading.get("columns") or {}), "speaker": roles["speaker"]}
    options: dict[str, Any] = {
        "model": labelling.choose(model, fallbacks),
        "alpha": alpha,
        "by": by,
        "mask": mask,
    }
    example = engagement.score(blank, **options, **reading).dialogues
    with Call(dataframe.sparkSession) as call:
        reading["date_order"] = reading.get("date_order") or _date_order(call, dataframe, part, columns)
        numbers = {name: dtype for name, dtype in example.schema.items() if dtype.is_numeric()}
        step = _Score(options, reading, _conventions(dataframe, roles), numbers)
        # A hash collision is harmless, as it only puts two dialogues in one batch. Ids are trimmed first,
        # because ids that differ only in outer white space name the same dialogue.
        whose = sf.regexp_replace(_text(dataframe, name), r"(?U)^\s+|\s+$", "")
        together = (
            bridge.numbered(dataframe)
            .withColumns(
                {_WHOSE: sf.when(whose != "", sf.xxhash64(whose)), _ROW: sf.monotonically_increasing_id()}
            )
            .repartition(_WHOSE)
            .sortWithinPartitions(_WHOSE, _ROW)
            .drop(_ROW)
        )
        counted = example.hstack(pl.DataFrame(schema=dict.fromkeys(long_replies.COUNTS, pl.Int64)))
        scored = call.stored(call.mapped(together.toDF(*blank.columns, _WHOSE), step, counted))
        return call.result(_without_withheld_rates(scored))


def _without_withheld_rates(scored: DataFrame) -> DataFrame:
    """Drop the counts of `long_replies`, and set the rates to null if the log's score is withheld."""
    totals = bridge.collected(scored.select(*(sf.sum(name).alias(name) for name in long_replies.COUNTS)))
    if totals.select(long_replies.WITHHOLDS_SCORE).item():
        runtime.notice(f"there is no UE score, because {long_replies.CAUSE}")
        no_rates = {name: sf.lit(None).cast(scored.schema[name].dataType) for name in RATES}
        scored = scored.withColumns(no_rates | {"low_quality": sf.col("wrong_turn").isNotNull()})
    return scored.drop(*long_replies.COUNTS)


def _text(dataframe: DataFrame, name: str) -> Column:
    """A column of the numbered DataFrame, as text."""
    return sf.col(f"c{dataframe.columns.index(name)}").cast("string")


def _conventions(dataframe: DataFrame, roles: dict[str, str]) -> Conventions:
    """The conventions that need the whole log, worked out from its distinct speakers and ratings."""

    def distinct(role: str) -> pl.Series:
        values = bridge.numbered(dataframe).select(_text(dataframe, roles[role])).distinct()
        return bridge.sheet(bridge.collected(values.limit(10_000))).cells.to_series()

    conventions = Conventions(
        has_bot="speaker" in roles and "Assistant" in chats.speakers(distinct("speaker")).values()
    )
    if "feedback" in roles:
        conventions.learn(pl.DataFrame(feedback.parse(distinct("feedback"))))
    return conventions


def _date_order(call: Call, dataframe: DataFrame, part: shapes.LogPart, columns: Columns) -> str | None:
    """Whether dates such as 01/02/2024 have the day first. Any row of the log may be the one to show it."""
    if part.times is None or part.times.dtype != pl.String:
        return None
    names = [part.roles[role] for role in ("time", "date") if role in part.roles]
    dated = bridge.numbered(dataframe)
    if set(names) <= set(dataframe.columns):
        # Dates that start with the year show nothing, and need not leave the JVM.
        dated = dated.where(
            sf.array_contains(sf.array(*(_text(dataframe, n).rlike(r"^\D*\d\d?[/-]") for n in names)), True)
        )
    example = pl.DataFrame(schema={"order": pl.String})
    found = bridge.collected(call.mapped(dated.toDF(*dataframe.columns), _DateOrders(columns), example))
    call.check()
    if found["order"].n_unique() > 1:
        raise InputError(
            Place(bridge.NAME),
            ": some dates have the day first and some the month; write them one way, "
            "or say which is right with ",
            *(Option("date_order", "dmy"), " or ", Option("date_order", "mdy")),
        )
    return max(found["order"], default=None)
