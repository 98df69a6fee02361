"""`nludiv engagement train` and `test`."""

from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nludiv.base.errors import InputError
from nludiv.cli import options, output, remote
from nludiv.cli.engagement import shared
from nludiv.engagement.choices import DEFAULT_FEATURES, DEFAULT_WINDOW, FEATURES, MODELS
from nludiv.engagement.labellers import BUILT_IN, LABELLERS
from nludiv.masking import Masking
from nludiv.tables.options import Reading

if TYPE_CHECKING:
    from nludiv.engagement import Validation

_PANEL = "Classifier"
_MODEL = typer.Option(metavar="NAME", help=f"One of {', '.join(MODELS)}.", rich_help_panel=_PANEL)
_MODELS = typer.Option(
    metavar="NAME",
    help=f"One of {', '.join([*MODELS, *LABELLERS])}, or the file of a saved model.",
    rich_help_panel=_PANEL,
    show_default="stacked and built-in",
)
_FEATURES = typer.Option(
    metavar="GROUP,...",
    help=f"The feature groups to use, from {', '.join(FEATURES)}.",
    rich_help_panel=_PANEL,
    show_default=", ".join(DEFAULT_FEATURES),
)
_WINDOW = typer.Option(
    metavar="NAME",
    help="The turns that the classifier sees: CUR_UTT, CUR, PREV, NEXT, ALL or DIALOGUE.",
    rich_help_panel=_PANEL,
    show_default=DEFAULT_WINDOW,
)
Similarity = Annotated[bool, typer.Option(help="Do not compare adjacent user turns.", rich_help_panel=_PANEL)]
Select = Annotated[
    int | None, typer.Option(help="Keep only this many terms, chosen by chi-squared.", rich_help_panel=_PANEL)
]
WordVectors = Annotated[
    str,
    typer.Option(
        help="The encoder for the feature group `words` and for cnn-multich.", rich_help_panel=_PANEL
    ),
]
Encoder = Annotated[
    str | None,
    typer.Option(
        help="The encoder for the feature group `sentences`, as in hf:ORG/MODEL.", rich_help_panel=_PANEL
    ),
]


@options.reads
def train(
    logs: options.Logs,
    reading: Reading,
    path: Annotated[Path, typer.Option("--output", "-o", help="Write the model to this file.")],
    model: Annotated[str, _MODEL] = "stacked",
    features: Annotated[str | None, _FEATURES] = None,
    window: Annotated[str, _WINDOW] = DEFAULT_WINDOW,
    similarity: Similarity = True,
    select: Select = None,
    word_vectors: WordVectors = "fasttext",
    encoder: Encoder = None,
    seed: options.Seed = 0,
    mask: options.Mask = True,
    save_bad: options.SaveBad = None,
    force: options.Force = False,
    as_json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Train a classifier of statuses on a log's labels or its users' feedback.

    Example:
      nludiv engagement train labelled.csv -o status.model
    """
    from nludiv.engagement import StatusClassifier

    options.check_outputs(logs, [save_bad], [path], force=force)
    classifier = StatusClassifier(
        model,
        features=features or DEFAULT_FEATURES,
        window=window,
        similarity=similarity,
        select=select,
        word_vectors=word_vectors,
        encoder=encoder,
        seed=seed,
    )
    settings = classifier.settings()
    classifier.fit(shared.read(logs, reading, save_bad, threads), mask=mask, threads=threads).save(path)
    if as_json:
        output.show_json({"output": str(path), "turns": classifier.counts_, "settings": settings})
    else:
        turns = sum(classifier.counts_.values())
        output.show_verdict(
            [f"Trained the {model} classifier on {turns:,} labelled turns, and saved it as {path}."]
        )
        output.show_figures({"turns by status": classifier.counts_})
        output.show_next("Score a log with it:", f"engagement score LOG --model {options.quoted(path)}")


@options.reads
@remote.takes_judge
def cross_validate(
    logs: options.Logs,
    judge: remote.Judged,
    reading: Reading,
    predictions: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write each labelled turn with its predictions.")
    ] = None,
    folds: Annotated[int, typer.Option(help="The number of folds in the cross-validation.")] = 5,
    kappa: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="COLUMN COLUMN", help="Give only the agreement between two columns of labels."),
    ] = None,
    fallback: shared.Fallback = None,
    phrases: shared.Phrases = None,
    model: Annotated[list[str] | None, _MODELS] = None,
    features: Annotated[list[str] | None, _FEATURES] = None,
    window: Annotated[list[str] | None, _WINDOW] = None,
    similarity: Similarity = True,
    select: Select = None,
    word_vectors: WordVectors = "fasttext",
    encoder: Encoder = None,
    seed: options.Seed = 0,
    mask: options.Mask = True,
    save_bad: options.SaveBad = None,
    force: options.Force = False,
    details: options.Details = False,
    as_json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Measure how well labellers agree with a log's own labels, by cross-validation.

    Repeat --model, --features or --window to compare all their combinations by paired tests.

    Example:
      nludiv engagement test labelled.csv --model logistic --model built-in
    """
    from nludiv import engagement
    from nludiv.formats.sources import write_table

    saved = [Path(name) for name in model or [] if name not in (*MODELS, *LABELLERS) and Path(name).is_file()]
    options.check_outputs([*logs, *map(str, saved)], [predictions, save_bad], force=force)
    if kappa:
        if predictions or save_bad or model or judge:
            raise InputError("--kappa compares two columns, and takes no --model, --judge, -o or --save-bad")
        found = engagement.agreement(logs, *kappa, **reading)
        if as_json:
            return output.show_json(asdict(found))
        output.show_figures({"kappa": found.kappa, "accuracy": found.accuracy, "turns": found.turns})
        return output.show_table(found.confusion, "Rows: {}. Columns: {}".format(*kappa))
    common = {"similarity": similarity, "select": select, "word_vectors": word_vectors, "seed": seed}
    usual = [BUILT_IN] if judge else ["stacked", BUILT_IN]
    models = _models(model or usual, saved, features or [], window or [], encoder, common)
    models = {judge.name: judge, **models} if judge else models
    if BUILT_IN in models:
        models[BUILT_IN] = shared.labeller(phrases=phrases).model
    log = shared.read(logs, reading, save_bad, threads)
    result = engagement.cross_validate(
        log, models, folds=folds, fallbacks=fallback or (), seed=seed, threads=threads
    )
    if predictions:
        write_table(Masking(mask).table(result.predictions), predictions)
    return _show(result, as_json, details)


def _models(
    names: list[str],
    saved: list[Path],
    features: list[str],
    windows: list[str],
    encoder: str | None,
    common: dict[str, Any],
) -> dict[str, Any]:
    """Each combination of the repeated options, under a name that tells it from the others."""
    from nludiv.engagement import StatusClassifier

    models: dict[str, Any] = {}
    for name, groups, window in product(
        names, features or [",".join(DEFAULT_FEATURES)], windows or [DEFAULT_WINDOW]
    ):
        if name in LABELLERS or Path(name) in saved:
            models[name] = name
            continue
        varied = [value for value, given in ((groups, features), (window, windows)) if len(given) > 1]
        title = " ".join([name, *varied])
        # The encoder is for those of the feature sets that use one.
        is_spare = "sentences" not in groups and any("sentences" in others for others in features)
        models[title] = StatusClassifier(
            name, features=groups, window=window, encoder=None if is_spare else encoder, **common
        )
    return models


def _show(result: "Validation", as_json: bool, details: bool) -> None:
    if as_json:
        return output.show_json(
            {
                "models": result.table,
                "classes": result.classes,
                "confusion": result.confusion,
                "pairs": result.pairs,
            }
        )
    best = result.table.sort("macro_f1", descending=True, maintain_order=True).row(0, named=True)
    interval = f"95% interval {best['macro_f1_low']:.3f} to {best['macro_f1_high']:.3f}"
    subject = (
        f"The best labeller is {best['model']}, with" if result.table.height > 1 else f"{best['model']} has"
    )
    output.show_verdict([f"{subject} a macro-F1 of {best['macro_f1']:.3f} ({interval})."])
    output.show_table(result.table)
    if details:
        output.show_table(result.classes, "By status")
        output.show_table(result.confusion, "Confusion: a row per label, a column per prediction")
    if result.pairs.height:
        output.show_table(result.pairs, "Paired tests of macro-F1", {"difference": "+.3f", "p_value": ".4f"})
    return None
