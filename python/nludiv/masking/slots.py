"""The slots that the user names, whose values are masked whatever they look like."""

import polars as pl

from nludiv import _core

SLOTS = pl.List(pl.Struct({"name": pl.String, "value": pl.String, "start": pl.Int32, "end": pl.Int32}))
"""The type of a column of slots."""


def _flat(utterances: pl.DataFrame) -> pl.DataFrame:
    return utterances["slots"].explode(empty_as_null=False, keep_nulls=False).struct.unnest()


def names_in(utterances: pl.DataFrame) -> list[str]:
    """The names of the slots."""
    return _flat(utterances)["name"].drop_nulls().unique().to_list()


def hidden_in(tests: pl.DataFrame) -> list[str]:
    """The names of the slots that were masked: in some test, their value is the slot's first stand-in."""
    stand_ins = {name: _core.masking.slot_stand_in(name).lower() for name in names_in(tests)}
    first = pl.col("name").replace_strict(stand_ins, default=None, return_dtype=pl.String)
    return _flat(tests).filter(pl.col("value").str.to_lowercase() == first)["name"].unique().sort().to_list()
