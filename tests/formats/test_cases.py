"""The shared cases. The other files test each kind of fault on inputs of our own."""

import json

import nludiv
import openpyxl
import pytest
from formats.helpers import TABLES, rows, slots
from nludiv import engagement


@pytest.fixture
def cases(shared):
    return shared / "cases"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "yaml-words.yml",
            [
                ("off", "no", []),
                ("ring at half six", "alarm", [("time", "06:30", 8, 16)]),
                ("from Bergen # now", "alarm", [("city", "Bergen", 5, 11)]),
            ],
        ),
        (
            "null-words.csv",
            [("null", "number", []), ("None", "deny", []), ("NA", "None", []), ("007", "number", [])],
        ),
        ("bom-crlf.csv", [("打开灯", "on", [])]),
        ("clu-emoji.json", [("🍕 to Oslo", "Order", [("city", "Oslo", 5, 9)])]),
        ("opens-with-inside-tag.conll", [("to New York", "book", [("city", "New York", 3, 11)])]),
    ],
)
def test_a_case_reads_as_its_readme_says(cases, name, expected):
    assert rows(nludiv.read_utterances(cases / name)) == expected


def test_excel_german(cases):
    with pytest.raises(nludiv.InputError, match=r"german.csv:4: .*encoding='cp1252'"):
        nludiv.read_utterances(cases / "excel-german.csv")
    table = nludiv.read_utterances(cases / "excel-german.csv", encoding="cp1252")
    assert table["count"].to_list() == [12, 3]
    assert [row[0][1] for row in slots(table)] == ["Die Ärzte", "6:30"]


@pytest.mark.parametrize("ending", TABLES)
def test_awkward_text_reads_back_from_a_table(cases, tmp_path, ending):
    table = nludiv.read_utterances(cases / "awkward-text.jsonl")
    assert slots(table) == [[], [], []]
    nludiv.write_tests(table, tmp_path / f"out.{ending}")
    assert nludiv.read_utterances(tmp_path / f"out.{ending}").equals(table)


@pytest.mark.parametrize(("ending", "row"), [("yml", 1), ("conll", 3)])
def test_awkward_text_is_named_where_it_cannot_be_held(cases, tmp_path, ending, row):
    with pytest.raises(nludiv.InputError, match=f"cannot hold 1 of the tests as they are: row {row} "):
        nludiv.write_tests(cases / "awkward-text.jsonl", tmp_path / f"out.{ending}")


def test_awkward_text_is_no_formula_no_markup_and_one_vector_a_row(cases, tmp_path):
    result = nludiv.select(cases / "awkward-text.jsonl", size=3, save_encoder=tmp_path / "model.bin")
    result.write(tmp_path / "out.xlsx")
    result.report(tmp_path / "out.html")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=SUM(A1:A9)"} == {"s"}
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "&lt;b&gt;calc" in page
    assert "<b>calc" not in page
    assert len(result.encoder.encode(result.tests["text"].to_list())) == 3


def test_clu_emoji_is_written_back_in_utf16_units(cases, tmp_path):
    nludiv.write_tests(cases / "clu-emoji.json", tmp_path / "out.clu.json")
    [written] = json.loads((tmp_path / "out.clu.json").read_bytes())
    assert written["entities"] == [{"category": "city", "offset": 6, "length": 4}]


def test_marks_and_emoji(cases):
    tests = nludiv.select(cases / "marks-and-emoji.csv", size=2).tests
    assert sorted(frame.split() for frame in tests["frame"]) == [["गाना", "बजाओ"], ["🙂"]]


def test_unclosed_slot(cases, cli, tmp_path):
    run = cli("select", cases / "unclosed-slot.csv", "-o", "tests.csv")
    assert run.status == 2
    assert 'unclosed-slot.csv:3: the bracket is not closed in "[song : let it be"' in run.err
    assert not list(tmp_path.iterdir())


def test_fewer_than_asked(cases, cli):
    run = cli("select", cases / "fewer-than-asked.csv", "--size", 3, "--json")
    assert sorted(test["count"] for test in run.json["table"]) == [3, 52]
    assert "no more" in run.err


def test_chat_parts(cases):
    turns = engagement.read_dialogues(cases / "chat-parts.jsonl")
    assert turns.select("user", "system").rows() == [("hi", "hello")]


@pytest.mark.parametrize(
    ("name", "count"),
    [("stray-quotes.tsv", 5), ("totals.csv", 2), ("volume-column.csv", 3), ("lex-test-set.csv", 2)],
)
def test_a_case_has_its_rows(cases, name, count):
    assert nludiv.read_utterances(cases / "reading" / name).height == count


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("code-in-text.jsonl", [[]] * 6),
        ("doccano-spans.jsonl", [[("city", "York")], [("city", "Leeds")]]),
        (
            "rasa-entity-names.yml",
            [[("lieu_d'arrivée", "Paris")], [("city", "Rome"), ("place", "Rome")], [("city", "Oslo")]],
        ),
        ("clu-utf32.json", [[("city", "Rome")]]),
        ("lex-test-set.csv", [[("Size", "large")], [("Topping", "olives")]]),
    ],
)
def test_a_case_has_its_slots(cases, name, expected):
    assert [
        [slot[:2] for slot in row] for row in slots(nludiv.read_utterances(cases / "reading" / name))
    ] == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("legend.xlsx", "--sheet"),
        ("copy-sheet.xlsx", "--sheet"),
        ("error-cells.xlsx", "#DIV/0!"),
        ("exclude-stories/log.csv --exclude exclude-stories/stories.yml", "holds no utterance"),
    ],
)
def test_a_case_stops(cases, cli, arguments, cause):
    run = cli("select", *(word if word[0] == "-" else cases / "reading" / word for word in arguments.split()))
    assert (run.status, cause in run.err) == (2, True)


def test_time_in_text(cases):
    texts = nludiv.read_utterances(cases / "reading" / "time-in-text.xlsx", skip_bad=True)["text"]
    assert {"7:30", "50%", "007"} <= set(texts)


def test_clu_names(cases, tmp_path):
    with pytest.raises(nludiv.InputError, match="CLU cannot hold 3"):
        nludiv.write_tests(cases / "reading" / "clu-names.jsonl", tmp_path / "a.clu.json")
