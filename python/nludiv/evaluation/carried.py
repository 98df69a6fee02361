"""The predictions that tests carry: the guesses of their log's model, and a candidate's answers."""

import polars as pl

from nludiv.evaluation.predictions import Predictions
from nludiv.sampling import progress
from nludiv.tables import cells
from nludiv.tables.vocabulary import meanings, side_of
from nludiv.testsets import calls, guesses
from nludiv.testsets.guesses import GUESSED, OTHER

NO_ANSWER = "(no answer)"
"""The intent of a call of the model that failed. It is wrong, whatever the test asks for."""


def has_guess(tests: pl.DataFrame) -> pl.Series:
    """Whether each test records what the log's model answered.

    A test taken out of a comparison does not, since only the design says whose answer is whose.
    """
    is_lost = calls.column(tests, OTHER + "slots").is_not_null() & (
        progress.is_candidate_first(tests) is None
    )
    return guesses.are_carried(tests) & ~is_lost


def are_wanted(tests: pl.DataFrame, header: list[str]) -> bool:
    """Whether to score tests by their own guesses when no predictions are given.

    A column of predictions in the same file takes priority, except in a comparison.
    """
    is_comparison = progress.is_candidate_first(tests) is not None
    return bool(has_guess(tests).any()) and (is_comparison or "predicted" not in map(side_of, header))


def damage(tests: pl.DataFrame) -> str | None:
    """Why a comparison no longer has the two answers that it was drawn with, if so."""
    if progress.is_candidate_first(tests) is None:
        return None
    names = ["intent", "slots", *(["calls"] if "calls" in tests else [])]
    if lost := [side + name for side in (GUESSED, OTHER) for name in names if side + name not in tests]:
        return f"the comparison has lost its column {lost[0]!r}"
    are_equal = pl.select(
        pl.all_horizontal(
            calls.column(tests, GUESSED + name).eq_missing(calls.column(tests, OTHER + name))
            for name in names
        )
    ).to_series()
    if not are_equal.any():
        return None
    return (
        f"tests whose two answers were edited, so that they no longer differ: {are_equal.sum():,}; put"
        f" back the columns that start with {GUESSED!r} and {OTHER!r}, and correct only the label"
    )


def predictions(tests: pl.DataFrame) -> list[Predictions]:
    """The guesses or, for a comparison, the candidate's answers and then those of the log."""
    sides, is_first = [guesses.labels(tests, GUESSED)], progress.is_candidate_first(tests)
    if is_first is not None:
        first, second = sides[0].with_columns(domain=pl.lit(None, pl.String)), guesses.labels(tests, OTHER)
        sides = [
            pl.DataFrame([one[name].zip_with(is_first, other[name]) for name in first.columns])
            for one, other in ((first, second), (second, first))
        ]
    elif names := [
        name
        for name in tests.columns
        if any(role == "confidence" and rank < rank.WEAK for role, _, rank in meanings(name, "utterances"))
    ]:
        sides = [sides[0].with_columns(confidence=cells.numbers(tests[names[0]]))]
    if "calls" in tests:
        sides = [side.with_columns(pl.col("intent").fill_null(NO_ANSWER)) for side in sides]
    return [Predictions(side.with_columns(is_carried=True), True, {}) for side in sides]
