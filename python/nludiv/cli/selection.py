"""`nludiv select`, and what every command that picks tests does with them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nludiv.cli import options, output
from nludiv.cli.help import OUTPUTS
from nludiv.cli.options import Json, Logs, Report, SaveBad, Threads
from nludiv.selection.options import SETTINGS
from nludiv.tables.options import Reading

if TYPE_CHECKING:
    from nludiv.selection.results import Selection

_SHOWN = (
    "tests",
    "kept",
    "added",
    "rejected",
    "excluded",
    "empty_rows",
    "bad_rows",
    "masked",
    "carried_columns",
)
"""The figures of a summary that are printed without --details."""

Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        help="Write the tests as .xlsx, .csv, .tsv, .jsonl, .json, .parquet, .yml, .conll or .clu.json.",
    ),
]
FormatName = Annotated[
    str | None,
    typer.Option(
        help="Write this format, such as rasa or csv, whatever the output's name.", rich_help_panel=OUTPUTS
    ),
]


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
        Path | None,
        typer.Option(
            help="Write the rarer labels of texts that the log labels in several ways.",
            rich_help_panel=OUTPUTS,
        ),
    ] = None,
    save_encoder: Annotated[
        Path | None, typer.Option(help="Save the trained encoder as a .bin file.", rich_help_panel=OUTPUTS)
    ] = None,
    save_bad: SaveBad = None,
    force: options.Force = False,
    details: options.Details = False,
    json: Json = False,
    threads: Threads = None,
) -> None:
    """Pick a diverse test set from a log or, with --method risk, the model's likely mistakes.

    Examples:
      nludiv select log.csv --size 300 -o tests.xlsx
      nludiv select log.csv --size 300 --method risk -o wrong.xlsx
    """
    from nludiv.formats.sources import write_table
    from nludiv.selection.select import select

    check_selection_outputs(
        logs, chosen, out, format, [save_bad, save_conflicts], [report, save_encoder], force
    )
    result = select(logs, save_encoder=save_encoder, threads=threads, **chosen, **reading)
    if save_conflicts:
        write_table(result.conflicts, save_conflicts)
    finish_selection(result, out, format, report, reading, save_bad, json, details)


def check_selection_outputs(
    logs: list[str],
    chosen: dict[str, Any],
    out: Path | None,
    format: str | None,
    tables: list[Path | None],
    others: list[Path | None],
    force: bool,
) -> None:
    """Claim a command's outputs. Only its tests may replace a file of `--keep`."""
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
    details: bool,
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
    output.show_verdict(result.verdict)
    figures = {name: value for name, value in result.summary.items() if value and (details or name in _SHOWN)}
    output.show_figures(figures, dict.fromkeys(("coverage", "certain_share", "differing_share"), ".1%"))
    if result.new_patterns.height:
        patterns = result.new_patterns.select("intent", "frame", "rows", "tests")
        title = "New patterns, which no kept test covered"
        output.show_table(patterns, title, most=None if details else output.FEW, details=details)
    if not out:
        tests = result._shown.select("id", "intent", "count", "text")
        output.show_table(tests, "Tests", most=None if details else 2 * output.FEW, details=details)
        print("\nTo save the tests, run this again with -o tests.xlsx.")
    elif (result.tests["review"] == "to check").any():
        name = options.quoted(out)
        output.show_next("Next, check the labels and get the figures:", f"review {name}", f"evaluate {name}")
    else:
        output.show_next("Next, score a model on them:", f"evaluate {options.quoted(out)} PREDICTIONS")
