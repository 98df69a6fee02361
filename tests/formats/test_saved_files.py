"""Files as people save them, and files that are longer than a block."""

import gzip
import os
import re
import subprocess
import sys

import nludiv
import pytest
from formats.helpers import jsonl, rows, workbook
from nludiv.tables import files

CSV = "text,intent\nspiel [artist : Motörhead],play\nwie spät ist es,time\n"
RIGHT = [("spiel Motörhead", "play", [("artist", "Motörhead", 6, 15)]), ("wie spät ist es", "time", [])]
CLEAN = {
    "a.csv": CSV,
    "a.jsonl": jsonl(
        {"text": "spiel [artist : Motörhead]", "intent": "play"},
        {"text": "wie spät ist es", "intent": "time"},
    ),
    "a.yml": "nlu:\n- intent: play\n  examples: |\n    - spiel [Motörhead](artist)\n"
    "- intent: time\n  examples: |\n    - wie spät ist es\n",
    "a.conll": "# intent = play\nspiel O\nMotörhead B-artist\n\n"
    "# intent = time\nwie O\nspät O\nist O\nes O\n",
}


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(read, name, encoding, newline):
    has_mark = encoding in ("utf-8-sig", "utf-16")
    content = CLEAN[name].replace("\n", newline).encode(encoding)
    assert rows(read(name, content, encoding=None if has_mark else encoding)) == RIGHT


@pytest.mark.parametrize("name", CLEAN)
def test_a_byte_order_mark_overrules_the_named_encoding(read, name):
    assert rows(read(name, CLEAN[name].encode("utf-8-sig"), encoding="cp1252")) == RIGHT


@pytest.mark.parametrize("name", CLEAN)
def test_a_byte_that_does_not_fit_spoils_its_row_alone(read, refusal, name):
    damaged = CLEAN[name].encode().replace("ä".encode(), b"\xe4")
    assert re.search(r":\d+: is not valid UTF-8.*encoding='cp1252'", refusal(name, damaged))
    assert rows(read(name, damaged, skip_bad=True)) == RIGHT[:1]


def test_a_replacement_character_in_a_log_is_text(read):
    assert read("a.csv", "text\ncaf\ufffd\n")["text"].to_list() == ["caf\ufffd"]


def test_damage_in_the_header_and_utf16_with_no_mark_name_their_cure(refusal):
    assert "the name of a column is not valid UTF-8" in refusal("a.csv", b"text,gr\xf6\xdfe\nhi,1\n")
    assert refusal("a.txt", "hello\n".encode("utf-16-le")).endswith("give encoding='utf-16-le'")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "请把厨房的灯打开"),
        ("big5", "請把廚房的燈打開"),
        ("cp932", "台所の電気をつけてください"),
        ("cp949", "부엌 불을 켜 주세요"),
        ("cp874", "เปิดไฟในห้องครัวให้หน่อย"),
        ("cp1256", "شغل الضوء في المطبخ من فضلك"),
        ("cp1251", "включи свет на кухне"),
        ("cp1250", "włącz światło w kuchni"),
        ("cp1253", "Άναψε το φως στην κουζίνα"),
        ("cp1254", "mutfaktaki ışıkları aç"),
        ("cp1255", "תדליק את האור במטבח"),
        *(
            ("cp1252", text)
            for text in (
                "send £5",
                "pay 5 €",
                "set it to 20°",
                "what’s on",
                "a café",
                "a – b",
                "“hi”",
                "mañana",
                "ça va",
                "på",
                "Ärzte",
                "wait…",
                "½ cup of crème fraîche",
            )
        ),
    ],
)
def test_a_code_page_is_read_only_if_it_is_named(read, refusal, encoding, text):
    content = f"text,intent\n{text},ask\n".encode(encoding)
    assert refusal("a.csv", content).startswith("a.csv:2: is not valid UTF-8")
    assert read("a.csv", content, encoding=encoding)["text"].to_list() == [text]


def test_a_named_encoding_is_used_outright(read, refusal, cli, save):
    assert read("a.csv", "text\nещё\n".encode("koi8-r"), encoding="koi8-r")["text"].to_list() == ["ещё"]
    assert cli("select", "a.csv", "--encoding", "koi8-r", "--json").json["table"][0]["text"] == "ещё"
    damaged = CSV.encode() + b"caf\xe9,x\n"
    assert refusal("a.csv", damaged, encoding="utf-8").startswith("a.csv:4: is not valid UTF-8")
    with pytest.raises(nludiv.InputError, match="encoding must be a name such as cp1252, not 'hex'"):
        read("a.csv", CSV, encoding="hex")


@pytest.mark.parametrize(
    "content",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "|"),
        CSV.replace(",", " , "),
        CSV.replace("\n", ",,\n"),
        CSV.replace("\n", "\n\n,\n"),
        CSV.rstrip(),
        "sep=;\n" + CSV.replace(",", ";"),
        "Queries of May\nDomain,music\n\n" + CSV,
        '"' + CSV.replace(",", '","').replace("\n", '"\n"')[:-1],
        CSV.replace("play\n", "play\n\ufefftext,intent\n"),
    ],
)
def test_dialects_titles_padding_and_joined_files(read, content):
    table = read("a.csv", content)
    assert (rows(table), table.width) == (RIGHT, 5)


def test_only_an_empty_cell_is_empty(read):
    words = ["null", "NULL", "None", "NA", "N/A", "nan", "no", "true", "007", "1.50", "1e3", "2020-01-02"]
    table = read(
        "a.csv", "text,intent,note\n" + "".join(f"{word},{word},{word}\n" for word in words) + "a,,\n"
    )
    assert table.select("text", "intent", "note").rows() == [(word,) * 3 for word in words] + [
        ("a", None, None)
    ]


def test_quotation_marks_that_nobody_escaped(read):
    texts = ['"Help" by them', 'a 5" disk', '"open']
    for name, delimiter in (("a.csv", ","), ("a.tsv", "\t")):
        content = "".join(f"{text}{delimiter}intent\n" for text in ["text", *texts, "last"])
        assert read(name, content)["text"].to_list() == [*texts, "last"]


def test_a_row_of_totals_is_no_utterance(read, caplog):
    assert read("a.csv", "text,count\nhi,2\nbye,3\nTotal,5\n")["text"].to_list() == ["hi", "bye"]
    assert "a.csv:4: the row of totals" in caplog.text
    assert read("a.csv", "text,count\nhi,2\nbye,3\ntotal,4\n").height == 3


def test_in_one_column_a_comma_is_text(read):
    assert read("a.csv", 'text\nyes, please\n"no, thanks"\n')["text"].to_list() == [
        "yes, please",
        "no, thanks",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,spans\n  to Rome now ,5:9:city\n"),
        ("a.csv", 'text,spans\n"  to Rome now",5:9:city\n'),
        ("a.csv", "spans, text\n3:7:city, to Rome now\n"),
        ("a.xlsx", workbook(log=[["text", "spans"], ["  to Rome now", "5:9:city"]])),
    ],
    ids=["bare", "quoted", "padded", "xlsx"],
)
def test_spans_count_the_spaces_before_a_text(read, name, content):
    assert rows(read(name, content)) == [("to Rome now", None, [("city", "Rome", 3, 7)])]


def test_a_locale_that_is_not_utf8(save, tmp_path):
    save("日志.json", '[{"text": "开[room : 厨房]灯", "intent": "开"},\n{"text": "[a : b"}]')
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    command = [
        sys.executable,
        "-m",
        "nludiv",
        "select",
        "日志.json",
        "-o",
        "测试.yml",
        "--save-bad",
        "坏.csv",
    ]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | locale, capture_output=True)
    assert run.returncode == 0, run.stderr
    assert rows(nludiv.read_utterances(tmp_path / "测试.yml")) == [
        ("开厨房灯", "开", [("room", "厨房", 1, 3)])
    ]
    assert "日志.json,2," in (tmp_path / "坏.csv").read_text("utf-8")


@pytest.fixture(params=[64, 65, 67, 101])
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", request.param)


# In UTF-16, 上 and ਅ each hold the byte of a line feed.
TEXTS = [f'say "{at}"\n\nand, {"上ਅ🙂" * (at > 9)}{"x" * (at % 7)}!' for at in range(30)]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl"])
def test_rows_that_straddle_blocks_and_the_line_after_them(read, refusal, name, encoding):
    def content(texts):
        cells = "".join('"' + text.replace('"', '""') + '",x\r\n' for text in texts)
        text = jsonl(*({"text": text} for text in texts)) if name == "a.jsonl" else "text,intent\r\n" + cells
        text = "\ufeff" + text if encoding == "utf-16-be" else text
        return gzip.compress(text.encode(encoding)) if name.endswith("gz") else text.encode(encoding)

    assert read(name, content(TEXTS))["text"].to_list() == TEXTS
    line = 31 if name == "a.jsonl" else 92
    assert refusal(name, content([*TEXTS, "[a : b"])).startswith(f"{name}:{line}: the bracket")


@pytest.mark.usefixtures("small_blocks")
def test_later_blocks_may_bring_a_key_a_type_a_bad_byte_or_no_closing_mark(read, refusal):
    table = read("a.jsonl", jsonl(*[{"text": "a", "n": 1}] * 20, {"text": "b", "n": "x", "intent": "i"}))
    assert table.select("n", "intent").rows() == [("1", None)] * 20 + [("x", "i")]
    assert refusal("a.csv", ("text\n" + "é\n" * 99).encode() + b"\xff").startswith("a.csv:101: is not valid")
    assert read("a.csv", 'text,intent\n"open,x\n' + "a,b\n" * 99)["text"].to_list() == ['"open'] + ["a"] * 99


@pytest.mark.usefixtures("small_blocks")
def test_a_block_of_rows_without_text_is_no_error(read):
    table = read("a.jsonl", jsonl({"text": "a"}, *[{"intent": "silence"}] * 20, {"text": "b"}))
    assert table["text"].to_list() == ["a", *[""] * 20, "b"]
