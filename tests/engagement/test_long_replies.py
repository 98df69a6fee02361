"""The built-in labeller gives no score where most replies are long."""

import shlex

import nludiv
import polars as pl
import pytest
from nludiv import engagement

ESSAY = "Lisbon has trams, tiles and many views over the river. " * 6


def log(version="llm", reply=ESSAY, count=10):
    """Each dialogue has two requests, and in the first three the user objects to the first reply."""
    turns = []
    for at in range(count):
        second = "No, that is wrong. I said Porto." if at < 3 else "Which wines should I taste there?"
        turns += [
            {"dialogue_id": f"{version}{at}", "user": user, "system": reply + end, "version": version}
            for user, end in (("Plan a weekend away for me", ""), (second, " Enjoy the wines of Porto."))
        ]
    return pl.DataFrame(turns)


def test_long_replies_get_signs_of_trouble_and_no_rate_in_any_table():
    scores = engagement.score(log(), by="version")
    assert scores.score is None
    assert scores.summary["trouble_rate"] == pytest.approx(3 / 20)
    assert scores.low_quality["dialogue_id"].to_list() == ["llm0", "llm1", "llm2"]
    for table in (scores.dialogues, scores.tasks, scores.groups, scores.low_quality):
        assert table["score"].count() == table["reform_rate"].count() == 0
    assert "UE 0." not in scores._html()


def test_a_group_of_long_replies_is_not_compared_with_one_of_short_replies():
    both = pl.concat([log(), log("rules", "Here is a plan.", 30)])
    scores = engagement.score(both, by="version")
    assert scores.score is not None
    assert scores.groups["score"].is_null().to_list() == [True, False]
    assert scores.groups["change"].count() == scores.groups["p_value"].count() == 0


def test_labels_and_feedback_give_a_score_as_for_short_replies():
    assert engagement.score(log().with_columns(label=pl.lit("F"))).score == 1
    rated = log().with_columns(feedback=pl.Series(["up"] * 19 + ["down"]))
    assert engagement.score(rated).score == pytest.approx(0.975)


def test_the_gate_does_not_pass_and_the_printed_commands_give_a_score(cli):
    log().rename({"system": "said back"}).write_csv("my log.csv")
    run = cli("engagement", "score", "my log.csv", "--column", "system=said back", "--fail-below", 0)
    assert run.status == 2
    draw, calibrate = (shlex.split(line)[1:] for line in run.out.splitlines()[-2:])
    assert cli(*draw).status == 0
    turns = pl.DataFrame(engagement.sample("my log.csv", columns={"system": "said back"}))
    nludiv.formats.sources.write_table(turns.with_columns(label=pl.lit("F")), "turns.xlsx")
    calibrated = cli(*calibrate, "--fail-below", 0.5, "--json").json
    assert (calibrated["score"], calibrated["uncalibrated"]) == (1, None)


def test_watch_and_failures_still_flag_turns():
    watcher = engagement.Watcher()
    watcher.add(log().to_dicts())
    update = watcher.close()
    assert (update.rolling["score"], update.rolling["trouble_rate"]) == (None, pytest.approx(3 / 20))
    assert update.low_quality.select("score", "wrong_turn").rows() == [(None, 0)] * 3
    assert nludiv.select_failures(log(), size=1).summary["failed_turns"] == 3


@pytest.mark.parametrize("name", ["dialogues/recllm/recllm.jsonl.gz", "calls/tau/airline.jsonl.gz"])
def test_real_logs_of_llms_get_no_score(shared, name):
    scores = engagement.score(shared / "data" / name)
    assert (scores.score, scores.dialogues["score"].count()) == (None, 0)
    assert scores.low_quality.height > 10


def test_a_model_of_noisy_labels_scores_near_the_verdicts_and_flags_more_to_find_failures(shared):
    turns = pl.read_ndjson(shared / "data/dialogues/recllm/recllm.jsonl.gz", infer_schema_length=None)
    status = pl.when(~pl.col("failed")).then(pl.lit("F")).when("failed").then(pl.lit("R"))
    is_last = pl.col("dialogue_id").is_last_distinct()
    status = pl.when(is_last, "failed").then(pl.lit("A")).otherwise(status)
    turns = turns.select(
        "dialogue_id", "turn", "user", "system", label=status, aside=pl.col("person") % 3 == 0
    )
    model = engagement.StatusClassifier().fit(turns.filter(aside=False))
    scores, truth = engagement.score(turns.drop("label"), model), engagement.score(turns.fill_null("N"))
    assert scores.score == pytest.approx(truth.score, abs=0.02)
    flagged = engagement.label(turns, model)["predicted"].is_in(["R", "A"]).sum()
    assert flagged > scores.turns["status"].is_in(["R", "A"]).sum()
