"""How calls run: their threads, their progress, and their notices."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from itertools import islice
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

from nludiv.base.errors import check_whole
from nludiv.base.messages import Notice, Part

T = TypeVar("T")
Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]


@dataclass(frozen=True)
class Job:
    """What a Rust kernel is told about the call that it serves."""

    threads: int
    progress: Advance | None = None
    instruction_set: str | None = None

    def advance(self, amount: int) -> None:
        """Report work that Python did."""
        if self.progress:
            self.progress(amount)


_job: ContextVar[Job | None] = ContextVar("job", default=None)
display: ContextVar[Display | None] = ContextVar("display", default=None)
"""Draws the progress of each stage. Only the command line sets it."""


def cores() -> int:
    """The processors that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def job() -> Job:
    """The settings in force, for a kernel that reports no progress."""
    return _job.get() or Job(cores())


@contextmanager
def using(threads: int | None = None, instruction_set: str | None = None) -> Iterator[None]:
    """Cap the threads, or fix the instruction set, of every kernel inside the block."""
    outer = job()
    count = outer.threads if threads is None else min(check_whole("threads", threads, 1), 4 * cores())
    token = _job.set(Job(count, instruction_set=instruction_set or outer.instruction_set))
    try:
        yield
    finally:
        _job.reset(token)


@contextmanager
def stage(name: str, total: int | None = None) -> Iterator[Job]:
    """A piece of long work, with a progress bar where one is shown."""
    if show := display.get():
        with show(name, total) as advance:
            yield replace(job(), progress=advance)
    else:
        yield job()


def ahead(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, while a background thread already produces the next one.

    No thread is started if the job is limited to one thread, or to fewer than there are cores.
    """
    if job().threads < max(2, cores()):
        yield from items
        return
    wanted, made = SimpleQueue[bool](), SimpleQueue[tuple[list[T], BaseException | None]]()

    def make(source: Iterator[T]) -> None:
        while wanted.get():
            try:
                made.put((list(islice(source, 1)), None))
            except BaseException as error:
                made.put(([], error))

    # One thread makes them all, so that it reuses its memory. It is a daemon, so Ctrl-C does not wait for it.
    Thread(target=copy_context().run, args=[make, iter(items)], daemon=True).start()
    item: list[T] = []
    try:
        while True:
            wanted.put(True)
            yield from item
            item, error = made.get()
            if error:
                raise error
            if not item:
                return
    finally:
        wanted.put(False)


def notice(*parts: Part, count: int | None = None, first: Sequence[Part] = ()) -> None:
    """Log a warning for the user. It reaches standard error unless logging is set up.

    A notice about rows gives their `count` and the `first` of them, as a `Notice` holds them.
    """
    logging.getLogger("nludiv").warning(Notice(parts, count, tuple(first)))
