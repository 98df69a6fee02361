"""`nludiv engagement`."""

import typer

from nludiv.cli import help, options
from nludiv.cli.engagement import labelling, learning, sampling, scoring, watching

_HELP = """Score how well dialogues went for their users.

Example:
  nludiv engagement score dialogues.csv --by version
"""
_COMMANDS: dict[str, options.Command] = {
    "score": scoring.score,
    "sample": sampling.sample,
    "label": labelling.label,
    "train": learning.train,
    "test": learning.cross_validate,
    "watch": watching.watch,
}

app = typer.Typer(cls=help.Group, help=_HELP, no_args_is_help=True)
for _name, _command in _COMMANDS.items():
    app.command(_name, cls=help.Command)(_command)
