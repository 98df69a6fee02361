"""Telling whether a candidate model is better, from the requests on which it differs from the log."""

import json

import nludiv
import numpy as np
import polars as pl
import pytest
from made_calls import assistant, call, user
from nludiv import InputError
from nludiv.sampling.sequential import Reviews

ROWS = 2000


@pytest.fixture(scope="module")
def world():
    """A synthetic log, a candidate that mends 100 of its rows and breaks 20, and the true intents."""
    rows = pl.DataFrame({"at": range(ROWS)}).select("at", text="play thing " + pl.col("at").cast(pl.String))
    intents = (
        pl.when(wrong).then(pl.lit("stop")).otherwise(pl.lit("play"))
        for wrong in (pl.col("at") < 150, pl.col("at").is_between(100, 169), False)
    )
    log, new, truth = (rows.select("text", intent=own) for own in intents)
    return log, new, truth


def reviewed(tests, truth):
    return tests.drop("intent").join(truth, "text", maintain_order="left").with_columns(review=pl.lit("ok"))


def test_only_the_differences_are_drawn_and_all_of_them_give_the_exact_gain(world):
    log, new, truth = world
    result = nludiv.sample(log, against=new)
    assert (result.tests.height, result.summary["differing_share"]) == (120, 0.06)
    found = nludiv.evaluate(reviewed(result.tests, truth))
    assert found.production.row(0) == pytest.approx(
        ("intent_accuracy", None, None, None, None, 0.04, 0.04, 0.04)
    )
    assert (found.summary["fixed"], found.summary["broken"], found.irer) == (100, 20, None)
    assert found.verdict[0].startswith("The new model is better")
    assert found.missed(fail_if_worse=True, min_difference=0.01) == []
    with pytest.raises(InputError, match="only the difference"):
        found.missed(intent_accuracy=0.5)


def test_the_label_starts_as_either_answer(world):
    log, new, _ = world
    tests = nludiv.sample(log, against=new).tests.join(log, "text", suffix="_logged")
    assert 40 < (tests["intent"] == tests["intent_logged"]).sum() < 80
    assert (tests["intent"] != tests["other_intent"]).all()
    assert nludiv.evaluate(tests.drop("intent_logged")).unchecked == 120


def test_predictions_in_another_order_a_function_and_a_server_give_the_same_tests(world, serve):
    log, new, _ = world
    answers = dict(new.rows())
    server = serve(lambda call: {"intent": {"name": answers[call["text"]]}})
    for candidate in (new.reverse(), lambda texts: [answers[text] for text in texts], server.url):
        tests = reviewed(nludiv.sample(log[:300], against=candidate).tests, world[2])
        assert (tests.height, nludiv.evaluate(tests).summary["difference"]) == (120, pytest.approx(80 / 300))


def test_with_a_first_sample_the_interval_covers_both_stages(world):
    log, new, truth = world
    answers, asked, covered = dict(new.rows()), [], 0

    def candidate(texts):
        asked.extend(texts)
        return [answers[text] for text in texts]

    for seed in range(20):
        tests = reviewed(nludiv.sample(log, against=candidate, ask=500, seed=seed).tests, truth)
        _, low, high = nludiv.evaluate(tests).production.row(0)[-3:]
        covered += low < 0.04 < high
    assert (len(asked), covered >= 18) == (20 * 500, True)


def test_models_that_never_differ_are_named_so(world):
    for candidate in (world[0], lambda texts: ["play"] * len(texts)):
        with pytest.raises(InputError, match="nothing to review"):
            nludiv.sample(world[0][200:], against=candidate)


def test_other_models_get_no_figure_from_a_comparison(world):
    log, new, truth = world
    tests = reviewed(nludiv.sample(log, against=new, size=50).tests, truth)
    assert nludiv.evaluate(tests, new, baseline=log).production.equals(nludiv.evaluate(tests).production)
    assert nludiv.evaluate(tests, truth).production is None


def test_a_comparison_can_be_topped_up_and_stopped(world):
    log, new, truth = world
    begun = nludiv.sample(
        log, against=new, size=100, keep=reviewed(nludiv.sample(log, against=new, size=60).tests, truth)
    )
    result = nludiv.evaluate(begun)
    assert (begun.summary["kept"], result.summary["reviews_counted"]) == (60, 60)
    assert 0 < result.summary["difference_low"] < 0.04 < result.summary["difference_high"]
    assert result.p_value < 0.05


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_slots_and_calls_differ_too_and_are_masked_with_their_request(suffix, tmp_path):
    def calls(order, days):
        said = [
            ("cancel 48213377, keep 59102846", call("cancel", order=order)),
            ("weather", call("weather", days=days)),
        ]
        return [{"id": text[0], "messages": [user(text), assistant(made)]} for text, made in said]

    def slots(order, _):
        return [
            {"text": "cancel 48213377, keep 59102846", "intent": "cancel", "slots": {"order": order}},
            {"text": "hi", "intent": "hi"},
        ]

    for log in (calls, slots):
        nludiv.sample(log("48213377", 1), against=log("59102846", 1.0)).write(
            path := tmp_path / f"c.{suffix}", force=True
        )
        tests = nludiv.read_utterances(path)
        assert sorted(tests["guessed_slots", "other_slots"].row(0)) == [
            "order = 90000001",
            "order = 90000002",
        ]
        gain = 0.5 if tests["guessed_slots"].item().endswith("2") else -0.5
        for word, difference in (("ok", gain), ("both", 0)):
            assert (
                nludiv.evaluate(tests.with_columns(review=pl.lit(word))).summary["difference"] == difference
            )


def test_the_command_needs_only_the_file(world, cli):
    for table, name in zip(world, ("log", "new"), strict=False):
        table.write_csv(f"{name}.csv")
    assert "6.0%" in cli("sample", "log.csv", "--against", "new.csv", "-o", "c.xlsx").out
    nludiv.write_tests(reviewed(nludiv.read_utterances("c.xlsx"), world[2]), "c.xlsx")
    run = cli("evaluate", "c.xlsx", "--fail-if-worse", "--report", "c.html")
    assert (run.status, "4.0 points more" in run.out, "the 2,000 requests of log.csv" in run.out) == (
        0,
        True,
        True,
    )
    assert json.loads(cli("evaluate", "c.xlsx", "--json").out)["difference"] == pytest.approx(0.04)


@pytest.mark.parametrize("skew", [0, 1])
def test_between_equal_models_few_reviews_ever_become_clear(skew):
    rng = np.random.default_rng(0)
    counts, gains = np.repeat(1 / np.arange(1, 301) ** skew, 2), np.tile([1.0, -1.0], 300)
    orders = (np.argsort(rng.exponential(size=600) / counts)[:300] for _ in range(600))
    clear = [Reviews(counts[order] / counts.sum(), gains[order]).better() for order in orders]
    assert np.count_nonzero(clear) <= 0.05 * 600


@pytest.mark.parametrize("is_comparison", [False, True])
def test_a_text_that_came_in_several_locales_counts_in_each_by_its_traffic(is_comparison):
    log = pl.DataFrame(
        [
            {"text": text, "intent": "stop", "count": count, "locale": locale, "email": f"{locale}@mail.org"}
            for at in range(10)
            for text, locale, count in ((f"play {at}", "us", 60), (f"Play {at}", "gb", 40 if at < 5 else 10))
        ]
    )
    against = log.select("text", intent=pl.lit("play")) if is_comparison else None
    tests = nludiv.sample(log, against=against).tests.with_columns(review=pl.lit("ok"))
    is_early = pl.col("text").str.tail(1) < "5"
    tests = tests.with_columns(intent=pl.when(is_early).then(pl.lit("play")).otherwise(pl.lit("stop")))
    groups = nludiv.evaluate(tests, by="locale").groups.filter(rate="intent_accuracy")
    expected = {"gb": 150 / 850, "us": 0} if is_comparison else {"gb": 50 / 250, "us": 0.5}
    found = groups["value", "difference" if is_comparison else "estimate"]
    assert dict(found.rows()) == pytest.approx(expected)
    assert "mail.org" not in tests.write_ndjson()
    with pytest.raises(InputError, match="does not record their values"):
        nludiv.evaluate(tests, by="email")


def test_a_comparison_whose_answers_were_edited_gives_no_figure(world):
    log, new, truth = world
    tests = reviewed(nludiv.sample(log, against=new).tests, truth)
    for edited, cause in (
        (tests.drop("other_intent"), "lost its column 'other_intent'"),
        (tests.with_columns(other_intent="guessed_intent"), "no longer differ: 120"),
    ):
        assert cause in nludiv.evaluate(edited).summary["no_production_figure"]


def test_both_counts_for_neither_model_whatever_the_label_is(world):
    log, new, truth = world
    tests = reviewed(nludiv.sample(log, against=new).tests, truth).with_columns(review=pl.lit("both"))
    for same in (
        tests,
        nludiv.merge([tests, tests]).tests,
        nludiv.sample(log, against=new, keep=tests).tests,
    ):
        assert nludiv.evaluate(same).summary["difference"] == 0


def test_a_comparison_whose_header_was_retyped_gives_the_same_figures(world):
    log, new, truth = world
    tests = reviewed(nludiv.sample(log, against=new).tests, truth)
    retyped = tests.rename(lambda name: name.replace("_", " ").title())
    assert nludiv.evaluate(retyped).production.equals(nludiv.evaluate(tests).production)
