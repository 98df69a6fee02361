"""How good a labeller is: cross-validation, paired tests, and agreement between two columns of labels."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import clone

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option
from nludiv.dialogues.reading import Reading, load
from nludiv.dialogues.statuses import LETTERS, A, C, F, R
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement import feedback
from nludiv.engagement.classifier import StatusClassifier
from nludiv.engagement.labellers import BUILT_IN
from nludiv.engagement.labellers.protocol import UNLABELLED
from nludiv.engagement.labellers.rules import Rules
from nludiv.engagement.labelling import Model, choose, predict
from nludiv.formats.sources import Source

_DRAWS, _MOST_BLOCKS, _SIZE = 2000, 5000, UNLABELLED + 1
_NAMES = [*LETTERS, "unlabelled"]
Counts = NDArray[np.float64]
"""Confusion matrices, true status by predicted, in the last two axes. The last column is unlabelled."""


@dataclass(frozen=True, eq=False)
class Validation:
    """Figures over the labelled turns. Each table has the column `model`."""

    table: pl.DataFrame
    """Accuracy, macro-F1 with its 95% interval, Cohen's kappa, and the accuracy of the two binary views."""
    classes: pl.DataFrame
    """Precision, recall, F1 and the number of turns of each status."""
    confusion: pl.DataFrame
    """A row per true status, and a column per predicted one. A turn that is left `unlabelled` is a miss."""
    pairs: pl.DataFrame
    """For each two models, the difference in macro-F1 and its p-value."""
    predictions: pl.DataFrame
    """The labelled turns, with a column of statuses for each model."""


@dataclass(frozen=True, eq=False)
class Agreement:
    """Two columns of labels, over the turns that have both."""

    kappa: float
    accuracy: float
    turns: int
    confusion: pl.DataFrame
    """A row per status in the first column, and a column per status in the second."""


def _per_class(counts: Counts) -> tuple[Counts, Counts, Counts]:
    right, true, said = np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(axis=-1), counts.sum(axis=-2)
    return right / np.maximum(said, 1), right / np.maximum(true, 1), 2 * right / np.maximum(true + said, 1)


def _macro_f1(counts: Counts) -> Counts:
    """The mean F1 of the statuses that occur in the labels. Predicting any other status is just a miss."""
    return np.asarray(_per_class(counts)[2].sum(axis=-1) / (counts.sum(axis=-1) > 0).sum(axis=-1))


def _accuracy(counts: Counts) -> float:
    return float(np.trace(counts) / counts.sum())


def _kappa(counts: Counts) -> float:
    chance = float(counts.sum(axis=0) @ counts.sum(axis=1) / counts.sum() ** 2)
    return (_accuracy(counts) - chance) / (1 - chance) if chance < 1 else float("nan")


def _binary(counts: Counts, *sides: Sequence[int]) -> float:
    return float(sum(counts[np.ix_(side, side)].sum() for side in sides) / max(1, counts[[F, C, R, A]].sum()))


def _confusions(true: NDArray[Any], said: NDArray[Any], blocks: NDArray[Any]) -> Counts:
    cells = (blocks.astype(np.int64) * _SIZE + true) * _SIZE + said
    return (
        np.bincount(cells, minlength=(int(blocks.max()) + 1) * _SIZE**2)
        .reshape(-1, _SIZE, _SIZE)
        .astype(float)
    )


def _confusion_table(counts: Counts) -> pl.DataFrame:
    table = pl.DataFrame(counts.astype(np.int64), _NAMES, orient="row")
    return table.insert_column(0, pl.Series("label", _NAMES)).filter(counts.sum(axis=1) > 0)


def compare(dialogues: Dialogues, predictions: Mapping[str, NDArray[np.uint8]], seed: int = 0) -> Validation:
    """Compare status codes with the labels.

    Turns of one dialogue are not independent, so intervals resample whole dialogues, and the paired
    permutation test swaps the two models' predictions for whole dialogues.
    """
    known, random = dialogues.labels >= 0, np.random.default_rng(seed)
    blocks = np.unique(dialogues.numbers[known], return_inverse=True)[1] % _MOST_BLOCKS
    counts = {
        name: _confusions(dialogues.labels[known], said[known], blocks) for name, said in predictions.items()
    }
    size = int(blocks.max()) + 1
    resamples = random.multinomial(size, np.full(size, 1 / size), _DRAWS).astype(float)
    swaps = random.integers(2, size=(_DRAWS, size)).astype(float)
    rows, classes, confusions, pairs = [], [], [], []
    for name, each in counts.items():
        total, (low, high) = (
            each.sum(axis=0),
            np.quantile(_macro_f1(np.tensordot(resamples, each, 1)), [0.025, 0.975]),
        )
        rows.append({
            "model": name, "accuracy": _accuracy(total), "macro_f1": float(_macro_f1(total)),
            "macro_f1_low": low, "macro_f1_high": high, "kappa": _kappa(total),
            "response_success": _binary(total, (F, C), (R, A)),
            "task_completion": _binary(total, (F, A), (C, R)),
            "turns": int(total.sum()),
        })  # fmt: skip
        figures = dict(zip(("precision", "recall", "f1"), _per_class(total), strict=True))
        classes.append(
            pl.DataFrame({"model": name, "status": _NAMES, **figures, "turns": total.sum(axis=1).astype(int)})
        )
        confusions.append(_confusion_table(total).select(pl.lit(name).alias("model"), pl.all()))
    for first, second in combinations(counts, 2):
        one, other = counts[first].sum(axis=0), counts[second].sum(axis=0)
        moved, difference = (
            np.tensordot(swaps, counts[second] - counts[first], 1),
            _macro_f1(one) - _macro_f1(other),
        )
        as_large = np.abs(_macro_f1(one + moved) - _macro_f1(other - moved)) >= abs(difference) - 1e-12
        pairs.append((first, second, float(difference), (as_large.sum() + 1) / (_DRAWS + 1)))
    letters = pl.Series([*LETTERS, None])
    turns = dialogues.turns.select("dialogue_id", "turn", "user", "system", pl.col("label").cast(pl.String))
    confusion = pl.concat(confusions)
    return Validation(
        pl.DataFrame(rows),
        pl.concat(classes).filter(pl.col("turns") > 0),
        confusion if confusion["unlabelled"].sum() else confusion.drop("unlabelled"),
        pl.DataFrame(
            pairs,
            {"model": pl.String, "other": pl.String, "difference": pl.Float64, "p_value": pl.Float64},
            orient="row",
        ),
        turns.with_columns(letters.gather(said).alias(name) for name, said in predictions.items()).filter(
            known
        ),
    )


def _folds(dialogues: Dialogues, count: int, seed: int) -> NDArray[np.int64]:
    """Each dialogue's fold, or -1 if it has no labels. Folds are assigned in order of a hash of the ids."""
    labelled = np.flatnonzero(dialogues.holding(dialogues.labels >= 0))
    if len(labelled) < count:
        raise InputError(
            f"{count} folds need at least {count} dialogues with labels, and the log has {len(labelled)}; "
            "name the column of labels with ",
            Option("columns", {"label": "NAME"}),
        )
    ids = dialogues.turns["dialogue_id"].gather(dialogues.offsets[labelled])
    order = np.argsort(
        [hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).hexdigest() for name in ids]
    )
    folds = np.full(len(dialogues), -1)
    folds[labelled[order]] = np.arange(len(labelled)) % count
    return folds


def cross_validate(
    source: Source,
    models: StatusClassifier | Mapping[str, Model] | None = None,
    *,
    folds: int = 5,
    frozen: Collection[str] = (),
    fallbacks: Sequence[str] = (),
    seed: int = 0,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> Validation:
    """Predict each labelled turn by a model that has seen nothing of its dialogue, and compare.

    Args:
        source: A log with labels or feedback; `reading` holds the options of `read_dialogues`.
        models: A classifier, or several labellers by name, where None is the built-in one. The default
            compares `StatusClassifier()` with the built-in labeller.
        folds: The number of parts into which the dialogues are dealt.
        frozen: The names of fitted models that are to be tested as they are.
        fallbacks: For the built-in labeller, as in `label`.
        seed: For the folds and the resampling.
        threads: Use at most this many.

    >>> turns = [("play jazz", "Playing jazz.", "F"), ("louder", "Sorry, I didn't catch that.", "A")]
    >>> log = [dict(dialogue_id=d, user=u, system=s, label=l) for d in "abcdef" for u, s, l in turns]
    >>> models = {"majority": StatusClassifier("majority"), "built-in": None}
    >>> cross_validate(log, models, folds=2).table.select("model", "accuracy").rows()
    [('majority', 0.5), ('built-in', 1.0)]
    """
    folds, seed = check_whole("folds", folds, 2), check_whole("seed", seed, 0)
    if isinstance(models, StatusClassifier):
        models = {models.model: models}
    models = models or {"stacked": StatusClassifier(), BUILT_IN: None}
    untrained = {
        name: model
        for name, model in models.items()
        if isinstance(model, StatusClassifier) and name not in frozen
    }
    for classifier in untrained.values():
        classifier.settings()
    with runtime.using(threads):
        dialogues = feedback.as_labels(load(source, **reading))
        parts = _folds(dialogues, folds if untrained else 1, seed)
        dialogues, parts = dialogues.only(parts >= 0), parts[parts >= 0]
        predictions = {}
        for name, model in models.items():
            if name not in untrained:
                labeller = choose(
                    model, fallbacks if model in (None, BUILT_IN) or isinstance(model, Rules) else ()
                )
                predictions[name] = predict(dialogues, labeller).statuses
                continue
            predictions[name] = np.empty(dialogues.turns.height, np.uint8)
            for fold in range(folds):
                fitted = clone(model).fit(dialogues.only(parts != fold))
                found = predict(dialogues.only(parts == fold), fitted)
                predictions[name][(parts == fold)[dialogues.numbers]] = found.statuses
        return compare(dialogues, predictions, seed)


def agreement(source: Source, first: str, second: str, **reading: Unpack[Reading]) -> Agreement:
    """Cohen's kappa between two columns of statuses, such as two annotators'.

    >>> log = [{"dialogue_id": "a", "label": a, "second": b} for a, b in ("FF", "FF", "RR", "RF")]
    >>> agreement(log, "label", "second").kappa
    0.5
    """
    labels = []
    for name in (first, second):
        options: Reading = {**reading, "columns": {**(reading.get("columns") or {}), "label": name}}
        turns = load(source, **options).turns
        labels.append(
            turns.select("dialogue_id", "turn", pl.col("label").to_physical()).with_columns(
                again=pl.int_range(pl.len()).over("dialogue_id", "turn")
            )
        )
    both = labels[0].join(labels[1], on=["dialogue_id", "turn", "again"]).drop_nulls()
    if not both.height:
        raise InputError(f"no turn has a status in both {first!r} and {second!r}")
    counts = _confusions(both["label"].to_numpy(), both["label_right"].to_numpy(), np.zeros(both.height))[0]
    return Agreement(
        _kappa(counts), _accuracy(counts), both.height, _confusion_table(counts).drop("unlabelled")
    )
