"""The topic of a vector."""

import math
from collections.abc import Sequence


def topic(vector: Sequence[float], directions: Sequence[Sequence[float]], offsets: Sequence[float]) -> int:
    """The first topic whose direction has the highest product with the rounded vector, less its offset."""
    length = math.hypot(*vector)
    rounded = [round(value * 2048 / length) if length else 0 for value in vector]
    scores = [
        sum(value * weight for value, weight in zip(rounded, direction, strict=True)) - offset
        for direction, offset in zip(directions, offsets, strict=True)
    ]
    return scores.index(max(scores))
