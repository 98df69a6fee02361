"""Review states: whether a person stands behind a test's labels.

A picked test has the log's guess as its label. The column `review` says what a person made of it, and the
columns of `GUESSES` keep the guess, so that a corrected label shows even if `review` was left alone.
"""

from collections.abc import Callable

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Part
from nludiv.formats.labels import calls_in
from nludiv.tables import cells
from nludiv.tables.review_words import BOTH as BOTH
from nludiv.tables.review_words import CORRECTED as CORRECTED
from nludiv.tables.review_words import OK as OK
from nludiv.tables.review_words import REJECTED as REJECTED
from nludiv.tables.review_words import TO_CHECK as TO_CHECK
from nludiv.tables.review_words import UNSURE as UNSURE
from nludiv.tables.review_words import meaning_of
from nludiv.testsets.labels import respelled
from nludiv.utterances.schema import free_name

CHECKED = (OK, CORRECTED)
NOTE = "review_note"
NO_SLOTS = "(none)"
LOG_HAS_SLOTS = "log_has_slots"
"""A column of the tests of failures, which is filled if any turn of their log has a slot."""

GUESSES = ("guessed_intent", "guessed_domain", "guessed_slots")
COLUMNS = ("review", *GUESSES)

SLOT = pl.element().struct["name"] + " = " + pl.element().struct["value"]
"""Spells each of a list of slots for people."""
# No slots is written as "(none)". Some formats drop empty cells, so an empty cell means that no guess was
# recorded.
_SLOTS = pl.col("slots").list.eval(SLOT).list.sort().list.join("; ").replace("", NO_SLOTS)


def of_word(cell: str | None) -> str | None:
    """The state that a cell of `review` stands for, or None for a word that is not known."""
    meaning = meaning_of(cell)
    return {UNSURE: TO_CHECK, BOTH: OK}.get(meaning or "", meaning)


def says(tests: pl.DataFrame, meaning: str) -> pl.Series:
    """Whether each test's `review` has this `meaning`. Use it for `UNSURE` and `BOTH`, which `of` hides."""
    if "review" not in tests:
        return _has(tests)
    words = cells.as_text(tests["review"]).fill_null("")
    return words.is_in([word for word in words.unique() if meaning_of(word) == meaning])


def may_say_corrected(tests: pl.DataFrame, states: pl.Series) -> pl.Series:
    """Whether `corrected` can replace each test's word, given its state. `both` says more, so it stays."""
    return (states == CORRECTED) & ~says(tests, BOTH)


def spelled_slots(tests: pl.DataFrame) -> pl.Series:
    """Each test's slots as a column of guesses has them."""
    return tests.select(_SLOTS).to_series()


def of(tests: pl.DataFrame, place: Callable[[int], Part] = lambda row: f"row {row + 1}") -> pl.Series:
    """The state of each test. `place` says where a row is, for the error about an unknown word."""
    if "review" not in tests.columns:
        return pl.repeat(OK, tests.height, eager=True).alias("review")
    words = cells.as_text(tests["review"]).fill_null("")
    meanings = words.replace_strict(
        {word: meaning_of(word) for word in words.unique()}, return_dtype=pl.String
    )
    for row in meanings.is_null().arg_true().head(1):
        raise InputError(
            place(row),
            f": `review` says {words[row][:60]!r}, which is not a review state; write {OK}, {CORRECTED},"
            f" {REJECTED}, {UNSURE} or {TO_CHECK} (or {BOTH}, in a comparison), or rename the column"
            " if it holds something else",
        )
    is_changed = _is_changed(tests, "intent") | _is_changed(tests, "domain") | _slots_changed(tests)
    is_changed |= calls_changed(tests)
    meanings = meanings.replace(BOTH, OK)
    return meanings.set(is_changed & meanings.is_in([TO_CHECK, OK]), CORRECTED).replace(UNSURE, TO_CHECK)


def _has(tests: pl.DataFrame, *names: str) -> pl.Series:
    """Whether each test has a value in any of some columns, which may be absent."""
    found = pl.repeat(False, tests.height, eager=True)
    for name in {*names} & {*tests.columns}:
        found |= tests[name].is_not_null()
    return found


def _is_changed(tests: pl.DataFrame, label: str) -> pl.Series:
    if (name := f"guessed_{label}") not in tests.columns:
        return _has(tests)
    now, guess = respelled(tests[label], cells.trimmed(tests[name]))
    # An empty guess means "no label" only in a row that nludiv picked. Emptying a label does not count as
    # correcting it.
    was_picked = _has(tests, *GUESSES) | is_from_dialogue(tests)
    return now.ne_missing(guess) & now.is_not_null() & was_picked


def _slots_changed(tests: pl.DataFrame) -> pl.Series:
    if "guessed_slots" not in tests.columns:
        return _has(tests)
    sides = spelled_slots(tests), cells.trimmed(tests["guessed_slots"])
    now, guess = (side.str.replace_all(r"\s+", "") for side in sides)
    return (now != guess).fill_null(False)


def calls_changed(tests: pl.DataFrame) -> pl.Series:
    """Whether each test's calls differ from the guessed ones. Marking an argument as free does not count."""
    if not {"calls", "guessed_calls"} <= {*tests.columns}:
        return _has(tests)
    now, guess = (calls_in(tests[name])["bare_calls"] for name in ("calls", "guessed_calls"))
    return now.ne_missing(guess) & now.is_not_null() & _has(tests, *GUESSES)


def is_relabelled(tests: pl.DataFrame) -> pl.Series:
    """Whether a person changed a test's intent or slots, and left its calls as they were guessed."""
    return (_is_changed(tests, "intent") | _slots_changed(tests)) & ~calls_changed(tests)


def as_picked(tests: pl.DataFrame, checked: bool) -> pl.DataFrame:
    """New tests with their state. Unless people `checked` the log's labels, those are kept as guesses too."""
    taken = {name for name in tests.columns if name.strip().lower().replace(" ", "_") in COLUMNS}
    tests = tests.rename({name: free_name(name, tests.columns) for name in taken})
    if checked:
        return tests.with_columns(review=pl.lit(OK))
    tests = with_guesses(tests.with_columns(review=pl.lit(TO_CHECK)), pl.lit(True))
    return tests.with_columns(guessed_calls="calls") if "calls" in tests else tests


def with_guesses(tests: pl.DataFrame, is_guess: pl.Expr | pl.Series) -> pl.DataFrame:
    """Tests with the columns of `GUESSES` that they lacked, which repeat the labels where `is_guess`."""
    guesses = zip(GUESSES, (pl.col("intent"), pl.col("domain"), _SLOTS), strict=True)
    return tests.with_columns(
        pl.when(is_guess).then(guess).alias(name) for name, guess in guesses if name not in tests
    )


def domains(tests: pl.DataFrame) -> pl.Series:
    """Each test's domain. It is null if a person corrected the intent but left the guessed domain."""
    if "guessed_domain" not in tests.columns:
        return tests["domain"]
    return tests["domain"].set(_is_changed(tests, "intent") & ~_is_changed(tests, "domain"), None)


def usual_domains(tests: pl.DataFrame) -> dict[str, str]:
    """Each intent's commonest domain."""
    pairs = tests.drop_nulls(["intent", "domain"]).group_by("intent", "domain").len()
    return dict(pairs.sort("len", "domain").select("intent", "domain").rows())


def usual_domain_of(intents: pl.Series, tests: pl.DataFrame) -> pl.Series:
    """For each of some intents, its commonest domain among the tests, or null if it has none there."""
    return intents.replace_strict(usual_domains(tests), default=None, return_dtype=pl.String)


def slots_unknown(tests: pl.DataFrame) -> pl.Series:
    """Whether each test lacks slots only because it is a failure from a log that records none."""
    is_failure = is_from_dialogue(tests)
    # Tests of release 0.2 lack the column, and only the guesses of the other failures show the log's slots.
    guesses = tests.get_column("guessed_slots", default=pl.Series(dtype=pl.String).clear(tests.height))
    has_guesses = bool((cells.as_text(guesses).filter(is_failure) != NO_SLOTS).any())
    return is_failure & (tests["slots"].list.len() == 0) & ~(_has(tests, LOG_HAS_SLOTS) | has_guesses)


def is_from_dialogue(tests: pl.DataFrame) -> pl.Series:
    """Whether each test is a request that failed in a dialogue, as `select_failures` makes them."""
    return _has(tests, "dialogue", "next_try") & ("guessed_intent" in tests.columns)
