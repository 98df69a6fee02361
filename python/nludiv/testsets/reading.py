"""Reading a test set: utterances, each with its review state."""

from collections.abc import Callable

import polars as pl

from nludiv.base import runtime
from nludiv.formats.sources import Source, tests_of
from nludiv.sampling import design
from nludiv.tables import cells
from nludiv.testsets import states
from nludiv.testsets.guesses import OTHER
from nludiv.utterances.conversion import Converted
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import free_name

_PRODIGY = {"accept": states.OK, "reject": states.REJECTED, "ignore": states.REJECTED}
"""What Prodigy's column `answer` says of a label."""


def with_review(done: Converted) -> pl.DataFrame:
    """A sheet's tests, each with a `review`. A file without that column is all checked.

    A cell stays as the person typed it, unless it is empty or the labels were changed.
    """
    tests, roles, sheet = done.table, done.plan.roles, done.sheet
    tests = tests.rename({name: free_name(name, tests.columns) for name in states.COLUMNS if name in tests})
    tests = tests.with_columns(
        cells.trimmed(done.given(role)).alias(role) for role in states.COLUMNS if role in roles
    )
    if "review" not in roles and "answer" in sheet.cells:
        answers = cells.trimmed(sheet.cells["answer"])
        if answers.is_in(list(_PRODIGY)).fill_null(False).all():
            tests = tests.with_columns(review=answers.replace(_PRODIGY))
    if not roles.keys() & {"slots", "annotated"} and not tests["slots"].list.len().sum():
        # Deleting the whole column of slots does not count as correcting them.
        tests = tests.drop("guessed_slots", strict=False)
    review = states.of(tests, lambda row: sheet.where(sheet.lines[row]))
    if roles.keys() & states.GUESSES:
        # Beside the rows of other files, a deleted column would look like a corrected label.
        tests = states.with_guesses(tests, review == states.TO_CHECK)
    if "review" in roles:
        is_corrected = states.may_say_corrected(tests, review)
        review = tests["review"].set(is_corrected, states.CORRECTED).fill_null(review)
    return tests.with_columns(review)


def _with_sample_names(tests: pl.DataFrame) -> pl.DataFrame:
    """If the tests are a sample, its own columns get their names back, however the header was retyped."""
    ours = (*design.COLUMNS, design.RANKED, *(OTHER + name for name in ("intent", "slots", "calls")))
    spellings = {name.strip().lower().replace(" ", "_"): name for name in tests.columns}
    renamed = tests.rename(
        {spellings[name]: name for name in ours if name in spellings and name not in tests}
    )
    return renamed if design.has_draws(renamed) else tests


def read_tests(
    source: Source, reader: UtteranceReader, finish: Callable[[Converted], pl.DataFrame] = with_review
) -> pl.DataFrame:
    """All tests of a source or of a `Selection`, the rejected ones too."""
    tests = _with_sample_names(reader.table(tests_of(source), finish))
    if empty := int((tests["text"] == "").sum()):
        runtime.notice("tests left out because their text is empty", count=empty)
        tests = tests.filter(pl.col("text") != "")
    # A JSON file's numbers and booleans come back typed, but these columns are always text.
    return tests.with_columns(cells.as_text(tests[name]) for name in states.COLUMNS if name in tests)
