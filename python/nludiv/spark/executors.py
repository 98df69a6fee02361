"""How an encoder gets to the executors, and how large a group they can take."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from pyspark import SparkContext, SparkFiles

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.encoders import Encoder, FastTextEncoder, LibraryEncoder, load_encoder, vectors_of
from nludiv.selection.methods.method import Method
from nludiv.tables.sheet import BATCH

_CORES = "spark.executor.cores"
_MEGABYTE = 1 << 20
_ANY_WORKER = 350 * _MEGABYTE
"""Python, its libraries, and the vectors of the commonest words."""


@dataclass(frozen=True)
class _Shipped:
    """A fastText file that Spark has put on each executor. It is unpickled as the encoder that maps it."""

    name: str
    pooling: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (self.name, self.pooling)


def _opened(name: str, pooling: str) -> Any:
    return load_encoder(Path(SparkFiles.get(name)), pooling=pooling)


def shipped(context: SparkContext, encoder: Encoder | None) -> Any:
    """What to broadcast for an encoder. A fastText file can be gigabytes, so it is sent as a file.

    Spark leaves such files on the workers. An encoder that nludiv trained holds words from a log, so it is
    sent in the broadcast instead.
    """
    if not (isinstance(encoder, FastTextEncoder | LibraryEncoder) and isinstance(encoder.origin, Path)):
        return encoder
    if isinstance(encoder, FastTextEncoder) and encoder.takes_tokens:
        return FastTextEncoder(encoder.to_bytes(), encoder.pooling)
    # Spark knows a file by its last name alone, and most models are called model.bin.
    identity = f"{encoder.origin} {encoder.origin.stat().st_mtime_ns}"
    name = hashlib.sha256(identity.encode()).hexdigest() + ".bin"
    link = Path(SparkFiles.getRootDirectory(), "nludiv", name)
    link.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(encoder.origin)
        context.addFile(link.as_uri())
    return _Shipped(name, encoder.pooling)


def _bytes(size: str) -> int:
    number, unit = re.findall(r"(\d+)([bkmgt]?)", size.lower())[0]
    return int(number) << 10 * "bkmgt".index(unit or "m")


def settings_of(context: SparkContext) -> dict[str, str]:
    """A session's settings. If a standalone cluster leaves `spark.executor.cores` unset, it is measured."""
    settings = dict(context.getConf().getAll())
    if settings["spark.master"].startswith("spark:") and _CORES not in settings:
        cores = context.parallelize([0], 1).map(lambda _: runtime.cores()).first()
        settings[_CORES] = str(min(cores, int(settings.get("spark.cores.max", cores))))
    return settings


def room(settings: Mapping[str, str]) -> tuple[int, list[str]]:
    """The bytes that a task's Python worker may use, and the settings that give it more."""
    master, heap = settings["spark.master"], _bytes(settings.get("spark.executor.memory", "1g"))
    cores, numbers = int(settings.get(_CORES, 1)), re.findall(r"\d+|\*", master)
    if master.startswith(("yarn", "k8s")):
        # The container is ended once Python outgrows the overhead. On Kubernetes, spark-submit raises the
        # factor to 0.4 for Python in cluster mode, and then it is among the settings.
        setting = "spark.executor.memoryOverhead"
        usual = settings.get("spark.kubernetes.memoryOverheadFactor") if master != "yarn" else None
        factor = float(settings.get(f"{setting}Factor", usual or 0.1))
        least = _bytes(settings.get("spark.executor.minMemoryOverhead", "384m"))
        memory, advice = _bytes(settings.get(setting, f"{max(int(factor * heap), least)}b")), [setting]
    elif master.partition("[")[0] == "local":
        # There is no executor, and so none of its settings holds. The JVM is left half of the machine.
        cores = runtime.cores() if "*" in numbers else int(numbers[0]) if numbers else 1
        memory, advice = _machine_memory() // 2, []
    else:
        # Nothing limits Python here, so assume that it has as much memory as the JVM's heap.
        if master.startswith("local-cluster") and _CORES not in settings:
            cores = int(numbers[1])
        memory, advice = heap, ["spark.executor.memory"]
    tasks = cores // float(settings.get("spark.task.cpus", 1))
    return int(memory / max(1, tasks)), [*advice, "spark.task.cpus"]


def _machine_memory() -> int:
    """The machine's memory in bytes. Windows lacks `sysconf`, and is assumed to have 16 GB."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 16 << 30


def cost(method: Method, encoder: Encoder | None, text_bytes: float) -> float:
    """The bytes that a worker needs for each candidate of a group, as benches/spark_scale.py checks."""
    dim = 0 if encoder is None else vectors_of(encoder, ["a"]).shape[1]
    is_sketched = isinstance(encoder, FastTextEncoder) and method.uses_sketch
    return float(300 + 3 * text_bytes + dim * (1.5 if is_sketched else 5.5))


def capacity(memory: int, each: float) -> int:
    """How many candidates of `each` bytes fit in a worker's `memory`. It is never less than one batch."""
    return max(BATCH, int((memory - _ANY_WORKER) / each))


def check_groups(
    settings: Mapping[str, str], planned: pl.DataFrame, each: float, largest_group: int | None
) -> None:
    """Refuse a plan with a group that is too large for a task, at `each` bytes a candidate."""
    memory, raisable = room(settings)
    limit = largest_group or capacity(memory, each)
    for group in planned.filter(pl.col("added") > 0).top_k(1, by="candidates").to_dicts():
        if group["candidates"] > limit:
            intent = group["intent"] or group["domain"] or "(none)"
            name = f"the pattern {group['frame']!r}" if group["frame"] else f"the tail of {intent!r}"
            needed = (_ANY_WORKER + each * group["candidates"]) / _MEGABYTE
            advice = f"raise {' or '.join(raisable)}, or largest_group if there is more room"
            raise InputError(
                f"{name} has {group['candidates']:,} candidates, and a task can take {limit:,}. "
                f"It needs about {needed:,.0f} MB; {'raise largest_group' if largest_group else advice}"
            )
