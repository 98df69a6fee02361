"""The methods of Palumbo et al. 2020, which spread a group's picks among its vectors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from nludiv.selection.methods.method import Method

if TYPE_CHECKING:
    from nludiv import _core
    from nludiv.selection.picking import Numbers, Picker, Scores


@dataclass(frozen=True, kw_only=True)
class Diverse(Method):
    """Picks by a kernel of the Rust core. A group that needs no vectors gets its highest scores."""

    metric: str
    kernel: ClassVar[str]

    def needs_vectors(self, candidates: int, kept: int, added: int) -> bool:
        """Not if the group ends up with a single test, or if it takes all of its candidates or none."""
        return 0 < added < candidates and kept + added > 1

    def weights(self, candidates: _core.Candidates) -> Scores | None:
        """What the kernel multiplies each candidate's squared distances by."""
        return None

    def pick(self, picker: Picker) -> list[Numbers]:
        from nludiv.selection.kernels import Kernel

        kernel = Kernel(self.kernel, self.metric, self.seed)
        groups = [group for group in picker.groups if self.needs_vectors(*group.sizes)]
        spread = iter(picker.spread(kernel, groups, self.weights(picker.candidates)))
        scores = cache(lambda: self.scores(picker.candidates))
        return [
            next(spread) if self.needs_vectors(*group.sizes) else group.highest(scores())
            for group in picker.groups
        ]


class MaxSum(Diverse):
    """Each pick has the largest sum of distances to those before it."""

    kernel, uses_sketch = "maxsum", True

    def pick(self, picker: Picker) -> list[Numbers]:
        """As `Diverse.pick`, but a topic with one test gets a member that is unusual yet still on topic."""
        return [
            picker.near_edge(group) if group.is_topic and group.sizes[1:] == (0, 1) else picks
            for group, picks in zip(picker.groups, super().pick(picker), strict=True)
        ]


class Psa(Diverse):
    """The middle of each cell, after splitting the widest until there are enough."""

    kernel = "psa"


class KMeans(Diverse):
    """The member nearest each cluster's centroid."""

    kernel = "kmeans"
