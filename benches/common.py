"""Timing, memory and tables for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHARED = Path(os.environ.get("NLUDIV_CORPORA", HERE.parent.parent / "shared"))
UTTERANCES = SHARED / "data" / "utterances"
WORK = Path(os.environ.get("NLUDIV_BENCH_WORK", HERE / "work"))


def unleash_numpy() -> None:
    """Some machines pin OpenBLAS to an old kernel.

    Call this before NumPy loads, so that peers run at full speed.
    """
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)


def best_of(work: Callable[[], object], budget: float = 1.5, most: int = 200) -> float:
    """The shortest time of as many runs as fit the budget.

    A pause lets the last library's threads stop spinning.
    """
    time.sleep(0.3)
    times: list[float] = []
    while not times or (sum(times) < budget * (4 if len(times) < 3 else 1) and len(times) < most):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


@dataclass(frozen=True)
class Cost:
    """What a process took. `resident` counts mapped files too, and `own` does not; both are peaks in GB."""

    seconds: float
    resident: float
    own: float
    cpu: float


def run(*arguments: object) -> Cost:
    """Run Python with some arguments. Memory is sampled from /proc, so this needs Linux."""
    started, peaks = time.perf_counter(), {"VmHWM": 0, "RssAnon": 0}
    before = os.times()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                name, _, value = line.partition(":")
                if name in peaks:
                    peaks[name] = max(peaks[name], int(value.split()[0]))
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    seconds, after = time.perf_counter() - started, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, *(peak * 1024 / 1e9 for peak in peaks.values()), cpu)


def command(*arguments: object, repeats: int = 1) -> Cost:
    """The median of some runs of the command line."""
    costs = sorted((run("-m", "nludiv", *arguments) for _ in range(repeats)), key=lambda cost: cost.seconds)
    return costs[repeats // 2]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def heading(title: str, columns: Sequence[str]) -> None:
    """Start a Markdown table."""
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
