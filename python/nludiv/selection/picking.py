"""What a method picks from: the groups of candidates, and their vectors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.encoders import Encoder, FastTextEncoder, vectors_of
from nludiv.selection.kernels import Kernel

_EDGE, _EDGE_SAMPLE = 0.25, 200

Numbers = NDArray[np.uint32]
"""Candidates, which are numbered in order of id."""
Scores = NDArray[Any]
"""A value for each candidate."""


@dataclass(frozen=True)
class Group:
    """Candidates to pick from."""

    members: Numbers
    added: int
    """How many to pick."""
    kept: Sequence[str] = ()
    """The texts of the tests that the group has already."""
    intent: int = 0
    """The key of its intent."""
    is_topic: bool = False

    @classmethod
    def planned(cls, members: Numbers, row: Mapping[str, Any]) -> "Group":
        """From a row of the plan's groups."""
        return cls(members, row["added"], row["kept_texts"], row["intent_key"], row.get("topic") is not None)

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The numbers of its members, of its kept tests and of those to add."""
        return len(self.members), len(self.kept), self.added

    def highest(self, scores: Scores) -> Numbers:
        """The `added` members with the highest scores, the highest first. Ties go to the lowest id."""
        if not self.added:
            return self.members[:0]
        values = scores[self.members]
        # Reversed twice, so that a stable sort from low to high leaves ties in order of id.
        high = np.flatnonzero(values >= np.partition(values, -self.added)[-self.added])[::-1]
        return self.members[high[np.argsort(values[high], kind="stable")[::-1][: self.added]]]


class Picker:
    """The groups of one log, for any number of methods. `encoder` is called only if a group needs vectors."""

    def __init__(
        self,
        candidates: _core.Candidates,
        groups: list[Group],
        encoder: Callable[[], Encoder],
        trains: bool = False,
    ) -> None:
        """`trains` says that the first call of `encoder` trains the default one."""
        self.candidates, self.groups, self.encoder, self._trains = candidates, groups, encoder, trains
        self._embedded: tuple[list[int], _core.Embedding | None] = ([], None)

    def texts(self, numbers: Numbers) -> list[str]:
        """The texts of some candidates."""
        return self.candidates.texts(numbers, runtime.job())["text"].to_list()

    def embedding(self, groups: list[Group]) -> _core.Embedding | None:
        """With fastText, the groups' texts ready to be pooled. The next method may use them again."""
        wanted = list(map(id, groups))
        if groups and wanted != self._embedded[0]:
            # Training takes one core, so the others split the texts meanwhile.
            early = _meanwhile(lambda: self._words(groups, tokenise=True)) if self._trains else None
            if isinstance(encoder := self.encoder(), FastTextEncoder):
                with runtime.stage("Embedding words"):
                    words = early() if early else self._words(groups, encoder.takes_tokens)
                    self._embedded = wanted, encoder.embed(words)
        return self._embedded[1] if groups else None

    def _words(self, groups: list[Group], tokenise: bool) -> _core.Words:
        kept = [text for group in groups for text in group.kept]
        return self.candidates.words(self._numbers(groups), kept, tokenise, runtime.job())

    def spread(self, kernel: Kernel, groups: list[Group], weights: Scores | None = None) -> list[Numbers]:
        """A kernel's picks from each of some groups."""
        embedding = self.embedding(groups)
        picks: list[Numbers] = []
        with runtime.stage("Selecting", sum(group.added for group in groups)) as job:
            # Any encoder but fastText makes one group's vectors at a time.
            for batch in [groups] if embedding else [[group] for group in groups]:
                numbers = self._numbers(batch)
                rows = _core.select_in_groups(
                    kernel,
                    embedding or vectors_of(self.encoder(), [*batch[0].kept, *self.texts(batch[0].members)]),
                    np.empty(0) if weights is None else weights.take(numbers, mode="clip"),
                    [(len(group.kept) + len(group.members), len(group.kept), group.added) for group in batch],
                    job,
                )
                picks += np.split(numbers[rows], np.cumsum([group.added for group in batch])[:-1])
        return picks

    def near_edge(self, group: Group) -> Numbers:
        """The member that is less typical than three quarters of a sample of the group.

        Members farther from the centre are more often failures, but also more often off topic.
        """
        some = group.members[:_EDGE_SAMPLE]
        vectors = vectors_of(self.encoder(), self.texts(some)).astype(np.float64)
        units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        order = np.argsort((units * units.sum(axis=0)).sum(axis=1), kind="stable")
        return some[order[[int(len(some) * _EDGE)]]]

    def _numbers(self, groups: list[Group]) -> Numbers:
        """Each group's kept tests, which are numbered on from the last candidate, and then its members."""
        parts, first = [], len(self.candidates)
        for group in groups:
            parts += [np.arange(first, first + len(group.kept), dtype=np.uint32), group.members]
            first += len(group.kept)
        return np.concatenate(parts)


def _meanwhile(work: Callable[[], _core.Words]) -> Callable[[], _core.Words]:
    """Start some work on all threads but one, and give a function that waits for its result."""

    def stages() -> Iterator[Any]:
        yield None
        with runtime.using(max(1, runtime.job().threads - 1)):
            result = work()
        yield result

    results = runtime.ahead(stages())
    next(results)
    return lambda: next(results)
