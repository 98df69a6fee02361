"""`nludiv sample`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from nludiv.cli import options, remote, selection
from nludiv.cli.evaluation import load_model
from nludiv.samples.defaults import ASKED, SAMPLE_SETTINGS, SAMPLE_SIZE
from nludiv.tables.options import Reading


@options.reads
@remote.calls_models
@options.flags(SAMPLE_SETTINGS)
def sample(
    logs: options.Logs,
    reading: Reading,
    chosen: dict[str, Any],
    endpoints: remote.Endpoints,
    out: selection.Output = None,
    format: selection.FormatName = None,
    report: options.Report = None,
    size: Annotated[int, typer.Option(help="Draw this many tests.")] = SAMPLE_SIZE,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|URL|MODULE:FUNCTION",
            help="A new model, or its predictions. Draw only the requests that it answers differently.",
        ),
    ] = None,
    ask: Annotated[
        int | None,
        typer.Option(
            help="Send this many requests to the server or function of --against.", show_default=f"{ASKED:,}"
        ),
    ] = None,
    prediction_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="Like --column, but for the file of --against.",
            rich_help_panel="Reading",
        ),
    ] = None,
    save_bad: options.SaveBad = None,
    force: options.Force = False,
    details: options.Details = False,
    json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Draw a sample of a log's traffic, to learn how good production is or whether a new model is better.

    Examples:
      nludiv sample log.csv -o sample.xlsx
      nludiv sample log.csv --against new.csv -o versus.xlsx
    """
    from nludiv.samples.sample import sample

    candidate: Any = endpoints(against, None)[0] or against
    is_function = (
        isinstance(candidate, str)
        and re.fullmatch(r"[\w.]+:[\w.]+", candidate)
        and not Path(candidate).exists()
    )
    files = [candidate] if isinstance(candidate, str) and not is_function else []
    selection.check_selection_outputs([*logs, *files], chosen, out, format, [save_bad], [report], force)
    result = sample(
        logs,
        size=size,
        against=load_model(candidate) if is_function else candidate,
        ask=ask,
        prediction_columns=options.columns(prediction_column),
        threads=threads,
        **chosen,
        **reading,
    )
    selection.finish_selection(result, out, format, report, reading, save_bad, json, details)
