"""The method "risk" on Spark. Executors judge every candidate, and the driver chooses from a shortlist."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sf

from nludiv.selection.methods.risk import Risk
from nludiv.selection.risk.choosing import Quota, choose, merit
from nludiv.selection.risk.stand_in import StandIn
from nludiv.spark import bridge
from nludiv.spark.bridge import Tables, collected, distributed, gathered, unsigned
from nludiv.spark.jobs import Call


@dataclass(frozen=True)
class JudgeRisks:
    """Turns candidates that have a `group` into rows of a shortlist."""

    stand_in: StandIn

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        return map(self.judged, gathered(tables))

    def judged(self, rows: pl.DataFrame) -> pl.DataFrame:
        verdicts = self.stand_in.judge(unsigned(rows))
        return rows.select("key", "text", "group", merit(verdicts), verdicts["kind"])


def picks(call: Call, members: DataFrame, planned: pl.DataFrame, method: Risk) -> DataFrame:
    """The `key` of each test and its `place` in the test set, from the candidates that have a `group`."""
    judge = JudgeRisks(method.stand_in)
    members = members.select(*method.stand_in.sample.columns, "group")
    judged = call.stored(call.mapped(members, judge, judge.judged(bridge.empty(members))))
    best_first = [sf.desc("merit"), bridge.key_order()]

    def shortlist(lengths: list[int], overall: int) -> pl.DataFrame:
        limits = distributed(call.session, pl.DataFrame({"length": lengths}).with_row_index("group"))
        ranked = judged.withColumn(
            "rank", sf.row_number().over(Window.partitionBy("group").orderBy(*best_first))
        )
        # With a constant limit, Spark drops most rows before it shuffles them.
        ranked = ranked.where(sf.col("rank") <= max(lengths)).join(sf.broadcast(limits), "group")
        of_groups = ranked.where(sf.col("rank") <= sf.col("length")).select(judged.columns)
        return collected(of_groups.union(judged.orderBy(*best_first).limit(overall))).unique("key")

    quotas = [Quota(*row) for row in planned["intent_key", "candidates", "added", "kept_texts"].rows()]
    picked = choose(quotas, shortlist, method.size is not None)
    return distributed(call.session, picked.select("key").with_row_index("place"))
