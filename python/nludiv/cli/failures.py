"""`nludiv failures`."""

from typing import Annotated, Any

import typer

from nludiv.cli import options, selection
from nludiv.cli.engagement import shared
from nludiv.failures.defaults import SIZE
from nludiv.selection.options import SETTINGS
from nludiv.tables.options import Reading


@shared.labels_turns
@options.reads
@options.flags(SETTINGS, but=("fraction", "size"))
def failures(
    logs: options.Logs,
    reading: Reading,
    labeller: shared.Labeller,
    chosen: dict[str, Any],
    out: selection.Output = None,
    format: selection.FormatName = None,
    report: options.Report = None,
    size: Annotated[int, typer.Option(help="Pick this many tests, counting any kept ones.")] = SIZE,
    save_bad: options.SaveBad = None,
    force: options.Force = False,
    details: options.Details = False,
    json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Pick tests from the requests that users had to repeat, or gave up on.

    Example:
      nludiv failures dialogues.csv --size 100 -o failures.xlsx
    """
    from nludiv.failures.selection import select_failures

    selection.check_selection_outputs(logs + labeller.files, chosen, out, format, [save_bad], [report], force)
    result = select_failures(
        logs,
        labeller.model,
        size=size,
        fallbacks=labeller.fallbacks,
        threads=threads,
        **chosen,
        **reading,
    )
    selection.finish_selection(result, out, format, report, reading, save_bad, json, details)
