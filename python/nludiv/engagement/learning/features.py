"""The feature groups, put together as one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.dialogues.statuses import A, C
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement.labellers import rules
from nludiv.engagement.learning import Arrays, part, semantics, syntax, under
from nludiv.engagement.learning.windows import PLACES, USER, WINDOWS, distinct_texts, neighbours, user_pairs

_IN_RUST = ("basic", "action", "lexical", "phrasal", "history")
_LEAST_TURNS = 3
"""A term must occur in this many training turns."""


@dataclass(frozen=True)
class Matrix:
    """A row per turn: some numbers, and a sparse matrix of ones for the terms that it has."""

    numbers: NDArray[Any]
    terms: sparse.csr_array

    @classmethod
    def of(cls, numbers: NDArray[Any]) -> "Matrix":
        """A matrix with no terms."""
        return cls(numbers, sparse.csr_array((len(numbers), 0), dtype=np.float32))

    def __getitem__(self, rows: NDArray[Any]) -> "Matrix":
        return Matrix(self.numbers[rows], self.terms[rows])


def _ones(columns: NDArray[np.uint32], counts: Any, width: int) -> sparse.csr_array:
    offsets = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)]).astype(np.int32)
    return sparse.csr_array(
        (np.ones(len(columns), np.float32), columns.astype(np.int32), offsets), (len(counts), width)
    )


@dataclass
class Features:
    """Makes the matrix of some feature groups. `arrays` holds what `fit` learned."""

    groups: Sequence[str]
    window: str
    similarity: bool
    select: int | None
    encoders: dict[str, Any]
    """The encoder behind each of the groups `words` and `sentences`."""
    phrasebook: _core.engagement.Phrasebook
    arrays: Arrays = field(default_factory=dict)

    def fit(self, dialogues: Dialogues, known: NDArray[np.bool_], targets: NDArray[Any], seed: int) -> Matrix:
        """Learn from the `known` turns, with the others as their context, and give their rows."""
        if "signals" in self.groups and self.window == "DIALOGUE":
            self.arrays["rule_weights"] = np.array(rules.WEIGHTS)
        if "time" in self.groups and len(gaps := (gaps := self._gaps(dialogues)[known])[~np.isnan(gaps)]):
            self.arrays["usual_gap"] = np.median(gaps, keepdims=True)
        if learned := [group for group in self.groups if group in ("topics", "doc2vec", *self.encoders)]:
            texts = distinct_texts(dialogues)[0]
            for group in learned:
                self.arrays |= under(group, self._fit_vectors(group, texts, seed))
        numbers, sources = self._raw(dialogues, None)
        sources = {
            name: (hashes[np.repeat(known, counts)], counts[known])
            for name, (hashes, counts) in sources.items()
        }
        blocks = []
        for name, (hashes, counts) in sources.items():
            self.arrays[name], columns = np.unique(hashes, return_inverse=True)
            blocks.append(_ones(columns.astype(np.uint32), counts, len(self.arrays[name])))
        terms = sparse.hstack(blocks, format="csr")
        kept = self._selected(terms, targets)
        for name, is_kept in zip(
            sources, np.split(kept, np.cumsum([b.shape[1] for b in blocks])), strict=False
        ):
            self.arrays[name] = self.arrays[name][is_kept]
        if not numbers.shape[1] and not kept.any():
            raise InputError(
                f"the features {', '.join(self.groups)} find nothing in this log in the window {self.window}"
            )
        return Matrix(numbers[known], terms[:, kept])

    def transform(self, dialogues: Dialogues) -> Matrix:
        """The rows of all turns."""
        numbers, sources = self._raw(dialogues, self.arrays["terms"])
        blocks = [_ones(*sources["terms"], len(self.arrays["terms"]))]
        if "syntax" in sources:
            (hashes, counts), vocabulary = sources["syntax"], self.arrays["syntax"]
            columns = np.where(
                np.isin(hashes, vocabulary), np.searchsorted(vocabulary, hashes), len(vocabulary)
            )
            blocks.append(_ones(columns, counts, len(vocabulary) + 1)[:, :-1])
        return Matrix(numbers, sparse.hstack(blocks, format="csr") if blocks[1:] else blocks[0])

    def _selected(self, terms: sparse.csr_array, targets: NDArray[Any]) -> NDArray[np.bool_]:
        """The terms that are common enough, and of those the `select` with the highest chi-squared."""
        kept: NDArray[np.bool_] = np.bincount(terms.indices, minlength=terms.shape[1]) >= _LEAST_TURNS
        if self.select is not None and kept.sum() > self.select:
            from sklearn.feature_selection import chi2

            columns = np.flatnonzero(kept)
            best_first = np.argsort(-chi2(terms[:, columns], targets)[0], kind="stable")
            kept[columns[best_first[self.select :]]] = False
        return kept

    def _raw(
        self, dialogues: Dialogues, vocabulary: NDArray[np.uint32] | None
    ) -> tuple[NDArray[np.float32], dict[str, tuple[NDArray[np.uint32], NDArray[Any]]]]:
        """The numeric features, and for each source of terms: all turns' terms, and each turn's count."""
        shown = [place in WINDOWS[self.window] for place in PLACES]
        switches = [*(group in self.groups for group in _IN_RUST), self.similarity]
        counted, *terms = self.phrasebook.features(
            dialogues.texts(), dialogues.offsets, shown, switches, vocabulary, runtime.job()
        )
        numbers, sources = [np.log1p(counted, out=counted)], {"terms": (terms[0], terms[1])}
        if "usual_gap" in self.arrays:
            gaps = self._gaps(dialogues)
            numbers.append(np.nan_to_num(gaps - self.arrays["usual_gap"]))
        if "rule_weights" in self.arrays:
            numbers.append(self._signals(dialogues))
        if self._embedders or "syntactic" in self.groups:
            texts, places = distinct_texts(dialogues)
            for embed in self._embedders:
                vectors = np.pad(semantics.unit(embed(texts[1:] or ["-"])), ((1, 0), (0, 0)))
                numbers += [vectors[places[place]] for place in WINDOWS[self.window]]
                for first, second in user_pairs(self.window) if self.similarity else []:
                    numbers.append(
                        (vectors[places[first]] * vectors[places[second]]).sum(axis=1, keepdims=True)
                    )
            if "syntactic" in self.groups:
                sources["syntax"] = self._syntax(texts, places)
        return np.hstack(numbers, dtype=np.float32) if numbers[1:] else numbers[0], sources

    def _signals(self, dialogues: Dialogues) -> NDArray[np.float32]:
        """What the built-in labeller finds, and the whole length of this turn's texts and the next one's."""
        weights = self.arrays["rule_weights"].tolist()
        found = rules.verdicts(dialogues, self.phrasebook, weights)
        present = found["signals"].to_numpy()[:, None] >> np.arange(len(weights) - 2, dtype=np.uint32) & 1
        verdict = found.select(
            pl.col("log_odds").clip(-4, 4), pl.col("if_right") == C, pl.col("if_wrong") == A
        )
        lengths = (
            dialogues.texts()
            .select(pl.col("user", "system").str.len_bytes().fill_null(0).log1p() / 2)
            .to_numpy()
        )
        after = neighbours(dialogues, 1)
        return np.hstack(
            [present, verdict.to_numpy(), lengths, lengths[after] * (after >= 0)[:, None]], dtype=np.float32
        )

    def _gaps(self, dialogues: Dialogues) -> NDArray[np.float64]:
        """The logarithm of the seconds between adjacent user turns in the window, or NaN."""
        seconds = dialogues.turns["time"].to_physical().cast(pl.Float64).to_numpy() / 1e6
        gaps = np.empty((len(seconds), len(user_pairs(self.window))))
        for column, (first, _) in enumerate(user_pairs(self.window)):
            rows = neighbours(dialogues, 1 if first == USER else -1)
            gaps[:, column] = np.where(rows < 0, np.nan, np.log1p(np.abs(seconds[rows] - seconds)))
        return gaps

    def _syntax(self, texts: list[str], places: NDArray[np.int64]) -> tuple[NDArray[np.uint32], NDArray[Any]]:
        parsed, shown = syntax.terms(texts), WINDOWS[self.window]
        turns = [
            {term ^ place for place in shown for term in parsed[turn[place]]} for turn in places.T.tolist()
        ]
        return np.fromiter(chain.from_iterable(map(sorted, turns)), np.uint32), np.fromiter(
            map(len, turns), np.int64
        )

    def _fit_vectors(self, group: str, texts: list[str], seed: int) -> Arrays:
        if group in self.encoders:
            return semantics.fit_encoder(self.encoders[group], texts)
        return (semantics.fit_topics if group == "topics" else semantics.fit_doc2vec)(texts, seed)

    @cached_property
    def _embedders(self) -> list[semantics.Embed]:
        inferred = {"topics": semantics.topics, "doc2vec": semantics.doc2vec}
        return [
            partial(inferred[group], part(group, self.arrays))
            if group in inferred
            else semantics.encoder(self.encoders[group], part(group, self.arrays))
            for group in self.groups
            if group in inferred or group in self.encoders
        ]
