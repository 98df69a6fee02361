import nludiv
import numpy as np
import polars as pl
import pytest
from nludiv.sampling import design


@pytest.fixture
def sample():
    """One request makes half of the traffic, and 50 drawn ones stand for 1% each."""
    tests = pl.DataFrame({"text": [f"play [song : tune {at}]" for at in range(51)]})
    drawn = design.columns(tests["text"], pl.Series([500] + [1] * 50), pl.Series([1.0] + [0.1] * 50))
    return tests.with_columns(*drawn, intent=pl.lit("play"), review=pl.lit("ok"))


def model(wrong_intents=(), missed_slots=()):
    def answer(at):
        slots = {} if at in missed_slots else {"song": f"tune {at}"}
        return {"intent": "stop" if at in wrong_intents else "play", "slots": slots}

    return lambda texts: [answer(int(text.split()[-1])) for text in texts]


def estimates(result):
    return dict(result.production["rate", "estimate"].rows())


def test_each_test_counts_for_its_share(sample):
    result = nludiv.evaluate(sample, model(wrong_intents=[7, 30], missed_slots=[0, 7]))
    assert estimates(result) == pytest.approx(
        {"intent_accuracy": 0.98, "ser": 0.51, "semer": 0.265, "irer": 0.52}
    )
    assert result.production.columns == ["rate", "estimate", "low", "high"]
    assert (
        result.production.select((pl.col("low") < pl.col("estimate")) & (pl.col("estimate") < pl.col("high")))
        .to_series()
        .all()
    )
    assert result.irer == pytest.approx(0.52)
    assert result.caveats == []


def test_a_rejected_test_leaves_the_population(sample):
    sample[0, "review"] = "junk"
    assert estimates(nludiv.evaluate(sample, model(wrong_intents=[7])))["irer"] == pytest.approx(0.02)


def test_gates_hold_on_the_estimate(sample):
    result = nludiv.evaluate(sample, model(wrong_intents=[0]))
    assert result.intent_accuracy == pytest.approx(0.5)
    assert result.missed(intent_accuracy=0.9) == [
        "intent accuracy in production is 0.5, but it must be at least 0.9"
    ]


def test_the_difference_from_a_baseline_is_weighted(sample):
    result = nludiv.evaluate(sample, model(wrong_intents=[5, 20, 40]), baseline=model(wrong_intents=[0]))
    accuracy = result.production.row(0, named=True)
    assert (accuracy["baseline"], accuracy["difference"]) == pytest.approx((0.5, 0.47))
    assert 0.4 < accuracy["difference_low"] < 0.47 < accuracy["difference_high"] < 0.52
    assert (result.summary["broken"], result.summary["fixed"]) == (3, 1)
    assert result.summary["difference"] == pytest.approx(0.47)
    assert result.p_value < 1e-6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda tests: tests[1:], "deleted"),
        (
            lambda tests: pl.concat(
                [tests, pl.DataFrame({"text": ["play 99"], "intent": "play"})], how="diagonal"
            ),
            "added",
        ),
        (
            lambda tests: tests.with_columns(tests["review"].scatter([0, 3], "to check")),
            "2 of the sample's 51 tests",
        ),
    ],
)
def test_a_sample_that_is_not_whole_gives_no_figure_and_passes_no_gate(sample, change, cause, caplog):
    result = nludiv.evaluate(change(sample), model())
    assert (result.production, result.irer) == (None, None)
    assert cause in caplog.text
    with pytest.raises(nludiv.InputError, match=cause):
        result.missed(irer=1)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_the_command_leads_with_production_after_a_sort(sample, cli, suffix, tmp_path):
    nludiv.write_tests(sample[np.random.default_rng(0).permutation(51)], f"sample.{suffix}")
    texts = nludiv.read_utterances(sample)["text"]
    for name, wrong in (("new", [7, 30]), ("old", [7, 8, 9])):
        intents = [answer["intent"] for answer in model(wrong)(texts)]
        pl.DataFrame({"text": texts, "predicted_intent": intents}).write_csv(f"{name}.csv")
    arguments = ("evaluate", f"sample.{suffix}", "new.csv", "--baseline", "old.csv")
    expected = nludiv.evaluate(sample, "new.csv", baseline="old.csv").production.to_dicts()
    assert cli(*arguments, "--json").json["production"] == list(map(pytest.approx, expected))
    run = cli(*arguments, "--report", "out.html")
    assert run.out.partition("intent accuracy")[2].split()[0] == "98.0%"
    assert "+1.0 points (" in run.out
    assert "tests to halve the intervals about 160" in " ".join(cli(*arguments, "--details").out.split())
    assert "The model gets 98.0% of the" in (tmp_path / "out.html").read_text("utf-8")


def log_of(sample, wrong):
    """A log with an id for each row. `wrong` has, for some tests, the part of 10 rows that went to `stop`."""
    rows = [
        {"text": text, "intent": intent, "count": count}
        for at, text in enumerate(sample["text"])
        for intent, count in (("stop", wrong.get(at, 0)), ("play", 10 - wrong.get(at, 0)))
        if count
    ]
    return pl.DataFrame(rows).with_row_index("id")


@pytest.mark.parametrize("by_id", [False, True])
def test_a_logs_answers_to_one_utterance_count_by_their_traffic(sample, by_id):
    log = log_of(sample, {0: 1, 7: 8})
    if by_id:
        sample = sample.with_columns(source_id=log.filter(intent="play")["id"])
    result = nludiv.evaluate(sample, log, baseline=log_of(sample, {0: 3, 9: 10}).reverse())
    irer = result.production.row(-1, named=True)
    assert (irer["estimate"], irer["baseline"]) == pytest.approx((0.05 + 0.008, 0.15 + 0.01))
    assert (result.summary["tests"], result.failures["text"].to_list()) == (51, ["play tune 7"])


def test_a_drawn_sample_meets_the_raw_rows_behind_a_masked_test():
    rows = [("mail ann@example.org", "mail"), ("Mail bo@example.org!", "call"), *[("stop", "stop")] * 2]
    log = pl.DataFrame(rows, ["text", "intent"], orient="row")
    tests = nludiv.sample(log).tests
    tests = tests.with_columns(intent=pl.col("text").str.to_lowercase().str.slice(0, 4), review=pl.lit("ok"))
    assert estimates(nludiv.evaluate(tests, log))["intent_accuracy"] == pytest.approx(0.75)


def test_every_test_may_have_several_answers(sample):
    result = nludiv.evaluate(sample, log_of(sample, dict.fromkeys(range(51), 2)))
    assert estimates(result)["intent_accuracy"] == pytest.approx(0.8)


def test_a_threshold_tells_equal_answers_apart(sample):
    log = log_of(sample, {0: 1}).with_columns(
        intent=pl.lit("play"), confidence=pl.when(intent="stop").then(0.1).otherwise(0.9)
    )
    assert estimates(nludiv.evaluate(sample, log, threshold=0.5))["irer"] == pytest.approx(0.05)
