"""What one machine and Spark share in making a sample: its options, and the last steps for its tests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option, some_of
from nludiv.base.settings import build
from nludiv.formats.sources import Source, paths
from nludiv.masking import Masking
from nludiv.samples import comparing, keeping, varying
from nludiv.samples.defaults import SAMPLE_SETTINGS
from nludiv.sampling import design, drawing
from nludiv.sampling.ranking import Population, Ranking
from nludiv.selection.options import Options
from nludiv.selection.pipeline import Pipeline
from nludiv.tables import guard
from nludiv.tables.options import Reading
from nludiv.testsets import states
from nludiv.testsets.refresh import Refresh
from nludiv.utterances.candidates import ids, with_identity
from nludiv.utterances.schema import LABELS, free_name


def log_name(source: Source) -> str:
    """What a sample calls the log that it was drawn from."""
    return some_of([path.name for path in paths(source)], 3)


@dataclass(frozen=True)
class Sampler:
    """One call's options, with all that they name loaded."""

    pipeline: Pipeline
    """It knows nothing of the kept tests, which must not change what is drawn."""
    earlier: Refresh
    has_kept: bool

    @classmethod
    def of(cls, size: int, options: Mapping[str, Any], is_comparison: bool) -> "Sampler":
        for name in options.keys() - {*SAMPLE_SETTINGS, *Reading.__annotations__}:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        check_whole("size", size, 2)
        if is_comparison and options.get("checked"):
            raise InputError(
                Option("checked"), " leaves nothing to review, so it cannot go with ", Option("against")
            )
        chosen = Options.of({**options, "keep": None, "method": "random" if is_comparison else "risk"})
        earlier = Refresh.read(options.get("keep"), None, chosen.reading, build(Masking, options))
        return cls(Pipeline(chosen), earlier, options.get("keep") is not None)

    def drawn(
        self, line: pl.DataFrame, sums: pl.DataFrame, size: int, log: str
    ) -> tuple[pl.DataFrame, Population]:
        """The first requests, as `drawing.draw` takes its arguments, and what they were drawn from."""
        if line.is_empty():
            raise InputError(
                "no utterance that could be drawn has a count above 0, so there is no traffic to sample"
            )
        first, cutoff, mean_risk = drawing.draw(line, sums, size)
        population = Population(log, int(sums["traffic"].sum()), cutoff)
        if self.pipeline.options.method == "risk":
            return first, replace(population, mean_risk=mean_risk)
        return first, replace(population, differing=1.0)

    @staticmethod
    def in_order(tests: pl.DataFrame, drawn: pl.DataFrame) -> pl.DataFrame:
        """The tests of the drawn requests, in the order of those."""
        return ids(drawn["key"]).to_frame().join(tests, "id", maintain_order="left")

    def finished(
        self, tests: pl.DataFrame, drawn: pl.DataFrame, population: Population, splits: list[varying.Splits]
    ) -> pl.DataFrame:
        """Ordered tests with their ids, any earlier reviews, and the columns of their design."""
        rows = drawn.drop("key")
        if population.differing is not None:
            is_swapped = pl.Series(
                drawing.uniform(drawn["key"].to_numpy(), self.pipeline.options.seed ^ 1) < 0.5
            )
            tests, rows = (
                comparing.blinded(tests, is_swapped),
                rows.with_columns(order=is_swapped.cast(pl.Int64)),
            )
        # A test has the id of its words, as in any test set, unless those alone do not say what it is.
        keys = with_identity(tests.select(LABELS))["key"]
        has_history = pl.any_horizontal(
            pl.lit(False), pl.selectors.by_name("context", "request", require_all=False).is_not_null()
        )
        tests = tests.with_columns(
            pl.when(has_history | ~keys.is_first_distinct()).then("id").otherwise(ids(keys))
        )
        tests = keeping.filled_in(tests, self.earlier)
        made = Ranking(rows, population).columns(tests["id"].to_list())
        made = made.with_columns(varying.with_splits(made[design.RANKED], splits, tests.columns))
        own = [name for name in tests.columns if name.lower() in made.columns]
        return tests.rename({name: free_name(name, tests.columns) for name in own}).hstack(made)

    def summary(self, tests: pl.DataFrame, population: Population) -> dict[str, Any]:
        """The figures that only a sample has."""
        found: dict[str, Any] = {"certain_share": tests.filter(chance=1)["share"].sum()}
        if population.differing is not None:
            found = {"differing_share": population.differing}
        if self.has_kept:
            added = int((states.of(tests) == states.TO_CHECK).sum())
            found |= {"kept": tests.height - added, "added": added}
        return found

    def origin(self, tests: pl.DataFrame) -> guard.Kept:
        """For the guard on outputs: the kept files, and those of their reviews that the sample holds."""
        reviewed = keeping.reviews_in(tests, self.earlier)
        return replace(
            self.earlier.origin, reviews=reviewed, has_all=reviewed >= (self.earlier.origin.reviews or set())
        )
