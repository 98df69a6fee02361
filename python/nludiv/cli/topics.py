"""`nludiv topics`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nludiv.cli import options, output
from nludiv.cli.options import Json, Logs, Report, SaveBad, Threads
from nludiv.selection.options import TOPIC_SETTINGS
from nludiv.tables.options import Reading


@options.reads
@options.flags(TOPIC_SETTINGS)
def topics(
    logs: Logs,
    reading: Reading,
    chosen: dict[str, Any],
    count: Annotated[
        int | None,
        typer.Option(help="Find this many topics.", show_default="by the size of the log, up to 100"),
    ] = None,
    intent: Annotated[
        str | None, typer.Option(help="Take only the requests of this intent, such as the fallback.")
    ] = None,
    out: Annotated[Path | None, typer.Option("--output", "-o", help="Write the topics to a table.")] = None,
    save_members: Annotated[
        Path | None, typer.Option(help="Write each utterance's topic to a table.")
    ] = None,
    report: Report = None,
    save_bad: SaveBad = None,
    force: options.Force = False,
    details: options.Details = False,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """Find what a log's requests are about.

    Example:
      nludiv topics log.csv --intent fallback
    """
    import polars as pl

    from nludiv.formats.sources import write_table
    from nludiv.selection import topic_results

    options.check_outputs(logs, [out, save_members, save_bad], [report], force=force)
    result = topic_results.topics(logs, count=count, intent=intent, threads=threads, **chosen, **reading)
    for table, path in ((result.topics, out), (result.members, save_members), (result.bad_rows, save_bad)):
        if path:
            write_table(table, path)
    if report:
        result.report(report)
    if json:
        return output.show_json({**result.summary, "table": result.topics})
    output.show_verdict(result.verdict)
    output.show_figures({"masked": result.summary["masked"]} if result.summary["masked"] else {})
    short = result.topics.select(
        "topic",
        "rows",
        "share",
        pl.col("terms").list.head(4).list.join(", "),
        example=pl.col("examples").list.first(),
    )
    output.show_table(short, "Topics", {"share": ".1%"}, None if details else 15, details)
    if not intent:
        same = options.as_arguments(logs, reading)
        output.show_next("Next, pick tests from the log:", f"select {same} --size 300 -o tests.xlsx")
