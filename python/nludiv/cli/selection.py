"""`nludiv patterns`, `select`, `diversity` and `compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nludiv.base import runtime
from nludiv.base.settings import settings_of
from nludiv.cli import options, output
from nludiv.cli.options import Json, Logs, Report, SaveBad, Threads
from nludiv.masking import Masking
from nludiv.measures.defaults import DIVERSITY_ENCODER, PAPER_METHODS, SEEDS
from nludiv.selection.options import SETTINGS, Options
from nludiv.tables.options import Reading

if TYPE_CHECKING:
    from nludiv.selection.results import Selection

app = typer.Typer()

Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        help="Write the tests: .jsonl, .json, .csv, .tsv, .parquet, .xlsx, .yml, .conll or .clu.json.",
    ),
]
FormatName = Annotated[
    str | None, typer.Option(help="The output's format, whatever its name: rasa, conll, clu, csv, ...")
]


def _check_share(chosen: dict[str, Any]) -> None:
    if {"fraction", "size"} <= chosen.keys():
        raise typer.BadParameter("give either --fraction or --size")


@app.command()
@options.reads
@options.flags({name: SETTINGS[name] for name in ("top", "min_count")} | settings_of(Masking))
def patterns(
    logs: Logs,
    reading: Reading,
    chosen: dict[str, Any],
    out: Annotated[Path | None, typer.Option("--output", "-o", help="Write the patterns to a table.")] = None,
    save_bad: SaveBad = None,
    force: options.Force = False,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """List a log's high-traffic patterns."""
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
    output.show_figures(summary, {"coverage": ".1%"})
    if table.is_empty():
        return runtime.notice(f"no pattern has {pipeline.options.min_count:,} rows; --min-count lowers that")
    output.show_table(table.drop("example"), "Patterns", {"share": ".1%"}, most=10 if out else None)


@app.command()
@options.reads
@options.flags(SETTINGS)
def select(
    logs: Logs,
    reading: Reading,
    chosen: dict[str, Any],
    out: Output = None,
    format: FormatName = None,
    report: Report = None,
    save_conflicts: Annotated[
        Path | None, typer.Option(help="Write the overruled labellings to a table.")
    ] = None,
    save_encoder: Annotated[
        Path | None, typer.Option(help="Save the trained encoder as a .bin file.", rich_help_panel="Picking")
    ] = None,
    save_bad: SaveBad = None,
    force: options.Force = False,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """Pick a small, diverse test set from a log."""
    from nludiv.formats.sources import write_table
    from nludiv.selection.select import select

    _check_share(chosen)
    check_selection_outputs(
        logs, chosen, out, format, [save_bad, save_conflicts], [report, save_encoder], force
    )
    result = select(logs, save_encoder=save_encoder, threads=threads, **chosen, **reading)
    if save_conflicts:
        write_table(result.conflicts, save_conflicts)
    finish_selection(result, out, format, report, reading, save_bad, json)


def check_selection_outputs(
    logs: list[str],
    chosen: dict[str, Any],
    out: Path | None,
    format: str | None,
    tables: list[Path | None],
    others: list[Path | None],
    force: bool,
) -> None:
    """The tests, and nothing else, may replace the kept ones."""
    from nludiv.testsets.writing import writers

    if out:
        writers(out, format)
    keep, exclude = chosen.get("keep", []), chosen.get("exclude", [])
    options.check_outputs(logs, tables, others, force=force, tests=out, keep=keep, inputs=exclude)


def finish_selection(
    result: "Selection",
    out: Path | None,
    format: str | None,
    report: Path | None,
    reading: Reading,
    save_bad: Path | None,
    json: bool,
) -> None:
    """Write a selection's files and print its summary. Without an output file, print the tests too."""
    from nludiv.formats.sources import write_table

    if out:
        result.write(out, format=format, skip_bad=bool(reading["skip_bad"]) and not save_bad)
    if save_bad:
        write_table(result.bad_rows, save_bad)
    if report:
        result.report(report)
    if json:
        fresh = {"new_pattern_table": result.new_patterns} if "new_patterns" in result.summary else {}
        return output.show_json({**result.summary, **fresh, **({} if out else {"table": result._shown})})
    quiet = {"empty_rows": 0, "bad_rows": 0, "conflicts": 0, "masked": {}, "traffic": result.summary["rows"]}
    output.show_figures(
        {k: v for k, v in result.summary.items() if v != quiet.get(k)},
        dict.fromkeys(("coverage", "certain_share", "differing_share"), ".1%"),
    )
    if result.new_patterns.height:
        output.show_table(result.new_patterns, "New patterns", most=20)
    if not out:
        output.show_table(result._shown.select("id", "intent", "count", "text"), "Tests")


@app.command()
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
    """Measure how diverse a test set is. Higher is more diverse."""
    from nludiv.measures import diversity

    result = diversity.diversity(tests, encoder=encoder, threads=threads, **chosen, **reading)
    figures = {name: getattr(result, name) for name in diversity.MEASURES} | {"groups": result.groups.height}
    if json:
        return output.show_json({**figures, "table": Masking(mask).table(result.groups)})
    output.show_figures(figures)


@app.command()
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
    judge: Annotated[str | None, typer.Option(help="Another encoder, to measure WED with.")] = None,
    seeds: Annotated[int, typer.Option(help="How many random selections to average.")] = SEEDS,
    report: Report = None,
    save_bad: SaveBad = None,
    force: options.Force = False,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """Compare the selection methods on a log."""
    from nludiv.formats.sources import write_table
    from nludiv.measures import comparison
    from nludiv.measures.diversity import MEASURES

    _check_share(chosen)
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
    output.show_figures(result.summary)
    print("Groups with one test have no pair to measure, and are left out.")
    output.show_table(
        result.table, "Change over random, in per cent", dict.fromkeys(MEASURES, "+.1f") | {"seconds": ".2f"}
    )
    p_values = result.t_tests.pivot("measure", index=["first", "second"], values="p")
    output.show_table(p_values, "p of a paired t-test across groups", dict.fromkeys(MEASURES, ".2g"))
