"""Numbers as verdicts spell them."""

import math


def counted(count: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "test"), counted(1200, "test")
    ('1 test', '1,200 tests')
    """
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def points(difference: float, low: float, high: float, sign: str = "") -> tuple[str, str, str]:
    """A difference of two shares and the ends of its interval, in percentage points.

    An end that is nearly 0 gets enough digits to show which side of 0 it is on.

    >>> points(0.0123, 0.00004, 0.0204)
    ('1.2', '0.004', '2.0')
    """
    usual = 1 if max(abs(low), abs(high)) >= 0.01 else 2

    def spelled(share: float) -> str:
        needed = -math.floor(math.log10(abs(100 * share))) if abs(share) > 1e-8 else 0
        return f"{100 * share:{sign}z.{max(usual, needed)}f}"

    return f"{100 * difference:{sign}z.{usual}f}", spelled(low), spelled(high)
