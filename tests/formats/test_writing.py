"""Tests out."""

import csv
import json
import os
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import nludiv
import openpyxl
import pandas as pd
import polars as pl
import pytest
import yaml
from formats.helpers import NARROW, TABLES, rows, slot
from nludiv.tables import files

FIXTURES = Path(__file__).parent / "fixtures"
LOG = [
    {
        "text": "🍕 for [name : Zoë], please",
        "domain": "food",
        "intent": "order",
        "count": 12,
        "id": "007",
        "note": "=1+1",
    },
    {"text": "no", "domain": "chat", "intent": "no", "count": 3, "id": "008", "note": 'a "b", c'},
    {"text": "打开[room : 厨房]的灯", "domain": "home", "intent": "lights_on", "count": 1, "id": "009"},
]
RIGHT = [
    ("no", "no", []),
    ("打开厨房的灯", "lights_on", [("room", "厨房", 2, 4)]),
    ("🍕 for Zoë, please", "order", [("name", "Zoë", 6, 9)]),
]


@pytest.fixture(scope="module")
def selection():
    return nludiv.select(LOG, size=3)


@pytest.mark.parametrize("ending", TABLES + NARROW)
def test_a_test_set_of_release_0_1_still_opens_with_its_ids(selection, ending):
    """Never write these files anew: they stand for the ones that users have kept."""
    table = nludiv.read_utterances(FIXTURES / f"tests-0.1.{ending}").sort("text")
    assert rows(table) == [
        (text, intent.replace("lights_on", "lights/on"), slots) for text, intent, slots in RIGHT
    ]
    if ending != "clu.json":
        assert table.select("domain", "count", "source_id", "note", "frame", "group").rows() == [
            ("chat", 3, "008", 'a "b", c', "no", "tail"),
            ("home", 1, "009", None, "打开 <room> 的灯", "tail"),
            ("food", 12, "007", "=1+1", "🍕 for <name> please", "tail"),
        ]
        assert table["id"].equals(selection.tests.sort("text")["id"])


@pytest.mark.parametrize("packed", ["", ".gz"])
@pytest.mark.parametrize("ending", [*TABLES, "yml", "conll"])
def test_a_selection_reads_back_with_every_column(selection, tmp_path, ending, packed):
    path = tmp_path / f"tests.{ending}{packed}"
    selection.write(path)
    assert nludiv.read_utterances(path).select(selection.tests.columns).equals(selection.tests)
    assert path.read_bytes().startswith(b"\x1f\x8b") == bool(packed)


@pytest.mark.parametrize("format", ["csv", "jsonl", "xlsx", "parquet", "rasa", "conll", "clu"])
def test_a_format_by_option_reads_back_under_any_name(cli, save, format):
    save("log.json", json.dumps(LOG))
    assert cli("select", "log.json", "-o", "tests.out", "--format", format).status == 0
    assert sorted(rows(nludiv.read_utterances("tests.out"))) == RIGHT


@pytest.mark.parametrize("ending", TABLES + NARROW)
def test_no_rows(selection, tmp_path, ending):
    nludiv.write_tests(selection.tests.clear(), tmp_path / f"tests.{ending}")
    assert nludiv.read_utterances(tmp_path / f"tests.{ending}").height == 0


def test_a_sheet_has_slots_inline_and_as_json_only_where_it_must(tmp_path):
    log = [{"text": "to [city : Rome]"}, {"text": "to [the capital](city:Rome)"}]
    nludiv.write_tests(log, tmp_path / "a.csv")
    first, second = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert (first["text"], first["annotated"], first["slots"]) == ("to Rome", "to [city : Rome]", "")
    assert (second["annotated"], json.loads(second["slots"])) == ("", [slot("city", "Rome", 3, 14)])


def test_rasa_yaml_is_yaml_of_rasas_shape_with_roles_and_synonyms(tmp_path):
    markup = 'off [a](x) [b]{"entity": "y", "role": "to", "group": "1", "value": "B"}'
    nludiv.write_tests([{"text": markup, "intent": "no"}], tmp_path / "a.yml")
    assert yaml.safe_load((tmp_path / "a.yml").read_text()) == {
        "version": "3.1",
        "nlu": [{"intent": "no", "examples": [{"text": markup, "metadata": {"count": 1}}]}],
    }


def test_conll_has_a_token_and_a_tag_a_line(tmp_path):
    nludiv.write_tests([{"text": "to [city : New York][city : Rome]!", "intent": "go"}], tmp_path / "a.conll")
    assert (tmp_path / "a.conll").read_text() == (
        "# text = to New YorkRome!\n# intent = go\n# count = 1\n"
        "to\tO\nNew\tB-city\nYork\tI-city\nRome\tB-city\n!\tO\n\n"
    )


def test_clu_counts_utf16_units_and_says_what_it_leaves_out(tmp_path, caplog):
    nludiv.write_tests([{"text": "🐈 [x : 🐕]", "intent": "pet", "locale": "en_GB"}], tmp_path / "a.clu.json")
    entities = [{"category": "x", "offset": 3, "length": 2}]
    assert json.loads((tmp_path / "a.clu.json").read_bytes()) == [
        {"text": "🐈 🐕", "language": "en-gb", "dataset": "Test", "intent": "pet", "entities": entities}
    ]
    assert "CLU has no place for ids" in caplog.text


@pytest.mark.parametrize(
    ("endings", "row"),
    [
        (NARROW, {"slots": [slot("x", "elsewhere")]}),
        (["yml", "conll"], {"slots": [slot("x", "a b", 0, 3), slot("y", "b", 2, 3)]}),
        (["conll", "clu.json"], {"slots": [slot("x", "other", 0, 1)]}),
        (["yml", "clu.json"], {"intent": None}),
        (["yml"], {"intent": "a/b/c"}),
        (["yml"], {"text": "see [a][b]"}),
        (["yml"], {"text": "[page](https://example.org)"}),
        (["yml"], {"text": "[a b c]", "slots": [slot("x", "b", 3, 4)]}),
        (["yml"], {"slots": [slot("x", "}", 0, 1)]}),
        (["conll"], {"text": "a\n\nb"}),
    ],
)
def test_a_row_that_a_format_cannot_hold_is_named_or_left_out(tmp_path, caplog, endings, row):
    fine = {"text": "a b", "intent": "i", "slots": []}
    for path in (tmp_path / f"a.{ending}" for ending in endings):
        with pytest.raises(nludiv.InputError, match=r"cannot hold 1 of the tests as they are: row 2 \("):
            nludiv.write_tests([fine, fine | row, fine], path)
        assert not path.exists()
        nludiv.write_tests([fine, fine | row, fine], path, skip_bad=True)
        assert rows(nludiv.read_utterances(path)) == [("a b", "i", [])] * 2
        assert "row 2" in caplog.text


@pytest.mark.parametrize("ending", [*TABLES, "yml", "conll"])
def test_columns_under_usual_names_stay_the_users_own(tmp_path, ending):
    log = [
        {"text": "to [city : Rome]", "intent": "go", "query": "q", "tags": "vip", "tree": "oak", "label": "l"}
    ]
    table = nludiv.read_utterances(log, columns={"slots": "", "annotated": ""})
    nludiv.write_tests(table, tmp_path / f"a.{ending}")
    assert nludiv.read_utterances(tmp_path / f"a.{ending}").select(table.columns).equals(table)
    assert table.select("query", "tags", "source_tree", "label").row(0) == ("q", "vip", "oak", "l")


@pytest.mark.parametrize("ending", [*TABLES, "yml", "conll"])
def test_columns_of_any_type_come_along(tmp_path, ending):
    others = {
        "day": date(2026, 1, 2),
        "at": datetime(2026, 1, 2, 3),
        "took": timedelta(seconds=2),
        "price": Decimal("1.50"),
        "big": 2**62 + 1,
        "p": 0.1,
        "far": float("inf"),
        "ok": True,
        "key": b"\xff\0",
        "items": [1, 2],
        "meta": {"a": "b"},
    }
    nludiv.write_tests(pl.DataFrame([{"text": "a", "intent": "i", **others}]), tmp_path / f"a.{ending}")
    back = nludiv.read_utterances(tmp_path / f"a.{ending}").row(0, named=True)
    assert [name for name in others if back[name] is None] == ["far"] * ending.startswith("json")
    assert [str(back[name]) for name in ("day", "price", "big", "p")] == [
        "2026-01-02",
        "1.50",
        str(2**62 + 1),
        "0.1",
    ]


FORMULAS = [
    "=1+1",
    "+1+1",
    "-1+1",
    "@SUM(A1)",
    "'=kept",
    "{=A1}",
    "<r>&</r>",
    "https://example.org",
    "_x0041_",
]


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx"])
def test_no_cell_is_a_formula(tmp_path, ending):
    table = pl.DataFrame({"text": FORMULAS, "intent": FORMULAS, "=name": FORMULAS, "p": float("nan")})
    path = tmp_path / f"a.{ending}"
    nludiv.write_tests(table.with_columns(padded=pl.lit("\t=1")), path)
    if ending == "xlsx":
        assert {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row} == {"s", "n"}
    else:
        lines = csv.reader(path.read_text().splitlines(), delimiter="," if ending == "csv" else "\t")
        assert not [cell for line in lines for cell in line if cell.lstrip().startswith(tuple("=+-@"))]
    assert nludiv.read_utterances(path).select("text", "intent", "=name").equals(table.drop("p"))


def test_a_write_that_fails_half_way_leaves_the_old_file_and_no_draft(save, tmp_path):
    path = save("a.xlsx", "earlier")
    with pytest.raises(nludiv.InputError, match="row 2: 'text' is longer than the 32,767"):
        nludiv.write_tests([{"text": "a"}, {"text": "b" * 40_000}], path)

    def interrupted():
        with files.replacing(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes and links")
def test_a_private_file_stays_private_and_a_link_stays_a_link(save, tmp_path):
    path, link = save("a.csv", ""), tmp_path / "link.csv"
    path.chmod(0o600)
    link.symlink_to(path)
    nludiv.write_tests([{"text": "a"}], link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, path.read_text()[:4]) == (True, 0o600, "text")


@pytest.mark.parametrize(
    ("name", "cause"), [("a.doc", "cannot tell what format"), ("absent/a.csv", "No such file")]
)
def test_a_name_that_cannot_be_written(tmp_path, name, cause):
    with pytest.raises(nludiv.InputError, match=cause):
        nludiv.write_tests([{"text": "a"}], tmp_path / name)


def test_a_selection_gives_its_tests_and_a_column_of_that_name_does_not(tmp_path):
    table = pd.DataFrame({"text": ["stop"], "tests": ["smoke"]})
    for source in (table, nludiv.select(table)):
        nludiv.write_tests(source, tmp_path / "a.jsonl", force=True)
        assert nludiv.read_utterances(tmp_path / "a.jsonl").select("text", "tests").rows() == [
            ("stop", "smoke")
        ]
