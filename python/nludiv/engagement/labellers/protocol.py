"""What a labeller takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.dialogues.statuses import LETTERS, A, C, F
from nludiv.dialogues.turns import Dialogues

UNLABELLED = len(LETTERS)
"""The code of a turn that a labeller cannot judge. It is counted, and its dialogue gets no score."""


@dataclass(frozen=True)
class Labels:
    """A labeller's answer, with an entry for each turn."""

    statuses: NDArray[np.uint8]
    """The codes of `dialogues.statuses`, or `UNLABELLED`."""
    reasons: pl.Series | None = None
    """Why each turn has its status, or none, as strings or an enum."""
    probabilities: Mapping[str, NDArray[np.floating]] = field(default_factory=dict)
    """Columns for `label` to add, such as `p_response_success`. NaN stands for unknown."""
    no_request: NDArray[np.bool_] | None = None
    """For a model that was not trained on N: the turns that got N from the built-in labeller."""
    suspects: NDArray[np.uint8] | None = None
    """A second set of statuses, made with the threshold for finding failures and not that for scoring."""

    @property
    def for_finding(self) -> NDArray[np.uint8]:
        """The statuses that find failures best."""
        return self.statuses if self.suspects is None else self.suspects


def probability_columns(p: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """`Labels.probabilities`, from a column for each status: `p_F` to `p_N`, and the two binary views."""
    views = {"p_response_success": p[:, F] + p[:, C], "p_task_completion": p[:, F] + p[:, A]}
    return {f"p_{letter}": p[:, code] for code, letter in enumerate(LETTERS)} | views


@runtime_checkable
class Labeller(Protocol):
    """Gives each turn of some dialogues a status. It must be picklable, to reach Spark's executors."""

    @property
    def name(self) -> str:
        """What `status_from` calls it."""

    def label(self, dialogues: Dialogues) -> Labels:
        """Judge the turns by `dialogues.texts()`, and never by the log's own labels."""
