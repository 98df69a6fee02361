"""The models that take a feature matrix: how each is fitted, and how its arrays predict."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_softmax, softmax

from nludiv import _core
from nludiv.base import runtime
from nludiv.engagement.learning import Arrays, part, under
from nludiv.engagement.learning.features import Matrix

PerClass = NDArray[np.float64]
"""Scores or probabilities: a row per turn and a column per class."""
_INNER_FOLDS = 4
_TREE_SHARE = 0.75
"""The weight of the trees in the stacked model's scores. The linear model has the rest."""
_ROUNDS, _LEARNING_RATE, _LEAF_PENALTY = 200, 0.1, 5
_FEW = 50
"""Nothing is tuned on fewer turns than this."""
_PENALTIES = ((3.0, 0.8), (0.3, 0.4), (0.03, 0.3), (0.01, 0.3))
"""From weak to strong: logistic regression's C, and the scale of terms, which are many and rare."""
_UNSEEN = -20.0
"""The score of a class that the training turns lack."""


@dataclass(frozen=True)
class Examples:
    """Training turns. Their targets are numbered from 0."""

    matrix: Matrix
    targets: NDArray[np.int64]
    dialogues: NDArray[np.uint32]
    is_failure: NDArray[np.bool_]
    """For each class, whether it is R or A."""
    seed: int
    penalty: tuple[float, float] = _PENALTIES[0]
    is_noisy: bool = False
    """Whether the text predicts failures poorly, as when replies are long or labels are user feedback."""

    @property
    def classes(self) -> int:
        """How many statuses the labels have."""
        return len(self.is_failure)

    @property
    def folds(self) -> NDArray[np.int64]:
        """A fold for each turn, which keeps dialogues whole."""
        return np.unique(self.dialogues, return_inverse=True)[1] % _INNER_FOLDS

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Examples":
        return replace(
            self, matrix=self.matrix[rows], targets=self.targets[rows], dialogues=self.dialogues[rows]
        )

    def split(self) -> tuple["Examples", "Examples"]:
        """Split into training and held-out turns.

        The last dialogues are held out as one block, since neighbouring dialogues often share a user.
        """
        is_held = self.dialogues >= self.dialogues[-len(self.dialogues) // _INNER_FOLDS]
        return self[~is_held], self[is_held]

    def loss(self, scores: PerClass) -> float:
        """The cross-entropy of some scores."""
        return float(-log_softmax(scores, axis=1)[np.arange(len(scores)), self.targets].mean())


def _joined(matrix: Matrix, term_weight: float) -> sparse.csr_array:
    return sparse.hstack(
        [sparse.csr_array(matrix.numbers), matrix.terms * term_weight], format="csr", dtype=np.float32
    )


def _fit_linear(model: Any, examples: Examples) -> Arrays:
    from sklearn.exceptions import ConvergenceWarning

    table, seen = _joined(examples.matrix, examples.penalty[1]), np.unique(examples.targets)
    weights, bias = (
        np.zeros((table.shape[1], examples.classes), np.float32),
        np.full(examples.classes, _UNSEEN),
    )
    bias[seen] = 0
    if len(seen) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(table, examples.targets)
        # With two classes scikit-learn scores only the second.
        weights[:, seen[-len(model.coef_) :]], bias[seen[-len(model.coef_) :]] = (
            model.coef_.T,
            model.intercept_,
        )
    weights[examples.matrix.numbers.shape[1] :] *= examples.penalty[1]
    return {"weights": weights, "bias": bias}


def _linear(arrays: Arrays, matrix: Matrix) -> PerClass:
    of_numbers, of_terms = np.split(arrays["weights"], [matrix.numbers.shape[1]])
    # einsum, since BLAS would round a row differently depending on the batch that it is in.
    scores = np.einsum("ij,kj->ik", matrix.numbers, of_numbers.T.copy()) + matrix.terms @ of_terms
    return np.asarray(scores + arrays["bias"])


def _out_of_fold(fit: Callable[[Examples], Arrays], examples: Examples) -> PerClass:
    """Each turn's linear scores from a model that has not seen its dialogue."""
    scores = np.zeros((len(examples.targets), examples.classes))
    folds = examples.folds
    for fold in np.unique(folds):
        scores[folds == fold] = _linear(fit(examples[folds != fold]), examples.matrix[folds == fold])
    return scores


def _fit_logistic(examples: Examples) -> Arrays:
    from sklearn.linear_model import LogisticRegression

    return _fit_linear(LogisticRegression(C=examples.penalty[0], max_iter=100, tol=5e-4), examples)


def _best_f1(held: Examples, scores: PerClass) -> float:
    """The F1 of finding failures, at the best threshold."""
    likeliest_first = np.argsort(-softmax(scores, axis=1)[:, held.is_failure].sum(axis=1))
    found = np.cumsum(held.is_failure[held.targets[likeliest_first]])
    return float((2 * found / (found[-1] + np.arange(1, len(found) + 1))).max())


def tuned(examples: Examples) -> tuple[Examples, Arrays]:
    """For noisy examples, choose the penalty and the probability `threshold` for flagging a failure.

    Examples are noisy if the F1 of logistic regression is nearer to the F1 of flagging every turn than to 1.
    Few failures then reach a probability of 0.5, and the best threshold is half the best F1 (Lipton et al.
    2014).
    """
    training, held = examples.split()
    if min(len(training.targets), len(held.targets)) < _FEW:
        return examples, {}
    share, penalty = held.is_failure[held.targets].mean(), _PENALTIES[0]
    scores = _linear(_fit_logistic(training), held.matrix)
    if share in (0, 1) or 2 * _best_f1(held, scores) >= 1 + 2 * share / (1 + share):
        return examples, {}
    for stronger in _PENALTIES[1:]:
        others = _linear(_fit_logistic(replace(training, penalty=stronger)), held.matrix)
        if held.loss(others) < held.loss(scores):
            penalty, scores = stronger, others
    # One fold's F1 varies much, so the threshold is at least the share of all turns that failed.
    threshold = max(_best_f1(held, scores) / 2, min(examples.is_failure[examples.targets].mean(), 0.5))
    return replace(examples, penalty=penalty, is_noisy=True), {"threshold": np.array([threshold])}


def score_threshold(model: str, examples: Examples) -> NDArray[np.float64]:
    """The threshold at which a model flags as many unseen turns as really fail, so scores are unbiased."""
    (fit, predict), (training, held) = LEARNERS[model], examples.split()
    failing = predict(fit(training), held.matrix)[:, held.is_failure].sum(axis=1)
    return np.quantile(failing, [1 - examples.is_failure[examples.targets].mean()])


def _fit_svm(examples: Examples) -> Arrays:
    """A linear SVM, whose margins are scaled to probabilities by one temperature, fitted out of fold."""
    from scipy.optimize import minimize_scalar
    from sklearn.svm import LinearSVC

    def fit(examples: Examples) -> Arrays:
        return _fit_linear(
            LinearSVC(
                C=examples.penalty[0] / 10, dual=True, tol=0.1, max_iter=200, random_state=examples.seed
            ),
            examples,
        )

    margins = _out_of_fold(fit, examples)
    scale = minimize_scalar(lambda scale: examples.loss(scale * margins), bounds=(0.1, 20)).x
    return {name: array * float(scale) for name, array in fit(examples).items()}


def _packed(trees: Iterable[tuple[Any, PerClass]]) -> Arrays:
    """One array of nodes, from scikit-learn's trees and the scores of each one's nodes."""
    roots, splits, thresholds, values = [0], [], [], []
    for tree, scores in trees:
        is_leaf, limits = tree.children_left < 0, tree.threshold
        split = [tree.feature, tree.children_left + roots[-1], tree.children_right + roots[-1]]
        splits.append(np.stack(split, axis=1) * ~is_leaf[:, None])
        # Rounding a threshold down to 32 bits keeps every 32-bit value on the same side of it.
        rounded = limits.astype(np.float32)
        thresholds.append(np.where(rounded > limits, np.nextafter(rounded, np.float32(-np.inf)), rounded))
        values.append(scores * is_leaf[:, None])
        roots.append(roots[-1] + len(is_leaf))
    return {
        "roots": np.array(roots[:-1], np.uint32),
        "splits": np.concatenate(splits).astype(np.uint32),
        "thresholds": np.concatenate(thresholds),
        "values": np.concatenate(values).astype(np.float32),
    }


def _trees(arrays: Arrays, matrix: Matrix) -> PerClass:
    trees = arrays["roots"], arrays["splits"], arrays["thresholds"], arrays["values"]
    ones = (
        matrix.terms.indptr.astype(np.uint32),
        matrix.terms.indices.astype(np.uint32),
        matrix.terms.shape[1],
    )
    return _core.engagement.tree_scores(
        trees, np.ascontiguousarray(matrix.numbers, np.float32), ones, runtime.job()
    )


def _fit_forest(examples: Examples) -> Arrays:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        100, max_leaf_nodes=4096, n_jobs=runtime.job().threads, random_state=examples.seed
    )
    forest.fit(_joined(examples.matrix, 1), examples.targets)
    return _packed((grown.tree_, grown.tree_.value[:, 0]) for grown in forest.estimators_)


def _forest(arrays: Arrays, matrix: Matrix) -> PerClass:
    votes = _trees(arrays, matrix)
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))


def _stack(matrix: Matrix, scores: PerClass) -> Matrix:
    return Matrix.of(np.hstack([matrix.numbers, log_softmax(scores, axis=1)], dtype=np.float32))


def _boosted(examples: Examples, start: PerClass) -> Iterator[tuple[Any, PerClass]]:
    """Gradient boosting of the softmax loss (Friedman 2001), with one tree a round for all classes.

    scikit-learn's fast booster keeps its trees private, so a model of its making could not be saved.
    """
    from sklearn.tree import ExtraTreeRegressor

    random, table = np.random.RandomState(examples.seed), np.asfortranarray(examples.matrix.numbers)
    wanted = np.eye(examples.classes)[examples.targets]
    scores = np.tile(start, (len(wanted), 1))
    for _ in range(_ROUNDS):
        p = softmax(scores, axis=1)
        residuals, curvature = wanted - p, p * (1 - p)
        tree = ExtraTreeRegressor(
            max_leaf_nodes=48, min_samples_leaf=10, max_features=0.15, random_state=random
        )
        leaves = tree.fit(table, residuals / np.sqrt(curvature.mean(axis=0))).apply(table)
        members = sparse.csr_array(
            (np.ones(len(leaves)), (leaves, np.arange(len(leaves)))), (tree.tree_.node_count, len(leaves))
        )
        steps = _LEARNING_RATE * (members @ residuals) / (members @ curvature + _LEAF_PENALTY)
        scores += steps[leaves]
        yield tree.tree_, steps


def _fit_stacked(examples: Examples) -> Arrays:
    """Logistic regression, then boosted trees over the numbers and its out-of-fold probabilities."""
    if examples.is_noisy:  # trees would only learn the noise
        return under("linear", _fit_logistic(examples))
    stacked = replace(examples, matrix=_stack(examples.matrix, _out_of_fold(_fit_logistic, examples)))
    prior = np.log(np.bincount(examples.targets))
    trees = _packed(_boosted(stacked, prior))
    # Rare statuses get a small boost, since macro-F1 counts all statuses equally.
    lift = -0.25 * prior
    return (
        under("linear", _fit_logistic(examples))
        | under("trees", trees)
        | {"bias": _TREE_SHARE * prior + lift}
    )


def _stacked(arrays: Arrays, matrix: Matrix) -> PerClass:
    scores = _linear(part("linear", arrays), matrix)
    if not part("trees", arrays):
        return np.asarray(softmax(scores, axis=1))
    boosted = _trees(part("trees", arrays), _stack(matrix, scores))
    return np.asarray(softmax((1 - _TREE_SHARE) * scores + _TREE_SHARE * boosted + arrays["bias"], axis=1))


def _linear_probabilities(arrays: Arrays, matrix: Matrix) -> PerClass:
    return np.asarray(softmax(_linear(arrays, matrix), axis=1))


LEARNERS: dict[str, tuple[Callable[[Examples], Arrays], Callable[[Arrays, Matrix], PerClass]]] = {
    "logistic": (_fit_logistic, _linear_probabilities),
    "svm": (_fit_svm, _linear_probabilities),
    "forest": (_fit_forest, _forest),
    "stacked": (_fit_stacked, _stacked),
}
