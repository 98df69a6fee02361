"""Finding the step of a log that answers each test of calls, where the two do not name the same dialogue."""

import polars as pl

from nludiv.dialogues.requests import Requests
from nludiv.dialogues.steps import STEP
from nludiv.evaluation import words
from nludiv.evaluation.words import ROW, TEST
from nludiv.masking import Masking, slots
from nludiv.testsets import calls

_AT_ONCE = 2000


def pairs(tests: pl.DataFrame, steps: pl.DataFrame, log: Requests) -> pl.DataFrame:
    """For each `TEST`, the `ROW` of the step that answers it, if there is one.

    The step must have the test's words and step number, and at least one of these, strongest first: the same
    request, the same line and turn in a file of any name, or the same tools at the start of a dialogue. The
    step with the strongest evidence wins, and ties go to the commonest answer.
    """
    requests, masking = calls.requests_of(tests), Masking(mask_slots=slots.hidden_in(tests))
    ours = tests.select(TEST, "step", _places(tests), *_signs(requests)).filter(requests.is_not_null())
    placed = ours.join(steps.select(ROW, "step", _places(steps)), ["step", "place"]).select(TEST, ROW)
    found = [words.agreeing(placed, tests, steps).with_columns(weight=2)]
    ours = ours.join(words.of_tests(tests), TEST)
    keys = (
        words.of_predictions(steps).join(steps.select(ROW, "step"), ROW).join(ours, ["key", "step"], "semi")
    )
    # Requests are long, and many steps may have common words such as "yes".
    for some in keys.iter_slices(_AT_ONCE):
        raw = log.completed(steps[some[ROW]].select("text", "slots", STEP)).drop(STEP)
        for spelling in (raw, masking.table(raw)):
            theirs = some.with_columns(_signs(spelling["request"]))
            for sign, weight in (("request", 4), ("opening", 1)):
                found.append(ours.join(theirs, ["key", "step", sign]).select(TEST, ROW, weight=weight))
    each = (
        pl.concat(found)
        .unique()
        .group_by(TEST, ROW)
        .agg(pl.sum("weight"))
        .join(steps.select(ROW, "calls"), ROW)
    )
    each = each.with_columns(times=pl.len().over(TEST, "weight", "calls"))
    best = each.sort("weight", "times", "calls", ROW, descending=[True, True, False, False], nulls_last=True)
    return best.unique(TEST, keep="first").select(TEST, ROW)


def _places(rows: pl.DataFrame) -> pl.Series:
    """Each row's `place`, if it has one. A dialogue with no id is named after its file and its line."""
    line = calls.column(rows, "dialogue_id").str.extract(r":([\d.]+)$")
    return (line + " " + rows["turn"]).alias("place")


def _signs(requests: pl.Series) -> list[pl.Series]:
    """Hashes of each `request`, and of its tools if it is an `opening`. Each may be null."""
    has_history = requests.str.contains('"role":"assistant"', literal=True).fill_null(True)
    tools = requests.str.json_path_match("$.tools").fill_null("").set(has_history, None)
    signs = {"request": requests, "opening": tools}
    return [sign.hash().set(sign.is_null(), None).alias(name) for name, sign in signs.items()]
