import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nludiv.sampling import drawing
from nludiv.sampling.ranking import Population, Ranking


def drawn(counts, risks, size, seed=0):
    """The drawn rows, with the `chance` and the `share` of each."""
    keys = np.arange(len(counts), dtype=np.uint64)
    line = drawing.lined_up(keys, np.array(counts, np.int64), np.array(risks, float), seed)
    first, cutoff, mean_risk = drawing.draw(line, drawing.level_sums(line), size)
    design = Ranking(first, Population("log", sum(counts), cutoff, mean_risk)).first(first.height)
    return first.with_columns(chance=design.chances, share=design.shares)


@given(
    st.lists(
        st.tuples(st.sampled_from([1, 1, 2, 7, 1000, 10**12]), st.floats(0, 1)), min_size=1, max_size=60
    ),
    st.integers(2, 40),
    st.integers(0, 5),
)
def test_a_sample_has_its_size_and_no_candidate_twice(log, size, seed):
    sample = drawn(*zip(*log, strict=True), size, seed)
    assert sample["key"].n_unique() == sample.height == min(size, len(log))
    assert sample["chance"].is_between(0, 1 + 1e-9, "right").all()
    assert sample["share"].sum() == pytest.approx(1)
    assert sample["key"].equals(drawn(*zip(*log, strict=True), size + 9, seed)["key"].head(size))


def test_each_candidate_stands_for_its_own_count_on_average():
    rng = np.random.default_rng(0)
    counts, risks = np.ceil(200 / np.arange(1, 41)).astype(int), rng.choice([0, 0.01, 0.3, 1], 40)
    samples = pl.concat(drawn(counts, risks, 12, seed) for seed in range(600))
    weights = samples.with_columns(weight=pl.col("count") / pl.col("chance")).group_by("key")
    found = weights.agg(mean=pl.sum("weight") / 600, error=(pl.col("weight") ** 2).sum().sqrt() / 600).sort(
        "key"
    )
    assert (abs(found["mean"].to_numpy() - counts) <= 4 * found["error"].to_numpy()).all()


def test_a_candidate_with_no_traffic_is_never_drawn():
    assert sorted(drawn([0, 3, 1], [0.9, 0.1, 0.1], 3)["key"]) == [1, 2]


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(1, 1e9)), min_size=1))
def test_a_useless_risk_costs_little(levels):
    risks, traffic = np.array(levels).T
    tilts, shares = drawing.tilts(risks, traffic), traffic / traffic.sum()
    assert (shares @ tilts) * (shares @ (1 / tilts)) < 300 / 240
