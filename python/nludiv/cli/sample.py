"""`nludiv sample`."""

from typing import Annotated, Any

import typer

from nludiv.cli import options, selection
from nludiv.selection.defaults import SAMPLE_SETTINGS, SAMPLE_SIZE
from nludiv.tables.options import Reading

app = typer.Typer()


@app.command()
@options.reads
@options.flags(SAMPLE_SETTINGS)
def sample(
    logs: options.Logs,
    reading: Reading,
    chosen: dict[str, Any],
    out: selection.Output = None,
    format: selection.FormatName = None,
    report: options.Report = None,
    size: Annotated[int, typer.Option(help="Draw this many tests in all, with the kept ones.")] = SAMPLE_SIZE,
    save_bad: options.SaveBad = None,
    force: options.Force = False,
    json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Draw a sample of a log's traffic, from which `evaluate` tells how good production is."""
    from nludiv.selection.sample import sample

    selection.check_selection_outputs(logs, chosen, out, format, [save_bad], [report], force)
    result = sample(logs, size=size, threads=threads, **chosen, **reading)
    selection.finish_selection(result, out, format, report, reading, save_bad, json)
