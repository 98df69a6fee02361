"""Where a reader must guess, it rewrites no text, loses and invents no row, and says what it took."""

import bz2
import gzip
import json
import signal
import subprocess
import sys

import nludiv
import pandas as pd
import polars as pl
import pytest
import yaml
from formats.helpers import jsonl, rows
from nludiv.formats import file as opened
from nludiv.tables import files
from nludiv.tables.batching import HANDLE
from nludiv.utterances.reading import UtteranceReader

CODE = [
    "is s[lo : hi] a copy",
    "call table[key](arg)",
    "the range [low : high) is open",
    "open [this](a/b.md)",
]


@pytest.mark.parametrize("labels", [{}, {"intent": "ask"}])
def test_code_and_mathematics_stay_text(read, caplog, labels):
    content = jsonl(*({"text": text, **labels} for text in CODE))
    assert [(text, slots) for text, _, slots in rows(read("a.jsonl", content))] == [
        (text, []) for text in CODE
    ]
    assert "kept as text (columns={'annotated': 'text'} reads them as slots): 4" in caplog.text
    assert (
        read("a.jsonl", content, columns={"annotated": "text"}, skip_bad=True)["text"][0] == "is shi a copy"
    )


def test_a_link_is_markup_only_beside_labels_or_among_its_like(read):
    assert read("a.txt", "hi\nsee [the guide](help)\nbye\n")["text"][1] == "see [the guide](help)"
    assert read("a.csv", "text,intent\nhi,a\nsee [the guide](help),b\nbye,c\n")["text"][1] == "see the guide"
    assert read("a.txt", "hi\n" * 9 + "to [Oslo](city)\n" * 3)["text"][-1] == "to Oslo"


def test_a_slot_within_a_word_is_known_by_its_name_elsewhere(read):
    texts = read("a.txt", "spiel [media : lieder]\nLieblings[media : lieder]\nx[lo : hi]\n")["text"]
    assert texts.to_list() == ["spiel lieder", "Lieblingslieder", "x[lo : hi]"]


def test_rasas_files_may_have_any_entity_that_rasa_takes(read):
    examples = ["[a](l'été & co)", "[a](1)", '[a][ {"entity": "x"} ]', '[a]{"name": "no", "entity": "x"}']
    table = read(
        "a.yml", "nlu:\n- intent: i\n  examples: |\n" + "".join(f"    - {line}\n" for line in examples)
    )
    assert [slots for _, _, slots in rows(table)] == [
        [(name, "a", 0, 1)] for name in ("l'été & co", "1", "x", "x")
    ]


def test_stray_quotation_marks_join_no_rows(read, refusal):
    content = 'text\tintent\n"hey\tgreet\nstop\tstop\na 7"\tsize\n'
    assert read("a.tsv", content)["text"].to_list() == ['"hey', "stop", 'a 7"']
    assert refusal("a.csv", content.replace("\t", ",")).startswith(
        "a.csv:2: a quotation mark joins lines 2 to 4"
    )


def test_positions_do_not_make_a_row_of_an_unknown_header(cli, read, save):
    body, columns = "spiel jazz,play\nstopp,stop\n", {"text": 1, "intent": 2}
    assert read("a.csv", body, columns=columns).height == 2
    save("a.csv", "Frage,Absicht\n" + body)
    command = ["patterns", "a.csv", "--column", "text=1", "--column", "intent=2", "--json"]
    assert "--header or --no-header" in cli(*command).err
    assert [cli(*command, flag).json["rows"] for flag in ("--header", "--no-header")] == [2, 3]


def test_a_lone_header_in_a_text_file_is_no_row(read):
    assert read("a.txt", "utterance\nyes, please\n")["text"].to_list() == ["yes, please"]


def test_a_named_index_is_a_column():
    counts = pd.Series(["hi", "hi", "bye"], name="text").value_counts()
    assert nludiv.read_utterances(counts).select("text", "count").rows() == [("hi", 2), ("bye", 1)]


@pytest.mark.parametrize("option", ["--keep", "--exclude"])
def test_a_file_that_would_have_no_effect_is_refused(cli, save, option):
    save("log.txt", "lost my card\n")
    run = cli("select", "log.txt", option, save("stories.yml", "stories: []\n"))
    assert (run.status, "stories.yml: holds no utterance" in run.err) == (2, True)


def test_outputs_in_the_logs_folder_are_not_read_back(cli, save):
    save("logs/a.txt", "hi\nbye\n")
    assert cli("select", "logs", "--size", 1, "--method", "random", "-o", "logs/tests.csv").status == 0
    assert cli("patterns", "logs", "--min-count", 1, "-o", "logs/patterns.csv").status == 0
    run = cli("patterns", "logs", "--json")
    assert (run.json["rows"], "nludiv wrote them; name one itself to read it: 2" in run.err) == (2, True)
    assert cli("patterns", "logs", "logs/tests.csv", "--json").json["rows"] == 3


def test_the_summary_says_what_was_read(cli, save):
    save(
        "a.csv",
        "query;volume\nspiel [artist : Die Ärzte] für 5 £;3\n[a : b;1\nstopp;2\nTotal;6\n".encode("cp1252"),
    )
    run = cli("patterns", "a.csv", "--skip-bad", "--encoding", "cp1252")
    shown = [" ".join(line.split()) for line in run.out.splitlines()]
    assert shown[4:8] == [
        "read a.csv (csv, cp1252)",
        "columns text=query, count=volume",
        "slots as [name : value]",
        "left out rows of totals: 1; bad rows: 1",
    ]


def test_many_small_files_read_as_each_would_alone(save, tmp_path):
    for at in range(40):
        save(f"logs/{at:02}.csv", f"text,count\nhi {at},2\n" + {7: "Total,2\n", 20: "[a : b,1\n"}.get(at, ""))
    with pytest.raises(nludiv.InputError, match=r"20\.csv:3: "):
        nludiv.read_utterances(tmp_path / "logs")
    assert nludiv.read_utterances(tmp_path / "logs", skip_bad=True)["text"].to_list() == [
        f"hi {at}" for at in range(40)
    ]
    assert nludiv.read_utterances(tmp_path / "logs/3*")["text"].to_list() == [
        f"hi {at}" for at in range(30, 40)
    ]


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_the_spare_columns_of_a_wide_log_are_fetched_for_the_rows_that_need_them(tmp_path, ending):
    log = pl.DataFrame(
        {"text": ["a", "[a : b", "c", "d"], **{f"column_{at}": list("wxyz") for at in range(20)}}
    )
    getattr(log, f"write_{ending}")(path := tmp_path / f"a.{ending}")
    reader = UtteranceReader("log", {"skip_bad": True})
    [batch] = reader.batches(path, defer=True)
    [fetched] = reader.fetch(batch[HANDLE].gather([2, 1, 2]))
    assert batch.width == 6
    assert fetched.drop(HANDLE).equals(log.drop("text")[2:])
    assert json.loads(reader.bad.table()["row"][0])["column_3"] == "x"


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "a.txt"])
def test_an_endless_line_is_refused_before_it_is_all_read(refusal, monkeypatch, name):
    monkeypatch.setattr(files, "BLOCK", 1 << 10)
    monkeypatch.setattr(opened, "_LONGEST_LINE", 1 << 21)
    content = {"a.csv": "text\n", "a.jsonl": '{"text": "', "a.json": '[{"text": "'}.get(name, "") + "a" * (
        1 << 23
    )
    assert "the line is longer than" in refusal(name + ".gz", gzip.compress(content.encode())[:-9])


def test_a_dash_is_standard_input():
    command = [sys.executable, "-m", "nludiv", "patterns", "-", "--json"]
    run = subprocess.run(
        command, input=gzip.compress(b"text,n\nhi,1\nbye,2\n"), capture_output=True, check=True
    )
    assert json.loads(run.stdout)["rows"] == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to handle")
def test_sigterm_leaves_no_draft(tmp_path):
    script = (
        "import signal; from nludiv.tables import files\nwith files.replacing('a'): signal.raise_signal(15)"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert (run.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nludiv.read_utterances(None), "cannot read a value of type NoneType"),
        (lambda: nludiv.read_utterances("a\0b"), "is not the name of a file"),
        (lambda: nludiv.read_utterances([{"text": "a"}], columns="text"), "must map roles to names"),
        (lambda: nludiv.read_utterances([{"text": "a"}], columns={1: "text"}), "must map roles to names"),
        (lambda: nludiv.write_tests([{"text": "a"}], None), "None is not the name of a file"),
        (lambda: nludiv.write_tests([{"text": "a"}], 3, format="csv"), "3 is not the name of a file"),
    ],
)
def test_a_wrong_type_is_an_input_error(call, message):
    with pytest.raises(nludiv.InputError, match=message):
        call()


def test_rasa_can_load_control_characters(tmp_path):
    text = "a \x1b \x85 \u2028 \\u0041 b"
    nludiv.write_tests([{"text": text, "intent": "i"}], path := tmp_path / "a.yml")
    as_rasa_decodes_it = path.read_text().encode().decode("raw_unicode_escape")
    assert yaml.safe_load(as_rasa_decodes_it)["nlu"][0]["examples"][0]["text"] == text


@pytest.mark.parametrize(
    "row",
    [
        {"text": "a" * 501},
        {"intent": "faq/hours"},
        {"intent": "i" * 51},
        {"text": "[a.b/c : d]"},
        {"language": "is"},
    ],
)
def test_clu_refuses_what_azure_does(tmp_path, row):
    with pytest.raises(nludiv.InputError, match="CLU cannot hold 1"):
        nludiv.write_tests([{"text": "a", "intent": "i"} | row], tmp_path / "a.clu.json")


def test_clu_gets_its_own_language_codes(tmp_path):
    codes = {"de-DE": "de", "en": "en-us", "en_GB": "en-gb", "zh-TW": "zh-hant", "English": None}
    nludiv.write_tests(
        [{"text": "a", "intent": "i", "locale": code} for code in codes], path := tmp_path / "a.clu.json"
    )
    assert [row.get("language") for row in json.loads(path.read_text())] == list(codes.values())


@pytest.mark.parametrize(
    ("unit", "offset"), [("Utf8CodeUnit", 5), ("Utf16CodeUnit", 3), ("Utf32CodeUnit", 2)]
)
def test_clus_index_types(read, unit, offset):
    utterance = {"text": "🍕 Rome", "entities": [{"category": "city", "offset": offset, "length": 4}]}
    table = read("a.json", json.dumps({"stringIndexType": unit, "assets": {"utterances": [utterance]}}))
    assert rows(table) == [("🍕 Rome", None, [("city", "Rome", 2, 6)])]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("atis.iob", "BOS to New York EOS\tO O B-city I-city book\n"),
        (
            "luis.json",
            '[{"text": "to New York", "intent": "book",'
            ' "entities": [{"entity": "city", "startPos": 3, "endPos": 10}]}]',
        ),
    ],
)
def test_atis_and_luis(read, name, content):
    assert rows(read(name, content)) == [("to New York", "book", [("city", "New York", 3, 11)])]


def test_advice_works_when_it_is_followed(read, refusal):
    assert "bzip2; unpack it" in refusal("a.csv.bz2", bz2.compress(b"text\nhi\n"))
    assert refusal("a.csv", bare := "play jazz,play\nstop it,stop\n").endswith("as in columns={'text': 1}")
    assert read("a.csv", bare, columns={"text": 1}).height == 2
    assert read("a.txt", "Frage\nspiel jazz\n", columns={"text": "Frage"})["text"].to_list() == ["spiel jazz"]


def test_importing_the_package_leaves_no_time_for_an_unhandled_ctrl_c():
    probe = "import sys; before = {*sys.modules}; import nludiv.__main__; print(*{*sys.modules} - before)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    assert {name.partition(".")[0] for name in loaded.split()} == {"nludiv"}
