"""Finding the step of a log that answers each test of calls, where the two do not name the same dialogue."""

import polars as pl

from nludiv.dialogues.requests import Requests
from nludiv.dialogues.steps import STEP
from nludiv.evaluation import masked
from nludiv.testsets import calls
from nludiv.utterances.candidates import with_identity
from nludiv.utterances.schema import LABELS

_AT_ONCE = 2000


def rows_of(tests: pl.DataFrame, steps: pl.DataFrame, log: Requests) -> pl.Series:
    """For each test, the row of a step that has its words and its number in the turn, or null.

    The step must have the test's request, or stand in the same place of a file that has another name, or open
    its dialogue with the same tools as the test does. Of several, the one that has the most of these counts,
    and then the commonest answer.
    """
    ours = tests.select("key", calls.step_numbers(tests), *_signs(tests, calls.requests_of(tests)))
    ours = ours.with_row_index("test")
    raw = steps.select(LABELS).with_row_index("row").with_columns(calls.step_numbers(steps))
    keys = with_identity(pl.concat([raw, masked.masking_of(tests)(raw)])).unique(["row", "key"])
    keys = keys.join(ours, ["key", "step"], "semi").select("row", "key", "step")
    pairs = []
    # Requests are long, and many steps may have common words such as "yes".
    for some in keys.iter_slices(_AT_ONCE):
        rows = steps[some["row"]]
        requests = log.completed(rows.select(STEP))["request"]
        for spelling in (requests, masked.masking_of(tests).texts(requests)):
            theirs = some.with_columns(*_signs(rows, spelling), rows["calls"])
            for rank, sign in enumerate(("request", "place", "opening")):
                pairs.append(
                    ours.join(theirs, ["key", "step", sign]).select("test", "row", "calls", rank=rank)
                )
    if not pairs:
        return pl.repeat(None, tests.height, dtype=pl.UInt32, eager=True)
    found = (
        pl.concat(pairs).group_by("test", "row", "calls").agg(signs=(0.5 ** pl.col("rank").unique()).sum())
    )
    found = found.with_columns(times=pl.len().over("test", "signs", "calls"))
    best = found.sort(
        "signs", "times", "calls", "row", descending=[True, True, False, False], nulls_last=True
    )
    best = best.unique("test", keep="first")
    return ours.select("test").join(best, "test", "left", maintain_order="left")["row"]


def _signs(rows: pl.DataFrame, requests: pl.Series) -> list[pl.Series]:
    """Hashes of each row's `request`, its `place`, and its tools if it is an `opening`. Each may be null."""
    # A dialogue with no id is named after its file and its line.
    place = calls.column(rows, "dialogue_id").str.extract(r":([\d.]+)$") + " " + calls.column(rows, "turn")
    has_history = requests.str.contains('"role":"assistant"', literal=True).fill_null(True)
    tools = requests.str.json_path_match("$.tools").fill_null("").set(has_history, None)
    signs = {"request": requests, "place": place, "opening": tools}
    return [sign.hash().set(sign.is_null(), None).alias(name) for name, sign in signs.items()]
