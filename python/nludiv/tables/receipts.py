"""How a later run knows that a file is an output of nludiv that nobody has changed.

CSV and JSON Lines have no place for a mark, so it is kept outside the contents. A receipt is the SHA-256 of
what was written, and holds no text and no file name. It is stored twice. The copy in the user's state folder
still matches after the file is copied or checked out. The copy in an extended attribute of the file is still
there for another user or in a fresh container.

A file without a receipt counts as a person's work. If a receipt is lost, the next run refuses to replace the
file, and no data is lost.
"""

import hashlib
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

_ATTRIBUTE = "user.nludiv.receipt"
_NoHome = RuntimeError
"""What platformdirs raises for a user with no home folder, as in many containers."""


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _folder() -> Path:
    import platformdirs

    return platformdirs.user_state_path("nludiv", appauthor=False) / "receipts"


def issue(path: Path, origins: Collection[str]) -> None:
    """Record a file's contents as nludiv's own. `origins` are the hashes of the reviewed tests in it."""
    digest = _digest(path)
    receipt = " ".join([digest, *sorted(origins)]).encode()
    # Python has extended attributes only on Linux.
    with suppress(OSError, AttributeError):
        os.setxattr(path, _ATTRIBUTE, receipt)
    with suppress(OSError, _NoHome):
        _folder().mkdir(0o700, parents=True, exist_ok=True)
        (_folder() / digest).write_bytes(receipt)


def find(path: Path) -> set[str] | None:
    """The origins on the receipt for a file's present contents, or None if there is no such receipt."""
    digest = _digest(path)
    copies: list[Callable[[], bytes]] = [
        lambda: os.getxattr(path, _ATTRIBUTE),
        lambda: (_folder() / digest).read_bytes(),
    ]
    for read in copies:
        with suppress(OSError, AttributeError, _NoHome):
            words = read().decode(errors="replace").split()
            if words[:1] == [digest]:
                return set(words[1:])
    return None
