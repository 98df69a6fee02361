"""The risk of a step in a log of tool calls. Signs in the step's request weigh more than the stand-in."""

import polars as pl

from nludiv.formats.messages import NO_CALL

STAND_IN = 0.15
"""The chance of a mistake where the stand-in alone is sure of one."""


def with_doubts(verdicts: pl.DataFrame, doubts: pl.DataFrame) -> pl.DataFrame:
    """Combine the stand-in's verdicts with the matching rows of `Steps.doubts`.

    A step's `kind` of failure becomes its strongest sign, if it has one.
    """
    chance = STAND_IN * (1 - (-verdicts["surprise"]).exp())
    return verdicts.with_columns(
        doubts["surprise"].fill_null(0) - (1 - chance).log(),
        kind=(2**32 - 1 - doubts["sign"].cast(pl.Int64)).cast(pl.UInt32).fill_null(verdicts["kind"]),
    )


def suggestions(intents: pl.Series, doubts: pl.DataFrame) -> pl.Series:
    """The tool that a step seems to have missed, or else the stand-in's intent if its tools were on offer."""
    unoffered = intents.str.split("+").list.set_difference(doubts["offered"].str.split("\n")).list.len()
    return doubts["missed_tool"].fill_null(
        intents.set((unoffered > 0).fill_null(False) & (intents != NO_CALL).fill_null(False), None)
    )
