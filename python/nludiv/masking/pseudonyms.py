"""Pseudonyms for ids. Different ids get different pseudonyms.

There are so few phone numbers that anyone could undo a plain hash of one by trying them all. So the hash has
a secret key, which stays on the user's machine.
"""

import os
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs
import polars as pl

from nludiv import _core
from nludiv.base import runtime

PREFIX, VARIABLE = "masked-", "NLUDIV_MASK_KEY"


def of(ids: pl.Series) -> pl.Series:
    """A pseudonym for each id."""
    letters = _core.masking.pseudonyms(ids.to_frame("id"), key().encode(), runtime.job())["id"]
    return (PREFIX + letters).alias(ids.name)


def key() -> str:
    """The key from the environment, or else the one that is made in the user's state folder."""
    try:
        path = platformdirs.user_state_path("nludiv", appauthor=False) / "mask-key"
    except RuntimeError:
        path = None
    return os.environ.get(VARIABLE) or (_stored(path) if path else _for_this_run("without a home folder"))


@cache
def _for_this_run(where: str) -> str:
    runtime.notice(f"cannot keep a key {where}, so masked ids will differ between runs; set {VARIABLE}")
    return secrets.token_hex(32)


@cache
def _stored(path: Path) -> str:
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                draft.write(secrets.token_hex(32))
                draft.flush()
                # Creating a hard link is atomic, so runs that start together agree on one key.
                path.hardlink_to(draft.name)
        return path.read_text().strip() or _for_this_run(f"in the empty file {path}")
    except OSError:
        return _for_this_run(f"in {path}")
