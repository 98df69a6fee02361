"""A trained classifier of statuses."""

import os
import sys
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped, unused-ignore]

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_choice, check_whole
from nludiv.base.forks import fork_safe
from nludiv.base.messages import Option, Place
from nludiv.dialogues.reading import Reading, load
from nludiv.dialogues.rows import parse_labels
from nludiv.dialogues.statuses import LETTERS, A, N, R
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement import feedback, phrases
from nludiv.engagement.choices import DEFAULT_FEATURES, DEFAULT_WINDOW, FEATURES, MODELS
from nludiv.engagement.labellers.protocol import Labels, probability_columns
from nludiv.engagement.labellers.rules import verdicts
from nludiv.engagement.learning import Arrays, archive, cnn, part, under
from nludiv.engagement.learning.features import Features
from nludiv.engagement.learning.learners import LEARNERS, Examples, score_threshold, tuned
from nludiv.engagement.learning.semantics import TRAINED_HERE
from nludiv.engagement.learning.windows import WINDOWS
from nludiv.formats.sources import Source
from nludiv.masking import Masking
from nludiv.tables import files

_BATCH = 1 << 14
_MANY_TURNS = 100_000
"""Training on fewer turns runs on one thread, since more would cost more time than they save."""
_ALPHABETICAL = np.argsort(list(LETTERS))
"""Ties go in the order of `classes_`, as scikit-learn expects."""
_ROW = "nludiv row"
_PROBE = [{"dialogue_id": "probe", "user": "play jazz", "system": "Playing jazz."}]


class _UnfittedError(InputError, NotFittedError):  # type: ignore[misc]
    pass


class StatusClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns the statuses F, C, R, A and N from a log's labels (Meng et al. 2021).

    A user's feedback stands in for a missing label. Turns with neither are used only as context. If no
    training label is N, the built-in labeller decides which turns are N. For a polars or pandas table of
    turns, predictions are in the table's row order. Otherwise they are in the order of `read_dialogues`.

    Args:
        model: "stacked" (logistic regression under boosted trees), "logistic", "svm", "forest",
            "cnn-rand", "cnn-multich", "majority" or "random". The last four take no features.
        features: Any of "basic", "action", "time", "lexical", "phrasal", "syntactic", "topics", "words",
            "doc2vec", "sentences", "history" and "signals". "history" looks back past the window. "signals"
            adds the built-in labeller's evidence, and works only with the window "DIALOGUE".
        window: The texts that it sees: "CUR_UTT", "CUR", "PREV", "NEXT", "ALL" or "DIALOGUE".
        similarity: Whether to compare the adjacent user turns in the window.
        select: Keep this many lexical, phrasal and syntactic terms, by chi-squared.
        word_vectors: The encoder for "words" and "cnn-multich". "fasttext" is trained on the log.
        encoder: The encoder for "sentences": anything that `nludiv.load_encoder` takes.
        seed: The seed for every random choice.

    Attributes:
        classes_: The statuses, in the order of the columns of `predict_proba`.
        counts_: The number of training turns of each status.

    >>> turns = [("play jazz", "Playing jazz.", "F"), ("play jazz", "Wie bitte", "A")] * 5
    >>> log = [dict(dialogue_id=at, user=u, system=s, label=l) for at, (u, s, l) in enumerate(turns)]
    >>> model = StatusClassifier("logistic").fit(log)
    >>> model.predict([{"dialogue_id": "new", "user": "play blues", "system": "Wie bitte"}]).tolist()
    ['A']
    """

    name = "model"

    def __init__(
        self,
        model: str = "stacked",
        *,
        features: str | Sequence[str] = DEFAULT_FEATURES,
        window: str = DEFAULT_WINDOW,
        similarity: bool = True,
        select: int | None = None,
        word_vectors: Any = TRAINED_HERE,
        encoder: Any = None,
        seed: int = 0,
    ) -> None:
        self.model = model
        self.features = features
        self.window = window
        self.similarity = similarity
        self.select = select
        self.word_vectors = word_vectors
        self.encoder = encoder
        self.seed = seed

    def settings(self) -> dict[str, Any]:
        """The parameters, checked and in their plain spelling."""
        groups = self.features.split(",") if isinstance(self.features, str) else list(self.features)
        settings: dict[str, Any] = self.get_params(deep=False) | {"window": str(self.window).upper()}
        check_choice("model", self.model, MODELS)
        check_choice("window", settings["window"], WINDOWS)
        for group in groups or [""]:
            check_choice("feature group", group, FEATURES)
        if ("sentences" in groups) != (self.encoder is not None):
            raise InputError(
                "the feature group 'sentences' needs an encoder, and only that group uses one; "
                "give both, as in ",
                Option("features", "lexical,sentences"),
                " with ",
                Option("encoder", "hf:ORG/MODEL"),
            )
        return settings | {
            "features": tuple(group for group in FEATURES if group in groups),
            "similarity": bool(self.similarity),
            "select": None if self.select is None else check_whole("select", self.select, 1),
            "seed": check_whole("seed", self.seed, 0, 2**32 - 1),
        }

    def fit(
        self,
        source: Source,
        y: Sequence[str | None] | None = None,
        *,
        mask: bool = True,
        threads: int | None = None,
        **reading: Unpack[Reading],
    ) -> Self:
        """Learn from a log's labels, or from `y`. `reading` holds the options of `read_dialogues`.

        A model keeps words of the log, so with `mask` it learns from masked texts.
        """
        settings = self.settings()
        return self._adopt(
            settings, _as_read_now(), _trained(settings, source, y, Masking(mask), threads, reading)
        )

    def _adopt(self, settings: dict[str, Any], text: dict[str, Any], arrays: Arrays) -> Self:
        """Take on a trained model's state.

        `text` holds the model's `phrases`, and `plain`, which is true for a model saved in format 1.
        """
        self._settings, self._text, self._arrays = settings, text, arrays
        self._features = _features(settings, text, part("features", arrays))
        self.classes_ = np.array(sorted({"N", *(LETTERS[code] for code in arrays["codes"])}))
        self.counts_ = {
            LETTERS[code]: int(count) for code, count in zip(arrays["codes"], arrays["counts"], strict=True)
        }
        return self

    def _check_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            raise _UnfittedError("this StatusClassifier is not fitted; call fit, or load a saved one")

    def label(self, dialogues: Dialogues) -> Labels:
        """The model as a labeller: the statuses of dialogues that are already read."""
        self._check_fitted()
        p, first = np.zeros((dialogues.turns.height, len(LETTERS))), 0
        with runtime.stage("Predicting", len(p)) as job:
            for batch in dialogues.batches(_BATCH):
                p[first : (first := first + batch.turns.height), self._arrays["codes"]] = self._predict(batch)
                job.advance(batch.turns.height)
        is_n = np.zeros(len(p), bool)
        if "N" not in self.counts_:
            is_n = (verdicts(dialogues, self._features.phrasebook)["status"] == N).to_numpy()
        p[is_n] = np.eye(len(LETTERS))[N]
        to_find = self._arrays.get("model.threshold")
        to_score = self._arrays.get("model.score_threshold", to_find)
        return Labels(_statuses(p, to_score), None, probability_columns(p), is_n, _statuses(p, to_find))

    def _predict(self, batch: Dialogues) -> NDArray[np.float64]:
        model, learned, counts = self._settings["model"], part("model", self._arrays), self._arrays["counts"]
        if model in LEARNERS:
            return LEARNERS[model][1](learned, self._features.transform(batch))
        if model == "majority":
            return np.asarray(np.tile(counts / counts.sum(), (batch.turns.height, 1)))
        if model == "random":
            seeds = (
                zlib.crc32(name.encode()) for name in batch.turns["dialogue_id"].gather(batch.offsets[:-1])
            )
            draws = [
                np.random.default_rng([self._settings["seed"], seed]).integers(len(counts), size=size)
                for seed, size in zip(seeds, np.diff(batch.offsets), strict=True)
            ]
            return np.asarray(np.eye(len(counts))[np.concatenate(draws)])
        return cnn.probabilities(learned, batch, self._settings["window"])

    @fork_safe
    def _in_callers_order(
        self, source: Source, reading: Reading
    ) -> tuple[NDArray[np.str_], NDArray[np.float64]]:
        dialogues, rows = _load(source, reading)
        if dialogues.cannot_label:
            raise dialogues.cannot_label
        found, order = self.label(dialogues), np.argsort(rows)
        p = np.stack([found.probabilities[f"p_{status}"] for status in self.classes_], axis=1)
        return np.array(list(LETTERS))[found.for_finding[order]], p[order]

    def predict_proba(self, source: Source, **reading: Unpack[Reading]) -> NDArray[np.float64]:
        """A row per turn, with the probability of each of `classes_`."""
        return self._in_callers_order(source, reading)[1]

    def predict(self, source: Source, **reading: Unpack[Reading]) -> NDArray[np.str_]:
        """Each turn's likeliest status.

        A model trained on noisy labels gives R or A once their joint probability reaches a tuned threshold.
        """
        return self._in_callers_order(source, reading)[0]

    def to_bytes(self) -> bytes:
        """The model as `save` writes it."""
        self._check_fitted()
        settings = dict(self._settings)
        for name in ("word_vectors", "encoder"):
            if isinstance(settings[name], os.PathLike):
                settings[name] = os.fspath(settings[name])
            elif not isinstance(settings[name], str | None):
                raise InputError(
                    f"a model cannot be saved with an object as its {name}; give a name or a path"
                )
        return archive.pack({"settings": settings, **self._text}, self._arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The reverse of `to_bytes`. No code in the bytes can run."""
        try:
            header, arrays = archive.unpack(data)
            model = cls(**header["settings"])
            text = {name: header[name] for name in ("phrases", "plain")}
            model.set_params(**model.settings())._adopt(model.settings(), text, arrays)
            if not np.isfinite(model.predict_proba(_PROBE)).all():
                raise ValueError("not finite")
        except InputError:
            raise
        except archive.DAMAGE:
            raise InputError("not a model that nludiv engagement train wrote, or a damaged one") from None
        return model

    def save(self, path: files.PathLike, *, force: bool = False) -> None:
        """Write the model, whole or not at all. It opens in every later release.

        Only with `force` does it replace a file that is not an untouched output of nludiv.
        """
        data = self.to_bytes()
        with files.guarded(path, force), files.replacing(path) as file:
            file.write(data)

    @classmethod
    def load(cls, path: files.PathLike) -> Self:
        """A saved model. No code in the file can run."""
        data = files.read_bytes(Path(path).expanduser())
        try:
            return cls.from_bytes(data)
        except InputError as error:
            raise type(error)(Place(str(path)), ": ", *error.args) from None

    def __getstate__(self) -> dict[str, Any]:
        """The state for copies and joblib's workers.

        It omits the Rust object, which is rebuilt on loading.
        """
        return {name: value for name, value in vars(self).items() if name != "_features"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if hasattr(self, "classes_"):
            self._adopt(self._settings, self._text, self._arrays)


def _statuses(p: NDArray[np.float64], threshold: NDArray[np.float64] | None) -> NDArray[np.uint8]:
    """Each turn's likeliest status, but R or A wherever those two together reach the threshold."""
    statuses: NDArray[np.uint8] = _ALPHABETICAL[p[:, _ALPHABETICAL].argmax(axis=1)].astype(np.uint8)
    if threshold is not None:
        has_failed = p[:, R] + p[:, A] >= threshold
        statuses[has_failed] = np.where(p[has_failed, R] > p[has_failed, A], R, A)
    return statuses


def _as_read_now() -> dict[str, Any]:
    return {"phrases": phrases.read(), "plain": False}


def _features(settings: dict[str, Any], text: dict[str, Any], arrays: Arrays) -> Features:
    encoders = {"words": settings["word_vectors"], "sentences": settings["encoder"]}
    options = (settings[name] for name in ("features", "window", "similarity", "select"))
    return Features(
        *options,
        encoders=encoders,
        phrasebook=phrases.compiled(text["phrases"], text["plain"]),
        arrays=arrays,
    )  # type: ignore[misc]


@fork_safe
def _trained(
    settings: dict[str, Any],
    source: Source,
    y: Sequence[str | None] | None,
    masking: Masking,
    threads: int | None,
    reading: Reading,
) -> Arrays:
    with runtime.using(threads):
        dialogues, rows = _load(source, reading)
        labels = feedback.as_labels(dialogues).labels if y is None else _codes(y, rows)
        known = labels >= 0
        codes, targets, counts = np.unique(labels[known], return_inverse=True, return_counts=True)
        if len(codes) < 2:
            raise InputError(
                f"training takes labelled turns of at least two statuses, and the log has {len(codes)}; "
                "name the column of labels with ",
                Option("columns", {"label": "NAME"}),
                ", or that of the users' ratings with ",
                Option("columns", {"feedback": "NAME"}),
            )
        if dialogues.cannot_label:
            raise dialogues.cannot_label
        texts = (masking.texts(dialogues.turns[name]) for name in ("user", "system"))
        dialogues = replace(dialogues, turns=dialogues.turns.with_columns(texts))
        with threadpool_limits(runtime.job().threads if len(targets) > _MANY_TURNS else 1):
            return _learn(settings, dialogues, known, targets, codes) | {"codes": codes, "counts": counts}


def _learn(
    settings: dict[str, Any],
    dialogues: Dialogues,
    known: NDArray[np.bool_],
    targets: NDArray[np.int64],
    codes: NDArray[np.int8],
) -> Arrays:
    model, seed = settings["model"], settings["seed"]
    if model.startswith("cnn"):
        vectors = settings["word_vectors"] if model == "cnn-multich" else None
        return under("model", cnn.fit(dialogues, known, targets, settings["window"], vectors, seed))
    if model not in LEARNERS:
        return {}
    with runtime.stage("Training"):
        features = _features(settings, _as_read_now(), {})
        matrix = features.fit(dialogues, known, targets, seed)
        examples = Examples(matrix, targets, dialogues.numbers[known], np.isin(codes, [R, A]), seed)
        examples, thresholds = tuned(examples)
        if examples.is_noisy:
            thresholds["score_threshold"] = score_threshold(model, examples)
        return under("model", LEARNERS[model][0](examples) | thresholds) | under("features", features.arrays)


def _load(source: Source, reading: Reading) -> tuple[Dialogues, NDArray[np.int64]]:
    """The dialogues, and for each turn its position among the turns as the caller has them."""
    pandas = sys.modules.get("pandas")
    if isinstance(source, pl.DataFrame):
        source = source.with_columns(pl.int_range(pl.len()).alias(_ROW))
    elif pandas and isinstance(source, pandas.DataFrame):
        source = source.assign(**{_ROW: np.arange(len(source))})
    dialogues = load(source, **reading)
    if _ROW in dialogues.turns:
        return dialogues, dialogues.turns[_ROW].rank("ordinal").cast(pl.Int64).to_numpy() - 1
    return dialogues, np.arange(dialogues.turns.height)


def _codes(y: Sequence[str | None], rows: NDArray[np.int64]) -> NDArray[np.int8]:
    if len(y) != len(rows):
        raise InputError(f"y has {len(y):,} statuses for {len(rows):,} turns")
    labels, causes = parse_labels(
        pl.Series("_y", [None if s is None or s != s else str(s) for s in y], pl.String)
    )
    for row, cause in causes.items():
        raise InputError(f"y[{row}]: {cause}")
    return labels.to_physical().cast(pl.Int8).fill_null(-1).to_numpy()[rows]
