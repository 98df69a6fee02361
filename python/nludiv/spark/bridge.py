"""Between Spark's DataFrames and polars' tables."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl
import pyarrow as pa
from pyspark.errors import PySparkTypeError, UnsupportedOperationException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sf
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Place
from nludiv.formats import memory
from nludiv.tables.sheet import BATCH, Sheet

NAME = "the DataFrame"
_RETRIES = 10

T = TypeVar("T")
Tables = Iterable[pl.DataFrame]


def check(dataframe: Any) -> None:
    """Refuse anything but a finite DataFrame of a live, classic session, with columns that Arrow can hold."""
    if not isinstance(dataframe, DataFrame):
        kind = type(dataframe)
        raise InputError(f"nludiv.spark takes a Spark DataFrame, not a {kind.__module__}.{kind.__name__}")
    if not hasattr(dataframe.sparkSession, "sparkContext"):
        raise InputError(
            "nludiv.spark broadcasts its models, which Spark Connect cannot do; use a classic session"
        )
    if _has_stopped(dataframe.sparkSession):
        raise InputError(Place(NAME), " belongs to a session that has stopped")
    if dataframe.isStreaming:
        raise InputError(f"{NAME} is a stream; give it a batch at a time, as foreachBatch does")
    for name, count in Counter(dataframe.columns).most_common(1):
        if count > 1:
            raise InputError(f"{NAME} has {count} columns named {name!r}; drop or rename all but one")
    for column in dataframe.schema if not _converts(dataframe) else ():
        if not _converts(numbered(dataframe).select(f"c{dataframe.columns.index(column.name)}")):
            held = column.dataType.simpleString()
            problem = f": Arrow cannot hold {column.name!r}, of type {held}; drop it or cast it to a string"
            raise InputError(Place(NAME), problem)


def _converts(dataframe: DataFrame) -> bool:
    try:
        arrow_schema(dataframe)
    except (PySparkTypeError, UnsupportedOperationException):
        return False
    return True


def _has_stopped(session: SparkSession) -> bool:
    """PySpark has no public test for this. A context that has stopped drops its link to the JVM."""
    try:
        return not session.sparkContext.applicationId
    except AttributeError:
        return True


def on_driver(value: Any) -> Any:
    """An option's value, with any Spark DataFrame in it collected as an Arrow table."""
    if isinstance(value, DataFrame):
        check(value)
        return value.toArrow()
    return [on_driver(item) for item in value] if isinstance(value, list) else value


def numbered(dataframe: DataFrame) -> DataFrame:
    """Rename the columns to `c0`, `c1` and so on. Spark ignores case in a name, and trips over dots."""
    return dataframe.toDF(*(f"c{at}" for at in range(len(dataframe.columns))))


def signed(table: pl.DataFrame) -> pl.DataFrame:
    """Make unsigned columns signed for Spark. Keys keep their bits, and smaller integers become Int64."""
    return table.with_columns(
        pl.col(pl.UInt64).reinterpret(signed=True), pl.col(pl.UInt8, pl.UInt16, pl.UInt32).cast(pl.Int64)
    )


def unsigned(table: pl.DataFrame) -> pl.DataFrame:
    """A table whose keys are as they were before `signed`."""
    return table.with_columns(pl.col("^((pattern_|intent_)?key|__tools__)$").reinterpret(signed=False))


def key_order() -> Column:
    """What to sort by for the order that keys had before `signed`."""
    return sf.col("key").bitwiseXOR(-(2**63))


def retried(action: Callable[[], T]) -> T:
    """Run an action, and retry if Spark aborts a stage because its output is indeterminate.

    That happens when a lost task is rerun, since row numbers and batch sums depend on the order in which rows
    arrive. The final results do not, so anything already cached stays valid.
    """
    for _ in range(_RETRIES):
        try:
            return action()
        except Exception as error:
            if "stage with indeterminate output" not in str(error):
                raise
    return action()


def collected(dataframe: DataFrame) -> pl.DataFrame:
    """A small DataFrame on the driver."""
    # A new DataFrame each time, since Spark's plan for one remembers its failure.
    return unsigned(pl.DataFrame(retried(lambda: dataframe.select("*").toArrow())))


def arrow_schema(dataframe: DataFrame) -> pa.Schema:
    """Arrow's types for a DataFrame. No task runs."""
    return dataframe.limit(0).toArrow().schema


def empty(dataframe: DataFrame) -> pl.DataFrame:
    """A table with a DataFrame's columns and no rows."""
    return pl.DataFrame(arrow_schema(dataframe).empty_table())


def spark_schema(table: pl.DataFrame) -> StructType:
    """Spark's types for a table."""
    return from_arrow_schema(signed(table.clear()).to_arrow().schema, prefer_timestamp_ntz=True)


def distributed(session: SparkSession, table: pl.DataFrame) -> DataFrame:
    """A small table as a DataFrame."""
    return session.createDataFrame(signed(table).to_arrow(), spark_schema(table))


@dataclass(frozen=True)
class Step:
    """Work on tables, as a function of Arrow batches."""

    work: Callable[[Tables], Tables]
    takes: pa.Schema
    gives: pa.Schema

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        # The cast moves times from the session's zone to UTC.
        tables = (pl.DataFrame(batch.rename_columns(self.takes.names).cast(self.takes)) for batch in batches)
        for table in self.work(tables):
            arrow = signed(table.select(self.gives.names)).to_arrow()
            yield from arrow.cast(self.gives).to_batches(max_chunksize=10_000)


def gathered(tables: Tables, whole: str | None = None, size: int = BATCH) -> Iterator[pl.DataFrame]:
    """Regroup rows into tables of about `size`. Rows that are equal in the sorted `whole` stay together."""
    waiting: list[pl.DataFrame] = []
    rows = 0
    for table in filter(len, tables):
        last = table[whole][-1] if whole else None
        rows += table.height
        # The rows with the last value may go on in the next table.
        cut = table.height if last is None else table.height - int((table[str(whole)] == last).sum())
        if rows >= size and (cut or (waiting and waiting[-1][str(whole)][-1] != last)):
            yield pl.concat([*waiting, table[:cut]])
            waiting, table = [], table[cut:]
            rows = table.height
        if table.height:
            waiting.append(table)
    if waiting:
        yield pl.concat(waiting)


def sheet(table: pl.DataFrame) -> Sheet:
    """Some rows of a DataFrame, for a reader."""
    lines = pl.int_range(table.height, dtype=pl.UInt32, eager=True)
    return memory.checked(Sheet(NAME, table, lines, place="{name}", is_first=False, is_last=False))


def refuse(bad_rows: pl.DataFrame, skip_bad: bool) -> None:
    """Stop at a bad row. A DataFrame's rows have no numbers, so the message quotes it."""
    if bad_rows.height and not skip_bad:
        cause, row = bad_rows.select("cause", "row").row(0)
        raise InputError(
            Place(NAME),
            f": {cause}, in the row {row[:300]} (",
            Option("skip_bad", True),
            " passes over such rows)",
        )
