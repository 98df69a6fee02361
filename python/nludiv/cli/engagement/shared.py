"""The options that the engagement commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nludiv.base.errors import InputError
from nludiv.cli import help, options, remote
from nludiv.engagement.labellers import BUILT_IN, LABELLERS
from nludiv.tables.options import Reading

if TYPE_CHECKING:
    from nludiv.dialogues.turns import Dialogues
    from nludiv.engagement import labelling

Model = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="A model from `train`, in place of the built-in labeller.",
        rich_help_panel="Labeller",
    ),
]
Alpha = Annotated[
    float,
    typer.Option(
        help="How many turns a task may take before it counts as tiring.", rich_help_panel=help.RUNNING
    ),
]
Fallback = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PHRASE",
        help="What your assistant says when it does not understand. Repeatable.",
        rich_help_panel="Labeller",
    ),
]
Phrases = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="More phrases or another language for the built-in labeller. Repeatable.",
        rich_help_panel="Labeller",
    ),
]


@dataclass(frozen=True)
class Labeller:
    """The labeller that a command's flags name."""

    model: "labelling.Model"
    fallbacks: Sequence[str]
    files: list[str]
    """The saved model, if there is one, which no output may replace."""


def labeller(model: Model = None, fallback: Fallback = None, phrases: Phrases = None) -> Labeller:
    if not phrases:
        return Labeller(model, fallback or (), [model] if model and model not in LABELLERS else [])
    if model not in (None, BUILT_IN):
        raise InputError("--phrases is for the built-in labeller, and cannot go with --model")
    from nludiv.engagement import Rules

    return Labeller(Rules(phrases), fallback or (), [])


@remote.takes_judge
def _labeller_or_judge(
    judge: remote.Judged, model: Model = None, fallback: Fallback = None, phrases: Phrases = None
) -> Labeller:
    if judge and (model or phrases):
        raise typer.BadParameter("--judge is the labeller, so it takes no --model and no --phrases")
    return Labeller(judge, fallback or (), []) if judge else labeller(model, fallback, phrases)


labels_turns = options.group("labeller", _labeller_or_judge)
"""Gives a command the flags of a labeller or a judge, which reach it as its parameter `labeller`."""


def read(logs: list[str], reading: Reading, save_bad: Path | None, threads: int | None) -> "Dialogues":
    """Read the logs, and save their bad rows if that was asked for."""
    from nludiv.base import runtime
    from nludiv.dialogues.reading import load
    from nludiv.formats.sources import write_table

    with runtime.using(threads):
        dialogues = load(logs, **reading)
    if save_bad:
        write_table(dialogues.bad_rows, save_bad)
    return dialogues
