"""`sample` on Spark. Executors line the candidates up, and the driver draws from the sums of the buckets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from nludiv.base.errors import InputError
from nludiv.base.settings import taking
from nludiv.sampling import drawing
from nludiv.selection.defaults import SAMPLE_SETTINGS, SAMPLE_SIZE
from nludiv.selection.methods.risk import Risk
from nludiv.selection.risk.stand_in import StandIn
from nludiv.selection.sample import NO_TRAFFIC, prepared, with_design
from nludiv.spark import bridge
from nludiv.spark.bridge import Tables, collected, distributed, gathered, unsigned
from nludiv.spark.jobs import Call
from nludiv.spark.selection import as_tests, read_log


@dataclass(frozen=True)
class LineUp:
    """Candidates to the rows of `drawing.lined_up`."""

    stand_in: StandIn
    seed: int

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        return map(self.line, gathered(tables))

    def line(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = unsigned(rows)
        risks = self.stand_in.judge(rows)["risk"].to_numpy()
        return drawing.lined_up(rows["key"].to_numpy(), rows["count"].to_numpy(), risks, self.seed)


@taking(SAMPLE_SETTINGS.values())
def sample(dataframe: DataFrame, *, size: int = SAMPLE_SIZE, **options: Any) -> DataFrame:
    """The rows of `nludiv.sample(...).tests`, in the same order, as a cached DataFrame."""
    bridge.check(dataframe)
    pipeline, draws = prepared(size, {name: bridge.on_driver(value) for name, value in options.items()})
    with Call(dataframe.sparkSession) as call:
        log = read_log(call, dataframe, pipeline)
        plan = pipeline.plan(log, topics=False)
        step = LineUp(cast(Risk, plan.method).stand_in, pipeline.options.seed)
        free = log.candidates.where("is_free").select(*step.stand_in.sample.columns, "count")
        line = call.stored(call.mapped(free, step, step.line(bridge.empty(free))))
        sums = collected(
            line.groupBy("bucket").agg(sf.sum("count").alias("traffic"), sf.max("count").alias("largest"))
        )
        if sums.is_empty():
            raise InputError(NO_TRAFFIC)

        def members(buckets: list[int]) -> pl.DataFrame:
            wanted = distributed(call.session, pl.DataFrame({"bucket": buckets}))
            return collected(line.join(sf.broadcast(wanted), "bucket", "semi"))

        drawn = drawing.draw(sums, members, draws, step.seed)
        picks = distributed(call.session, drawn.select("key").with_row_index("place"))
        tests = collected(call.stored(as_tests(call, pipeline, log, plan, picks)))
        return call.result(distributed(call.session, with_design(tests, drawn, pipeline.refresh, log)))
