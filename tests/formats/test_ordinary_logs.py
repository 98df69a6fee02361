"""Ordinary logs that a reader could get wrong without a word."""

import json
from pathlib import Path

import nludiv
import polars as pl
import pytest
import xlsxwriter
from nludiv import engagement

LOG = "text,intent\nlights on,on\nlights off,off\nplay jazz,play\n"
SELECT = ("select", "--method", "random", "--size", "2")


def saved(path, content):
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    path.parent.mkdir(exist_ok=True)
    path.write_text(content, "utf-8")
    return path


@pytest.mark.parametrize("name", ["tests.csv", "tests.yml", "tests.xlsx", "tests.clu.json"])
def test_an_output_in_the_folder_of_the_log_is_written_again(cli, name):
    saved(Path("logs/a.csv"), LOG)
    for _ in range(2):
        assert cli(*SELECT, "logs", "-o", f"logs/{name}", "--json").json["rows"] == 3


def test_a_file_that_is_read_is_never_an_output(cli):
    saved(Path("logs/a.csv"), LOG)
    saved(Path("logs/b.csv"), LOG)
    Path("old").mkdir()
    for folder in ("logs", "old"):
        assert cli(*SELECT, "logs", "-o", f"{folder}/t.csv").status == 0
    for arguments in (
        "logs -o logs/a.csv",
        "logs logs/t.csv -o logs/t.csv",
        "old -o old/t.csv",
        "logs --exclude logs -o logs/t.csv",
    ):
        assert "also reads" in cli(*SELECT, *arguments.split(), "--force").err
    saved(Path("logs/t.csv"), Path("logs/t.csv").read_text().replace(",2,", ",7,"))
    assert "has been changed since" in cli(*SELECT, "logs", "-o", "logs/t.csv").err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("option", ["--keep", "--exclude"])
def test_the_logs_encoding_never_garbles_kept_and_excluded_files(cli, option, encoding):
    Path("log.csv").write_text("text,intent\nįjunk šviesą,on\nišjunk,off\načiū,thanks\n", "cp1257")
    Path("old.csv").write_text("text,intent\nįjunk šviesą,on\n", encoding)
    run = cli(
        "select",
        "log.csv",
        "--method",
        "random",
        "--size",
        "3",
        "--encoding",
        "cp1257",
        option,
        "old.csv",
        "--json",
    )
    texts = {test["text"] for test in run.json["table"]}
    assert texts == {"išjunk", "ačiū", *["įjunk šviesą"] * (option == "--keep")}


@pytest.mark.parametrize(
    "others", [["why is a[i : j] empty", "use list[int](values)"], [f"question {n}" for n in range(200)]]
)
def test_a_stray_row_does_not_make_a_log_annotated(others):
    texts = [*others, "x = y [start : end]"]
    rows = [{"text": text} for text in texts]
    assert nludiv.read_utterances(rows)["text"].to_list() == texts
    assert nludiv.read_utterances(rows, columns={"annotated": "text"})["text"][-1] == "x = y end"


@pytest.mark.parametrize(
    ("row", "size"),
    [("Total (2 rows),,8", 2), ("Total,-,8", 2), ("Yhteensä,,8", 2), ("Average,,4", 2), ("total,bill,8", 3)],
)
def test_totals_by_any_name(tmp_path, row, size):
    path = saved(tmp_path / "a.csv", f"text,intent,count\nhi,a,5\nyo,b,3\n{row}\n")
    assert nludiv.read_utterances(path).height == size


@pytest.mark.parametrize("error", ["#¡VALOR!", "#NOM?", "#N/D", "#ERROR!"])
def test_errors_of_spreadsheets_in_other_languages(tmp_path, error):
    path = saved(tmp_path / "a.csv", f"text;intent\n#HELP!;a\nhola;{error}\n")
    assert nludiv.read_utterances(path, skip_bad=True)["text"].to_list() == ["#HELP!"]


def test_a_copy_with_other_labels_stops_the_run(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        for title in ("Daten", "Sicherung"):
            pl.DataFrame({"text": ["an", "aus", "lauter"], "intent": title}).write_excel(book, title)
    with pytest.raises(nludiv.InputError, match="may be a copy"):
        nludiv.read_utterances(path)


def test_stray_marks_in_a_single_column_swallow_no_row(tmp_path):
    path = saved(tmp_path / "a.tsv", 'text\n"hello\nbye\nsize 5"\n')
    with pytest.raises(nludiv.InputError, match=r"a\.tsv:2: quotation marks join"):
        nludiv.read_utterances(path)
    assert nludiv.read_utterances(path.rename(tmp_path / "a.csv")).height == 1


def test_paths_into_cells_that_pandas_wrote_or_that_are_cut(tmp_path):
    cells = ["{'q': 'hi', 'ok': True}", '{"q": "it\'s"}', '{"q": "cu', "{}"]
    pl.DataFrame({"body": cells, "n": 1}).write_csv(path := tmp_path / "a.csv")
    with pytest.raises(nludiv.InputError, match=r"a\.csv:4: 'body' holds JSON that is cut"):
        nludiv.read_utterances(path, columns={"text": "body.q"})
    table = nludiv.read_utterances(path, columns={"text": "body.q"}, skip_bad=True)
    assert table["text"].to_list() == ["hi", "it's", ""]


def test_dialogflow_events_and_repeated_parameters(tmp_path):
    trip = {"city": "Rome", "day": "2025-01-02"}
    turns = [
        ("a", "WELCOME", {}),
        ("a", "Rome tomorrow", trip),
        ("a", "2 people", trip | {"n": 2}),
        ("b", "there", trip),
    ]
    rows = [
        {"session": session, "queryResult": {"queryText": text, "parameters": slots, "fulfillmentText": "ok"}}
        for session, text, slots in turns
    ]
    path = saved(tmp_path / "a.jsonl", rows)
    names = [{slot["name"] for slot in slots} for slots in nludiv.read_utterances(path)["slots"]]
    assert names == [set(), {"city", "day"}, {"n"}, {"city", "day"}]
    assert engagement.read_dialogues(path)["user"].to_list() == ["Rome tomorrow", "2 people", "there"]


def test_turns_and_topics_that_were_written_are_not_read_back(cli):
    saved(Path("talks/a.csv"), "session_id,user,system\n1,play jazz,Playing jazz.\n")
    words = [(verb, thing) for verb in ("play", "stop", "find") for thing in ("song", "film", "show", "book")]
    saved(Path("logs/a.csv"), "text\n" + "".join(f"{a} the {b} {n}\n" for a, b in words for n in "xyzvw"))
    for command in (
        "engagement score talks --turns talks/t.csv",
        "topics logs -o logs/t.csv --save-members logs/m.csv",
    ):
        first, second = (cli(*command.split(), "--json").json for _ in range(2))
        assert second["read"] == first["read"]


def test_advice_can_be_pasted_into_a_shell(cli):
    saved(Path("a.csv"), "User Text\nwhy is a[i : j] empty\n")
    assert "--column 'annotated=User Text'" in cli(*SELECT, "a.csv").err


def test_a_file_to_exclude_whose_texts_are_all_empty_stops_the_run(cli):
    saved(Path("a.csv"), LOG)
    saved(Path("old.csv"), "text,said\n,lights on\n")
    assert "old.csv: holds no utterance" in cli(*SELECT, "a.csv", "--exclude", "old.csv").err
