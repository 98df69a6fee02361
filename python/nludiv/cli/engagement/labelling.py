"""`nludiv engagement label`."""

from pathlib import Path
from typing import Annotated

import typer

from nludiv.cli import options, output
from nludiv.cli.engagement import shared
from nludiv.masking import Masking
from nludiv.report.wording import counted
from nludiv.tables.options import Reading

_SHOWN = 20


@shared.labels_turns
@options.reads
def label(
    logs: options.Logs,
    reading: Reading,
    labeller: shared.Labeller,
    turns: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the labelled turns to this table.")
    ] = None,
    mask: options.Mask = True,
    save_bad: options.SaveBad = None,
    force: options.Force = False,
    as_json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Give each turn a status: F fulfilled, C continued, R reformulated, A abandoned or N no request.

    Example:
      nludiv engagement label dialogues.csv -o turns.csv
    """
    from nludiv import engagement
    from nludiv.dialogues.statuses import NAMES
    from nludiv.formats.sources import write_table

    options.check_outputs(logs + labeller.files, [turns, save_bad], force=force)
    log = shared.read(logs, reading, save_bad, threads)
    table = engagement.label(log, labeller.model, fallbacks=labeller.fallbacks, threads=threads)
    if turns:
        write_table(table, turns)
    counts = {"turns": table.height} | {status: (table["predicted"] == status).sum() for status in "FCRAN"}
    if unlabelled := table["predicted"].null_count():
        counts["unlabelled"] = unlabelled
    if as_json:
        output.show_json(counts if turns else counts | {"rows": Masking(mask).table(table)})
        return
    failed = table["predicted"].is_in(["R", "A"]).sum()
    saved = [f"The labelled turns are in {turns}."] if turns else []
    output.show_verdict([f"Labelled {counted(table.height, 'turn')}, and {failed:,} of them failed.", *saved])
    titles = {status: f"{word} ({status})" for status, word in NAMES.items()}
    output.show_figures({titles.get(name, name): count for name, count in counts.items()})
    if turns:
        output.show_next("To check the labels:", f"review {options.quoted(turns)}")
    else:
        why = [name for name in ("p_response_success", "reason") if name in table]
        shown = table.select("dialogue_id", "turn", "user", "system", "predicted", *why)
        output.show_table(Masking(mask).table(shown), "The first turns (-o writes them all)", most=_SHOWN)
