"""Decisions reach every kind of file, and change nothing else in it."""

import gzip
import io
import json
import re
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import nludiv
import openpyxl
import polars as pl
import pytest
import xlsxwriter
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from nludiv import InputError, engagement
from nludiv.formats.sources import write_table
from nludiv.review.session import Session, StaleError
from nludiv.tables import files
from nludiv.testsets import states
from nludiv.testsets.reading import read_tests
from nludiv.utterances.reading import UtteranceReader
from openpyxl.comments import Comment
from openpyxl.styles import PatternFill
from openpyxl.worksheet.table import Table

ENDINGS = ["csv", "tsv", "xlsx", "jsonl", "json", "parquet", "yml", "conll", "clu.json", "csv.gz"]
TESTS = [
    {"text": "🍕 play [song : Help]", "domain": "music", "intent": "play", "note": 'é, "so"'},
    {"text": "wake me at [time : six]", "domain": "music", "intent": "play"},
    {"text": "👩‍🚀 fly to New York", "domain": "travel", "intent": "book"},
    {"text": "asdf", "domain": "clock", "intent": "alarm"},
    {"text": "=1+1", "domain": "clock", "intent": "alarm"},
]


class Reviewer:
    """Does what the page does."""

    def __init__(self, path, **reading):
        self.session = Session(path, reading)
        self.view = self.session.act("open", {})

    def do(self, action, **asked):
        self.view = self.session.act(action, {"tab": self.view["tab"], "at": self.view["at"], **asked})

    def accept(self, **labels):
        self.do("decide", **{name: self.view["item"][name] for name in ("intent", "slots")} | labels)

    def mark(self, name, value):
        start = self.view["item"]["text"].index(value)
        self.accept(slots=[{"name": name, "value": value, "start": start, "end": start + len(value)}])


def picked(path, tests=TESTS):
    nludiv.write_tests(states.as_picked(nludiv.read_utterances(tests), checked=False), path)
    return path


def written(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read(path):
    tests = read_tests(path, UtteranceReader("tests"))
    return tests.with_columns(states.of(tests))


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_decision_is_in_the_file_and_undo_takes_it_out(tmp_path, ending):
    path = picked(tmp_path / f"tests.{ending}")
    before, reviewer = read(path), Reviewer(path)
    reviewer.accept()
    reviewer.accept(intent="alarm")
    reviewer.mark("city", "New York")
    reviewer.do("decide", reject=True)
    after = read(path)
    assert after["review"].to_list() == ["ok", "corrected", "corrected", "rejected", "to check"]
    assert after["intent"].to_list() == ["play", "alarm", "book", "alarm", "alarm"]
    assert after["slots"].to_list()[2] == [{"name": "city", "value": "New York", "start": 11, "end": 19}]
    assert after["slots"].gather([0, 1, 3, 4]).equals(before["slots"].gather([0, 1, 3, 4]))
    assert after["domain"][1] == (None if ending == "clu.json" else "clock")
    edited = ["review", "intent", "domain", "slots"]
    assert after.drop(edited).equals(before.drop(edited))

    resumed = Reviewer(path).view
    assert (resumed["at"], resumed["progress"]) == (4, reviewer.view["progress"])
    for _ in range(4):
        reviewer.do("undo")
    assert read(path).equals(before)
    assert reviewer.view["at"] == 0


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "jsonl", "parquet", "yml"])
@settings(max_examples=6)
@given(
    words=st.lists(
        st.text("a1 ,;\t\n\"'=<&#:[]{}\\😀ש", max_size=6).map("x{}y".format), min_size=4, max_size=4
    )
)
def test_awkward_labels_are_read_back_as_given_or_refused(tmp_path_factory, ending, words):
    text, note, intent, value = words
    tests = [{"text": f"{name} {value}", "intent": "i", "slots": [], "note": note} for name in ("b", "c")]
    path = tmp_path_factory.mktemp("awkward") / f"tests.{ending}"
    tests[0]["text"] += text
    try:
        before = read(picked(path, tests))
    except InputError:
        assert ending == "yml"
        return
    slot = {"name": "s", "value": value, "start": 2, "end": 2 + len(value)}
    try:
        Reviewer(path).accept(intent=f"={intent}", slots=[slot])
    except InputError:
        assert ending == "yml"
        assert read(path).equals(before)
        return
    after = read(path).select(before.columns).to_dicts()
    changed = {"intent": f"={intent}", "slots": [slot], "review": "corrected"}
    assert after == [before.row(0, named=True) | changed, before.row(1, named=True)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_csv_file_keeps_its_every_other_byte(tmp_path, encoding):
    text = (
        "Tests für März\r\n\r\nText; Intent;Review;Notiz\r\n;;;\r\n"
        '"spiel das Lied"; play ;{};"zwei\r\nZeilen; ""ja"""\r\n'
        "\r\nschöne Grüße; greet;{};007"
    )
    path = written(tmp_path / "tests.csv", text.format("", "unsure").encode(encoding))
    reviewer = Reviewer(path, encoding="cp1252")
    reviewer.accept()
    reviewer.do("decide", reject=True)
    assert path.read_bytes() == text.format("ok", "rejected").encode(encoding)


def test_a_bare_quotation_mark_swallows_no_cell(tmp_path):
    path = written(tmp_path / "tests.csv", 'text,intent,review\n"open,a,\nnext,b,\n')
    reviewer = Reviewer(path)
    reviewer.accept(intent='x,"y"')
    assert read(path).select("text", "intent").rows() == [('"open', 'x,"y"'), ("next", "b")]


def test_a_workbook_keeps_comments_colours_formulas_and_other_worksheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    book.active["A1"] = "=1+1"
    sheet = book.create_sheet("Tests & more")
    for row in (
        [None, "My tests"],
        [],
        [None, "text", "intent", "review", "mine"],
        [None, "play Help", "stop", None, "=2*3"],
    ):
        sheet.append(row)
    sheet.append([None, "stop", '="st"&"op"', "to check"])
    sheet["C4"].fill, sheet["C4"].comment = PatternFill("solid", fgColor="FFFF00"), Comment("ask Kim", "me")
    book.save(uncalculated := io.BytesIO())
    # openpyxl saves no results of formulas, as Excel would.
    with (
        zipfile.ZipFile(uncalculated) as saved,
        zipfile.ZipFile(path := tmp_path / "tests.xlsx", "w") as calculated,
    ):
        for name in saved.namelist():
            calculated.writestr(
                name,
                re.sub(
                    rb'(r="C5")(><f>.*?</f>)<v ?(/>|></v>)', rb'\1 t="str"\2<v>stop</v>', saved.read(name)
                ),
            )
    before = zipfile.ZipFile(io.BytesIO(path.read_bytes()))

    reviewer = Reviewer(path)
    reviewer.accept(intent="play", slots=[{"name": "song", "value": "HELP", "start": 5, "end": 9}])
    with pytest.raises(InputError, match="C5 holds a formula"):
        reviewer.accept(intent="play")
    sheet = openpyxl.load_workbook(path)["Tests & more"]
    assert [cell.value for cell in sheet[4]][:5] == [None, "play Help", "play", "corrected", "=2*3"]
    assert (sheet["C4"].fill.fgColor.rgb, sheet["C4"].comment.text) == ("00FFFF00", "ask Kim")
    assert read(path)["slots"].to_list()[0] == [{"name": "song", "value": "HELP", "start": 5, "end": 9}]
    with zipfile.ZipFile(path) as after:
        assert sorted(after.namelist()) == sorted(before.namelist())
        assert [name for name in before.namelist() if before.read(name) != after.read(name)] == [
            "xl/worksheets/sheet1.xml",
            "xl/worksheets/sheet2.xml",
            "xl/workbook.xml",
        ]


def test_rasa_keeps_comments_synonyms_roles_and_examples_in_a_block(tmp_path):
    path = written(
        tmp_path / "nlu.yml",
        """\
version: "3.1"
nlu:
# 🍕 mine
- intent: book
  examples:
  - text: |
      from [Oslo]{"entity": "city", "role": "from"} to Rome
    metadata:
      review: to check  # ask Kim
  - text: hello
    metadata: {review: }
  - text: a ticket
    metadata: {review: to check}
- synonym: Oslo
  examples: |
    - the capital
- intent: stop
  examples: |
    - halt
""",
    )
    reviewer = Reviewer(path)
    rome = {"name": "city", "value": "Rome", "start": 13, "end": 17}
    reviewer.accept(slots=[*reviewer.view["item"]["slots"], rome])
    reviewer.accept(intent="greet")
    reviewer.accept()
    with pytest.raises(InputError, match="no place for a review"):
        reviewer.accept()
    tests = read(path)
    assert tests["intent"].to_list() == ["book", "greet", "book", "stop"]
    assert tests["review"].to_list()[:3] == ["corrected", "corrected", "ok"]
    assert tests["slot_roles"][0] == "from;"
    assert all(kept in path.read_text() for kept in ("# 🍕 mine", "# ask Kim", "- the capital"))
    assert all(item["examples"] for item in yaml.safe_load(path.read_text())["nlu"])


def test_json_keeps_its_layout_and_its_numbers(tmp_path):
    text = '{"by": ["me"],\n "tests": [\n  {"text": "a", "big": 1.10e400,\n'
    text += '   "review": %s, "intent": "x"}, {"text": "b"}]}'
    path = written(tmp_path / "tests.json", text % "null")
    Reviewer(path).accept()
    assert path.read_text() == text % '"ok"'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("inline.csv", "text,intent\nfly to Oslo,book\nplay [song : Help],play\n"),
        ("tags.csv", "text,intent,tags\nfly to Oslo,book,O O O\nplay Help,play,O B-song\n"),
        (
            "top.tsv",
            "utterance\tsemantic_parse\nfly to Oslo\t[IN:book fly to Oslo ]\n"
            "play Help\t[IN:play play [SL:song Help ] ]",
        ),
        (
            "slurp.jsonl",
            '{"utt": "fly to Oslo", "scenario": "a", "action": "b", "annotation": "fly to Oslo"}\n'
            '{"utt": "play Help", "scenario": "c", "action": "d", "annotation": "play [song : Help]"}',
        ),
    ],
)
def test_a_set_with_no_review_column_keeps_its_other_tests_checked_and_can_be_resumed(tmp_path, name, text):
    path = written(tmp_path / name, text)
    before, reviewer = read(path), Reviewer(path)
    slot = {"name": "city", "value": "Oslo", "start": 7, "end": 11}
    reviewer.accept(intent="travel", slots=[slot])
    after = read(path).select("text", "intent", "slots", "review")
    assert after.row(0) == ("fly to Oslo", "travel", [slot], "corrected")
    assert after.row(1) == before.select(after.columns).row(1)
    assert Reviewer(path).view["at"] == 1
    reviewer.do("undo")
    assert path.read_text() == text


def test_a_correction_that_is_put_back_is_no_wrong_guess(tmp_path):
    reviewer = Reviewer(path := picked(tmp_path / "tests.csv"))
    reviewer.accept(intent="book")
    reviewer.do("move", to="previous")
    assert (reviewer.view["state"], reviewer.view["item"]["intent"]) == ("corrected", "book")
    reviewer.accept(intent="play")
    assert read(path).select("review", "domain").row(0) == ("ok", "music")


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "parquet"])
def test_a_turn_takes_its_label_in_a_sheet_that_was_sorted(tmp_path, ending):
    turns = pl.DataFrame(
        [
            ("a", 10, "thanks", "Bye", "N", None, 0.1),
            ("b", 0, "stop", "OK", "F", "F", 1 / 3),
            ("a", 2, "call", "Who?", "F", None, 0.1),
        ],
        ["dialogue_id", "turn", "user", "system", "status", "label", "share"],
        orient="row",
    )
    write_table(turns, path := tmp_path / f"turns.{ending}")
    before, reviewer = engagement.read_dialogues(path), Reviewer(path)
    assert [turn["user"] for turn in reviewer.view["item"]["dialogue"]] == ["call", "thanks"]
    reviewer.do("decide", label="C")
    reviewer.do("decide", label="N")
    assert reviewer.view["progress"] == {"ok": 2, "corrected": 1, "rejected": 0, "to check": 0}
    after = engagement.read_dialogues(path)
    assert after["label"].to_list() == ["C", "N", "F"]
    assert after.drop("label").equals(before.drop("label"))


def test_a_file_that_changed_is_not_overwritten_and_is_read_again(tmp_path):
    reviewer = Reviewer(path := picked(tmp_path / "tests.csv.gz"))
    reviewer.accept()
    edited = gzip.compress(gzip.decompress(path.read_bytes()).replace(b"wake", b"WAKE"))
    path.write_bytes(edited)
    for action in (reviewer.accept, lambda: reviewer.do("undo")):
        with pytest.raises(StaleError, match="changed by something else"):
            action()
    assert path.read_bytes() == edited
    assert list(tmp_path.iterdir()) == [path]
    reviewer.do("open")
    assert reviewer.view["item"]["text"] == "WAKE me at six"


def test_a_failures_sheet_and_a_test_from_a_dialogue_show_what_was_said_around_them(tmp_path):
    said = [
        ("hi", "Hello"),
        ("lights pls", "Sorry, I didn't understand."),
        ("turn on the lights", "They are on."),
    ]
    log = [{"dialogue_id": 1, "user": user, "system": system} for user, system in said]
    nludiv.select_failures(log, size=1, method="random").write(path := tmp_path / "failures.xlsx")
    reviewer = Reviewer(path)
    item = reviewer.view["item"]
    assert [line["text"] for line in item["before"] + item["after"]] == [*said[0], said[1][1], *said[2]]
    reviewer.accept(intent="lights_on")
    assert read(path).select("intent", "review").row(0) == ("lights_on", "corrected")

    context = json.dumps([{"role": "assistant", "content": "Which day?"}])
    path = picked(tmp_path / "tests.csv", [{"text": "Monday", "intent": "book", "context": context}])
    assert Reviewer(path).view["item"]["before"] == [{"speaker": "assistant", "text": "Which day?"}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("log.txt", "play Help\n", "cannot hold a review"),
        ("nlu.yml", "nlu:\n- intent: a\n  examples: |\n    - b\n", "cannot hold a review"),
        ("tests.csv", "text,intent\n", "nothing to review"),
        ("tests.csv", "", "nothing to review"),
        ("tests.csv", "text,review\na,wrong\n", "tests.csv:2: `review` says 'wrong'"),
        ("tests.jsonl", '{"text": "a"}\n{', "tests.jsonl:2"),
        ("turns.csv", "dialogue_id,user,system,label\na,b,c,Z\n", "turns.csv:2: unknown status"),
    ],
)
def test_a_file_that_cannot_be_reviewed_is_refused_with_the_cause(cli, tmp_path, name, text, message):
    run = cli("review", written(tmp_path / name, text), "--no-browser")
    assert (run.status, message in run.err) == (2, True), run.err


def test_a_read_only_file_is_refused(tmp_path):
    picked(path := tmp_path / "tests.csv").chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        Session(path, {})


def test_the_draft_of_a_save_that_was_killed_is_removed_and_no_other(tmp_path):
    path = picked(tmp_path / "tests.csv")
    with files.replacing(tmp_path / "other.csv"):
        killed = files.replacing(path)
        killed.__enter__()
        assert len(list(tmp_path.glob(".*.part"))) == 2
        Session(path, {})
    assert sorted(file.name for file in tmp_path.iterdir()) == ["other.csv", "tests.csv"]


def test_of_two_reviews_of_one_file_that_save_at_once_one_is_told(tmp_path, monkeypatch):
    path = picked(tmp_path / "tests.csv")
    reviewers, release = [Reviewer(path), Reviewer(path)], files.guard.release
    reviewers[1].do("move", to="next")
    # Between the last look at the file and its replacement, the other review has time for a whole save.
    monkeypatch.setattr(files.guard, "release", lambda *given: (time.sleep(0.2), release(*given)))
    with ThreadPoolExecutor() as pool:
        errors = [future.exception() for future in [pool.submit(one.accept) for one in reviewers]]
    assert sorted(type(error).__name__ for error in errors) == ["NoneType", "StaleError"]
    assert [file.name for file in tmp_path.iterdir()] == ["tests.csv"]


def test_the_lock_of_a_review_that_was_killed_holds_up_no_other(tmp_path):
    path = picked(tmp_path / "tests.csv")
    dying = "import os, sys\nfrom nludiv.tables import files\nwith files.locked(sys.argv[1]): os._exit(0)"
    subprocess.run([sys.executable, "-c", dying, path], check=True)
    Reviewer(path).accept()
    assert [file.name for file in tmp_path.iterdir()] == ["tests.csv"]


@pytest.mark.parametrize("is_table", [False, True])
def test_added_columns_join_the_table_or_the_filter_and_formulas_are_calculated_again(tmp_path, is_table):
    book = openpyxl.Workbook()
    for row in [("text", "intent"), ("play jazz", "play"), ("stop", "stop")]:
        book.active.append(row)
    book.create_sheet("Progress")["A1"] = '=COUNTIF(Sheet!C:C,"corrected")'
    book.calculation.fullCalcOnLoad = False
    if is_table:
        book.active.add_table(Table(displayName="Tests", ref="A1:B3"))
    else:
        book.active.auto_filter.ref = "A1:B3"
    book.save(tmp_path / "tests.xlsx")
    Reviewer(tmp_path / "tests.xlsx").accept(intent="radio")
    book = openpyxl.load_workbook(tmp_path / "tests.xlsx")
    header, covered = [cell.value for cell in book.active[1]], book.active.dimensions
    assert "review" in header
    assert b'fullCalcOnLoad="1"' in zipfile.ZipFile(tmp_path / "tests.xlsx").read("xl/workbook.xml")
    if is_table:
        table = book.active.tables["Tests"]
        assert (table.ref, table.autoFilter.ref, table.column_names) == (covered, covered, header)
    else:
        assert book.active.auto_filter.ref == covered


def test_formulas_that_a_decision_may_outdate_lose_their_results(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "tests.xlsx") as book:
        tests = book.add_worksheet("Tests")
        tests.write_row("A1", ["text", "intent", "shouted"])
        tests.write_formula("A2", '="play " & "jazz"', value="play jazz")
        tests.write("B2", "play")
        tests.write_formula("C2", "=UPPER(B2)", value="PLAY")
        book.add_worksheet("Progress").write_formula("A1", '=COUNTIF(Tests!B:B,"play")', value=1)
    Reviewer(tmp_path / "tests.xlsx").accept(intent="radio")
    results = openpyxl.load_workbook(tmp_path / "tests.xlsx", data_only=True)
    assert [cell.value for cell in results["Tests"][2][:3]] == ["play jazz", "radio", None]
    assert results["Progress"]["A1"].value is None
    assert read(tmp_path / "tests.xlsx")["text"].to_list() == ["play jazz"]
