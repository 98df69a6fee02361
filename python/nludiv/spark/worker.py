"""Where every task starts on an executor. Polars must not load before `run` has sized its threads."""

import hashlib
import logging
import os
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any, NamedTuple

from pyspark import Accumulator, AccumulatorParam, TaskContext

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Notice

LISTENING = "nludiv.listening"
"""A Spark property that is set while the driver reads reports. It is unset if a result is recomputed."""


class Report(NamedTuple):
    """What a task has to say. It may quote the log, so it goes to the driver and not to Spark's log files."""

    notices: list[Notice]
    errors: list[InputError]


Reports = dict[tuple[int, int], Report]
"""By step and partition, so that a task which runs twice counts once."""


class Merging(AccumulatorParam[Reports]):
    def zero(self, value: Reports) -> Reports:
        return {}

    def addInPlace(self, value1: Reports, value2: Reports) -> Reports:
        value1.update(value2)
        return value1


class Sealed:
    """A pickle to broadcast, masked with a key that travels with the tasks.

    It may hold words of the log, and PySpark keeps each broadcast in a file that outlasts the session.
    """

    def __init__(self, data: bytes, key: bytes) -> None:
        self._data, self._value = _masked(data, key), None

    def opened(self, key: bytes) -> Any:
        """The value. A worker keeps a broadcast between tasks, so it unpickles this once."""
        if self._value is None:
            self._data, self._value = b"", pickle.loads(_masked(self._data, key))
        return self._value


def _masked(data: bytes, key: bytes) -> bytes:
    """XOR with SHAKE's stream for a key that is used once. Masking twice restores the data."""
    return (int.from_bytes(data) ^ int.from_bytes(hashlib.shake_128(key).digest(len(data)))).to_bytes(
        len(data)
    )


def run(
    shared: Any, key: bytes, reports: Accumulator[Reports], step: int, batches: Iterable[Any]
) -> Iterator[Any]:
    """Put Arrow batches through the broadcast `bridge.Step`, in its environment and on the task's cores."""
    task = TaskContext.get()
    assert task is not None
    os.environ["POLARS_MAX_THREADS"] = str(task.cpus())
    with _reporting() as report, runtime.using(task.cpus()):
        work, environment = shared.value.opened(key)
        os.environ.update(environment)
        yield from work(batches)
    # Spark reuses a worker only if it has read all its input.
    deque(batches, maxlen=0)
    if report.errors and not task.getLocalProperty(LISTENING):
        raise InputError("the log or the model has changed since the call; call again to see what is wrong")
    if any(report):
        reports.add({(step, task.partitionId()): report})


@contextmanager
def _reporting() -> Iterator[Report]:
    report, logger, handler = Report([], []), logging.getLogger("nludiv"), BufferingHandler(2**62)
    logger.addHandler(handler)
    propagated, logger.propagate = logger.propagate, False
    try:
        yield report
    except InputError as error:
        report.errors.append(error)
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagated
    report.notices.extend(record.msg for record in handler.buffer if isinstance(record.msg, Notice))
