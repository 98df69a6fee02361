"""Filling earlier reviews into a sample, where their requests are drawn again."""

import polars as pl

from nludiv.base import runtime
from nludiv.sampling import design
from nludiv.tables import guard
from nludiv.testsets import calls, guesses, states
from nludiv.testsets.refresh import Refresh
from nludiv.utterances.candidates import with_identity
from nludiv.utterances.schema import LABELS, stack

_REVIEWED = (*LABELS, "slot_roles", "calls", "also_right", "review")
"""The columns of a new test that an earlier review replaces."""


def _reviewed(earlier: Refresh) -> pl.DataFrame:
    """The kept tests that a person has worked on, with all their columns."""
    own = pl.concat([earlier.kept, earlier.rejected]).select("id", "key", *LABELS)
    tests = own.hstack(earlier.others.drop(own.columns, strict=False))
    if "review" not in tests:
        return tests.with_columns(review=pl.lit(states.OK))
    has_note = calls.column(tests, states.NOTE).is_not_null()
    return tests.filter((states.of(tests) != states.TO_CHECK) | states.says(tests, states.UNSURE) | has_note)


def _answers(tests: pl.DataFrame) -> pl.Series:
    """The answers that each test carries, in any order."""
    sides = [
        pl.concat_str(
            *(calls.column(tests, side + name).fill_null("") for name in ("intent", "slots")), separator="\0"
        )
        for side in (guesses.GUESSED, guesses.OTHER)
    ]
    return tests.select(answers=pl.concat_list(sides).list.sort().list.join("\0")).to_series()


def _pairs(tests: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Each `new` test that has an `old` one for the same request."""

    def described(table: pl.DataFrame, keys: pl.Series, name: str) -> pl.DataFrame:
        return table.select("id", _answers(table), key=keys, before=calls.histories(table)).with_row_index(
            name
        )

    ours = described(tests, with_identity(tests.select(LABELS))["key"], "new")
    theirs = described(old, with_identity(old.select(LABELS))["key"], "old")
    # A slot value that is not in the text, such as a date for "today", may be out of date. Such a review is
    # reused only if the test carries the same answers as before.
    spans = (
        old.select("text", "slots")
        .with_row_index("old")
        .explode("slots", empty_as_null=False)
        .unnest("slots")
    )
    words = pl.col("text").str.slice(pl.col("start"), pl.col("end") - pl.col("start"))
    bound = spans.filter((words != pl.col("value")).fill_null(True))["old"]
    theirs = theirs.with_columns(
        holds_anywhere=~pl.col("old").is_in(bound.implode()) & ~states.says(old, states.BOTH)
    )
    found = pl.concat(
        ours.join(theirs.drop(other), on)
        for on, other in ((["key", "before"], "id"), (["id", "before"], "key"))
    )
    found = found.with_columns(is_same=pl.col("answers") == pl.col("answers_right")).filter(
        pl.col("is_same") | pl.col("holds_anywhere")
    )
    return (
        found.sort("is_same", "old", descending=[True, False])
        .unique("new", keep="first")
        .select("new", "old")
    )


def filled_in(tests: pl.DataFrame, earlier: Refresh) -> pl.DataFrame:
    """A sample's tests. Those that were reviewed before have that review, and the person's own columns."""
    old = _reviewed(earlier)
    if old.is_empty():
        return tests
    pairs = _pairs(tests, old).sort("new")
    if left := old.height - pairs["old"].n_unique():
        runtime.notice(
            "reviewed tests that were not drawn again with their answers, and stay only in their own file",
            count=left,
        )
    ours = {*design.own_columns(old), "key", "id", "count", "frame", "group", *states.GUESSES}
    added = [
        name
        for name in old.columns
        if name not in (*tests.columns, *ours) and not name.startswith((guesses.GUESSED, guesses.OTHER))
    ]
    taken = old[pairs["old"]].select(pl.selectors.by_name(*_REVIEWED, *added, require_all=False))
    # The new sample may have a different guess, so work out again whether the label corrects it.
    is_plain = states.may_say_corrected(old, states.of(old))[pairs["old"]]
    reviewed = tests[pairs["new"]].with_columns(*taken).with_columns(taken["review"].set(is_plain, states.OK))
    is_corrected = states.may_say_corrected(reviewed, states.of(reviewed))
    reviewed = reviewed.with_columns(reviewed["review"].set(is_corrected, states.CORRECTED))
    order = pl.int_range(tests.height, eager=True).scatter(
        pairs["new"], tests.height + pl.int_range(pairs.height, eager=True)
    )
    return stack([tests, reviewed])[order]


def reviews_in(tests: pl.DataFrame, earlier: Refresh) -> frozenset[str]:
    """The earlier reviews that a sample reuses, as `guard.words_for` identifies them."""
    old = _reviewed(earlier)
    return guard.words_for(old["id"].gather(_pairs(tests, old)["old"])) if old.height else frozenset()
