"""Whether a prediction is for the words of a test, which may be masked."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.masking import rows
from nludiv.utterances.candidates import ID, with_identity
from nludiv.utterances.schema import of_texts

TEST, ROW = "answered_test", "answering_row"
"""The columns of a test's position, and of the position of a prediction for it."""
KEYS = ("raw_key", "masked_key", "key_in_0_2")
"""A prediction's words as they are, as masking makes them, and as the masking of release 0.2 made them."""


def with_keys(predictions: pl.DataFrame, hidden: Sequence[str]) -> pl.DataFrame:
    """Predictions with the `KEYS` of their words. `hidden` has the slots whose values the tests hide."""
    keys = [_keys(predictions["text"])]
    for is_old in (False, True):
        masked = rows.utterances(predictions, hidden, Counter(), as_second_release=is_old)
        own = keys[0].clear(predictions.height)
        if masked is not None:
            own = own.scatter(masked["is_changed"].arg_true(), _keys(masked.filter("is_changed")["text"]))
        keys.append(own)
    return predictions.with_columns(own.alias(name) for own, name in zip(keys, KEYS, strict=True))


def _keys(texts: pl.Series) -> pl.Series:
    return with_identity(of_texts(texts))["key"]


def of_tests(tests: pl.DataFrame) -> pl.DataFrame:
    """Each `TEST` with the `key` of its words.

    If a person corrected a test's text, the key of the original text, which its id holds, is listed too.
    """
    keys = tests.select(TEST, "key")
    if "id" not in tests:
        return keys
    digits = pl.col("id").str.slice(1).str.decode("hex").bin.reinterpret(dtype=pl.UInt64, endianness="big")
    return pl.concat([keys, tests.filter(pl.col("id").str.contains(ID)).select(TEST, key=digits)]).unique()


def of_predictions(predictions: pl.DataFrame) -> pl.DataFrame:
    """Each `ROW` with every `key` that its words have."""
    return pl.concat([predictions.select(ROW, key=name).drop_nulls() for name in KEYS]).unique()


def pairs(tests: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """Every `TEST` and `ROW` that have the same words."""
    ours = of_tests(tests)
    has_key = pl.any_horizontal(pl.col(KEYS).is_in(ours["key"].implode()))
    theirs = of_predictions(predictions.select(ROW, *KEYS).filter(has_key))
    return ours.join(theirs, "key").select(TEST, ROW).unique()


def agreeing(paired: pl.DataFrame, tests: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """Those of some pairs whose words are the same, or whose prediction has no text."""
    both = paired.join(tests.select(TEST, masked_text="text"), TEST).join(
        predictions.select(ROW, "text"), ROW
    )
    is_plain = (both["text"] == "") | (both["text"] == both["masked_text"])
    rest = both.filter(~is_plain)
    their_keys = of_predictions(predictions.select(ROW, *KEYS).join(rest, ROW, "semi"))
    by_key = rest.join(of_tests(tests), TEST).join(their_keys, [ROW, "key"])
    # A value may have been masked only because of its slot's name, which the prediction may lack. So compare
    # the remaining texts while ignoring masked values.
    rest = rest.join(by_key, [TEST, ROW], "anti")
    aligned = rest.filter(_core.masking.same_but_for_stand_ins(rest, runtime.job())["is_same"])
    return pl.concat([one.select(TEST, ROW) for one in (both.filter(is_plain), by_key, aligned)]).unique()
