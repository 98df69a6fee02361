"""The methods side by side on one log: Table 1 of Palumbo et al. 2020."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Unpack

import numpy as np
import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option
from nludiv.base.settings import taking
from nludiv.encoders import Spec, load_encoder
from nludiv.formats.sources import Source
from nludiv.measures.defaults import PAPER_METHODS, SEEDS
from nludiv.measures.diversity import MEASURES, TITLES, measure
from nludiv.report.result import Page, Result
from nludiv.selection.options import SETTINGS, CompareOptions, Options
from nludiv.selection.picking import Numbers, Picker
from nludiv.selection.pipeline import Pipeline
from nludiv.utterances.candidates import PATTERN


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """How each method did."""

    table: pl.DataFrame
    """`method`, each measure in per cent over random, and `seconds`."""
    scores: pl.DataFrame
    """`method`, and each measure as it is."""
    t_tests: pl.DataFrame
    """`measure`, the methods `first` and `second`, their mean `difference` across groups, `t` and `p`."""
    groups: pl.DataFrame
    """Each measure for each method and group."""
    bad_rows: pl.DataFrame
    summary: dict[str, Any]
    _log: str

    @property
    def verdict(self) -> list[str]:
        """Which method's picks are the most diverse by WED."""
        others = self.table.filter(pl.col("method") != "random", pl.col("wed") > 0)
        if others.is_empty():
            return [
                "No method picks more diverse tests than random does, by the distance of their vectors (WED)."
            ]
        method, gain = others.sort("wed", descending=True, maintain_order=True).select("method", "wed").row(0)
        return [
            f"The method {method} picks the most diverse tests.",
            f"Their vectors are {gain:.1f}% further apart than those of random picks (WED).",
        ]

    def _page(self) -> Page:
        p_values = self.t_tests.pivot("measure", index=["first", "second"], values="p")
        return "comparison.html", {"about": {"Log": self._log}, "measures": TITLES, "p_values": p_values}


@taking(SETTINGS.values(), but=["method", "keep", "exclude", "checked"])
def compare(
    source: Source,
    *,
    methods: Sequence[str] = PAPER_METHODS,
    judge: Spec | None = None,
    seeds: int = SEEDS,
    threads: int | None = None,
    **options: Unpack[CompareOptions],
) -> Comparison:
    """Select by each method, and measure the picks against the mean of `seeds` random selections.

    An encoder flatters its own picks, so `judge` may name another for WED. `seconds` is a method's own time,
    without the reading and the training that all share. The other options are those of `select`.
    """
    names = list(dict.fromkeys([*([methods] if isinstance(methods, str) else methods), "random"]))
    shared, draws = Options.of(options, names), check_whole("seeds", seeds, 1, 1000)
    # The measures pair up groups, so no method is told of a size that it could share out in its own way.
    runs = {
        name: [
            replace(shared, method=name, seed=shared.seed + at, size=None).new_method()
            for at in range(draws if name == "random" else 1)
        ]
        for name in names
    }
    # The log is read once, with the weights of any method that has them.
    weighted, *more = [name for name in names if runs[name][0].weight_column] or ["random"]
    if more:
        raise InputError(
            f"{weighted} and {more[0]} need different columns; leave out one, or ", Option("weight")
        )
    with runtime.using(threads):
        pipeline = Pipeline(replace(shared, method=weighted))
        other = None if judge is None else load_encoder(judge)
        pool = pipeline.read(source, keep_others=False)
        # Most topics get one test, which would leave no pair to measure.
        plan = pipeline.plan(pool, topics=False)
        picker, planned = plan.picker(pool), plan.groups.filter(pl.col("added") > 1)
        picker.groups = [group for group in picker.groups if group.added > 1]
        if planned.is_empty():
            cause = "no group gets two tests, so there is no pair to measure; raise "
            raise InputError(cause, Option("fraction"), " or ", Option("size"))
        encoder = plan.encoder() if other is None else pipeline.trained(other, pool)
        measured, seconds = {}, []
        for name, repeats in runs.items():
            picker.embedding([group for group in picker.groups if repeats[0].needs_vectors(*group.sizes)])
            started = time.perf_counter()
            picks = [method.fitted(pool).pick(picker) for method in repeats]
            seconds.append((time.perf_counter() - started) / len(repeats))
            with runtime.stage(f"Measuring {name}"):
                tables = [measure(_texts(picker, numbers), encoder).with_row_index() for numbers in picks]
            measured[name] = pl.concat(tables).group_by("index", maintain_order=True).mean().drop("index")

    labels = planned.select(*PATTERN, tests="added")
    groups = pl.concat(
        labels.select(pl.lit(name).alias("method"), pl.all(), *table) for name, table in measured.items()
    )
    scores = pl.concat(
        table.mean().select(pl.lit(name).alias("method"), pl.all()) for name, table in measured.items()
    )
    random = scores.row(names.index("random"), named=True)
    change = {
        name: (pl.col(name) - random[name]) / random[name] * 100 if random[name] else pl.lit(None, pl.Float64)
        for name in MEASURES
    }
    summary = {
        "rows": pool.rows,
        "candidates": len(pool.candidates),
        "groups": planned.height,
        "tests": planned["added"].sum(),
        "seeds": draws,
    }
    table = scores.with_columns(**change, seconds=pl.Series(seconds))
    return Comparison(
        table, scores, _t_tests(measured), groups, pipeline.reader.bad.table(), summary, pipeline.log_name
    )


def _texts(picker: Picker, picks: list[Numbers]) -> list[list[str]]:
    texts = iter(picker.texts(np.concatenate(picks)))
    return [[next(texts) for _ in numbers] for numbers in picks]


def _t_tests(measured: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """Two-sided paired t-tests. `t` and `p` are null where the differences do not vary."""
    from scipy.stats import ttest_1samp

    rows = []
    for name in MEASURES:
        for first, second in combinations(measured, 2):
            gaps = (measured[first][name] - measured[second][name]).drop_nulls().to_numpy()
            mean, t, p = gaps.mean() if len(gaps) else None, None, None
            if len(gaps) > 1 and gaps.std() > 1e-12:
                t, p = ttest_1samp(gaps, 0)
            rows.append((name, first, second, mean, t, p))
    schema = dict.fromkeys(("measure", "first", "second"), pl.String) | dict.fromkeys(
        ("difference", "t", "p"), pl.Float64
    )
    return pl.DataFrame(rows, schema, orient="row")
