"""The user engagement score of one run of statuses."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

from nludiv import _core
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.dialogues.statuses import LETTERS, SPELLINGS, unknown

RATES = ("score", "success_rate", "reform_rate", "fatigue", "efficiency_rate")


def check_alpha(alpha: object) -> float:
    """The number of turns that a task may take before it tires the user."""
    if not isinstance(alpha, Real) or not 0 <= float(alpha) < math.inf:
        raise InputError(Option("alpha"), f" must be a number of at least 0, not {alpha!r}")
    return float(alpha)


@dataclass(frozen=True)
class UEScore:
    """The user engagement score of one dialogue, and its parts. All are NaN if it holds no request."""

    score: float
    success_rate: float
    reform_rate: float
    fatigue: float
    efficiency_rate: float


def ue_score(statuses: str | Iterable[str], alpha: float = 1) -> UEScore:
    """Score one dialogue from its statuses, as letters or words in any case (Meng et al. 2021).

    A task ends at F or A. The paper does not cover unfinished tasks. Here they count as failed.

    >>> round(ue_score("RCFFFRA").score, 3)
    0.661
    """
    if isinstance(statuses, str):
        words = statuses.lower().replace("no request", "n").replace(",", " ").split()
        statuses = [part for word in words for part in (word if set(word) <= set("fcran") else [word])]
    codes = bytearray()
    for status in statuses:
        if (letter := SPELLINGS.get(str(status).strip().lower())) is None:
            raise InputError(unknown(status))
        codes.append(LETTERS.index(letter))
    return UEScore(*_core.engagement.rates(bytes(codes), check_alpha(alpha)))
