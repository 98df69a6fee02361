"""`nludiv engagement watch`."""

import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, Queue
from typing import TYPE_CHECKING, Annotated

import typer

from nludiv.base.errors import InputError
from nludiv.cli import options
from nludiv.cli.engagement import shared

if TYPE_CHECKING:
    from nludiv.engagement import Update

_READ, _QUEUED, _PATIENCE, _LONGEST_LINE = 1 << 16, 64, 0.1, 1 << 24


@options.group("labeller", shared.labeller)
def watch(
    labeller: shared.Labeller,
    idle: Annotated[
        str, typer.Option(metavar="TIME", help="Score a dialogue once it has been silent for this long.")
    ] = "5m",
    window: Annotated[int, typer.Option(help="The number of latest dialogues in the rolling score.")] = 1000,
    low_only: Annotated[
        bool, typer.Option("--low-only", help="Leave out the dialogues that went well.")
    ] = False,
    alpha: shared.Alpha = 1,
    mask: options.Mask = True,
    column: options.Column = None,
    encoding: options.Encoding = None,
    date_order: options.DateOrder = None,
    timezone: options.Timezone = None,
    threads: options.Threads = None,
) -> None:
    """Score live traffic as it arrives.

    It reads turns from standard input and writes scores to standard output, both as JSON Lines.
    The end of the input, SIGTERM and Ctrl-C score the dialogues that are still open.

    Example:
      tail -f turns.jsonl | nludiv engagement watch --low-only
    """
    with _stop_signals() as stop:
        from nludiv.engagement import Watcher

        watcher = Watcher(
            labeller.model,
            idle=idle,
            window=window,
            alpha=alpha,
            mask=mask,
            fallbacks=labeller.fallbacks,
            columns=options.columns(column),
            encoding=encoding,
            date_order=date_order,
            timezone=timezone,
            threads=threads,
        )
        for update in watcher.follow(_lines(sys.stdin.fileno(), stop)):
            _emit(update, low_only)
        if watcher.counts["bad_lines"] and not watcher.counts["ended"]:
            raise InputError("no line of the input could be read")


def _emit(update: "Update", low_only: bool) -> None:
    import polars as pl

    others = update.dialogues.filter(~pl.col("low_quality"), not low_only)
    for table in (others, update.low_quality.with_columns(low_quality=True)):
        sys.stdout.buffer.write(
            table.select(pl.lit("dialogue").alias("event"), pl.all()).write_ndjson().encode()
        )
    rolling = json.dumps({"event": "rolling", **update.rolling}, separators=(",", ":"))
    sys.stdout.buffer.write(rolling.encode() + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """A list that is empty until a signal asks to stop."""
    received: list[int] = []
    numbers = (signal.SIGTERM, signal.SIGINT)
    before = [signal.signal(number, lambda number, _: received.append(number)) for number in numbers]
    try:
        yield received
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def _lines(descriptor: int, stop: list[int]) -> Iterator[bytes]:
    """All the whole lines that have arrived, or none after a moment's wait.

    A thread reads, since Windows cannot wait on a pipe with a timeout.
    """
    blocks: Queue[bytes] = Queue(_QUEUED)

    def read() -> None:
        with suppress(OSError):
            while block := os.read(descriptor, _READ):
                blocks.put(block)
        blocks.put(b"")

    threading.Thread(target=read, daemon=True).start()
    rest, is_last = b"", False
    while not is_last:
        is_last, arrived = bool(stop), []
        with suppress(Empty):
            arrived.append(blocks.get(timeout=_PATIENCE))
            arrived += [blocks.get() for _ in range(blocks.qsize())]
        if arrived and not arrived[-1]:
            is_last, arrived = True, [*arrived, b"\n"]
        whole, end, rest = b"".join([rest, *arrived]).rpartition(b"\n")
        # An endless line is cut short, and so reported as bad when it ends.
        rest = rest[:_LONGEST_LINE]
        yield whole + end
