"""The five statuses of a turn."""

LETTERS = "FCRAN"
"""A status's code is its position here."""

F, C, R, A, N = range(5)

_WORDS = (
    "fulfillment|fulfilment|fulfilled",
    "continuation|continued",
    "reformulation|reformulated",
    "abandonment|abandoned",
    "no request|no_request|no-request|none",
)
SPELLINGS = {
    spelling: letter
    for letter, words in zip(LETTERS, _WORDS, strict=True)
    for spelling in (letter.lower(), *words.split("|"))
}


def unknown(status: object) -> str:
    """The error message for an unknown status."""
    return f"unknown status {status!r}; use F, C, R, A or N"


NAMES = {"F": "fulfilled", "C": "continued", "R": "reformulated", "A": "abandoned", "N": "no request"}
"""What results call each status."""
