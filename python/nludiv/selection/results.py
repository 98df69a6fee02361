"""`select`, and its result."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.base.settings import taking
from nludiv.encoders import Encoder, Untrained
from nludiv.formats.sources import Source, write_table
from nludiv.masking import Masking
from nludiv.report.result import Page, Result
from nludiv.selection import page
from nludiv.selection.finishing import carried
from nludiv.selection.options import SETTINGS, Options
from nludiv.selection.picking import Numbers, Picker
from nludiv.selection.pipeline import Pipeline, Plan
from nludiv.tables import guard
from nludiv.tables.files import PathLike, guarded
from nludiv.testsets import saving
from nludiv.testsets.writing import writers
from nludiv.utterances.candidates import PATTERN, Pool, ids
from nludiv.utterances.reading import stack
from nludiv.utterances.situations import Situations


@dataclass(frozen=True, repr=False)
class Selection(Result):
    """A test set, and how it came about."""

    tests: pl.DataFrame
    """`id`, `text`, `domain`, `intent`, `slots`, `frame`, `count`, `group`, `review`, and other columns."""
    groups: pl.DataFrame
    """`domain`, `intent`, `frame` (null for a tail), `rows`, `candidates`, `tests`, `kept` and `added`."""
    conflicts: pl.DataFrame
    """The overruled labellings: `id`, `text`, `domain`, `intent`, `slots` and `count`."""
    new_patterns: pl.DataFrame
    """With `keep`, the high-traffic patterns that no kept test covers."""
    bad_rows: pl.DataFrame
    """With `skip_bad`, the rows that could not be read."""
    summary: dict[str, Any]
    encoder: Encoder | None
    """The encoder, if any group needed vectors."""
    samples: list[page.Sample] = field(default_factory=list)
    """For the largest groups: the row in `groups`, some of the picks, and some other candidates."""
    read: dict[str, Any] = field(default_factory=dict)
    """The log's `files`, `worksheets`, `columns` by role and syntax of `slots`, and what was `left_out`."""
    _kept: guard.Kept = field(default_factory=guard.Kept)

    def write(
        self, path: PathLike, *, format: str | None = None, skip_bad: bool = False, force: bool = False
    ) -> None:
        """Write the tests. Only with `force` do they replace a person's file that `keep` did not name."""
        write = writers(path, format, skip_bad, self.groups["intent"])
        with guard.claiming():
            saving.claim(path, self._kept, force)
            write_table(self.tests, path, write)

    @property
    def _shown(self) -> pl.DataFrame:
        """The tests as a page or a terminal shows them. Kept ones may have been stored unmasked."""
        has_kept = bool(self.summary.get("kept") or self.summary.get("rejected"))
        return Masking(has_kept and self.summary["masked"] is not None).table(self.tests)

    def _page(self) -> Page:
        context = page.context(self.groups, self.samples, self.encoder, self.summary["traffic"])
        return "selection.html", context | {"result": replace(self, tests=self._shown)}


@taking(SETTINGS)
def select(
    source: Source,
    *,
    save_encoder: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    **options: Any,
) -> Selection:
    """Pick a small, diverse test set from a log (Palumbo et al. 2020).

    Each high-traffic pattern is a group, and so is the rest of each intent unless `tail` is false. A group
    gets `fraction` of its candidates, rounded up, or its share of an exact `size`. The method "hybrid" weighs
    diversity against the column `weight`. Tests in `keep` stay and count as picked; utterances in `exclude`
    are never picked. New tests are "to check", unless `checked` says that people labelled the log.
    With `force`, `save_encoder` may replace any file.

    >>> log = [{"text": f"play [genre : {genre}]", "intent": "play"} for genre in ("jazz", "rock", "folk")]
    >>> select(log + [{"text": "stop", "intent": "stop"}], size=3).tests["intent"].to_list()
    ['play', 'play', 'stop']
    """
    with runtime.using(threads), nullcontext() if save_encoder is None else guarded(save_encoder, force):
        pipeline = Pipeline(Options.of(options))
        if save_encoder is not None and not isinstance(pipeline.encoder, Untrained):
            raise InputError(
                "only the encoder that is trained on the log can be saved; leave out ", Option("encoder")
            )
        return run(pipeline, source, save_encoder)


def run(pipeline: Pipeline, source: Source, save_encoder: PathLike | None = None) -> Selection:
    """Every stage of a pipeline, on one machine."""
    pool = pipeline.read(source)
    plan = pipeline.plan(pool)
    picker = plan.picker(pool)
    return finished(pipeline, pool, plan, picker, plan.method.pick(picker), save_encoder)


def finished(
    pipeline: Pipeline,
    pool: Pool,
    plan: Plan,
    picker: Picker,
    picks: list[Numbers],
    save_encoder: PathLike | None = None,
    situations: Situations | None = None,
) -> Selection:
    """The result of some picks from each group. Their `situations`, if given, become the tests."""
    picked = situations.rows if situations else pool.rows_of(np.concatenate(picks))
    others = pipeline.reader.typed((situations or pool).others_of(picked["origin"]))
    finisher = pipeline.finisher(plan)
    new = finisher.new(picked, others.select(carried(others)))
    tests = stack([*finisher.kept(plan.kept, pipeline.refresh), new])

    has_encoder = (
        plan.needs_vectors or save_encoder is not None or not isinstance(pipeline.encoder, Untrained)
    )
    encoder: Any = plan.encoder() if has_encoder else None
    if save_encoder is not None:
        encoder.save(save_encoder)

    groups = _groups(plan, [len(numbers) for numbers in picks])
    is_new = pl.col("frame").is_not_null() & (pl.col("kept") == 0) & (pipeline.options.keep is not None)
    new_patterns = groups.filter(is_new).drop("kept", "added")
    overruled = pool.candidates.conflicts(runtime.job())
    return Selection(
        tests=tests,
        groups=groups,
        conflicts=overruled.select(ids(overruled["key"]), "text", "domain", "intent", "slots", "count"),
        new_patterns=new_patterns,
        bad_rows=pipeline.reader.bad.table(),
        summary=_summary(pipeline, pool, plan, overruled.height, new.height, new_patterns.height),
        encoder=encoder,
        read=pipeline.reader.summary.as_json(),
        samples=page.samples(picker, picks, groups["frame"].is_null().to_list()),
        _kept=pipeline.refresh.origin,
    )


def _groups(plan: Plan, added: list[int]) -> pl.DataFrame:
    return plan.groups.with_columns(added=pl.Series(added, dtype=pl.Int64)).select(
        *PATTERN,
        pl.selectors.by_name("topic", require_all=False),
        "rows",
        pl.col("candidates") + pl.col("kept"),
        (pl.col("kept") + pl.col("added")).alias("tests"),
        "kept",
        "added",
    )


def _summary(
    pipeline: Pipeline, pool: Pool, plan: Plan, conflicts: int, added: int, new_patterns: int
) -> dict[str, Any]:
    traffic = int(plan.intents["rows"].sum())
    summary = {
        "method": pipeline.options.method,
        "rows": pool.rows,
        "traffic": traffic,
        "empty_rows": pool.empty_rows,
        "bad_rows": len(pipeline.reader.bad),
        "candidates": len(pool.candidates),
        "conflicts": conflicts,
        "intents": plan.intents.height,
        "patterns": plan.patterns.height,
        "coverage": plan.patterns["rows"].sum() / max(1, traffic),
        "groups": plan.groups.height,
        "tests": plan.kept.height + added,
    }
    if "topic" in plan.groups:
        summary["topics"] = plan.groups["topic"].count()
    if pipeline.options.exclude is not None:
        summary["excluded"] = pool.excluded
    if pipeline.options.keep is not None:
        summary |= {"kept": plan.kept.height, "added": added, "new_patterns": new_patterns}
    if rejected := pipeline.refresh.rejected.height:
        summary["rejected"] = rejected
    return summary | pipeline.masking.summary()
