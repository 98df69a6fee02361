"""Statuses from the users' own thumbs and ratings."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.dialogues.rows import STATUS
from nludiv.dialogues.statuses import C, F, N
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement import phrases
from nludiv.engagement.labellers.rules import verdicts

ORIGIN, REASON = "feedback", "the user's feedback"


def statuses(dialogues: Dialogues) -> NDArray[np.int8] | None:
    """The code of each turn's status by its feedback, or -1. None for a log without any.

    Feedback says whether the reply was right. The built-in labeller says whether the task then went on.
    """
    turns = dialogues.turns
    if turns.schema.get("feedback") != pl.Boolean or not turns["feedback"].count():
        return None
    holds = dialogues.holding(turns["feedback"].is_not_null().to_numpy())
    rated = dialogues.only(holds)
    found = verdicts(rated, phrases.compiled(phrases.read())).hstack(
        rated.turns.select("user", "system", "feedback")
    )
    goes_on = pl.Series(np.diff(rated.numbers, append=len(rated)) == 0) & found["system"].is_not_null()
    status = (
        pl.when(
            pl.col("feedback").is_null()
            | pl.col("feedback") & (pl.col("if_right") == N) & pl.col("user").is_not_null()
        )
        .then(-1)
        .when(~pl.col("feedback"))
        .then("if_wrong")
        .when(pl.col("if_right") == C, goes_on)
        .then(C)
        .otherwise(F)
    )
    codes = np.full(turns.height, -1, np.int8)
    codes[holds[dialogues.numbers]] = found.select(status).to_series().to_numpy()
    return codes


def as_labels(dialogues: Dialogues) -> Dialogues:
    """The dialogues with missing labels filled in from the users' feedback, for training or testing."""
    if (codes := statuses(dialogues)) is None:
        return dialogues
    rated = pl.Series(codes).cast(pl.UInt8, strict=False).cat.to(STATUS)
    return replace(dialogues, turns=dialogues.turns.with_columns(pl.col("label").fill_null(rated)))
