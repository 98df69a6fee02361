"""Giving turns a status: choosing a labeller, and merging its answer with the log's own labels."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pkgutil import resolve_name
from typing import Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Part
from nludiv.dialogues.reading import Reading, as_text, load
from nludiv.dialogues.rows import STATUS, making_room
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement import feedback
from nludiv.engagement.labellers import BUILT_IN, LABELLERS
from nludiv.engagement.labellers.protocol import UNLABELLED, Labeller, Labels, probability_columns
from nludiv.engagement.labellers.rules import UNKNOWN_LANGUAGE, Rules
from nludiv.formats.sources import Source

Model = Labeller | str | PathLike[str] | None
"""A labeller, the name of one, the path of a saved classifier, or None for the built-in labeller."""
ORIGINS = ("log", "model", BUILT_IN)
"""The values of `status_from` that every summary counts. Another labeller adds its name."""
CURES: tuple[Part, ...] = (
    *("Give a phrase file for it (", Option("phrases"), "), a trained model (", Option("model"), "), "),
    *(
        "an LLM as a judge (",
        Option("judge"),
        "), or a sample that people labelled (",
        Option("calibrate"),
        ")",
    ),
)
"""What to do about a language that the built-in labeller does not know."""


def choose(model: Model, fallbacks: Sequence[str] = ()) -> Labeller:
    """The labeller that a `model` argument stands for."""
    if model is None or model == BUILT_IN:
        return Rules(fallbacks=fallbacks)
    if fallbacks and isinstance(model, Rules):
        return Rules(model.files, (*model.fallbacks, *Rules(fallbacks=fallbacks).fallbacks))
    if fallbacks:
        runtime.notice("fallback phrases are for the built-in labeller; a model learns them from its labels")
    if isinstance(model, str) and model in LABELLERS:
        model = resolve_name(LABELLERS[model])()
    elif isinstance(model, str | PathLike):
        from nludiv.engagement.classifier import StatusClassifier  # scikit-learn is slow to import

        model = StatusClassifier.load(model)
    if not isinstance(model, Labeller):
        raise InputError(
            Option("model"), f" must be a labeller or a saved model's path, not a {type(model).__name__}"
        )
    return model


def predict(dialogues: Dialogues, labeller: Labeller) -> Labels:
    """A labeller's answer, for a log that has the texts which every labeller needs."""
    if dialogues.cannot_label:
        raise dialogues.cannot_label
    return labeller.label(dialogues)


def _named(codes: NDArray[np.uint8], names: pl.Enum) -> pl.Series:
    """Codes as their names. A code past the last name is null."""
    return pl.Series(codes).cat.to(names, strict=False)


def tell_of_unlabelled(statuses: pl.Series, reasons: pl.Series | None) -> None:
    """Give notice of the turns that the built-in labeller left unlabelled for their language."""
    if (
        reasons is not None
        and statuses.has_nulls()
        and (count := (reasons.filter(statuses.is_null()).cast(pl.String) == UNKNOWN_LANGUAGE).sum())
    ):
        runtime.notice(
            "the built-in labeller does not know some dialogues' language. ",
            *CURES,
            ". Turns left unlabelled",
            count=int(count),
        )


def _with_reason(reasons: pl.Series, rows: NDArray[np.bool_], reason: str) -> pl.Series:
    return pl.select(
        pl.when(pl.Series(rows)).then(pl.lit(reason, pl.Categorical)).otherwise(reasons.cast(pl.Categorical))
    ).to_series()


def decide(dialogues: Dialogues, labeller: Labeller, to_find_failures: bool = False) -> pl.DataFrame:
    """Each turn's `status`, `status_from` and `reason`.

    The log's label comes first, then the user's feedback, then the labeller. If none of them gives a status,
    `status` and `status_from` are null. With `to_find_failures`, the labeller's `suspects` are used.
    """
    names = list(dict.fromkeys([*ORIGINS, feedback.ORIGIN, labeller.name]))
    own, labels = dialogues.labels, (dialogues := feedback.as_labels(dialogues)).labels
    statuses, origins = labels.astype(np.uint8), np.zeros(len(labels), np.uint8)
    reasons = pl.repeat(None, len(labels), dtype=pl.Categorical, eager=True)
    if (is_missing := labels < 0).any():
        needed = dialogues.only(dialogues.holding(is_missing))
        found, is_used = predict(needed, labeller), needed.labels < 0
        guesses = found.for_finding if to_find_failures else found.statuses
        statuses[is_missing], origins[is_missing] = guesses[is_used], names.index(labeller.name)
        if found.no_request is not None:
            rows = np.flatnonzero(is_missing)[found.no_request[is_used]]
            origins[rows], reasons = names.index(BUILT_IN), reasons.scatter(rows, "no request")
        origins[statuses == UNLABELLED] = len(names)
        if found.reasons is not None:
            reasons = found.reasons.filter(is_used)
            if not is_missing.all():
                reasons = reasons.clear(len(labels)).scatter(np.flatnonzero(is_missing), reasons)
    if (is_rated := labels != own).any():
        origins[is_rated] = names.index(feedback.ORIGIN)
        reasons = _with_reason(reasons, is_rated, feedback.REASON)
    return pl.DataFrame(
        {
            "status": _named(statuses, STATUS),
            "status_from": _named(origins, pl.Enum(names)),
            "reason": reasons,
        }
    )


def _overruled(found: Labels, rated: NDArray[np.int8]) -> Labels:
    """A labeller's answer, with the statuses that feedback gives in place of its own."""
    is_rated = rated >= 0
    reasons = (
        pl.repeat(None, len(rated), dtype=pl.String, eager=True) if found.reasons is None else found.reasons
    )
    certain = probability_columns(np.eye(UNLABELLED)[rated])
    return Labels(
        np.where(is_rated, rated, found.statuses).astype(np.uint8),
        _with_reason(reasons, is_rated, feedback.REASON),
        {name: np.where(is_rated, certain.get(name, p), p) for name, p in found.probabilities.items()},
    )


def label(
    source: Source,
    model: Model = None,
    *,
    fallbacks: Sequence[str] = (),
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """The turns of `read_dialogues`, with each one's `predicted` status: F, C, R, A or N.

    It adds `p_response_success`, the probability that the reply was right (F or C). The built-in labeller
    adds its `reason`, and takes any of `fallbacks` in a reply as a sign that the assistant did not
    understand. A trained model adds the probability of each status (`p_F` to `p_N`) and `p_task_completion`
    (F or A). A user's feedback overrides the prediction, and the log's own labels are ignored. `predicted`
    is null where the labeller cannot judge.

    >>> log = [
    ...     {"dialogue_id": "a", "user": "call Ann", "system": "Calling Dan."},
    ...     {"dialogue_id": "a", "user": "I said Ann", "system": "Calling Ann."},
    ... ]
    >>> label(log).select("predicted", "reason").rows()
    [('R', 'the user objects'), ('F', 'answered')]
    """
    with runtime.using(threads):
        labeller = choose(model, fallbacks)
        dialogues = load(source, **reading)
        found, rated = predict(dialogues, labeller), feedback.statuses(dialogues)
    found = replace(found, statuses=found.for_finding)
    found = found if rated is None else _overruled(found, rated)
    added = pl.DataFrame({"predicted": _named(found.statuses, STATUS).cast(pl.String)})
    if found.reasons is not None:
        added = added.with_columns(reason=found.reasons.cast(pl.String))
    added = added.with_columns(
        pl.Series(name, p, nan_to_null=True) for name, p in found.probabilities.items()
    )
    tell_of_unlabelled(added["predicted"], found.reasons)
    return making_room(as_text(dialogues.turns, ["label"]), added.columns).hstack(added)
