"""A comparison under review. Each test has two answers, and the page does not say whose they are."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from nludiv.base.errors import InputError
from nludiv.evaluation.outcomes import Criteria, aligned, compare
from nludiv.review import calls
from nludiv.sampling import design, progress
from nludiv.testsets import guesses, states

_SIDES = {"first": guesses.GUESSED, "second": guesses.OTHER}
_UNSEEN, _UNSURE = "unseen", "unsure"

Verdict = int | str
"""1 if only the first answer is right, -1 if only the second is, else 0. Or `_UNSEEN` or `_UNSURE`."""


def answers(row: pl.DataFrame) -> list[dict[str, Any]]:
    """A test's two answers, for the page."""
    found = [guesses.labels(row, side).row(0, named=True) for side in _SIDES.values()]
    return [one | {"calls": one.get("calls") and calls.for_the_page(one["calls"])} for one in found]


def _are_right(tests: pl.DataFrame) -> list[pl.Series]:
    """Whether each of the two answers equals the label."""
    sides = [guesses.labels(tests, side).with_columns(is_carried=True) for side in _SIDES.values()]
    own = tests.drop("slot_roles", strict=False).with_columns(
        domain=pl.lit(None, pl.String), slots_unknown=False
    )
    own, *sides = aligned(own, sides, Criteria(True, None, ()))
    return [compare(own, side, True)["error"].is_null() | states.says(tests, states.BOTH) for side in sides]


def chosen(row: pl.DataFrame) -> list[bool]:
    """Which of a test's answers the reviewer took for right."""
    return [states.of(row)[0] in states.CHECKED and right[0] for right in _are_right(row)]


def verdicts(tests: pl.DataFrame) -> list[Verdict]:
    """What the reviews of some tests say."""
    (first, second), review = _are_right(tests), states.of(tests)
    gains = (first.cast(pl.Int8) - second.cast(pl.Int8)).set(review == states.REJECTED, 0)
    rows = zip(gains, review == states.TO_CHECK, states.says(tests, states.UNSURE), strict=True)
    return [_UNSURE if is_unsure else _UNSEEN if is_open else gain for gain, is_open, is_unsure in rows]


def conclusion(tests: pl.DataFrame, found: list[Verdict]) -> str:
    """A sentence once it is clear which model is better, and until then an empty text."""
    with suppress(design.BrokenSampleError):
        done = progress.Progress.of(tests, np.array([verdict == _UNSEEN for verdict in found]))
        assert done.ranking
        gains = np.array([np.nan if isinstance(found[at], str) else found[at] for at in done.design.rows])
        signs = 2 * done.ranking.rows["order"].to_numpy()[: len(gains)] - 1
        if better := done.reviews(gains * signs).better():
            winner = "the candidate" if better > 0 else "the log's model"
            return f"The answer is clear: {winner} is better. You may stop, or go on to learn by how much."
    return ""


def as_labels(row: pl.DataFrame, decision: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the reviewer's choice of an answer into a decision with that answer's labels.

    If both answers are right, the first becomes the label.
    """
    if decision["choice"] not in (*_SIDES, states.BOTH):
        raise InputError("a choice is the first answer, the second, or both")
    answer = guesses.labels(row, _SIDES.get(decision["choice"], guesses.GUESSED)).row(0, named=True)
    if answer["intent"] is None:
        raise InputError("that model gave no answer, so it cannot be right")
    if answer.get("calls") is None:
        return {**decision, "intent": answer["intent"], "slots": answer["slots"]}
    others = [row[guesses.OTHER + "calls"][0]] if decision["choice"] == states.BOTH else []
    return {**decision, "calls": answer["calls"], "also_right": [one for one in others if one]}
