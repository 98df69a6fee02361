"""Whether the tests and the predictions hold enough to compare their intents, slots and values."""

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option, some_of


def check_labels(tests: pl.DataFrame, rows: int, intent_only: bool, header: list[str]) -> None:
    if rows and tests.is_empty():
        raise InputError("every test is rejected, so there is nothing to evaluate")
    if not tests["intent"].count() and (intent_only or not tests["slots"].list.len().sum()):
        raise InputError(
            "the tests have no labels to compare predictions with; if a person's intents are in one of the"
            f" columns {some_of([repr(name) for name in header])}, name it with ",
            Option("columns", {"intent": "NAME"}),
        )


def compares_slots(tests: pl.DataFrame, have_slots: list[bool]) -> bool:
    """Whether slots count, given whether the model and any baseline predict them."""
    if not all(have_slots) and tests["slots"].list.len().sum():
        if any(have_slots):
            rich, poor = ("model", "baseline") if have_slots[0] else ("baseline", "model")
            raise InputError(
                f"the {rich} predicts slots and the {poor} none; to compare only intents, give ",
                Option("intent_only", True),
            )
        runtime.notice(
            "the predictions have no slots, so only intents are compared;"
            " if a file's column holds them, give ",
            Option("prediction_columns", {"slots": "NAME"}),
        )
    return all(have_slots)


def check_values(tests: pl.DataFrame, have_values: list[bool]) -> None:
    """Say if resolved values go unchecked, given whether the model and any baseline predict values."""
    if all(have_values):
        return
    slots = tests.select("text", "slots").explode("slots").unnest("slots")
    words = pl.col("text").str.slice("start", pl.col("end") - pl.col("start"))
    if not (resolved := slots.filter(words.str.to_lowercase() != pl.col("value").str.to_lowercase()).height):
        return
    if have_values == [False, True]:
        raise InputError(
            f"the tests have {resolved:,} resolved values, which the baseline must give and the model,"
            " with its spans alone, need not; give the model's slots a `value`, or compare only intents"
            " with ",
            Option("intent_only", True),
        )
    runtime.notice(
        "resolved values that are not checked, since the predictions are spans alone", count=resolved
    )
