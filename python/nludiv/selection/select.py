"""`select`: a small, diverse test set."""

from contextlib import nullcontext
from typing import Any, Unpack

import numpy as np
import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.base.settings import taking
from nludiv.encoders import Untrained
from nludiv.formats.sources import Source
from nludiv.masking.columns import ROW_IDS
from nludiv.selection import page
from nludiv.selection.finishing import TEST_COLUMNS, carried
from nludiv.selection.options import SETTINGS, Options, SelectOptions
from nludiv.selection.picking import Numbers, Picker
from nludiv.selection.pipeline import Pipeline, Plan
from nludiv.selection.results import Selection
from nludiv.tables.files import PathLike, guarded
from nludiv.utterances.candidates import PATTERN, Pool, ids
from nludiv.utterances.schema import stack

_SAID = ("reply", "next_try", "dialogue", "context", "request", "calls")
"""The columns that hold parts of a dialogue, and are masked as its texts are."""
_MANY = 10


@taking(SETTINGS.values())
def select(
    source: Source,
    *,
    save_encoder: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    **options: Unpack[SelectOptions],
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
) -> Selection:
    """The result of some picks from each group."""
    picked = pool.rows_of(np.concatenate(picks))
    others = pipeline.reader.finished(pool.others_of(picked["origin"]))
    finisher = pipeline.finisher(plan)
    new = finisher.new(picked, others.select(carried(others)))
    _tell_of_masked_columns(others, new)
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
        _log=pipeline.log_name,
    )


def _tell_of_masked_columns(raw: pl.DataFrame, tests: pl.DataFrame) -> None:
    """Name each column of the log that masking changed in most tests, as it may hold no personal data."""
    for cells in raw.select(pl.selectors.string()).drop(_SAID, strict=False):
        if cells.name in tests and cells.name not in (*TEST_COLUMNS, *ROW_IDS):
            changed = int(cells.ne_missing(tests[cells.name].cast(pl.String)).sum())
            if changed >= _MANY and 2 * changed > tests.height:
                runtime.notice(
                    f"masking changed the column {cells.name!r} in {changed:,} tests. If it holds no personal"
                    " data, give ",
                    Option("unmasked_columns", [cells.name]),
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
