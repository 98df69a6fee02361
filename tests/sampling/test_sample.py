import nludiv
import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="module")
def world():
    """A synthetic log with skewed counts, in which a doubtful guess is often wrong, and its true intents."""
    rng, rows = np.random.default_rng(0), 1500
    truth, confidence = rng.choice(["play", "call", "stop"], rows), rng.beta(4, 1, rows)
    log = pl.DataFrame(
        {
            "text": [f"{intent} thing {at}" for at, intent in enumerate(truth)],
            "intent": np.where(rng.random(rows) < confidence, truth, "other"),
            "confidence": confidence,
            "count": np.ceil(500 / np.arange(1, rows + 1)).astype(int),
        }
    )
    return log, log.select("text", intent=truth)


def reviewed(tests, truth):
    return tests.drop("intent").join(truth, "text", maintain_order="left").with_columns(review=pl.lit("ok"))


def accuracy(tests, log):
    return nludiv.evaluate(tests, log.select("text", "intent")).production.row(0)[1:]


def true_accuracy(log, truth):
    return np.average(log["intent"] == truth["intent"], weights=log["count"])


def test_estimates_are_near_the_truth_though_the_sample_is_harder(world):
    log, truth = world
    samples = [reviewed(nludiv.sample(log, size=150, seed=seed).tests, truth) for seed in range(25)]
    estimates, lows, highs = np.array([accuracy(tests, log) for tests in samples]).T
    true = true_accuracy(log, truth)
    assert abs(estimates.mean() - true) < 3 * estimates.std() / 5
    assert ((lows <= true) & (true <= highs)).sum() >= 22
    assert (highs - lows).mean() < 0.9 * 2 * 1.96 * np.sqrt(true * (1 - true) / 150)


def test_a_sample_is_the_same_for_any_order_of_rows_and_is_still_to_check(world):
    log, _ = world
    tests = nludiv.sample(log, size=50).tests
    assert tests.equals(nludiv.sample(log.reverse(), size=50, threads=1).tests)
    assert (tests.height, tests["share"].sum()) == (50, pytest.approx(1))
    assert nludiv.evaluate(tests, log).production is None
    assert nludiv.evaluate(nludiv.sample(log, size=50, checked=True), log).production["estimate"][0] == 1


def test_a_log_no_larger_than_the_sample_gives_its_exact_rate(world):
    log, truth = (table[:40] for table in world)
    found = accuracy(reviewed(nludiv.sample(log).tests, truth), log)
    assert found == pytest.approx([true_accuracy(log, truth)] * 3)


def test_a_sample_that_is_topped_up_is_the_larger_one_with_the_reviews_filled_in(world):
    log, truth = world
    old = reviewed(nludiv.sample(log, size=20).tests, truth).with_columns(remark=pl.lit("mine"))
    old[1, "review"] = "rejected"
    grown, fresh = (nludiv.sample(log, size=60, keep=keep).tests for keep in (old, None))
    assert grown["id", "share", "design"].equals(fresh["id", "share", "design"])
    assert grown[:20]["intent", "remark"].equals(old["intent", "remark"])
    assert (grown["review"][1], grown["review"][20:].unique().to_list()) == ("rejected", ["to check"])
    assert nludiv.evaluate(grown).production.equals(nludiv.evaluate(old).production)


def test_a_later_log_gets_most_reviews_again_and_the_others_are_not_lost(world, tmp_path):
    log, truth = world
    nludiv.write_tests(reviewed(nludiv.sample(log, size=60).tests, truth), path := tmp_path / "old.csv")
    later = nludiv.sample(log[5:], size=60, keep=path)
    assert 40 < later.summary["kept"] < 60
    assert later.tests["share"].equals(nludiv.sample(log[5:], size=60).tests["share"])
    with pytest.raises(nludiv.InputError, match="not drawn again"):
        later.write(path)
    nludiv.sample(log, size=80, keep=path).write(path)


def test_a_request_is_drawn_with_each_answer_that_it_got():
    days = {"Monday": 30, "Tuesday": 10}
    log = [
        {"text": "weather today", "intent": "weather", "slots": {"day": day}, "count": n}
        for day, n in days.items()
    ]
    tests = nludiv.sample(log).tests.with_columns(review=pl.lit("ok"))
    assert (sorted(tests["share"]), tests["id"].n_unique()) == ([0.25, 0.75], 2)
    assert [nludiv.evaluate(tests, side).irer for side in (None, log)] == [0, 0]


def test_a_review_that_stopped_gives_a_wider_estimate_and_passes_only_a_sure_gate(world):
    log, truth = world
    whole = reviewed(nludiv.sample(log, size=200).tests, truth)
    begun = pl.concat([whole[:50], nludiv.sample(log, size=200).tests[50:]], how="diagonal")
    done, stopped = nludiv.evaluate(whole), nludiv.evaluate(begun.sort("text"))
    (_, low, high), (estimate, wide_low, wide_high) = (one.production.row(0)[1:] for one in (done, stopped))
    assert wide_high - wide_low > 1.5 * (high - low)
    assert (estimate, stopped.summary["reviews_counted"]) == (pytest.approx(stopped.intent_accuracy), 50)
    assert stopped.missed(intent_accuracy=wide_low - 0.01) == []
    assert stopped.missed(intent_accuracy=wide_high)
    with pytest.raises(nludiv.InputError, match="review more"):
        stopped.missed(intent_accuracy=estimate - 0.01)


def test_an_unsure_row_widens_the_interval_by_what_it_could_be(world):
    log, truth = world
    tests = reviewed(nludiv.sample(log, size=100).tests, truth)
    at = (tests["intent"] == tests["guessed_intent"]).arg_true()[3]
    right, wrong, unsure = (
        nludiv.evaluate(tests.with_columns(tests[name].clone().scatter(at, cell))).production.row(0)[2:]
        for name, cell in (("review", "ok"), ("intent", "another"), ("review", "unsure"))
    )
    assert unsure == pytest.approx((wrong[0], right[1]))


def test_every_figure_of_a_sample_is_weighted(world):
    log, truth = (table[:40] for table in world)
    tests = reviewed(nludiv.sample(log).tests, truth).with_columns(half=pl.col("count") > 20)
    result = nludiv.evaluate(tests, by="half")
    wrong = log.filter(log["intent"] != truth["intent"])["count"].sum()
    assert result.intent_accuracy == pytest.approx(true_accuracy(log, truth))
    assert result.failure_groups["traffic"].sum() == result.confusions["traffic"].sum() == wrong
    assert result.thresholds["intent_accuracy"][0] == pytest.approx(result.intent_accuracy)
    assert np.average(result.intents["recall"], weights=result.intents["traffic"]) == pytest.approx(
        result.intent_accuracy
    )
    assert np.average(result.by_intent["irer"], weights=result.by_intent["traffic"]) == pytest.approx(
        result.irer
    )
    common = result.groups.filter(value="true", rate="intent_accuracy")["estimate"].item()
    assert common == pytest.approx(true_accuracy(log[:24], truth[:24]))


def test_a_sample_kept_in_a_selection_is_an_ordinary_test_set(world):
    log, truth = world
    tests = nludiv.select(
        log, size=40, method="random", keep=reviewed(nludiv.sample(log, size=20).tests, truth)
    )
    assert "share" not in tests.tests
    assert nludiv.evaluate(tests, log).missed(intent_accuracy=0.1) == []


def test_the_logs_own_share_stays_and_excluded_rows_leave_the_traffic(world):
    log = world[0].with_columns(share=pl.lit("mine"))
    tests = nludiv.sample(log, size=30, exclude=log[:10]).tests
    assert set(tests["source_share"]) == {"mine"}
    assert tests["count"].max() < 50


def test_a_log_without_traffic_is_refused():
    with pytest.raises(nludiv.InputError, match="there is no traffic to sample"):
        nludiv.sample([{"text": "stop", "intent": "stop", "count": 0}])


def test_the_command_writes_a_sheet_that_gives_the_estimate(world, cli):
    log, truth = world
    log.write_csv("log.csv")
    assert (
        cli("sample", "log.csv", "--size", 80, "-o", "sample.xlsx", "--report", "s.html", "--json").json[
            "tests"
        ]
        == 80
    )
    nludiv.write_tests(reviewed(nludiv.read_utterances("sample.xlsx"), truth).sort("text"), "done.xlsx")
    found = cli("evaluate", "done.xlsx", "log.csv", "--json").json["production"][0]
    expected = accuracy(reviewed(nludiv.sample(log, size=80).tests, truth), log)
    assert (found["estimate"], found["low"], found["high"]) == pytest.approx(expected)
    assert "no place for a sample's share" in cli("sample", "log.csv", "-o", "sample.yml").err
