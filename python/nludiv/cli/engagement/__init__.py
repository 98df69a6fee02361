"""`nludiv engagement`."""

import typer

from nludiv.cli.engagement import learning, sampling, scoring, watching

app = typer.Typer(help="Score user engagement in dialogue logs.", no_args_is_help=True)
app.command("score")(scoring.score)
app.command("label")(scoring.label)
app.command("sample")(sampling.sample)
app.command("train")(learning.train)
app.command("test")(learning.cross_validate)
app.command("watch")(watching.watch)
