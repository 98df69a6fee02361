"""`select` on Spark. Spark counts, deduplicates and groups; the driver sees only patterns and a sample."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sf

from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Place
from nludiv.base.settings import taking
from nludiv.dialogues.steps import TOOLS
from nludiv.selection.finishing import TEST_COLUMNS, carried
from nludiv.selection.methods.risk import Risk
from nludiv.selection.options import SETTINGS, Options, SelectOptions
from nludiv.selection.pipeline import Pipeline, Plan
from nludiv.selection.topics.model import TopicModel
from nludiv.spark import bridge, executors, risk
from nludiv.spark.bridge import collected, distributed
from nludiv.spark.jobs import Call
from nludiv.spark.tasks import Divide, Finish, LogSchema, Merging, Pick, Read, Resolve
from nludiv.testsets.refresh import LOGGED
from nludiv.utterances.candidates import Divider, equal_share
from nludiv.utterances.schema import SCHEMA, stack

_BROADCAST_TESTS = 1_000_000
_LABELS = ["domain", "intent", "intent_key"]


@taking(SETTINGS.values())
def select(
    dataframe: DataFrame, *, largest_group: int | None = None, **options: Unpack[SelectOptions]
) -> DataFrame:
    """The rows of `nludiv.select(...).tests`, in the same order, as a cached DataFrame.

    One task picks from a whole group. A group with more candidates than `largest_group`, which by default
    follows from the executors' memory, is refused before the picking starts. `keep` and `exclude` are read on
    the driver.
    """
    bridge.check(dataframe)
    if largest_group is not None:
        check_whole("largest_group", largest_group, 1)
    local = {name: bridge.on_driver(value) for name, value in options.items()}
    pipeline = Pipeline(Options.of(local))
    with Call(dataframe.sparkSession) as call:
        log = read_log(call, dataframe, pipeline)
        plan = pipeline.plan(log)
        if isinstance(plan.method, Risk):
            picks = risk.picks(call, _members(log.candidates, plan.groups), plan.groups, plan.method)
        else:
            picks = _picks(call, log.candidates, plan, largest_group)
        return call.result(as_tests(call, pipeline, log, plan, picks))


def read_log(
    call: Call, dataframe: DataFrame, pipeline: Pipeline, units: Merging | None = None
) -> "SparkLog":
    """A log, merged into candidates that stay cached until the call ends. A sample has `units` of its own."""
    refresh, layout = (
        pipeline.refresh,
        LogSchema.of(bridge.empty(dataframe), pipeline.reader, units is not None),
    )
    read = Read(layout, pipeline.options.reading, pipeline.method.weight_column, pipeline.masking, units)
    resolve = Resolve(pipeline.options.seed, np.sort(np.concatenate([refresh.excluded, refresh.taken])))
    example = read.merged(layout.fitted(layout.blank))
    by_key = call.mapped(dataframe, read, example).repartition("key").sortWithinPartitions("key")
    return SparkLog(call, call.stored(call.mapped(by_key, resolve, resolve.candidates(example))), layout)


def as_tests(call: Call, pipeline: Pipeline, log: "SparkLog", plan: Plan, picks: DataFrame) -> DataFrame:
    """The kept tests, and then the candidates that `picks` gives a `place` by their `key`."""
    is_small, layout = plan.groups["added"].sum() <= _BROADCAST_TESTS, log.layout
    picked = log.candidates.join(sf.broadcast(picks) if is_small else picks, "key")
    empty = [name for name in layout.optional if not plan.intents[layout.others[name]].sum()]
    names = _carried(
        picked, {name: plain for name, plain in layout.others.items() if name not in (*empty, TOOLS)}
    )
    finisher = pipeline.finisher(plan)
    old = finisher.kept(plan.kept, pipeline.refresh)
    finish = Finish(finisher, names, [table.clear() for table in old])
    blank = finish.tests(bridge.empty(picked))
    tests = call.mapped(picked.repartition(1).sortWithinPartitions("place"), finish, blank)
    return distributed(call.session, stack([*old, blank])).union(tests) if old else tests


def _picks(call: Call, candidates: DataFrame, plan: Plan, largest: int | None) -> DataFrame:
    """The `key` of each test and its `place` in the test set. One task picks from a whole group."""
    context, encoder = call.session.sparkContext, plan.encoder() if plan.needs_vectors else None
    each = executors.cost(
        plan.method, encoder, int(plan.intents["bytes"].sum()) / int(plan.intents["distinct"].sum())
    )
    executors.check_groups(executors.settings_of(context), plan.groups, each, largest)
    wanted = plan.groups["added"] > 0
    members = _members(candidates, plan.groups, wanted).select("key", "text", "count", "weight", "group")
    # A fixed number, since Spark would merge partitions by their bytes, and the work grows faster than those.
    partitions = min(plan.groups.height, 4 * context.defaultParallelism)
    grouped = members.repartition(partitions, "group").sortWithinPartitions("group")
    pick = Pick(plan.groups, plan.method, executors.shipped(context, encoder))
    return call.stored(call.mapped(grouped, pick, pl.DataFrame(schema={"key": pl.UInt64, "place": pl.Int64})))


class SparkLog:
    """A `Log` on Spark. Its intents also have their `distinct` texts, their `bytes`, and filled cells."""

    def __init__(self, call: Call, candidates: DataFrame, layout: LogSchema) -> None:
        sums = {
            "rows": sf.sum("count"),
            "candidates": sf.count_if("is_free"),
            "distinct": sf.count("key"),
            "bytes": sf.sum(sf.octet_length("text")),
            "patterns": sf.lit(1),
            **{layout.others[name]: sf.count(layout.others[name]) for name in layout.optional},
        }
        self._call, self.candidates, self.layout = call, candidates, layout
        self._patterns = candidates.groupBy(*_LABELS, "frame", "pattern_key").agg(
            *(total.cast("long").alias(name) for name, total in sums.items())
        )
        self._intents = collected(self._patterns.groupBy(*_LABELS).agg(*(sf.sum(n).alias(n) for n in sums)))
        if self._intents.is_empty():
            raise InputError(Place(bridge.NAME), ": the log is empty; no row has any words")

    def patterns(self, top: int, min_count: int) -> pl.DataFrame:
        busy = self._patterns.where(sf.col("rows") >= min_count)
        ordered = busy.orderBy(sf.desc("rows"), "domain", "intent", "frame")
        return collected(ordered.limit(min(top, int(self._intents["patterns"].sum()))))

    def intents(self) -> pl.DataFrame:
        return self._intents

    def find(self, keys: pl.Series) -> pl.DataFrame:
        candidates = self.candidates.select(LOGGED)
        if keys.is_empty():
            return bridge.unsigned(bridge.empty(candidates))
        wanted = distributed(candidates.sparkSession, keys.to_frame("key"))
        return collected(candidates.join(sf.broadcast(wanted), "key", "semi"))

    def sample(self, count: int, seed: int) -> pl.DataFrame:
        """The draws were made with the call's seed. They are uniform, so most need no sorting."""
        highest = min(2**64 * 2 * count // int(self._intents["distinct"].sum()), 2**64 - 1) - 2**63
        low = self.candidates.where(sf.col("draw") <= highest).orderBy("draw")
        return collected(low.limit(count).select("key", *SCHEMA, "weight"))

    def doubts(self) -> None:
        """Spark takes tables of requests, which have no steps."""

    def divide(self, divider: Divider, pattern_keys: pl.Series) -> pl.DataFrame:
        assert isinstance(divider, TopicModel)
        divider = replace(
            divider, encoder=executors.shipped(self._call.session.sparkContext, divider.encoder)
        )
        step, example = Divide(divider, pattern_keys), bridge.empty(self.candidates)
        self.candidates = self._call.stored(self._call.mapped(self.candidates, step, example))
        sums = sf.sum("count").alias("rows"), sf.count("key").alias("candidates")
        found = collected(self.candidates.groupBy("intent_key").agg(*sums))
        return found.filter(pl.col("intent_key") != self._intents["intent_key"].item())

    def sample_intents(self, total: int) -> pl.DataFrame:
        rank = sf.row_number().over(Window.partitionBy("intent_key").orderBy(bridge.key_order()))
        free = self.candidates.where("is_free").select("key", "intent_key", *SCHEMA, "weight")
        each = equal_share(collected(free.groupBy("intent_key").count())["count"], total)
        return collected(free.withColumn("rank", rank).where(sf.col("rank") <= each))


def _members(candidates: DataFrame, planned: pl.DataFrame, wanted: pl.Series | bool = True) -> DataFrame:
    """The candidates that can be picked from the `wanted` groups, each with its `group`."""
    number = pl.when(wanted).then(pl.int_range(pl.len())).otherwise(-1)
    for level in ("pattern", "intent"):
        groups = planned.select(pl.col("key").alias(f"{level}_key"), number.alias(f"{level}_group"))
        groups_there = sf.broadcast(distributed(candidates.sparkSession, groups))
        candidates = candidates.join(groups_there, f"{level}_key", "left")
    grouped = candidates.withColumn("group", sf.coalesce("pattern_group", "intent_group"))
    return grouped.where(sf.col("is_free") & (sf.col("group") >= 0))


def _carried(picked: DataFrame, others: dict[str, str]) -> dict[str, str]:
    """The columns that go into the test set. For a name that nludiv uses too, the cells decide."""
    table = bridge.empty(picked).select(*others.values())
    if clashing := [plain for name, plain in others.items() if name in TEST_COLUMNS]:
        table = pl.concat([table, collected(picked.select(*clashing))], how="diagonal")
    return {others[name]: name for name in carried(table.rename({v: k for k, v in others.items()}))}
