"""Reading the tests of an evaluation."""

from dataclasses import dataclass, replace

import polars as pl

from nludiv.base import runtime
from nludiv.base.messages import Option
from nludiv.formats.sources import Source
from nludiv.roles.utterances import unsettled
from nludiv.tables.columns import EVERY_ROLE, Columns
from nludiv.tables.options import Reading
from nludiv.tables.vocabulary import side_of
from nludiv.testsets.reading import read_tests, with_review
from nludiv.utterances.conversion import Converted
from nludiv.utterances.reading import UtteranceReader

ROW = "__row__"
"""A row's number in its source, which pairs tests with predictions that stand in the same file."""
LOGGED = "__logged__"
"""Whether a test is a row of what looks like a raw log: its intent has a confidence, and no review state."""


@dataclass(frozen=True)
class Tests:
    """The tests of an evaluation, and where they came from."""

    table: pl.DataFrame
    source: Source
    reading: Reading
    roles: dict[str, str]
    """The column of the source that played each role."""
    choices: dict[str, str]
    """Those of the user's choices of columns that held for the tests."""
    header: list[str]


def read(source: Source, reading: Reading, has_other_source: bool) -> Tests:
    """All tests, the rejected ones too.

    With `has_other_source`, a chosen column may be missing here, since it may be meant for the other source.
    """
    columns = Columns.of("tests", reading.get("columns"))
    reader = UtteranceReader(replace(columns, optional=EVERY_ROLE) if has_other_source else columns, reading)
    tests, rows = Tests(pl.DataFrame(), source, reading, {}, {}, []), 0

    def finish(done: Converted) -> pl.DataFrame:
        nonlocal rows
        if done.plan.other_truths and not tests.header:
            _doubt(done)
        tests.roles.update(done.plan.roles)
        tests.choices.update(done.plan.choices)
        tests.header[:] = done.sheet.cells.columns
        first, rows = rows, rows + done.table.height
        return with_review(done).with_columns(
            pl.int_range(first, rows).alias(ROW), pl.lit(_is_logged(done)).alias(LOGGED)
        )

    return replace(tests, table=read_tests(source, reader, finish))


def _doubt(done: Converted) -> None:
    """Handle a file with several columns that could hold the true intent.

    It is an error if one looks like a person's corrections. Otherwise a notice says which column is used.
    """
    taken, others = done.plan.roles["intent"], done.plan.other_truths
    corrected = [name for name in others if side_of(name) == "corrected"]
    is_stored_without_guesses = "guessed_intent" not in done.plan.roles and (
        done.plan.has_stored_labels or "review" in done.plan.roles
    )
    if corrected and not is_stored_without_guesses:
        raise unsettled(done.sheet, [taken, *corrected], "true", "columns")
    runtime.notice(
        f"the true intents are taken from {taken!r}; if they are in {others[0]!r}, give ",
        Option("columns", {"intent": others[0]}),
    )


def _is_logged(done: Converted) -> bool:
    """Whether the intents have a confidence, as a model's do, and nobody vouches for them."""
    if done.plan.is_vouched_for or "intent" not in done.plan.roles:
        return False
    if "confidence" in done.plan.roles:
        return done.given("confidence").count() > 0
    return "confidence" in done.answers and done.answers["confidence"].count() > 0
