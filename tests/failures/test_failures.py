import nludiv
import openpyxl
import polars as pl
import pytest
from nludiv import InputError

COLUMNS = ["dialogue_id", "user", "system", "intent", "label"]
ROWS = [
    ("d1", "hello", "Hi!", "greet", "N"),
    ("d1", "ping me [at : five]", "Playing Ping.", "play", "R"),
    ("d1", "um", "Yes?", "none", "N"),
    ("d1", "set an alarm", "Done.", "alarm", "F"),
    ("d2", "=kill the lights", "Sorry?", "fallback", "A"),
    ("d2", "play jazz", "Playing jazz.", "play", "F"),
    ("d3", "play rock", "What?", "fallback", "R"),
]
LOG = pl.DataFrame(ROWS, COLUMNS, orient="row")


def test_each_failed_turn_comes_with_its_dialogue_and_the_next_try():
    tests = nludiv.select_failures(LOG).tests.sort("dialogue_id")
    assert tests.select("text", "intent", "status", "reply", "next_try", "review").rows() == [
        ("ping me [at : five]", "play", "R", "Playing Ping.", "set an alarm", "to check"),
        ("=kill the lights", "fallback", "A", "Sorry?", None, "to check"),
        ("play rock", "fallback", "R", "What?", None, "to check"),
    ]
    assert (
        tests["dialogue"][1]
        == "USER: =kill the lights\nassistant: Sorry?\nuser: play jazz\nassistant: Playing jazz."
    )


def test_a_long_dialogue_is_cut_to_ten_turns_on_each_side():
    labels = ["A" if at in (0, 30, 59) else "F" for at in range(60)]
    log = pl.DataFrame({"dialogue_id": "d", "user": [f"say {at}" for at in range(60)], "label": labels})
    tests = nludiv.select_failures(log).tests.sort("turn")
    lines = [[line for line in text.splitlines() if "say" in line] for text in tests["dialogue"]]
    assert [(each[0], each[-1], len(each)) for each in lines] == [
        ("USER: say 0", "user: say 10", 11),
        ("user: say 20", "user: say 40", 21),
        ("user: say 49", "USER: say 59", 11),
    ]


def test_a_log_with_no_guesses_gives_tests_with_no_intent():
    assert nludiv.select_failures(LOG.drop("intent")).tests["intent"].to_list() == [None] * 3


def test_a_log_with_no_failure_says_so():
    with pytest.raises(InputError, match="nothing to select"):
        nludiv.select_failures(LOG.filter(label="F"))


def test_corrections_come_back_from_a_spreadsheet(cli):
    LOG[:6].write_csv("monday.csv")
    LOG.write_csv("week.csv")
    assert cli("failures", "monday.csv", "-o", "tests.xlsx", "--json").json["tests"] == 2
    book = openpyxl.load_workbook("tests.xlsx")
    names = [cell.value for cell in book.active[1]]
    for row in book.active.iter_rows(min_row=2):
        if row[names.index("text")].value == "=kill the lights":
            row[names.index("intent")].value = "lights_off"
    book.save("tests.xlsx")

    assert (
        cli("failures", "week.csv", "--keep", "tests.xlsx", "-o", "tests.xlsx", "--json").json["added"] == 1
    )
    tests = nludiv.read_utterances("tests.xlsx").sort("dialogue_id")
    assert tests.select("text", "intent", "guessed_intent", "review").rows() == [
        ("ping me [at : five]", "play", "play", "to check"),
        ("=kill the lights", "lights_off", "fallback", "corrected"),
        ("play rock", "fallback", "fallback", "to check"),
    ]
    assert nludiv.evaluate("tests.xlsx", lambda texts: ["play"] * len(texts)).summary["unchecked"] == 2

    for command in ("failures", "select"):
        again = cli(command, "week.csv", "-o", "tests.xlsx")
        assert (again.status, "--keep tests.xlsx" in again.err) == (2, True)
    assert cli("failures", "week.csv", "-o", "new.csv").status == 0
    assert cli("failures", "week.csv", "-o", "new.csv").status == 0


def test_a_right_model_passes_a_test_whose_intent_alone_was_corrected():
    tests = nludiv.select_failures(LOG[6:].with_columns(domain=pl.lit("chat"))).tests
    answer = {"domain": "music", "intent": "play", "slots": {"genre": "rock"}}
    assert nludiv.evaluate(tests.with_columns(intent=pl.lit("play")), lambda texts: [answer]).irer == 0
    wrong = tests.with_columns(intent=pl.lit("play"), domain=pl.lit("radio"), slots=pl.lit("genre = play"))
    assert (
        nludiv.evaluate(wrong, lambda texts: [answer]).failures["error"].item() == "domain music, wrong genre"
    )


@pytest.mark.parametrize(("logged", "irer"), [({"genre": "jazz"}, 1), (None, 0)])
def test_a_failure_with_no_slots_expects_none_if_its_log_has_slots(tmp_path, logged, irer):
    turns = [("play something", "Sorry, I did not understand.", None), ("play jazz", "Playing jazz.", logged)]
    log = [
        {"dialogue_id": user, "user": user, "system": reply, "intent": "play", "slots": slots}
        for user, reply, slots in turns
    ]
    nludiv.select_failures(log, size=1).write(tmp_path / "tests.csv")
    answer = {"intent": "play", "slots": {"song": "something"}}
    assert nludiv.evaluate(tmp_path / "tests.csv", lambda texts: [answer], checked=True).irer == irer


def test_an_empty_log_is_called_empty(tmp_path):
    (path := tmp_path / "log.csv").write_text("dialogue_id,user,system\n")
    with pytest.raises(InputError, match=r"log\.csv: the log is empty"):
        nludiv.select_failures(path)
