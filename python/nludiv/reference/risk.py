"""The stand-in and the filter of near-duplicates, in plain loops. The limits to memory are left out."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from nludiv.reference.tokens import tokens

FOLDS = 5

Scores = dict[Hashable, float]


class Row(NamedTuple):
    """A candidate. A word's tag is the name of its slot, or None."""

    key: int
    words: list[str]
    tags: list[str | None]
    intent: str
    confidence: float | None = None


class _Example(NamedTuple):
    features: list[Hashable]
    scale: float
    label: Hashable


def _coins() -> Iterator[bool]:
    state = 1
    while True:
        state = (state * 1_664_525 + 1_013_904_223) % 2**32
        yield state >= 2**31


def _softmax(scores: Scores) -> Scores:
    highest = max(scores.values())
    total = sum(math.exp(score - highest) for score in scores.values())
    return {label: math.exp(score - highest) / total for label, score in scores.items()}


class _Regression:
    """Softmax regression by Adagrad, with one step size for each feature."""

    def __init__(self, labels: set[Hashable]) -> None:
        self.labels = labels
        self.weights: dict[tuple[Hashable, Hashable], float] = defaultdict(float)

    def scores(self, features: list[Hashable], scale: float) -> Scores:
        return {label: scale * sum(self.weights[f, label] for f in features) for label in self.labels}

    def train(self, examples: list[_Example], epochs: int, rate: float, dropout: bool) -> "_Regression":
        squares: dict[Hashable, float] = defaultdict(lambda: 1.0)
        coins = _coins()
        for features, scale, label in examples * epochs:
            shown = [feature for feature in features if next(coins) or not dropout]
            gradient = _softmax(self.scores(shown, 2 * scale if dropout else scale))
            if gradient[label] > 0.99:
                continue
            gradient[label] -= 1
            for feature in shown:
                squares[feature] += sum((scale * part) ** 2 for part in gradient.values())
                for other, part in gradient.items():
                    self.weights[feature, other] -= rate * scale * part / math.sqrt(squares[feature])
        return self


def _bayes(
    example: _Example, others: list[_Example], labels: set[Hashable], totals: Counter[Hashable]
) -> Scores:
    """How much likelier each label makes the features than they are in the whole sample."""
    scores = {}
    for label in labels:
        counts = Counter(feature for other in others if other.label == label for feature in other.features)
        usual = [(totals[feature] - 1) / totals.total() for feature in example.features]
        ratios = [
            (counts[feature] + 300 * share) / (counts.total() + 300) / share
            for feature, share in zip(example.features, usual, strict=True)
        ]
        scores[label] = example.scale * sum(map(math.log, ratios)) / 7
    return scores


def _intent_features(words: list[str]) -> Iterator[Hashable]:
    for word in words:
        yield "word", word
        padded = f" {word[:20]} "
        yield from (padded[at : at + 4] for at in range(len(padded) - 3))
    yield from (("pair", *pair) for pair in pairwise(["", *words, ""]))


def _intent_surprises(rows: list[Row]) -> list[float]:
    counts = Counter(feature for row in rows for feature in _intent_features(row.words))
    totals = Counter({feature: count for feature, count in counts.items() if count > 1})
    found = [[feature for feature in _intent_features(row.words) if feature in totals] for row in rows]
    examples = [
        _Example(f, 6 / math.sqrt(len(f) + 1), row.intent) for f, row in zip(found, rows, strict=True)
    ]
    labels = {example.label for example in examples}
    models = [
        _Regression(labels).train([e for at, e in enumerate(examples) if at % FOLDS != fold], 4, 0.4, True)
        for fold in range(FOLDS)
    ]
    surprises = []
    for at, example in enumerate(examples):
        first = models[at % FOLDS].scores(example.features, example.scale)
        second = _bayes(example, examples[:at] + examples[at + 1 :], labels, totals)
        mean = {label: (first[label] + second[label]) / 2 for label in labels}
        surprises.append(-math.log(_softmax(mean)[example.label]))
    return surprises


def _slot_surprises(rows: list[Row], slot_weight: float) -> list[float]:
    tags: set[Hashable] = {tag for row in rows for tag in row.tags}
    if tags == {None}:
        return [0.0] * len(rows)
    counts = Counter(word for row in rows for word in row.words)
    known = [[word if counts[word] > 1 else "RARE" for word in row.words] for row in rows]
    pairs = Counter((row.intent, word) for row, words in zip(rows, known, strict=True) for word in words)

    def examples(row: Row, words: list[str]) -> Iterator[_Example]:
        padded, before = ["", *words, ""], ["START", *row.tags]
        for at, word in enumerate(words):
            pair = (row.intent, word) if pairs[row.intent, word] > 1 else "RARE"
            features = [word, padded[at], padded[at + 2], before[at], row.intent, pair]
            yield _Example(list(enumerate(features)), 1, row.tags[at])

    tagged = [list(examples(row, words)) for row, words in zip(rows, known, strict=True)]
    surprises = [0.0] * len(rows)
    for fold in range(FOLDS):
        others = [example for at, row in enumerate(tagged) if at % FOLDS != fold for example in row]
        model = _Regression(tags | {"UNSEEN"}).train(others, 2, 0.7, False)
        for at in range(fold, len(rows), FOLDS):
            for features, scale, tag in tagged[at]:
                weight = 1 if tag is None else slot_weight
                surprises[at] -= weight * math.log(_softmax(model.scores(features, scale))[tag])
    return surprises


def surprises(sample: Sequence[Row], checked: bool = False) -> dict[int, float]:
    """For each row's key, −ln of the probability of its labels, by models that did not learn from it."""
    rows = sorted(sample, key=lambda row: (row.key % 2**32, row.key))
    parts = zip(_intent_surprises(rows), _slot_surprises(rows, 1 if checked else 0.25), strict=True)
    found = {row.key: intent + slots for row, (intent, slots) in zip(rows, parts, strict=True)}
    sure = {row.key: row.confidence for row in rows if row.confidence is not None}
    ranked = sorted((found[key] for key in sure), reverse=True)
    if len(set(sure.values())) > 1:
        for key, own in sure.items():
            rank = sum((other < own) + (other <= own) for other in sure.values()) // 2
            found[key] = (found[key] + 0.01) ** 0.6 * (ranked[rank] + 0.01) ** 0.4 - 0.01
    return found


def is_near_duplicate(first: str, second: str) -> bool:
    """Whether two texts share at least three fifths of the words that either has."""
    a, b = set(tokens(first)), set(tokens(second))
    return 5 * len(a & b) >= 3 * len(a | b)


def distinct(texts: list[str], groups: list[int], quotas: list[int], taken: list[str]) -> list[int]:
    """The indices of the first texts that fill their groups' quotas, skipping near-duplicates."""
    rows: list[int] = []
    for at, text in enumerate(texts):
        has_room = sum(groups[row] == groups[at] for row in rows) < quotas[groups[at]]
        if has_room and not any(is_near_duplicate(text, t) for t in [*taken, *(texts[row] for row in rows)]):
            rows.append(at)
    return rows
