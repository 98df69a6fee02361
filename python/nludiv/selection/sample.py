"""`sample`: tests that stand for the whole traffic."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option
from nludiv.base.settings import taking
from nludiv.formats.sources import Source
from nludiv.sampling import design, drawing
from nludiv.selection.defaults import SAMPLE_SETTINGS, SAMPLE_SIZE
from nludiv.selection.methods.risk import Risk
from nludiv.selection.options import Options
from nludiv.selection.pipeline import Pipeline
from nludiv.selection.results import Selection
from nludiv.selection.select import finished
from nludiv.tables.options import Reading
from nludiv.testsets.refresh import Refresh
from nludiv.utterances.candidates import Log, ids, keys_of, with_identity
from nludiv.utterances.schema import LABELS, free_name
from nludiv.utterances.situations import Situations

NO_TRAFFIC = "no utterance that could be drawn has a count above 0, so there is no traffic to sample"
_OF_GROUPS = ("patterns", "coverage", "groups", "new_patterns")


@taking(SAMPLE_SETTINGS.values())
def sample(
    source: Source, *, size: int = SAMPLE_SIZE, threads: int | None = None, **options: Any
) -> Selection:
    """Draw a probability sample of a log's traffic. Once it is checked, `evaluate` gives production's rates.

    Common and risky utterances are likelier to be drawn, and each test's `share` of the traffic makes up for
    that. Tests in `keep` stay, count toward `size`, and stand for their own traffic alone. Utterances in
    `exclude` are left out of the traffic.

    >>> log = [{"text": f"play track {at}", "intent": "play", "count": 1} for at in range(50)]
    >>> tests = sample([*log, {"text": "stop", "intent": "stop", "count": 50}], size=11).tests
    >>> [round(value, 3) for value in tests.filter(text="stop")["share", "chance"].row(0)]
    [0.5, 1.0]
    """
    with runtime.using(threads):
        pipeline, draws = prepared(size, options)
        pool = pipeline.read(source, keep_turns=True)
        plan, refresh = pipeline.plan(pool, topics=False), pipeline.refresh
        picker, keys = plan.picker(pool), pool.candidates.keys()
        risks = cast(Risk, plan.method).stand_in.risks(pool.candidates)
        if pipeline.reader.requests:
            every = Situations.of(pool.turns, pool.fetch)
            rows = every.rows.filter(
                ~with_identity(every.rows.select(LABELS))["key"].is_in(pl.Series(refresh.excluded).implode()),
                ~pl.col("origin").is_in(pl.Series(refresh.taken).implode()),
            )
            units, counts = rows["origin"].to_numpy(), rows["count"].to_numpy()
            numbers = keys.searchsorted(rows["key"].to_numpy())
        else:
            numbers = np.concatenate([group.members for group in picker.groups])
            every, units, counts = None, keys[numbers], pool.candidates.counts()[numbers]
        line = drawing.lined_up(units, counts, risks[numbers], pipeline.options.seed)
        if line.is_empty():
            raise InputError(NO_TRAFFIC)
        drawn = drawing.draw_from(line, draws, pipeline.options.seed)

        is_hit, is_drawn = pl.Series(units).is_in(drawn["key"].implode()), np.zeros(len(keys), bool)
        is_drawn[numbers[is_hit.to_numpy()]] = True
        picks = [group.members[is_drawn[group.members]] for group in picker.groups]
        situations = replace(every, rows=rows.filter(is_hit)) if every else None
        result = finished(pipeline, pool, plan, picker, picks, situations=situations)
        tests = result.tests
        if situations:
            # Several may have one text, and so the id of one candidate.
            tests = tests.with_columns(
                pl.concat([tests["id"][: -drawn.height], ids(situations.rows["origin"])])
            )
        tests = with_design(tests, drawn, refresh, every or pool)
        summary = {name: value for name, value in result.summary.items() if name not in _OF_GROUPS}
        summary |= {"method": "sample", "certain_share": tests.filter(chance=1)["share"].sum()}
        return replace(
            result, tests=tests, summary=summary, new_patterns=result.new_patterns.clear(), samples=[]
        )


def prepared(size: int, options: Mapping[str, Any]) -> tuple[Pipeline, int]:
    """The pipeline that gives each candidate's risk, and how many candidates to draw."""
    for name in options.keys() - {*SAMPLE_SETTINGS, *Reading.__annotations__}:
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    size, pipeline = check_whole("size", size, 2), Pipeline(Options.of({**options, "method": "risk"}))
    if size - (kept := pipeline.refresh.kept.height) < 2:
        raise InputError(
            f"the {kept:,} kept tests stand only for their own traffic, and leave no room to sample the rest;"
            " raise the size, as in ",
            Option("size", kept + size),
        )
    return pipeline, size - kept


def with_design(
    tests: pl.DataFrame, drawn: pl.DataFrame, refresh: Refresh, log: Log | Situations
) -> pl.DataFrame:
    """Tests with the columns of `design`. The kept ones come first, and the drawn ones follow in order of id.

    That order is random, so that a review meets easy and hard tests evenly.
    """
    old = pl.concat([refresh.kept, refresh.rejected]).select("id", "key")
    new_ids = ids(drawn["key"])
    made = design.columns(
        [*old["id"], *new_ids],
        pl.concat([_traffic(old, log), drawn["count"]]),
        pl.concat([pl.ones(old.height, eager=True), drawn["chance"]]),
    )
    tests = pl.concat([tests[: old.height], tests[old.height :].sort("id")])
    made = pl.concat([made[: old.height], made[old.height :][new_ids.arg_sort()]])
    own = [name for name in tests.columns if name.lower() in design.COLUMNS]
    return tests.rename({name: free_name(name, tests.columns) for name in own}).hstack(made)


def _traffic(old: pl.DataFrame, log: Log | Situations) -> pl.Series:
    """Each kept test's traffic in the log. One whose text was corrected has that of its id's text too."""
    pairs = [
        (row, key) for row, (id, own) in enumerate(old.rows()) for key in (own, *keys_of(pl.Series([id])))
    ]
    keys = pl.DataFrame(pairs, {"row": pl.Int64, "key": pl.UInt64}, orient="row").unique("key", keep="first")
    found = keys.join(log.find(keys["key"]).select("key", "count").unique("key"), "key")
    return pl.Series(np.bincount(found["row"], found["count"], old.height).astype(np.int64))
