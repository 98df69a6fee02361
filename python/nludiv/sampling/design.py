"""How a sample was drawn, as columns that survive a spreadsheet.

`share` is the part of the traffic that a row stands for, `chance` is how likely it was to be drawn, and
`draw`, such as "17 of 300 (kqzmp)", is its place in the order of drawing, the sample's size and its name. A
sample of requests also has the column `design`, which `ranking` describes.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.base.errors import InputError
from nludiv.tables import cells

COLUMNS = ("share", "chance", "draw")
RANKED = "design"

_DRAW = re.compile(r"(\d{1,9}) of (\d{1,9}) \(([a-z]+)\)")
_LETTERS = 5
_ROUNDING = 0.005
"""How far the sum of the shares may be from 1, since a spreadsheet may save fewer digits."""


class BrokenSampleError(InputError):
    """A sample is no longer the one that was drawn, so it gives no estimate."""


@dataclass(frozen=True)
class Design:
    """The rows of a sample in the order of drawing."""

    rows: NDArray[np.intp]
    """Where each stands in the table that was read."""
    shares: NDArray[np.float64]
    chances: NDArray[np.float64]
    name: str = ""
    known: NDArray[np.float64] | None = None
    """The values whose totals the shares were fitted to.

    With none, the sample is systematic: neighbours are alike.
    """

    @property
    def is_ranked(self) -> bool:
        """Whether the sample was drawn by priority. Its name then has six letters, not five as in 0.2."""
        return len(self.name) > _LETTERS


def name_of(drawn: Sequence[str], is_ranked: bool = False) -> str:
    """A sample's name, which is a short hash of all its ids, so that it reveals no single one."""
    digest = hashlib.sha256("\n".join(drawn).encode()).digest()
    return "".join(ascii_lowercase[byte % 26] for byte in digest[: _LETTERS + 1 if is_ranked else _LETTERS])


def columns(
    names: Sequence[str], counts: pl.Series, chances: pl.Series, is_ranked: bool = False
) -> pl.DataFrame:
    """The design of a sample whose rows are in the order of drawing. `counts` need only be in proportion."""
    name = name_of(names, is_ranked)
    draws = [f"{at} of {len(names)} ({name})" for at in range(1, len(names) + 1)]
    weights = counts.to_numpy() / chances.to_numpy()
    return pl.DataFrame({"share": weights / weights.sum(), "chance": chances, "draw": draws})


def has_draws(table: pl.DataFrame) -> bool:
    """Whether a table has the column `draw` as `columns` made it."""
    return table.schema.get("draw") == pl.String and table["draw"].str.contains(_DRAW.pattern).any()


def own_columns(table: pl.DataFrame) -> list[str]:
    """The columns of a table that hold a sample's design."""
    return [name for name in (*COLUMNS, RANKED) if name in table] if has_draws(table) else []


def is_sample(table: pl.DataFrame) -> bool:
    """Whether a table came from a sample, whole or not."""
    return has_draws(table) or {"share", "chance"} <= {*table.columns}


def read(table: pl.DataFrame) -> Design:
    """The design of a table with a row for each draw, in any order."""
    if lost := [name for name in COLUMNS if name not in table.columns]:
        raise BrokenSampleError(f"the sample has lost its column {' and '.join(map(repr, lost))}")
    places, name = _places(cells.trimmed(table["draw"]).to_list())
    order = np.argsort(places)
    shares, chances = (cells.numbers(table[column]).to_numpy()[order] for column in ("share", "chance"))
    is_sound = (shares >= 0) & (chances > 0) & (chances <= 1) & ((shares > 0) | (chances == 1))
    if not is_sound.all() or not abs(shares.sum() - 1) <= _ROUNDING:
        raise BrokenSampleError(
            "the sample's 'share' or 'chance' was changed or rounded: the shares must add up to 1, and each"
            " chance must be above 0 and at most 1"
        )
    return Design(order, shares / shares.sum(), chances, name)


def _places(draws: list[str | None]) -> tuple[list[int], str]:
    """Each row's place in the order of drawing, and the sample's name. Every place must be there once."""
    found = [match for draw in draws if (match := _DRAW.fullmatch(draw or ""))]
    samples = Counter((int(match[2]), match[3]) for match in found).most_common(1)
    if not samples:
        raise BrokenSampleError("the sample's column 'draw' was changed")
    size, name = samples[0][0]
    places = [int(match[1]) for match in found if match[3] == name and 1 <= int(match[1]) <= size]
    if added := len(draws) - len(set(places)):
        raise BrokenSampleError(
            f"rows that were added to the sample or copied in it: {added:,}; only drawn rows stand for"
            " traffic, so put the others in another file"
        )
    if len(places) < size:
        there = set(places)
        first = next(place for place in range(1, size + 1) if place not in there)
        raise BrokenSampleError(
            f"rows that were deleted from the sample: {size - len(places):,} (draw {first} is one); put them"
            " back, and reject those that are of no use"
        )
    return places, name
