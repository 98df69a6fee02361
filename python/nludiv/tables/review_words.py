"""What a person may write under `review`."""

TO_CHECK, OK, CORRECTED, REJECTED = "to check", "ok", "corrected", "rejected"
UNSURE = "unsure"
BOTH = "both"
"""In a comparison, it says that the label and the other answer are both right."""

_WORDS = {
    TO_CHECK: ("", TO_CHECK, "tocheck", "todo", "to do", "to review", "unchecked", "unreviewed", "pending"),
    UNSURE: (UNSURE, "not sure", "unclear", "maybe", "?", "??", "???"),
    OK: (
        *(OK, "okay", "presumed ok", "yes", "y", "x", "done", "checked", "reviewed", "verified", "confirmed"),
        *("correct", "good", "accept", "accepted", "approve", "approved", "true", "1", "✓", "✔", "✅", "👍"),
    ),
    BOTH: (BOTH, "both right", "either"),
    CORRECTED: (CORRECTED, "fixed", "changed", "edited"),
    REJECTED: (
        *(REJECTED, "reject", "no", "n", "junk", "spam", "garbage", "drop", "dropped", "delete", "deleted"),
        *("remove", "removed", "discard", "discarded", "exclude", "excluded", "❌", "👎"),
    ),
}
"""Ambiguous words such as `wrong`, `false` and `skip` are left out on purpose, so they cause an error."""

_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words}


def meaning_of(cell: str | None) -> str | None:
    """One of the words above, or None for a word that is not known."""
    word = " ".join((cell or "").lower().replace("_", " ").replace("-", " ").split())
    return _MEANINGS.get(word.rstrip(".!\ufe0f").removesuffix(".0"))


def is_rejection(cell: object) -> bool:
    """Whether a cell says that its test is rejected."""
    return isinstance(cell, str) and meaning_of(cell) == REJECTED
