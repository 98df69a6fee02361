import math
from dataclasses import asdict
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nludiv import InputError, engagement
from nludiv.reference import engagement as reference
from polars.testing import assert_frame_equal
from scipy import stats

STATUSES = st.text("FCRAN", min_size=1, max_size=12)
ALPHAS = st.sampled_from([0, 1, 1.5, 3])


def log(*dialogues, **columns):
    rows = [
        {"dialogue_id": f"d{at}", "turn": turn, "label": label}
        | {name: values[at] for name, values in columns.items()}
        for at, labels in enumerate(dialogues)
        for turn, label in enumerate(labels)
    ]
    return pl.DataFrame(rows)


@pytest.mark.parametrize(
    "statuses",
    [
        "RCFFFRA",
        "r c f f f r a n",
        ["Reformulation", "C", "fulfillment", "F", "FULFILMENT", "r", "abandonment"],
    ],
)
def test_the_dialogue_from_the_talk(statuses):
    found = engagement.ue_score(statuses)
    assert [round(value, 3) for value in asdict(found).values()] == [0.661, 0.75, 0.286, 1.25, 0.571]


def test_the_talks_dialogue_in_dstc2(shared):
    scores = engagement.score(shared / "data/dialogues/dstc2/dstc2.jsonl.gz").dialogues
    assert scores.filter(dialogue_id="voip-8991b7bff6-20130326_231255")["score"].item() == pytest.approx(
        0.661, abs=5e-4
    )


@given(STATUSES, ALPHAS)
def test_ue_score_equals_the_reference(statuses, alpha):
    found, expected = asdict(engagement.ue_score(statuses, alpha)), reference.ue_score(statuses, alpha)
    assert found == pytest.approx(expected) if expected else all(map(math.isnan, found.values()))


@given(st.lists(STATUSES, min_size=1, max_size=6), ALPHAS, st.integers(0, 99))
def test_a_shuffled_log_scores_as_the_reference_does(dialogues, alpha, seed):
    table = log(*dialogues).sample(fraction=1, shuffle=True, seed=seed)
    scores, expected = engagement.score(table, alpha=alpha), reference.score(table.to_dicts(), alpha)
    assert dict(scores.dialogues.select("dialogue_id", "score").rows()) == pytest.approx(
        {name: found and found["score"] for name, found in expected.items()}
    )
    tasks = [task for statuses in dialogues for task in reference.tasks(statuses)]
    assert scores.tasks.sort("dialogue_id", "task").select("status", "requests", "success").rows() == [
        (task[-1], len(task), task[-1] == "F") for task in tasks
    ]


@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), *[st.sampled_from([0, 1, 2, 3, 4, 5, None])] * 2),
        min_size=1,
        max_size=12,
    )
)
def test_rows_are_ordered_as_the_reference_does(rows):
    table = pl.DataFrame(rows, {"dialogue_id": str, "turn": int, "time": int}, orient="row").with_columns(
        user=pl.int_range(pl.len()).cast(str)
    )
    expected = [
        row["user"] for _, turns in sorted(reference.dialogues(table.to_dicts()).items()) for row in turns
    ]
    assert (
        engagement.read_dialogues(table).sort("dialogue_id", maintain_order=True)["user"].to_list()
        == expected
    )


@pytest.mark.parametrize(
    ("statuses", "alpha", "message"),
    [("FX", 1, "unknown status"), ("F", -1, "alpha"), ("F", math.nan, "alpha")],
)
def test_bad_arguments(statuses, alpha, message):
    with pytest.raises(InputError, match=message):
        engagement.ue_score(statuses, alpha)


def test_low_quality_dialogues_and_where_they_went_wrong():
    scores = engagement.score(log("F", "NA", "NCC", "N", "FCRRRRARRRARRRA", "RF"))
    assert scores.low_quality.select("dialogue_id", "wrong_turn", "status").rows() == [
        ("d4", 2, "R"),
        ("d1", 1, "A"),
        ("d2", 2, "C"),
    ]
    assert [scores.summary[name] for name in ("dialogues", "without_request", "low_quality")] == [5, 1, 3]


def test_the_interval_and_the_change_are_scipys():
    old, new = ["F", "RF", "F", "FA"] * 10, ["RRF", "A", "RA", "F", "CCA"] * 10
    scores = engagement.score(log(*old, *new, version=[1] * 40 + [2] * 50), by="Version")
    before, after = ([engagement.ue_score(statuses).score for statuses in group] for group in (old, new))
    interval = stats.ttest_1samp(before + after, 0).confidence_interval()
    assert (scores.summary["score_low"], scores.summary["score_high"]) == pytest.approx(tuple(interval))
    assert scores.groups["p_value"].to_list() == [
        None,
        pytest.approx(stats.ttest_ind(before, after, equal_var=False).pvalue),
    ]


@pytest.mark.parametrize("count", [2, 3, 50])
def test_dialogues_that_all_succeed_have_the_exact_binomial_interval(count):
    summary = engagement.score(log(*["F"] * count)).summary
    interval = stats.binomtest(count, count).proportion_ci()
    assert (summary["score_low"], summary["score_high"]) == pytest.approx(tuple(interval))


def test_periods_are_compared_within_each_group():
    days = ["2025-03-01 23:59", "2025-03-02 00:00", "2025-03-02 08:00"]
    groups = engagement.score(
        log("F", "A", "RF", time=days, bot_name=["x", "x", "y"]), by="bot_name", every="1d"
    ).groups
    first, second = (datetime(2025, 3, day, tzinfo=UTC) for day in (1, 2))
    assert groups.select("bot_name", "period", "change").rows() == [
        ("x", first, None),
        ("x", second, -0.5),
        ("y", second, None),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "x"}, "columns are dialogue_id"),
        ({"every": "1d"}, "no times"),
        ({"every": "daily"}, "such as"),
    ],
)
def test_bad_splits(options, message):
    with pytest.raises(InputError, match=message):
        engagement.score(log("F"), **options)


def test_each_turn_takes_the_logs_label_then_the_models(home, model):
    table = home.head(40).with_columns(label=pl.when(pl.col("turn") == 0).then(pl.lit("A")))
    for given_model, origin in ((None, "built-in"), (model, "model")):
        scores, own = engagement.score(table, given_model), table["label"]
        assert (
            scores.turns["status"].to_list()
            == own.fill_null(engagement.label(table, given_model)["predicted"]).to_list()
        )
        assert scores.summary["labels"] == {"log": own.count(), "model": 0, "built-in": 0} | {
            origin: own.null_count()
        }


def test_a_score_depends_on_no_other_dialogue_nor_on_threads(unseen, model):
    table = unseen.drop("label")
    some = table.filter(pl.col("dialogue_id").str.ends_with("7")).reverse()
    for given_model in (None, model):
        whole = engagement.score(table, given_model).dialogues.filter(
            pl.col("dialogue_id").str.ends_with("7")
        )
        assert_frame_equal(
            engagement.score(some, given_model, threads=1).dialogues.reverse(), whole, check_exact=True
        )


def test_an_empty_table_has_empty_results(home, model):
    scores = engagement.score(home.clear().drop("label"), model, by="version", every="1d")
    assert scores.score is None
    assert [
        len(table)
        for table in (scores.dialogues, scores.tasks, scores.turns, scores.low_quality, scores.groups)
    ] == [0] * 5
    assert engagement.label(home.clear(), model).is_empty()


def test_a_logs_own_columns_are_never_overwritten(home):
    turns = engagement.score(home.with_columns(reason=pl.lit("mine"))).turns
    assert set(turns["source_reason"]) == {"mine"}
