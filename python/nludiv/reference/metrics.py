"""The diversity measures, pair by pair."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, permutations
from statistics import fmean

from nludiv.reference.selectors import distance
from nludiv.reference.tokens import tokens


def bleu(hypothesis: Sequence[str], reference: Sequence[str], n: int = 4) -> float:
    """Sentence BLEU, from 0 to 1.

    An n-gram order with no match counts as 0.1 matches. Orders longer than the hypothesis are left out.
    """

    def ngrams(words: Sequence[str], order: int) -> Counter[tuple[str, ...]]:
        return Counter(tuple(words[at : at + order]) for at in range(len(words) - order + 1))

    orders = range(1, min(n, len(hypothesis)) + 1)
    matches = [(ngrams(hypothesis, order) & ngrams(reference, order)).total() for order in orders]
    if not any(matches):
        return 0.0
    precisions = [
        (found or 0.1) / ngrams(hypothesis, order).total()
        for order, found in zip(orders, matches, strict=True)
    ]
    return min(1.0, math.exp(1 - len(reference) / len(hypothesis))) * math.exp(
        fmean(map(math.log, precisions))
    )


def self_bleu(texts: Iterable[str], *, n: int = 4) -> float:
    """The mean of 1 - BLEU over ordered pairs of texts (Palumbo et al. 2020, eq. 3)."""
    return fmean(1 - bleu(a, b, n) for a, b in permutations(map(tokens, texts), 2))


def jaccard(texts: Iterable[str]) -> float:
    """The mean Jaccard distance between the texts' sets of tokens (Palumbo et al. 2020, eq. 4)."""
    sets = [set(tokens(text)) for text in texts]
    return fmean(1 - len(a & b) / len(a | b) if a | b else 0.0 for a, b in combinations(sets, 2))


def wed(vectors: Iterable[Sequence[float]]) -> float:
    """The mean cosine distance between the vectors that are not zero (Palumbo et al. 2020, eq. 5)."""
    distances = [
        distance(a, b) for a, b in combinations([list(map(float, row)) for row in vectors if any(row)], 2)
    ]
    return fmean(distances) if distances else math.nan
