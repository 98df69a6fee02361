"""The one place that decides what a sheet's columns mean."""

from dataclasses import replace

from nludiv.base.errors import InputError
from nludiv.roles import dialogues, utterances
from nludiv.roles.plan import KnownTests, ReadingPlan
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import Sheet


def resolve(sheet: Sheet, columns: Columns, tests: KnownTests | None = None) -> ReadingPlan:
    """The plan for a sheet, from its names, the user's choices and the purpose that it is read for.

    Every purpose sees the same roles. They differ only in which labels they take from a table that has both
    the true and the predicted ones. For predictions, `tests` says what the tests show about them.
    """
    if columns.purpose == "turns":
        return dialogues.plan(sheet, columns)
    tests = tests or KnownTests()
    # A table of tests may have come from dialogues and kept their columns.
    is_table = columns.purpose in ("tests", "copy") or tests.truth is not None
    as_turns = replace(columns, purpose="turns")
    # A table such as `session_id, query, response` can be read as requests or as turns. It must be read as
    # turns to be matched with tests that were picked from turns.
    place = {"dialogue_id", "turn"}
    needs_turns = place <= tests.columns and not place <= {*sheet.cells.columns}
    if not is_table and dialogues.are_in(sheet, as_turns, utterances.has_text(sheet, columns), needs_turns):
        return ReadingPlan("dialogues")
    plan = utterances.plan(sheet, columns, tests)
    keys = ("id", "source_id") if columns.purpose == "predictions" else ()
    if plan.text_from or plan.roles.keys() & {"text", "annotated", "tokens", *keys}:
        return plan
    if columns.purpose == "tests" and dialogues.are_in(sheet, as_turns, has_text=False):
        raise InputError(
            sheet.where(), ": is a log of dialogues, not a test set; pick tests from it with select or sample"
        )
    raise columns.error(sheet, "no column holds the text", "text")
