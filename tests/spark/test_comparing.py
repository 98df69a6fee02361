import nludiv
import polars as pl
import pytest


@pytest.mark.parametrize("key", ["id", "text"])
def test_a_comparison_is_the_one_that_one_machine_draws(spark, key):
    rows = pl.DataFrame({"at": range(600)}).with_columns(id="r" + pl.col("at").cast(pl.String))
    rows = rows.with_columns(
        text="mail thing " + (pl.col("at") % 400).cast(pl.String), count=1 + pl.col("at") % 7
    )
    log, new = (
        rows.with_columns(intent=(pl.col("at") % 400 % step).cast(pl.String)).drop("at") for step in (2, 4)
    )
    new = new.select(key, "intent").reverse()
    expected = nludiv.sample(log, against=new, size=40).tests
    frames = (spark.createDataFrame(table.to_arrow()) for table in (log, new))
    found = pl.DataFrame(nludiv.spark.sample(next(frames), against=next(frames), size=40).toArrow())
    own = ["id", "intent", "other_intent", "count", "design"]
    assert found[own].equals(expected[own])
