"""`nludiv merge`."""

from pathlib import Path
from typing import Annotated

import typer

from nludiv.cli import options, output, selection
from nludiv.tables.options import Reading


@options.reads
def merge(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILES...", help="Test sets, or reviewers' copies of one.", show_default=False
        ),
    ],
    reading: Reading,
    out: Annotated[
        Path, typer.Option("--output", "-o", help="Write the tests to this file.", show_default=False)
    ],
    only_checked: Annotated[
        bool,
        typer.Option(
            "--only-checked", help="Make training data: write only the checked texts and their labels."
        ),
    ] = False,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="Leave the texts of this sample or test set out of the training data. Repeatable.",
        ),
    ] = None,
    tools: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Add this JSON list of tools to the requests that have none."),
    ] = None,
    format: selection.FormatName = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Accept a sample as input, and replace an output that may hold a person's work."
        ),
    ] = False,
    json: options.Json = False,
) -> None:
    """Join test sets or several reviewers' copies of one, or turn them into training data.

    Examples:
      nludiv merge ann.xlsx bo.xlsx -o tests.xlsx
      nludiv merge wrong.xlsx --only-checked --exclude sample.xlsx -o train.yml
      nludiv merge calls.jsonl --only-checked --format openai -o train.jsonl
    """
    from nludiv.masking import Masking
    from nludiv.report.wording import counted
    from nludiv.testsets import merging
    from nludiv.testsets.writing import writers

    writers(out, format)
    inputs = [*files, *(exclude or []), *([str(tools)] if tools else [])]
    options.check_outputs([], [], force=force, tests=out, keep=files, inputs=inputs)
    result = merging.merge(
        files, only_checked=only_checked, exclude=exclude or None, tools=tools, force=force, **reading
    )
    written = result.write(out, format=format, skip_bad=bool(reading["skip_bad"]), force=force)
    disputed = Masking().table(result.disputed.with_columns(result.disputed["decisions"].list.join(" | ")))
    if json:
        return output.show_json({**result.summary, "written": written, "table": disputed})
    verdict = [f"Wrote {counted(written, 'test')} to {out}."]
    if left_out := result.tests.height - written:
        verdict.append(f"Its format cannot hold the other {left_out:,}.")
    output.show_verdict(verdict)
    output.show_figures(result.summary, {"agreement": ".1%"})
    if disputed.height:
        output.show_table(disputed, "Tests that the reviewers disagree about", most=2 * output.FEW)
        output.show_next("Next, settle those:", f"review {options.quoted(out)}")
