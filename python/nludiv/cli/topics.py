"""`nludiv topics`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nludiv.cli import options, output
from nludiv.cli.options import Json, Logs, Report, SaveBad, Threads
from nludiv.selection.options import TOPIC_SETTINGS
from nludiv.tables.options import Reading

app = typer.Typer()


@app.command()
@options.reads
@options.flags(TOPIC_SETTINGS)
def topics(
    logs: Logs,
    reading: Reading,
    chosen: dict[str, Any],
    count: Annotated[
        int | None, typer.Option(help="How many topics.", show_default="by the size of the log, up to 100")
    ] = None,
    intent: Annotated[
        str | None, typer.Option(help="Take only this intent's rows, such as the fallback's.")
    ] = None,
    out: Annotated[Path | None, typer.Option("--output", "-o", help="Write the topics to a table.")] = None,
    save_members: Annotated[
        Path | None, typer.Option(help="Write each utterance's topic to a table.")
    ] = None,
    report: Report = None,
    save_bad: SaveBad = None,
    force: options.Force = False,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """Find what a log's requests are about, or those of one intent."""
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
    output.show_figures({name: value for name, value in result.summary.items() if value != {}})
    short = result.topics.select(
        "topic",
        "rows",
        "share",
        pl.col("terms").list.head(4).list.join(", "),
        example=pl.col("examples").list.first(),
    )
    output.show_table(short, "Topics", {"share": ".1%"}, most=10 if out else None)
