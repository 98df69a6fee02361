"""`nludiv patterns`, `diversity` and `compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nludiv.base import runtime
from nludiv.base.settings import settings_of
from nludiv.cli import options, output
from nludiv.cli.options import Json, Logs, Report, SaveBad, Threads
from nludiv.masking import Masking
from nludiv.measures.defaults import DIVERSITY_ENCODER, PAPER_METHODS, SEEDS
from nludiv.selection.options import SETTINGS, Options
from nludiv.tables.options import Reading


@options.reads
@options.flags({name: SETTINGS[name] for name in ("top", "min_count")} | settings_of(Masking))
def patterns(
    logs: Logs,
    reading: Reading,
    chosen: dict[str, Any],
    out: Annotated[Path | None, typer.Option("--output", "-o", help="Write the patterns to a table.")] = None,
    save_bad: SaveBad = None,
    force: options.Force = False,
    details: options.Details = False,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """List a log's busiest patterns, such as `play <song>`.

    Example:
      nludiv patterns log.csv
    """
    from nludiv.formats.sources import write_table
    from nludiv.selection.patterns import pattern_table
    from nludiv.selection.pipeline import Pipeline

    options.check_outputs(logs, [out, save_bad], force=force)
    with runtime.using(threads):
        pipeline = Pipeline(Options.of({**chosen, **reading}))
        pool = pipeline.read(logs, keep_others=False)
        table = pattern_table(pool, pipeline.options)
    for written, path in ((table, out), (pipeline.reader.bad.table(), save_bad)):
        if path:
            write_table(written, path)
    summary = {
        "rows": pool.rows,
        "candidates": len(pool.candidates),
        "patterns": table.height,
        "coverage": float(table["share"].sum()),
    }
    if json:
        return output.show_json({**summary, "table": table})
    covered = f"{table.height:,} patterns make up {summary['coverage']:.1%} of the traffic."
    output.show_verdict([covered])
    output.show_figures({"rows": pool.rows, "different texts": len(pool.candidates)})
    if table.is_empty():
        return runtime.notice(f"no pattern has {pipeline.options.min_count:,} rows; --min-count lowers that")
    output.show_table(table.drop("example"), "Patterns", {"share": ".1%"}, None if details else 15, details)


@options.reads
@options.flags({"pooling": SETTINGS["pooling"]})
def diversity(
    tests: Annotated[list[str], typer.Argument(metavar="TESTS...", help="A test set.", show_default=False)],
    reading: Reading,
    chosen: dict[str, Any],
    encoder: Annotated[str, typer.Option(help=SETTINGS["encoder"].metadata["help"])] = DIVERSITY_ENCODER,
    mask: options.Mask = True,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """Measure how diverse a test set is. Higher is more diverse.

    WED with a sentence transformer agrees best with people's ratings of diversity.

    Example:
      nludiv diversity tests.xlsx --encoder hf:Xenova/all-MiniLM-L6-v2
    """
    from nludiv.measures import diversity

    result = diversity.diversity(tests, encoder=encoder, threads=threads, **chosen, **reading)
    figures = {name: getattr(result, name) for name in diversity.MEASURES} | {"groups": result.groups.height}
    if json:
        return output.show_json({**figures, "table": Masking(mask).table(result.groups)})
    output.show_verdict(
        [f"Two tests of one group are {result.wed:.3f} apart on average (WED). Higher is more diverse."]
    )
    output.show_figures({diversity.TITLES.get(name, name): value for name, value in figures.items()})


@options.reads
@options.flags(SETTINGS, but=("method", "keep", "exclude", "checked"))
def compare(
    logs: Logs,
    reading: Reading,
    chosen: dict[str, Any],
    method: Annotated[
        list[str] | None,
        typer.Option(help="A method to compare. Repeatable.", show_default="the paper's five"),
    ] = None,
    judge: Annotated[
        str | None, typer.Option(help="Measure WED with this encoder, and not with the one that picks.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many random selections to average.")] = SEEDS,
    report: Report = None,
    save_bad: SaveBad = None,
    force: options.Force = False,
    details: options.Details = False,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """Compare how diverse the picks of each selection method are.

    Example:
      nludiv compare log.csv --fraction 0.05
    """
    from nludiv.formats.sources import write_table
    from nludiv.measures import comparison
    from nludiv.measures.diversity import TITLES

    options.check_outputs(logs, [save_bad], [report], force=force)
    result = comparison.compare(
        logs, methods=method or PAPER_METHODS, judge=judge, seeds=seeds, threads=threads, **chosen, **reading
    )
    if save_bad:
        write_table(result.bad_rows, save_bad)
    if report:
        result.report(report)
    if json:
        return output.show_json(
            {**result.summary, "table": result.table, "scores": result.scores, "t_tests": result.t_tests}
        )
    output.show_verdict(result.verdict)
    output.show_figures(result.summary)
    styles = dict.fromkeys(TITLES.values(), "+.1f") | {"seconds": ".2f"}
    output.show_table(result.table.rename(TITLES), "Change over random, in per cent", styles)
    if details:
        p_values = result.t_tests.pivot("measure", index=["first", "second"], values="p")
        styles = dict.fromkeys(TITLES.values(), ".2g")
        output.show_table(p_values.rename(TITLES, strict=False), "p of a paired t-test across groups", styles)
