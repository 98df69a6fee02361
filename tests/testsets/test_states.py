import json
from pathlib import Path

import nludiv
import openpyxl
import polars as pl
import pytest
from nludiv import InputError
from nludiv.testsets import states
from nludiv.testsets.reading import read_tests
from nludiv.utterances.reading import UtteranceReader

LOG = [
    {"text": "play [genre : jazz]", "domain": "music", "intent": "play"},
    {"text": "stop it", "domain": "music", "intent": "stop"},
    {"text": "wake me", "domain": "clock", "intent": "3"},
]
SUFFIXES = ["jsonl", "json", "csv", "tsv", "parquet", "xlsx", "yml", "conll", "clu.json", "csv.gz"]


def picked(**options):
    return nludiv.select(LOG, fraction=1, **options).tests.sort("text")


def states_in(source):
    return states.of(read_tests(source, UtteranceReader("tests")).sort("text")).to_list()


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("to check", [None, "", " To  Check", "to_check", "unsure", "?"]),
        ("ok", ["ok", "OK.", "Yes", "x", "done", "TRUE", "1.0", "✔️"]),
        ("corrected", ["corrected", "Fixed"]),
        ("rejected", ["rejected", "reject", "No", "junk"]),
        (None, ["not ok", "wrong", "ask Sam"]),
    ],
)
def test_words_stand_for_states(state, words):
    assert {states.of_word(word) for word in words} == {state}


def test_an_unknown_word_stops_at_its_cell_even_when_bad_rows_are_skipped(tmp_path):
    path = tmp_path / "tests.csv"
    path.write_text("text;intent;Review\na;x;ok\n\nb;x;ask Sam\n")
    for run in (nludiv.evaluate, lambda tests, log, **more: nludiv.select(log, keep=tests, **more)):
        with pytest.raises(InputError, match=r"tests.csv:4: `review` says 'ask Sam'"):
            run(path, LOG, skip_bad=True)
    assert nludiv.evaluate(path, lambda texts: ["x", "x"], columns={"review": ""}).intent_accuracy == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_states_survive_every_format(tmp_path, suffix):
    path, tests = tmp_path / f"tests.{suffix}", picked()
    nludiv.write_tests(tests, path)
    assert states_in(path) == ["to check"] * 3
    nludiv.write_tests(tests.with_columns(review=pl.Series(["to check", "ok", "rejected"])), path)
    assert states_in(path) == ["to check", "ok", "rejected"]
    nludiv.write_tests(
        tests.with_columns(pl.col("slots").list.head(0), pl.col("intent").replace("3", "wake")), path
    )
    assert states_in(path) == ["corrected", "to check", "corrected"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_model_passes_no_gate_on_its_own_guesses(cli, suffix):
    pl.DataFrame(LOG).write_csv("log.csv")
    name = f"tests.{suffix}"
    assert cli("select", "log.csv", "--fraction", 1, "-o", name).status == 0
    assert cli("select", "log.csv", "--fraction", 1, "--keep", name, "-o", name).status == 0
    run = cli("evaluate", name, "log.csv", "--min-accuracy", 0)
    assert (run.status, "--checked" in run.err, "review the tests" in run.err) == (2, True, True)
    assert cli("evaluate", name, "log.csv", "--min-accuracy", 1, "--checked").status == 0


def test_no_gate_holds_in_python_without_a_checked_test():
    turns = [{"dialogue_id": 1, "user": "stop it", "system": "What?", "intent": "stop", "label": "A"}]
    for tests in (
        nludiv.select(LOG, fraction=1),
        nludiv.select(picked(), fraction=1),
        nludiv.select_failures(turns),
    ):
        result = nludiv.evaluate(tests, LOG, baseline=LOG)
        assert (result.irer, result.macro_f1, result.p_value, result.agreement) == (None, None, None, 1)
        for name in ("intent_accuracy", "recall", "macro_f1", "ser", "irer", "failures", "broken"):
            with pytest.raises(InputError, match="checked=True"):
                result.missed(**{name: 0})


def test_a_log_that_people_labelled_gives_checked_tests():
    tests = picked(checked=True)
    assert (tests["review"].to_list(), "guessed_intent" in tests) == (["ok"] * 3, False)


def test_checked_tests_are_plain_clu(tmp_path):
    nludiv.write_tests(picked(checked=True), path := tmp_path / "tests.clu.json")
    assert set(json.loads(path.read_text())[0]) == {"text", "dataset", "intent", "entities"}


@pytest.mark.parametrize(
    "lacking", [[], ["guessed_intent"], ["guessed_domain"], ["guessed_slots"], states.GUESSES]
)
def test_what_a_spreadsheet_does_to_a_guess_is_no_correction(lacking):
    tests = picked().drop(lacking).with_columns(pl.col("intent").replace({"3": "3.0", "stop": "Stop "}))
    assert states_in(tests) == ["to check"] * 3
    assert (
        states_in(nludiv.select([*LOG, {**LOG[0], "text": "zap"}], keep=tests, fraction=1))
        == ["to check"] * 4
    )


def test_a_deleted_column_of_slots_is_no_correction():
    assert states_in(picked().drop("slots")) == ["to check"] * 3


def test_a_doubt_or_a_rejection_outweighs_a_changed_label():
    tests = picked().with_columns(intent=pl.lit("other"), review=pl.Series(["unsure", "no", "ok"]))
    assert states_in(tests) == ["to check", "rejected", "corrected"]


def test_a_file_without_review_is_checked_beside_one_with_it():
    assert states_in([picked()[:1], [{"text": "stop", "intent": "stop"}]]) == ["to check", "ok"]


def test_a_logs_own_review_column_is_not_a_state():
    tests = nludiv.select([{**row, "Review": "great app"} for row in LOG], fraction=1).tests
    assert (tests["source_Review"][0], states_in(tests)) == ("great app", ["to check"] * 3)


def test_a_rejected_test_stays_as_a_record_and_takes_no_place():
    first = nludiv.select(LOG, size=2).tests.with_columns(
        review=pl.Series(["junk", "ok"]), note=pl.lit("mine")
    )
    for _ in range(2):
        result = nludiv.select(LOG, size=2, keep=first)
        assert (result.summary["tests"], result.summary["rejected"]) == (2, 1)
        assert result.tests["text"].n_unique() == result.tests.height == 3
        assert result.tests.filter(review="junk")["note"].to_list() == ["mine"]
        first = result.tests


def test_the_sheet_is_laid_out_for_review(cli):
    log = [{"text": f"say {at}", "intent": f"=intent, number {at}"} for at in range(150)]
    nludiv.select(log, size=20).write("tests.xlsx")
    book = openpyxl.load_workbook(Path("tests.xlsx"))
    sheet = book.active
    assert [cell.value for cell in sheet[1][:4]] == ["text", "intent", "review", "annotated"]
    assert (sheet.freeze_panes, all(cell.alignment.wrap_text for cell in sheet[2][:4])) == ("A2", True)
    offered = {}
    for rule in sheet.data_validations.dataValidation:
        title, area = rule.formula1.split("!")
        cells = [row[0] for row in book[title.strip("'")][area.replace("$", "")]]
        assert {cell.data_type for cell in cells} == {"s"}
        offered[str(rule.sqref)] = {cell.value for cell in cells}
    assert offered["B2:B21"] == {row["intent"] for row in log}
    assert offered["C2:C21"] >= {"ok", "rejected"}
