"""The options that the engagement commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nludiv.base.errors import InputError
from nludiv.engagement.labellers import BUILT_IN, LABELLERS
from nludiv.tables.options import Reading

if TYPE_CHECKING:
    from nludiv.dialogues.turns import Dialogues
    from nludiv.engagement import labelling

Model = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A model from `train`, in place of the built-in labeller."),
]
Alpha = Annotated[float, typer.Option(help="The turns that a task may take before it tires the user.")]
Fallback = Annotated[
    list[str] | None,
    typer.Option(metavar="PHRASE", help="What your assistant says when it does not understand. Repeatable."),
]
Phrases = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE", help="More phrases or another language for the built-in labeller. Repeatable."
    ),
]


def labeller(model: str | None, phrases: list[Path] | None) -> "labelling.Model":
    """What the library takes as `model`."""
    if not phrases:
        return model
    if model not in (None, BUILT_IN):
        raise InputError("--phrases is for the built-in labeller, and cannot go with --model")
    from nludiv.engagement import Rules

    return Rules(phrases)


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


def inputs(logs: list[str], *others: str | Path | None) -> list[str]:
    """All the files that a command reads. A model may also be a labeller's name or a judge."""
    return logs + [
        str(path) for path in others if isinstance(path, str | Path) and path not in ("", *LABELLERS)
    ]
