"""`nludiv engagement score`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.cli import options, output
from nludiv.cli.engagement import shared
from nludiv.tables.options import Reading

if TYPE_CHECKING:
    import polars as pl

    from nludiv.engagement import Scores

_SHOWN = 10


@shared.labels_turns
@options.reads
def score(
    logs: options.Logs,
    reading: Reading,
    labeller: shared.Labeller,
    dialogues: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write a row per dialogue to this table.")
    ] = None,
    tasks: Annotated[Path | None, typer.Option(help="Write a row per task.")] = None,
    turns: Annotated[Path | None, typer.Option(help="Write a row per turn, with its status.")] = None,
    low_quality: Annotated[Path | None, typer.Option(help="Write every low-quality dialogue.")] = None,
    report: options.Report = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Split the score by a column. Repeatable.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="PERIOD", help="Split it by time, as in 1h, 1d or 1w.")
    ] = None,
    calibrate: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Correct the score with a labelled table from `sample`."),
    ] = None,
    fail_below: Annotated[float | None, typer.Option(help="Exit with 1 if the score is under this.")] = None,
    alpha: shared.Alpha = 1,
    mask: options.Mask = True,
    save_bad: options.SaveBad = None,
    force: options.Force = False,
    details: options.Details = False,
    as_json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Score how well the assistant did, and list the dialogues to read.

    Example:
      nludiv engagement score dialogues.csv --by version --report engagement.html
    """
    from nludiv import engagement
    from nludiv.formats.sources import write_table

    if fail_below is not None and not 0 <= fail_below <= 1:
        raise InputError(f"--fail-below takes a score from 0 to 1, not {fail_below}")
    outputs = {"dialogues": dialogues, "tasks": tasks, "turns": turns, "low_quality": low_quality}
    options.check_outputs(
        [*logs, *labeller.files, *([str(calibrate)] if calibrate else [])],
        [*outputs.values(), save_bad],
        [report],
        force=force,
    )
    log = shared.read(logs, reading, save_bad, threads)
    scores = engagement.score(
        log,
        labeller.model,
        alpha=alpha,
        by=by or (),
        every=every,
        calibrate=calibrate,
        mask=mask,
        fallbacks=labeller.fallbacks,
        threads=threads,
    )
    is_withheld = scores.score is None and scores._is_withheld and scores.summary["dialogues"] > 0
    if scores.score is None and not is_withheld:
        is_unlabelled = "unlabelled_turns" in scores.summary
        cause = (
            "most dialogues have a turn with no status" if is_unlabelled else "no dialogue holds a request"
        )
        raise InputError(f"{', '.join(logs)}: {cause}, so there is nothing to score")
    for name, path in outputs.items():
        if path:
            write_table(getattr(scores, name), path)
    if report:
        scores.report(report)
    if as_json:
        output.show_json(
            scores.summary
            | {"verdict": scores.verdict, "groups": scores.groups, "worst": scores._worst(_SHOWN)}
        )
    else:
        _show(scores, details)
    if is_withheld:
        _show_how_to_calibrate(logs, reading, by or [], as_json)
    elif scores.summary["low_quality"] and not as_json:
        same = options.as_arguments(logs, reading)
        output.show_next("To turn the failed requests into tests:", f"failures {same} -o failures.xlsx")
    if fail_below is not None:
        _gate(scores, fail_below)


def _gate(scores: "Scores", least: float) -> None:
    """Exit with 1 if the score is under `least`. It is an error if the log cannot show that it is not."""
    from nludiv.engagement import long_replies

    if scores.score is None:
        raise InputError(f"--fail-below cannot be checked, because {long_replies.CAUSE}")
    if scores.score < least:
        runtime.notice(f"the score {scores.score:.4f} is under {least}")
        raise typer.Exit(1)
    scored, unscored = scores.summary["dialogues"], scores.summary.get("unscored_dialogues", 0)
    if "sampled" not in scores.summary and (lowest := scores.score * scored / (scored + unscored)) < least:
        raise InputError(
            f"{unscored:,} dialogues have no score, so that of the whole log may be as low as"
            f" {lowest:.4f}; label their turns"
        )


def _show_how_to_calibrate(logs: list[str], reading: Reading, by: list[str], as_json: bool) -> None:
    same = options.as_arguments(logs, {**reading, "by": by})
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        output.show_next(
            "For a score, draw a sample, label it with `nludiv review turns.xlsx`, and calibrate:",
            f"engagement sample {same} -o turns.xlsx",
            f"engagement score {same} --calibrate turns.xlsx",
        )


def _show(scores: "Scores", details: bool) -> None:
    from nludiv.engagement import verdict

    output.show_verdict(scores.verdict)
    output.show_figures(verdict.figures(scores.summary, details))
    if scores.groups is not None:
        rates = ("fatigue", "efficiency_rate", "success_rate", "reform_rate", "uncalibrated")
        table = _without_empty_columns(scores.groups if details else scores.groups.drop(rates, strict=False))
        styles, keys = {"change": "+.3f", "trouble_rate": ".1%", "p_value": ".2g"}, list(scores.by)
        if scores.every:
            styles["period"] = "%Y-%m-%d %H:%M:%S" if scores.every[-1] in "smh" else "%Y-%m-%d"
            keys.append("period (UTC)")
        table = table.rename({"low_quality": "to_read"}) if "to_read" not in table else table
        output.show_table(table, "By " + " and ".join(keys), styles, None if details else 3 * _SHOWN)
    if count := scores.summary["low_quality"]:
        worst = scores._worst(_SHOWN if details else output.FEW)
        table = worst.select("dialogue_id", "score", "wrong_turn", "user", "system", "reason")
        title = (
            f"The worst {worst.height} of the {count:,} dialogues to read"
            if count > worst.height
            else "Dialogues to read"
        )
        output.show_table(
            _without_empty_columns(table), f"{title}, and where each went wrong", details=details
        )


def _without_empty_columns(table: "pl.DataFrame") -> "pl.DataFrame":
    return table[[column.name for column in table if column.count()]]
