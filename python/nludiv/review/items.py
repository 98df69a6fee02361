"""What a session needs of the things under review."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol, Self

from nludiv.review.editors.editor import Cells

Changes = Mapping[int, Cells]
"""New cells, by the row of the file."""

_LONGEST_FACT = 200


class Items(Protocol):
    """One version of a file's tests or turns, in the order in which they are shown."""

    kind: str
    states: list[str]
    """The review state of each. A wrong guess is `corrected`."""

    def text(self, at: int) -> str:
        """What the user said."""

    def conclusion(self) -> str | None:
        """In a comparison, a sentence that names the better model, or "" until that is clear. Else None."""

    def view(self, at: int) -> dict[str, Any]:
        """What the page needs to show an item."""

    def decided(self, at: int, decision: Mapping[str, Any]) -> tuple[Self, Changes]:
        """The next version, and the cells that record the decision. This version stays as it is."""


def facts(row: Mapping[str, Any], hidden: Collection[str]) -> list[tuple[str, str]]:
    """The other filled cells of a row, cut short."""
    shown = (
        (name, f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else str(value))
        for name, value in row.items()
        if name not in hidden and value not in (None, "")
    )
    return [
        (name, text if len(text) <= _LONGEST_FACT else text[:_LONGEST_FACT] + "…") for name, text in shown
    ]
