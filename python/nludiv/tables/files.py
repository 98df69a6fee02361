"""Finding, opening and replacing files."""

import errno
import glob
import gzip
import io
import os
import re
import secrets
import shutil
import signal
import sys
import threading
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.tables import guard

PathLike = str | os.PathLike[str]

BLOCK = 1 << 23
_LONGEST_WAIT = 60
"""The seconds to wait for a lock."""
STDIN = Path("<standard input>")
"""What the name `-` stands for."""
_NOT_DATA = re.compile(r"[._]|~\$|(readme|licen[cs]e|notice|citation|copying)($|\.)", re.IGNORECASE)


def _text(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise InputError(f"{path!r} is not the name of a file")
    return os.fsdecode(path)


def shown(path: PathLike) -> str:
    """A file's name for messages and tables, whatever the locale."""
    return os.fsencode(_text(path)).decode(errors="backslashreplace")


def suffix(path: Path) -> str:
    """The suffix that tells a file's format: lower case, and before any `.gz`."""
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]  # noqa: PTH122 - five times as fast


def ending(path: PathLike, endings: Collection[str]) -> str:
    """The longest of some endings that a file's name has before any `.gz`, or else an empty string."""
    name = _text(path).lower().removesuffix(".gz")
    return max(filter(name.endswith, endings), key=len, default="")


def expand(name: PathLike, endings: Collection[str]) -> list[Path]:
    """The files that a path, a folder or a glob stands for. In a folder, only those with the `endings`."""
    if name == "-":
        return [STDIN]
    with naming(name):
        path = in_home(name)
        if not os.fspath(name):
            raise InputError("the name of a file is empty")
        if path.exists():
            found = _data_files(path, endings, set()) if path.is_dir() else [path]
        elif matches := sorted(map(Path, glob.glob(str(path), recursive=True))):  # noqa: PTH207 - absolute
            seen: set[Path] = set()
            wanted = [match for match in matches if not _NOT_DATA.match(match.name)] or matches
            found = [file for match in wanted for file in _data_files(match, endings, seen)]
        else:
            raise InputError(Place(shown(name)), ": no such file or folder")
    if not found:
        raise InputError(
            Place(shown(name)), f": holds no file that nludiv reads ({', '.join(sorted(endings))})"
        )
    return found


def in_home(name: PathLike) -> Path:
    """A name with its `~` spelled out."""
    return Path(os.path.expanduser(_text(name)))  # noqa: PTH111 - pathlib raises for a name such as ~draft.csv


def _data_files(path: Path, endings: Collection[str], seen: set[Path]) -> list[Path]:
    """The data files at or under a path. `seen` keeps a folder from being read twice through links."""
    if not path.is_dir():
        return [path]
    if (real := path.resolve()) in seen:
        return []
    seen.add(real)
    entries = (path / name for name in sorted(os.listdir(path)) if not _NOT_DATA.match(name))  # noqa: PTH208
    wanted = (entry for entry in entries if ending(entry, endings) or entry.is_dir())
    return [file for entry in wanted for file in _data_files(entry, endings, seen)]


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Report what the operating system or gzip refuses as bad input."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(Place(shown(path)), f": {getattr(error, 'strerror', None) or error}") from None


def blocks(path: Path) -> Iterator[bytes]:
    """A file's contents in blocks, out of gzip if it is in it. A block ends with a line, if one ends soon."""
    with naming(path), nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as opened:
        raw = opened if isinstance(opened, io.BufferedReader) else io.BufferedReader(opened)  # type: ignore[type-var]
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        while block := file.read(BLOCK):
            yield block + file.readline(1 << 20)


def read_bytes(path: Path) -> bytes:
    """A whole file."""
    return b"".join(blocks(path))


def resolved(name: PathLike) -> Path:
    """The file that an output's name stands for."""
    with naming(name):
        return in_home(name).resolve()


def claim(name: PathLike, force: bool, kept: guard.Kept | None = None) -> None:
    """Claim an output file, or raise an error if it may hold a person's work. See `guard.claim`."""
    with naming(name):
        guard.claim(resolved(name), shown(name), force=force, kept=kept)


@contextmanager
def guarded(name: PathLike, force: bool) -> Iterator[None]:
    """A block in which one output is claimed, for a method that writes a result."""
    with guard.claiming():
        claim(name, force)
        yield


def _draft_prefix(path: Path) -> str:
    return f".{zlib.crc32(os.fsencode(path.name)):08x}-"


@contextmanager
def locked(name: PathLike) -> Iterator[None]:
    """Lock a file against other nludiv processes for the length of the block."""
    from filelock import SoftFileLock  # it leaves no file behind, and breaks the lock of a process that died

    path = resolved(name)
    with naming(name), SoftFileLock(path.with_name(f"{_draft_prefix(path)}lock"), _LONGEST_WAIT):
        yield


def remove_drafts(name: PathLike) -> None:
    """Remove the temporary files that a killed process left behind while it was replacing this file."""
    path = resolved(name)
    with naming(name):
        for draft in path.parent.glob(f"{_draft_prefix(path)}*.part"):
            draft.unlink(missing_ok=True)


@contextmanager
def replacing(name: PathLike) -> Iterator[BinaryIO]:
    """Write to a temporary file, which replaces `name` once it is complete. A `.gz` name is compressed."""
    with naming(name):
        path = resolved(name)
        if path.exists() and not path.is_file():
            raise InputError(Place(shown(name)), ": is not a regular file")
        draft = path.with_name(f"{_draft_prefix(path)}{secrets.token_hex(8)}.part")
        with _removed_at_the_end(draft):
            with draft.open("xb") as file:
                if path.exists():
                    _copy_rights(path, draft)
                if path.suffix.lower() == ".gz":
                    with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                        yield packed  # type: ignore[misc]
                else:
                    yield file
                file.flush()
                os.fsync(file.fileno())
            guard.release(path, shown(name), draft)
            try:
                draft.replace(path)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
                # A file that is mounted into a container can only be written in its place.
                shutil.copy2(draft, path)


def _copy_rights(path: Path, draft: Path) -> None:
    """Give a draft the file's mode, and its group and owner as far as the user may. Windows has neither."""
    old = path.stat()
    with suppress(OSError, AttributeError):
        os.chown(draft, -1, old.st_gid)
        os.chown(draft, old.st_uid, -1)
    shutil.copymode(path, draft)


@contextmanager
def _removed_at_the_end(draft: Path) -> Iterator[None]:
    """Remove a draft after the block, and also on SIGTERM and SIGHUP, which end Python with no `finally`."""

    def end(number: int, _: object) -> None:
        with suppress(OSError):
            draft.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    is_main = threading.current_thread() is threading.main_thread()
    unhandled = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, end)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
