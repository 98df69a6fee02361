"""The table of utterances: its columns, their usual names, and the user's columns beside them."""

from collections.abc import Collection, Sequence

import polars as pl

from nludiv.tables import cells
from nludiv.tables.vocabulary import Rank, meanings
from nludiv.utterances.annotation import SLOTS

SCHEMA = pl.Schema(
    {"text": pl.String(), "domain": pl.String(), "intent": pl.String(), "slots": SLOTS, "count": pl.Int64()}
)

OWN = (*SCHEMA, "id", "source_id", "calls")
"""The columns of a table of utterances that are not the user's."""
LABELS = ["text", "domain", "intent", "slots"]
"""The columns that say what an utterance is."""

WEIGHT = "__weight__"
CONFIDENCE = "__confidence__"
"""The column of each row's confidence. As a reader's `weight`, it asks for the log's confidences."""


def of_texts(texts: pl.Series) -> pl.DataFrame:
    """A table of utterances for texts that have no labels."""
    blanks: dict[str, object] = {"domain": None, "intent": None, "slots": [], "count": 1}
    return texts.to_frame("text").with_columns(
        pl.lit(v, SCHEMA[name]).alias(name) for name, v in blanks.items()
    )


def free_name(name: str, taken: Collection[str]) -> str:
    """A name for one of the user's columns that nludiv's own columns leave free."""
    while name in taken:
        name = f"source_{name}"
    return name


def _is_reserved(name: str) -> bool:
    return any(
        (role in OWN and rank == Rank.OWN) or (role in ("annotated", "tokens") and side == "plain")
        for role, side, rank in meanings(name, "utterances")
    )


def _own_name(name: str, taken: Collection[str]) -> str:
    """Put `source_` before a name until it is free, and would not be read back as one of nludiv's columns."""
    while name in taken or _is_reserved(name):
        name = f"source_{name}"
    return name


def stack(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Tables one below the other. A column whose type differs, other than between numbers, becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for table in tables:
        for name, dtype in table.schema.items():
            types.setdefault(name, set()).update([] if dtype == pl.Null else [dtype])
    mixed = {
        name for name, found in types.items() if len(found) > 1 and not all(t.is_numeric() for t in found)
    }
    even = [
        table.with_columns(cells.as_text(table[name]) for name in mixed & {*table.columns})
        for table in tables
    ]
    return pl.concat(even, how="diagonal_relaxed")


def carried_columns(table: pl.DataFrame, used: Collection[str]) -> dict[str, pl.Series]:
    """The columns that play no role, under names that cannot be taken for one."""
    names, own = set(table.columns) - set(used), {}
    for column in table:
        is_padding = column.dtype == pl.Object or (column.name.startswith("column_") and not column.count())
        if column.name not in used and not is_padding:
            names.remove(column.name)
            own[name := _own_name(column.name, names)] = column
            names.add(name)
    return own
