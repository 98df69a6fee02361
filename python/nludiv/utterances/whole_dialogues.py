"""What a request's masking and its identity take from the rest of its dialogue."""

from collections.abc import Sequence

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.dialogues.requests import TURN
from nludiv.dialogues.steps import STEP
from nludiv.dialogues.turns import Dialogues
from nludiv.masking import Masking
from nludiv.masking.rows import LESSONS
from nludiv.utterances.schema import LABELS


def _requests(batches: Sequence[pl.DataFrame], dialogues: Dialogues) -> pl.DataFrame:
    """All requests of a log in their order, each with the number of its `dialogue`."""
    own = pl.selectors.by_name(*LABELS, TURN, STEP, require_all=False)
    table = pl.concat([batch.select(own) for batch in batches]).rename({STEP: "step"}, strict=False)
    return table.with_columns(dialogue=pl.Series(dialogues.numbers).gather(table[TURN]))


def lessons(batches: Sequence[pl.DataFrame], dialogues: Dialogues, masking: Masking) -> pl.Series:
    """For each turn of a log, the `LESSONS` of its dialogue. `batches` has the log's raw requests."""
    table, store = _requests(batches, dialogues), dialogues.steps.store if dialogues.steps else None
    masking.meet(table)
    found = _core.masking.dialogue_lessons(table, store, masking.mask_slots, runtime.job())["lessons"]
    every = pl.DataFrame({"dialogue": dialogues.numbers})
    of_each = pl.DataFrame({"dialogue": table["dialogue"].unique(maintain_order=True), LESSONS: found})
    return every.join(of_each, "dialogue", "left", maintain_order="left")[LESSONS]


def situations(batches: Sequence[pl.DataFrame], dialogues: Dialogues, masking: Masking) -> pl.Series:
    """For each request in `batches`, a stable hash of its labels and of the dialogue up to it."""
    table, store = _requests(batches, dialogues), dialogues.steps.store if dialogues.steps else None
    if not store:
        table = table.with_columns(before=_said_before(dialogues).gather(table[TURN]))
    hidden = masking.mask_slots if masking.mask else None
    return _core.masking.situation_hashes(table, store, hidden, runtime.job())["situation"]


def _said_before(dialogues: Dialogues) -> pl.Series:
    """For each turn, what the assistant said since the user's last words."""
    turns = dialogues.turns.select(
        "system", dialogue=dialogues.numbers, asked=pl.col("user").is_not_null().cum_sum()
    )
    replies = turns.group_by("dialogue", "asked").agg(before=pl.col("system").str.join("\n"))
    earlier = turns.select("dialogue", pl.col("asked") - 1)
    return earlier.join(replies, ["dialogue", "asked"], "left", maintain_order="left")["before"]
