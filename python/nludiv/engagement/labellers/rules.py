"""The built-in labeller: what each signal weighs. `rust/core/src/engagement/signals.rs` finds them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import check_strings
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement import phrases as phrase_files
from nludiv.engagement.labellers import BUILT_IN
from nludiv.engagement.labellers.protocol import UNLABELLED, Labels

SIGNALS = {
    "handed_over": (8.0, "a person took over"),
    "fallback": (5.0, "the assistant did not understand"),
    "no_reply": (4.5, "no reply"),
    "tool_error": (3.5, "a tool call failed"),
    "tool_loop": (3.0, "a tool call loops"),
    "refusal": (3.0, "the assistant refuses"),
    "person": (3.5, "the user asks for a person"),
    "giving_up": (3.6, "the user gave up"),
    "correction": (2.8, "the user objects"),
    "complaint": (1.5, "the user complains"),
    "apology": (1.8, "the assistant admits a mistake"),
    "lacking": (2.7, "the reply lacks what was asked for"),
    "repeat": (2.6, "the user repeats the request"),
    "rewording": (1.5, "the user asks again in other words"),
    "same_reply": (2.5, "the assistant repeats itself"),
    "other_refusal": (2.5, "the assistant refuses something else"),
    "puzzled": (2.0, "the user is puzzled"),
    "left": (2.4, "the user left after trouble"),
    "objection": (1.2, "the user objects"),
    "negation": (0.5, "the user objects"),
    "doubt": (1.2, "the user doubts the reply"),
    "revision": (0.9, "the user wants it done again"),
    "first_answer": (0.5, ""),
    "next_is_no_question": (0.3, ""),
    "next_reply_longer": (0.3, ""),
    "next_reply_shorter": (-0.4, ""),
    "trouble_before": (0.4, ""),
    "no_next_request": (-0.4, ""),
    "praise": (-0.4, ""),
}
"""For each signal, what it adds to the log-odds that the reply was wrong, and its reason in words.

A failed turn shows the reason of its heaviest signal. Signals with an empty reason are only context, and
cannot fail a turn by themselves.
"""
PRIOR = -2.0
"""The log-odds where there is no signal. Users let many wrong replies pass."""
THRESHOLD = math.log(0.3 / 0.7)
"""A turn counts as failed at a probability of 0.3 or more, since most evidence of failure is weak."""
UNKNOWN_LANGUAGE = "the language is not known"

_OUTCOMES = {
    "no_request": "no request",
    "went_on": "the user went on before a reply",
    "asked_back": "the assistant asks back",
    "alternative": "the user wants an alternative",
    "answered": "answered",
}
SIGNAL_NAMES, _OUTCOME_NAMES = _core.engagement.reasons()
_REASONS = [
    *(SIGNALS[name][1] for name in SIGNAL_NAMES),
    *map(_OUTCOMES.get, _OUTCOME_NAMES),
    UNKNOWN_LANGUAGE,
]
WEIGHTS = (PRIOR, *(SIGNALS[name][0] for name in SIGNAL_NAMES), THRESHOLD)
_BATCH, _SHORT = 1 << 18, 200


def verdicts(
    dialogues: Dialogues,
    phrasebook: _core.engagement.Phrasebook,
    weights: Sequence[float] = WEIGHTS,
    job: runtime.Job | None = None,
) -> pl.DataFrame:
    """A row for each turn: the fields of Rust's `Verdict`, and `is_known` for its language."""
    prior, *signals, threshold = weights
    batches = dialogues.batches(_BATCH) if len(dialogues) else [dialogues]
    return pl.concat(
        phrasebook.label(_texts(batch), batch.offsets, (prior, signals, threshold), job or runtime.job())
        for batch in batches
    )


def _texts(dialogues: Dialogues) -> pl.DataFrame:
    marks = [
        dialogues.turns[name]
        for name in ("handed_over", "tool_error", "tool_loop")
        if name in dialogues.turns
    ]
    return dialogues.texts().with_columns(marks)


class Rules:
    """The built-in labeller, which needs no training. Pass one as `model` to give it more phrases.

    It leaves a dialogue unlabelled if it has no phrases for its language.

    Args:
        phrases: Phrase files, each of which adds a language or adds to one.
        fallbacks: What the assistant says when it does not understand.
    """

    name = BUILT_IN

    def __init__(
        self, phrases: str | PathLike[str] | Sequence[str | PathLike[str]] = (), fallbacks: Sequence[str] = ()
    ) -> None:
        self.fallbacks = check_strings("fallbacks", fallbacks)
        self.files = (phrases,) if isinstance(phrases, str | PathLike) else tuple(phrases)
        self.phrases = phrase_files.read(self.files, self.fallbacks)
        phrase_files.compiled(self.phrases)  # refuses a bad phrase before the log is read

    def label(self, dialogues: Dialogues) -> Labels:
        """Each turn's status, the signal that weighed most, and the probability that the reply was right."""
        if self.fallbacks:
            # The rules read only the start and the end of a long reply, and these phrases count anywhere.
            reply = pl.col("system")
            holds = reply.str.contains_any(list(self.fallbacks), ascii_case_insensitive=True) & (
                reply.str.len_bytes() > _SHORT
            )
            marked = dialogues.texts().select(pl.col("fallback") | holds.fill_null(False))
            dialogues = replace(dialogues, turns=dialogues.turns.with_columns(marked))
        with runtime.stage("Labelling", dialogues.turns.height) as job:
            found = verdicts(dialogues, phrase_files.compiled(self.phrases), job=job)
        is_known = found["is_known"].to_numpy()
        codes = np.where(is_known, found["reason"].to_numpy(), np.uint8(len(_REASONS) - 1))
        log_odds = found["log_odds"].to_numpy()
        return Labels(
            np.where(is_known, found["status"].to_numpy(), np.uint8(UNLABELLED)),
            pl.Series(_REASONS, dtype=pl.Categorical).gather(codes),
            {"p_response_success": np.where(is_known, 1 / (1 + np.exp(log_odds)), np.nan)},
        )
