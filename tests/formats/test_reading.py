"""Each format, and folders and tables of them."""

import gzip
import io
import json
import uuid

import nludiv
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from formats.helpers import jsonl, rows, slot, workbook

RIGHT = [("play Hey Jude", "play", [("song", "Hey Jude", 5, 13)]), ("stop it", "stop", [])]
RECORDS = [{"text": "play [song : Hey Jude]", "intent": "play"}, {"text": "stop it", "intent": "stop"}]
CSV = "text,intent\nplay [song : Hey Jude],play\nstop it,stop\n"


def labelled(**entity):
    return [
        {"text": "play Hey Jude", "intent": "play", "entities": [entity]},
        {"text": "stop it", "intent": "stop"},
    ]


def parquet(records):
    file = io.BytesIO()
    pl.DataFrame(records).write_parquet(file)
    return file.getvalue()


SNIPS = {
    "play": [{"data": [{"text": "play "}, {"text": "Hey Jude ", "entity": "title", "slot_name": "song"}]}],
    "stop": [{"data": [{"text": " stop it\n"}]}],
}
FILES = {
    "a.csv": CSV,
    "a.tsv": CSV.replace(",", "\t"),
    "a.jsonl": jsonl(*RECORDS),
    "a.json": json.dumps(RECORDS, indent=1),
    "lines.json": jsonl(*RECORDS),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "a.parquet": parquet(RECORDS),
    "a.xlsx": workbook(log=[line.split(",") for line in CSV.splitlines()]),
    "a.yml": "nlu:\n- intent: play\n  examples: |\n    - play [Hey Jude](song)\n"
    "- synonym: x\n  examples: |\n    - y\n- intent: stop\n  examples:\n  - text: |\n      stop it\n",
    "rasa.json": json.dumps({"rasa_nlu_data": {"common_examples": labelled(entity="song", start=5, end=13)}}),
    "clu.json": json.dumps(labelled(category="song", offset=5, length=8)),
    "project.json": json.dumps({"assets": {"utterances": labelled(category="song", offset=5, length=8)}}),
    "snips.json": json.dumps(SNIPS),
    "dataset.json": json.dumps({"intents": {name: {"utterances": items} for name, items in SNIPS.items()}}),
    "a.conll": "# intent = play\nplay O\nHey I-song\nJude I-song\n\n# intent: stop\nstop O\nit O",
    "xsid.conll": "1\tplay\tplay\tO\n2\tHey\tplay\tB-song\n3\tJude\tplay\tI-song\n\n"
    "1\tstop\tstop\tO\n2\tit\tstop\tO\n",
    "intent-last.txt": "play O\nHey B-song\nJude I-song\nplay\n\nstop O\nit O\nstop\n",
    "tag-first.bio": "# intent = play\nO\tplay\nB-song\tHey\nI-song\tJude\n\n"
    "# intent = stop\nO\tstop\nO\tit\n",
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_with_its_name_with_none_and_gzipped(read, name):
    content = FILES[name] if isinstance(FILES[name], bytes) else FILES[name].encode()
    assert rows(read(name, content)) == RIGHT
    assert rows(read("export", content)) == RIGHT
    assert rows(read(f"{name.upper()}.gz", gzip.compress(content))) == RIGHT


def test_plain_text_is_an_utterance_a_line(read):
    table = read("a.txt", 'yes, please\n\n  "no"; never \r\nplay [song : Help]\nmessage')
    assert table["text"].to_list() == ["yes, please", '"no"; never', "play Help", "message"]


def test_a_table_without_a_header_is_not_taken_for_plain_text(refusal):
    assert "no column holds the text" in refusal("a.txt", "play it\tplay\nstop it\tstop\n")


def test_another_kind_of_file_is_not_taken_for_plain_text(refusal):
    assert refusal("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1").startswith("a.png")


def test_scenario_and_action_make_the_intent(read):
    table = read("a.jsonl", jsonl({"sentence": "up", "scenario": "audio", "action": "up", "intent": "up"}))
    assert table.select("domain", "intent").row(0) == ("audio", "audio_up")


def test_words_of_yaml_stay_text_and_metadata_becomes_columns(read):
    table = read(
        "a.yml",
        "nlu:\n- intent: yes\n  metadata: {query: q, tags: [a]}\n  examples:\n  - text: on\n"
        "    metadata: {count: 4}\n  - text: 1.50\n  - text: null\n"
        "- intent: 007\n  examples: |\n    - a: 'b' # c\n    # - not this\n    - [x : y]\n",
    )
    assert table.select("text", "intent", "count", "query", "tags").rows() == [
        ("on", "yes", 4, "q", ["a"]),
        ("1.50", "yes", 1, "q", ["a"]),
        ("null", "yes", 1, "q", ["a"]),
        ("a: 'b' # c", "007", 1, None, None),
        ("[x : y]", "007", 1, None, None),
    ]


def test_clu_honours_its_index_type(read, refusal):
    def project(unit):
        utterance = {"text": "🐈 cat", "entities": [{"category": "pet", "offset": 2, "length": 3}]}
        return json.dumps({"stringIndexType": unit, "assets": {"utterances": [utterance]}})

    assert rows(read("a.json", project("UnicodeCodePoint")))[0][2] == [("pet", "cat", 2, 5)]
    assert "Utf16CodeUnit" in refusal("a.json", project("TextElements_v8"))


def test_conll_2003_and_tokens_that_look_like_comments(read):
    table = read(
        "a.txt", "-DOCSTART- -X- -X- O\n\nOslo NNP B-NP B-LOC\nwins VBZ B-VP O\n\n#\tO\n\n#a=b\tB-tag\n"
    )
    assert rows(table) == [
        ("Oslo wins", None, [("LOC", "Oslo", 0, 4)]),
        ("#", None, []),
        ("#a=b", None, [("tag", "#a=b", 0, 4)]),
    ]


@pytest.fixture
def parallel(save):
    save("data/intent_label.txt", "play\nstop\n")
    save("data/test/seq.out", "O B-song I-song \nO O\n")
    save("data/test/label", "play\nstop")
    return save("data/test/seq.in", "play Hey Jude\n stop it\n").parent


def test_parallel_files_however_they_are_named(parallel):
    for source in (parallel, parallel.parent, parallel / "seq.in", parallel / "*", list(parallel.iterdir())):
        assert rows(nludiv.read_utterances(source)) == RIGHT


def test_parallel_files_must_be_equally_long(parallel, save):
    save("data/test/label", "play\n")
    with pytest.raises(nludiv.InputError, match=r"label: has 1 lines, but .*seq\.in has 2"):
        nludiv.read_utterances(parallel)


def test_a_folder_or_a_glob_gives_its_data_files_once(save, tmp_path):
    for name in ("README.txt", "LICENSE", ".hidden.csv", "~$open.xlsx", "_SUCCESS"):
        save(f"logs/{name}", "no utterance")
    save("logs/license_renewal.csv", "text,n\nb,x\n")
    save("logs/deep/a.jsonl", jsonl({"query": "a", "n": 1}))
    for source in ("logs", "logs/*", "logs/**"):
        assert nludiv.read_utterances(tmp_path / source).select("text", "n").rows() == [
            ("a", "1"),
            ("b", "x"),
        ]


def test_a_link_back_into_a_folder_repeats_no_row(save):
    folder = save("logs/a.csv", CSV).parent
    try:
        (folder / "latest").symlink_to(folder)
    except OSError:
        pytest.skip("links are not allowed here")
    assert rows(nludiv.read_utterances(folder)) == RIGHT


def test_partitioned_parquet_keeps_the_columns_in_its_folders(save, tmp_path):
    save("log/intent=a%2Fb/day=007/part-0.parquet", parquet([{"text": "x"}]))
    assert nludiv.read_utterances(tmp_path / "log").select("intent", "day").row(0) == ("a/b", "007")


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", "", ".", "~nobody-at-all/a.csv"])
def test_a_source_without_files_is_bad_input(cli, name):
    assert cli("patterns", name).status == 2


def test_a_workbook_gives_its_tables_and_not_its_notes(read, caplog):
    header = ["Utterance", "Intent", "Count"]
    book = workbook(
        notes=[["Read me"], ["first"]],
        may=[["May"], [], [None, *header], [None, 7, "number", 3], [], [None, "007", "number", 2.0]],
        june=[header, ["no", "deny"]],
        sums=[["Intent", "Count"], ["deny", 1]],
        hidden=[header, ["old", "old"]],
    )
    assert read("a.xlsx", book).select("text", "count").rows() == [("7", 3), ("007", 2), ("no", 1)]
    assert "left out because they have no known columns: 'notes'" in caplog.text


def test_a_merged_cell_stands_in_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "intent", "text"], [None, "play", "a"], [], [None, None, "b"], [None, None, "c"]]:
        book.active.append(row)
    book.active.append([None, "stop", "d"])
    book.active["D2"], book.active["D3"] = "count", 10
    book.active.merge_cells("B3:B5")
    book.active.merge_cells("D3:D5")
    book.save(tmp_path / "a.xlsx")
    table = nludiv.read_utterances(tmp_path / "a.xlsx")
    assert table.select("text", "intent").rows() == [("a", "play"), ("b", "play"), ("c", None), ("d", "stop")]
    assert table["count"].to_list() == [10, 1, 1, 1]


def test_a_table_in_a_markdown_fence(read):
    assert rows(read("a.csv", f"```csv\n{CSV}```\n")) == RIGHT


def test_a_file_that_is_named_twice_counts_once(save):
    path = save("logs/a.csv", CSV)
    assert nludiv.read_utterances([path, path.parent]).height == 2


@pytest.mark.parametrize("content", ["## intent:play\n- play jazz\n", "__label__play play jazz\n"])
def test_labels_do_not_pass_for_plain_text(refusal, content):
    assert "which nludiv does not read" in refusal("a.txt", content)


def test_an_annotation_of_other_words_is_reported(read, caplog):
    read("a.csv", "text,annotated\nPlay jazz!,play [genre : jazz]\nplay rock,play [genre : jazz]\n")
    assert "text lacks: 1; the first is" in caplog.text
    assert "a.csv:3" in caplog.text


@pytest.mark.parametrize(
    "make",
    [
        list,
        pl.DataFrame,
        pl.LazyFrame,
        pd.DataFrame,
        pa.Table.from_pylist,
        lambda r: pd.DataFrame(r, dtype=object),
        lambda r: pd.DataFrame(r, dtype="category"),
        lambda r: [pl.DataFrame(r[:1]), pd.DataFrame(r[1:])],
    ],
)
def test_tables_in_memory(make):
    assert rows(nludiv.read_utterances(make(RECORDS))) == RIGHT


@pytest.mark.parametrize("make", [list, pl.DataFrame, pd.DataFrame, pa.Table.from_pylist])
@pytest.mark.parametrize(
    "cell", [[slot("song", "Hey Jude", 5, 13)], {"song": "Hey Jude"}, ["O", "B-song", "I-song"]]
)
def test_nested_slots_in_memory(make, cell):
    records = [
        {"text": text, "intent": intent, "slots": cell if found else None} for text, intent, found in RIGHT
    ]
    assert rows(nludiv.read_utterances(make(records))) == RIGHT


def test_pandas_missing_values_arrays_and_objects():
    key = uuid.UUID(int=1)
    frame = pd.DataFrame(
        {
            "text": ["a", 7, np.nan],
            "intent": [1, np.nan, 2],
            "tags": [np.array(["B-x"]), None, None],
            "key": key,
        }
    )
    table = nludiv.read_utterances(frame)
    assert rows(table) == [("a", "1", [("x", "a", 0, 1)]), ("7", None, []), ("", "2", [])]
    assert table["key"][0] == str(key)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (7, "cannot read a value of type int"),
        (None, "cannot read a value of type NoneType"),
        ({"text": ["a"]}, "cannot read a value of type dict"),
        ([{("a", "b"): 1}], "no column holds the text"),
        (pd.DataFrame({"text": ["\ud800"]}, dtype=object), "surrogates not allowed"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "could be the text"),
    ],
)
def test_what_is_no_table_is_bad_input(source, message):
    with pytest.raises(nludiv.InputError, match=message):
        nludiv.read_utterances(source)


def test_an_arrow_string_that_is_not_utf8_is_a_bad_row():
    texts = pa.array([b"hello", b"hi\xff"]).view(pa.string())
    with pytest.raises(nludiv.InputError, match="row 2: 'text' is not valid UTF-8"):
        nludiv.read_utterances(pa.table({"text": texts}))
    assert nludiv.read_utterances(pa.table({"text": texts}), skip_bad=True)["text"].to_list() == ["hello"]
    with pytest.raises(nludiv.InputError, match="'tokens' is not valid UTF-8"):
        nludiv.read_utterances(pa.table({"tokens": pa.ListArray.from_arrays([0, 2], texts)}))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda texts: pa.DictionaryArray.from_arrays([1], texts),
        lambda texts: pa.FixedSizeListArray.from_arrays(texts, 2),
        lambda texts: pa.ListArray.from_arrays([0, 1], pa.DictionaryArray.from_arrays([1], texts)),
    ],
    ids=["categorical", "array", "list of categorical"],
)
def test_no_kind_of_arrow_column_brings_invalid_utf8(wrap):
    texts = pa.array([b"hello", b"hi\xff"]).view(pa.string())
    with pytest.raises(nludiv.InputError, match="'tokens' is not valid UTF-8"):
        nludiv.read_utterances(pa.table({"tokens": wrap(texts)}))


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="'skipbad'"):
        nludiv.read_utterances([{"text": "a"}], skipbad=True)
