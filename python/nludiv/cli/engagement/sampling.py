"""`nludiv engagement sample`."""

from pathlib import Path
from typing import Annotated

import typer

from nludiv.cli import options, output
from nludiv.cli.engagement import shared
from nludiv.engagement.defaults import SAMPLE_SIZE
from nludiv.tables.options import Reading


@shared.labels_turns
@options.reads
def sample(
    logs: options.Logs,
    reading: Reading,
    labeller: shared.Labeller,
    out: Annotated[
        Path, typer.Option("--output", "-o", help="Write the drawn dialogues' turns to this table.")
    ],
    size: Annotated[int, typer.Option(help="Draw this many dialogues.")] = SAMPLE_SIZE,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Draw equally many for each value of this column. Repeatable."),
    ] = None,
    mask: options.Mask = True,
    save_bad: options.SaveBad = None,
    force: options.Force = False,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Draw dialogues for people to label, so that `score --calibrate` can correct the score.

    Example:
      nludiv engagement sample dialogues.csv -o turns.xlsx
    """
    from nludiv import engagement
    from nludiv.formats.sources import write_table

    options.check_outputs(logs + labeller.files, [out, save_bad], force=force)
    log = shared.read(logs, reading, save_bad, threads)
    turns = engagement.sample(
        log,
        labeller.model,
        size=size,
        by=by or (),
        seed=seed,
        mask=mask,
        fallbacks=labeller.fallbacks,
        threads=threads,
    )
    write_table(turns, out)
    counts = {"dialogues": len(log), "sampled": turns["draw"].n_unique(), "turns_to_label": turns.height}
    if as_json:
        return output.show_json(counts)
    output.show_verdict(
        [f"Drew {counts['sampled']:,} of the {len(log):,} dialogues, with {turns.height:,} turns to label."]
    )
    output.show_figures({})
    name, same = options.quoted(out), options.as_arguments(logs, {**reading, "by": by})
    output.show_next(
        "Next, label them and correct the score:",
        f"review {name}",
        f"engagement score {same} --calibrate {name}",
    )
