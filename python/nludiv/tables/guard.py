"""The one guard on outputs: nothing that a person made or changed is replaced.

A run claims each output before its long work. The claim is refused unless the file is new, empty, or an
untouched output of nludiv. `files.replacing` then asks `release` whether a claimed file is still as it was.

An output that was built on kept tests may be unedited and still hold people's reviews. Its receipt has a hash
of each reviewed test, and only a run that keeps them all again may replace it.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Part, Place
from nludiv.tables import receipts

Stamp = tuple[int, int, int] | None
"""What changes when a file is saved: its inode, size and time. None if there is no file."""


def stamp(path: Path) -> Stamp:
    """A file's present stamp."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


@dataclass(frozen=True)
class Kept:
    """The earlier tests that an output builds on."""

    files: Mapping[Path, Stamp] = field(default_factory=dict)
    """Each file, as it was before it was read."""
    reviews: frozenset[str] | None = frozenset()
    """Hashes (`words_for`) of the reviewed tests that the output keeps, or None until they are read."""
    has_all: bool = True
    """Whether the output keeps every reviewed test in the files."""

    @classmethod
    def of(cls, paths: Iterable[Path]) -> "Kept":
        """Files that are about to be read."""
        return cls({path.resolve(): stamp(path) for path in paths}, None)


def words_for(ids: Iterable[str]) -> frozenset[str]:
    """A short hash of each test id, for a receipt."""
    return frozenset(hashlib.sha256(id.encode()).hexdigest()[:10] for id in ids)


@dataclass(frozen=True)
class _Claim:
    stamp: Stamp
    reviews: frozenset[str] | None
    force: bool


_claims: ContextVar[dict[Path, _Claim]] = ContextVar("claims")


@contextmanager
def claiming() -> Iterator[None]:
    """A block in which claims are recorded. A nested block starts with the claims of the outer one."""
    token = _claims.set(dict(_claims.get({})))
    try:
        yield
    finally:
        _claims.reset(token)


def claim(path: Path, name: str, *, force: bool = False, kept: Kept | None = None) -> None:
    """Claim the output `name` at the resolved `path`, or raise an error if it must not be replaced.

    `kept` is given if the output is a test set.
    """
    # The command line claims its output before it has read the kept tests, so the claim is then made again.
    if (earlier := _claims.get().get(path)) and (earlier.reviews is not None or kept is None):
        return
    force = force or bool(earlier and earlier.force)
    if not path.parent.is_dir():
        raise InputError(Place(name), ": its folder does not exist")
    if path.exists() and not path.is_file():
        raise InputError(Place(name), ": is a folder" if path.is_dir() else ": is not a regular file")
    if not os.access(path.parent, os.W_OK):
        raise InputError(Place(name), ": its folder is read-only")
    before = kept.files[path] if kept and path in kept.files else stamp(path)
    held = _Claim(earlier.stamp if earlier else before, kept.reviews if kept else frozenset(), force)
    # If the file has changed since the first claim, `release` says so.
    if before and before == held.stamp and not force and (problem := _problem(path, kept)):
        keep: list[Part] = (
            []
            if kept is None or path in kept.files
            else ["build on its tests with ", Option("keep", name), ", "]
        )
        cures: list[Part] = ["write to another name, or replace it with ", Option("force", True)]
        raise InputError(Place(name), f": {problem}; ", *keep, *cures)
    _claims.get()[path] = held


def is_claimed(path: Path) -> bool:
    """Whether this run holds a claim on a file."""
    return path in _claims.get({})


def _problem(path: Path, kept: Kept | None) -> str | None:
    """Why a file that exists may not be replaced."""
    lost = "holds reviewed tests that this run does not keep"
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        return "is read-only"
    if not path.stat().st_size:
        return None
    if kept and path in kept.files:
        return None if kept.has_all else "holds reviewed tests that were not drawn again"
    if (earlier := receipts.find(path)) is None:
        return "may hold a person's work, because nludiv did not write it or it has been changed since"
    if kept and kept.reviews is None:
        return lost if earlier and not kept.files else None
    return None if earlier <= (kept.reviews or set() if kept else set()) else lost


def release(path: Path, name: str, draft: Path) -> None:
    """The last step before `draft` replaces `path`. A file that was not claimed gets no receipt."""
    if (held := _claims.get({}).get(path)) is None:
        return
    receipts.issue(draft, held.reviews or ())
    if stamp(path) not in (held.stamp, None):
        raise InputError(Place(name), ": was saved while nludiv ran, and is left as it is; run again")
    _claims.get()[path] = replace(held, stamp=stamp(draft))
