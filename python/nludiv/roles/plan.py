"""How a sheet is to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Shape = Literal["utterances", "dialogues", "turns", "conversations", "spans", "events"]
"""What a sheet's rows are.

A source of requests has "utterances", or else "dialogues" that must be read as turns first. A source of turns
has one of the others: a turn or a message in each row, lists of messages, spans, or Rasa's events.
"""


@dataclass(frozen=True)
class ReadingPlan:
    shape: Shape
    roles: Mapping[str, str] = field(default_factory=dict)
    """The column that plays each role."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """Those of the user's choices that hold for the sheet."""
    text_from: Mapping[str, str] = field(default_factory=dict)
    """The columns to read the text from, by role, if their marked slots must be dropped.

    For example, the text may have the true slots marked in it while the predictions are being read.
    """
    has_stored_labels: bool = False
    """Whether nludiv wrote the labels. They are then plain names, even if they look like JSON."""
    is_vouched_for: bool = False
    """Whether the table shows that its labels are people's, and not a model's guesses."""
    other_truths: tuple[str, ...] = ()
    """Columns that may hold the true intents in place of the one that was taken."""


@dataclass(frozen=True)
class KnownTests:
    """What the tests show about the predictions that are read for them."""

    intents: frozenset[str] = frozenset()
    """Their intents, in lower case."""
    columns: frozenset[str] = frozenset()
    truth: Mapping[str, str] | None = None
    """If the predictions stand in the tests' own file, the column that plays each role for the tests."""
    have_requests: bool = False
    """Whether every test has the whole request that its model was given."""
