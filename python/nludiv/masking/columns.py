"""Masking a column of texts or ids, each cell by itself. Each function adds what it replaces to `counts`."""

from collections import Counter
from collections.abc import Collection, Iterable

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.arrays import as_texts
from nludiv.masking import pseudonyms
from nludiv.tables.cells import as_text

ROW_IDS = ("id", "source_id", "dialogue_id")

_NUMBER = r"^\s*-?[0-9]+(\.[0-9]+)*\s*$"

_NO_SERIAL = r"[^\w.-]|\d([.-]?\d){8}|\d\.\d+\.\d|[A-Z].{15}"
"""Matches an id that is more than a plain serial number such as `row-17`.

The signs are a character other than a letter, digit, `_`, `.` or `-`, nine digits, a number such as 1.2.3, or
a capital with 15 or more characters after it, as in an API key.
"""
_RANDOM = r"^(t[0-9a-f]{16}|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12})$"
"""Test ids and UUIDs. They are common and safe, so they skip the slower masking rules."""


def mask(texts: Iterable[str]) -> list[str]:
    """Texts with made-up identifiers in place of their own, as tests and reports have them.

    Within a text, equal identifiers get equal stand-ins, and different ones different stand-ins.

    >>> mask(["mail jo@acme.org or al@acme.org, or call (415) 867-5309 by 10:30"])
    ['mail name@example.com or name2@example.com, or call (202) 555-0100 by 10:30']
    """
    return _masked(pl.Series(as_texts(texts), dtype=pl.String), Counter())[0].to_list()


def _masked(
    cells: pl.Series, counts: Counter[str], are_labels: bool = False, spared: Collection[str] = ()
) -> tuple[pl.Series, pl.Series | None]:
    """The masked cells, and which of them held an identifier of a kind that is not `spared`.

    The second item is None if no cell changed.
    """
    new, found = _core.masking.mask_texts(cells.to_frame("text"), are_labels, runtime.job())
    if new is None:
        return cells, None
    counts.update({kind: count for kind, count in found if kind not in spared})
    bits = sum(1 << at for at, (kind, _) in enumerate(found) if kind not in spared)
    return new["text"].alias(cells.name), (new["kinds"] & bits) > 0


def texts(cells: pl.Series, counts: Counter[str], are_labels: bool = False) -> pl.Series:
    """A column of text. It keeps its type unless a cell changes."""
    new, changed = _masked(cells.cast(pl.String), counts, are_labels)
    return cells if changed is None else new


def ids(cells: pl.Series, counts: Counter[str], of_rows: bool = True) -> pl.Series:
    """Replace each id that holds an identifier, such as a phone number, with a pseudonym.

    Random strings such as UUIDs are kept. With `of_rows`, serial numbers are kept too. Without it, as for a
    column `customer_id`, a serial number may be replaced.
    """
    written = as_text(cells)
    is_safe = written.str.contains(_RANDOM)
    if of_rows:
        is_safe |= ~written.str.contains(_NO_SERIAL)
    if _core.masking.is_measure(cells.name):
        is_safe |= written.str.contains(_NUMBER)
    doubtful = written.filter(~is_safe).unique()
    changed = _masked(doubtful, counts, spared=["token", "number"] if of_rows else ["token"])[1]
    if changed is None or not changed.any():
        return cells
    return written.replace(doubtful.filter(changed), pseudonyms.of(doubtful.filter(changed)))
