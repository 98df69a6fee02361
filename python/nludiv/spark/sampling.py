"""`sample` on Spark. Executors line the requests up, and the driver draws from the first of each level."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Unpack

import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sf

from nludiv.base.settings import taking
from nludiv.samples import varying
from nludiv.samples.defaults import SAMPLE_SETTINGS, SAMPLE_SIZE
from nludiv.samples.finishing import Sampler
from nludiv.sampling import drawing
from nludiv.selection.methods.risk import Risk
from nludiv.selection.options import SampleOptions
from nludiv.selection.risk.stand_in import StandIn
from nludiv.spark import bridge, comparing
from nludiv.spark.bridge import Tables, collected, distributed, gathered, unsigned
from nludiv.spark.jobs import Call
from nludiv.spark.selection import as_tests, read_log
from nludiv.spark.tasks import Merging
from nludiv.utterances.candidates import by_answer


@dataclass(frozen=True)
class LineUp:
    """Candidates to the rows of `drawing.lined_up`. A comparison has no stand-in."""

    stand_in: StandIn | None
    seed: int

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        return map(self.line, gathered(tables))

    def line(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = unsigned(rows)
        risks = self.stand_in.judge(rows)["risk"].to_numpy() if self.stand_in else None
        return drawing.lined_up(rows["key"].to_numpy(), rows["count"].to_numpy(), risks, self.seed)


@taking(SAMPLE_SETTINGS.values())
def sample(
    dataframe: DataFrame,
    *,
    size: int = SAMPLE_SIZE,
    against: DataFrame | None = None,
    prediction_columns: Mapping[str, str | int] | None = None,
    **options: Unpack[SampleOptions],
) -> DataFrame:
    """The rows of `nludiv.sample(...).tests`, in the same order, as a cached DataFrame.

    `against` is a DataFrame of a candidate's predictions. It is joined to the log by `id` if both have one,
    and otherwise by the exact text.
    """
    bridge.check(dataframe)
    local = {name: bridge.on_driver(value) for name, value in options.items()}
    sampler = Sampler.of(size, local, is_comparison=against is not None)
    pipeline = sampler.pipeline
    with Call(dataframe.sparkSession) as call:
        merged: Merging = by_answer
        traffic = 0
        if against is not None:
            dataframe, merged, traffic = comparing.differing(
                call, dataframe, against, pipeline, prediction_columns
            )
        log = read_log(call, dataframe, pipeline, merged)
        plan = pipeline.plan(log, topics=False)
        stand_in = plan.method.stand_in if isinstance(plan.method, Risk) else None
        step = LineUp(stand_in, pipeline.options.seed)
        free = log.candidates.where("is_free").select(
            *(stand_in.sample.columns if stand_in else ["key"]), "count"
        )
        line = call.stored(call.mapped(free, step, step.line(bridge.empty(free))))
        sums = collected(line.groupBy("level").agg(sf.sum("count").alias("traffic")))
        rank = sf.row_number().over(Window.partitionBy("level").orderBy(sf.desc("priority")))
        first = collected(line.withColumn("rank", rank).where(sf.col("rank") <= size + 1).drop("rank"))
        drawn, population = sampler.drawn(first, sums, size, "")
        if against is not None:
            population = replace(population, traffic=traffic, differing=population.traffic / traffic)

        picks = distributed(call.session, drawn.select("key").with_row_index("place"))
        tests = collected(call.stored(as_tests(call, pipeline, log, plan, picks)))
        return call.result(
            distributed(call.session, sampler.finished(tests, drawn, population, varying.unknown(tests)))
        )
