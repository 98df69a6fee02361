"""The driver's side of one call: its steps, what it caches, and what its tasks report."""

import pickle
import secrets
from collections.abc import Callable
from functools import partial
from typing import Self

import polars as pl
from pyspark import StorageLevel, cloudpickle
from pyspark.sql import DataFrame, SparkSession

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Notice
from nludiv.masking import pseudonyms
from nludiv.spark import bridge, worker

_COALESCING = "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"


def _pickled(value: object) -> bytes:
    """Unlike a plain broadcast, cloudpickle can send an encoder that a notebook defined."""
    try:
        return bytes(cloudpickle.dumps(value))  # type: ignore[no-untyped-call]
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"the encoder or model must be picklable to reach the executors: {error}") from None


class Call:
    """A block that, on its way out, frees what it cached and passes on the tasks' notices."""

    def __init__(self, session: SparkSession) -> None:
        self.session = session
        self._reports = session.sparkContext.accumulator(worker.Reports(), worker.Merging())
        self._steps = 0
        self._cached: list[DataFrame] = []

    def __enter__(self) -> Self:
        self.session.sparkContext.setLocalProperty(worker.LISTENING, "true")
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.session.sparkContext.setLocalProperty(worker.LISTENING, "")
        for dataframe in reversed(self._cached):
            dataframe.unpersist()
        if kind is None:
            self._notify()

    def mapped(
        self, dataframe: DataFrame, work: Callable[[bridge.Tables], bridge.Tables], example: pl.DataFrame
    ) -> DataFrame:
        """Apply `work` to each partition. It must yield tables like `example`, and is broadcast once."""
        schema = bridge.spark_schema(example)
        gives = bridge.arrow_schema(self.session.createDataFrame([], schema))
        step, key = bridge.Step(work, bridge.arrow_schema(dataframe), gives), secrets.token_bytes(32)
        # Every executor must give an id the pseudonym that the driver would.
        environment = {pseudonyms.VARIABLE: pseudonyms.key()}
        shared = self.session.sparkContext.broadcast(worker.Sealed(_pickled((step, environment)), key))
        self._steps += 1
        return bridge.numbered(dataframe).mapInArrow(
            partial(worker.run, shared, key, self._reports, self._steps), schema
        )

    def stored(self, dataframe: DataFrame, level: StorageLevel = StorageLevel.DISK_ONLY) -> DataFrame:
        """A DataFrame that is computed now, and kept until the end of the block."""
        # Without this, Spark caches even ten rows in 200 partitions.
        settings = self.session.conf
        usual = settings.get(_COALESCING)
        settings.set(_COALESCING, "true")
        try:
            self._cached.append(dataframe.persist(level))
        finally:
            settings.set(_COALESCING, str(usual))
        bridge.retried(dataframe.count)
        self.check()
        return dataframe

    def result(self, dataframe: DataFrame) -> DataFrame:
        """A DataFrame that is computed now, and stays cached for the caller."""
        self.stored(dataframe, StorageLevel.MEMORY_AND_DISK_DESER)
        return self._cached.pop()

    def check(self) -> None:
        """Raise the `InputError` that stopped a task, if one did."""
        for _, report in sorted(self._reports.value.items()):
            for error in report.errors:
                raise error

    def _notify(self) -> None:
        """Notices with the same words become one, with the sum of their counts and one example."""
        alike: dict[object, list[Notice]] = {}
        for _, report in sorted(self._reports.value.items()):
            for notice in report.notices:
                alike.setdefault(repr(notice.parts), []).append(notice)
        for notices in alike.values():
            total = sum(notice.count or 0 for notice in notices)
            runtime.notice(*notices[0].parts, count=total or None, first=notices[0].first)
