from pathlib import Path

import polars as pl
import pytest
from nludiv import engagement


@pytest.fixture
def run(cli, home):
    home.write_csv("labelled.csv")
    home.drop("label").write_csv("log.csv")
    return lambda line: cli("engagement", *line.split())


def test_score_prints_what_the_library_gives(run):
    scores, done = engagement.score("log.csv"), run("score log.csv --by version --every 1w")
    assert f"{scores.score:.3f} out of 1 (95% interval" in done.out
    assert "the built-in labeller (" in done.out
    assert "2025-03-10" in done.out
    assert scores.low_quality["user"][0] in done.out
    assert run("score log.csv --json").json.items() >= scores.summary.items()


def test_score_writes_its_tables(run):
    summary = run("score labelled.csv -o d.csv --tasks t.csv --turns u.csv --low-quality l.csv --json").json
    assert [pl.read_csv(f"{name}.csv").height for name in "dtul"] == [
        summary[name] for name in ("dialogues", "tasks", "turns", "low_quality")
    ]


def test_score_writes_a_report_in_which_text_stays_text(run, home):
    home.with_columns(user="<img src=x> " + pl.col("user")).write_csv("marked.csv")
    scores = engagement.score("marked.csv")
    assert run("score marked.csv --by version --report out.html --fail-below 1").status == 1
    page = Path("out.html").read_text("utf-8")
    assert f"{scores.score:.3f}" in page
    assert scores.low_quality["dialogue_id"][0] in page
    assert ("&lt;img src=x&gt;" in page, "<img" in page) == (True, False)
    assert run("score log.csv --report log.csv").status == 2


def test_fail_below(run):
    assert [run(f"score log.csv --fail-below {least}").status for least in (0.5, 0.999, 50)] == [0, 1, 2]


def test_a_log_with_nothing_to_score_does_not_pass(run):
    Path("empty.csv").write_text("session,user,system\n1,hi,hello\n")
    assert run("score empty.csv --fail-below 0.5").status == 2


def test_a_bad_row_writes_nothing_unless_it_is_saved(run):
    Path("bad.csv").write_text("session,label\n1,F\n1,X\n")
    failed = run("score bad.csv -o out.csv")
    assert (failed.status, "bad.csv:3" in failed.err, Path("out.csv").exists()) == (2, True, False)
    assert run("score bad.csv --save-bad rest.csv --json").json["bad_rows"] == 1
    assert pl.read_csv("rest.csv")["line"].to_list() == [3]


def test_no_output_replaces_an_input(run):
    assert [
        run(line).status for line in ("label log.csv -o log.csv", "train labelled.csv -o labelled.csv")
    ] == [2, 2]


def test_label_train_and_use_the_model(run, home):
    assert run("label log.csv -o guessed.csv --json").json["turns"] == home.height
    assert run("train guessed.csv --column label=predicted --model logistic -o m.model").status == 0
    assert run("score log.csv --model m.model --json").json["labels"]["model"] == home.height
    assert run("test labelled.csv --model m.model --json").json["models"][0]["accuracy"] > 0.9
    assert "p response success" in run("label log.csv --model m.model").out


def test_test_compares_every_combination(run):
    done = run(
        "test labelled.csv --folds 2 --model logistic --model built-in --window cur_utt --window NEXT --json"
    ).json
    assert [row["model"] for row in done["models"]] == ["logistic cur_utt", "logistic NEXT", "built-in"]
    assert done["pairs"][0]["difference"] < 0
    assert run("test labelled.csv --kappa label label --json").json["kappa"] == 1
    assert "Confusion" in run("test labelled.csv --model built-in --details").out
