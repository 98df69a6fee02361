"""No command replaces a person's work."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nludiv
import openpyxl
import polars as pl
import pytest
import typer
from nludiv import InputError
from nludiv.cli import app
from nludiv.selection import select as selecting
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill

LOG = pl.DataFrame({"text": [f"go [n : {at}]" for at in range(6)], "intent": ["go", "run"] * 3})
TURNS = pl.DataFrame(
    {
        "dialogue_id": [at // 2 for at in range(40)],
        "user": ["lights pls", "lights on"] * 20,
        "system": ["Sorry, I didn't understand.", "Done."] * 20,
        "intent": "lights",
        "label": ["R", "F"] * 20,
    }
)
SELECT = ["select", "log.csv", "--method", "random", "--size", 3]
EVALUATE = ["evaluate", "log.csv", "wrong.csv"]


@pytest.fixture(autouse=True)
def inputs(cli):
    LOG.write_csv("log.csv")
    LOG.with_columns(intent=pl.lit("go")).write_csv("wrong.csv")
    TURNS.write_csv("turns.csv")


def outputs(group=None, words=()):
    """Each command with each of its flags that names a file to write."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from outputs(command, (*words, name))
        for option in command.params:
            about = (getattr(option, "help", None) or "").lower()
            if option.type_descriptor.is_path and re.search(r"\b(write|save)\b", about):
                yield (*words, name), option.opts[0]


def edit(path):
    """Correct a label as a reviewer would, in the program that suits the file."""
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        book.active["B2"] = "mine"
        book.save(path)
    elif path.suffix == ".parquet":
        pl.read_parquet(path).with_columns(intent=pl.lit("mine")).write_parquet(path)
    else:
        before = path.read_text()
        path.write_text(before.replace("run", "mine", 1).replace("lights", "mine", 1))
        assert path.read_text() != before
    return path.read_bytes()


def test_no_output_of_any_command_replaces_an_edited_sheet(cli):
    flags = list(outputs())
    assert len(flags) >= 25
    for writer in (SELECT, ["failures", "turns.csv"], ["engagement", "label", "turns.csv"], EVALUATE):
        path = Path(f"{writer[0]}.xlsx")
        assert cli(*writer, "-o", path).status == 0
        edited = edit(path)
        # The guard is the same for every sheet, so the rarer flags are tried on one.
        for words, flag in flags if writer is SELECT else [item for item in flags if item[1] == "--output"]:
            needs_output = words[1:] in (("train",), ("sample",)) and flag != "--output"
            needed = ["-o", "other.csv"] if needs_output else []
            run = cli(*words, "log.csv", flag, path, *needed)
            assert (run.status, path.read_bytes()) == (2, edited)
            assert "--force" in run.err, (words, flag)
            assert "No such option" not in cli(*words, "--force", "absent.csv").err


@pytest.mark.parametrize(
    "command",
    [
        *(
            [*SELECT, "-o", f"out.{end}"]
            for end in ("csv", "jsonl", "parquet", "xlsx", "yml", "conll", "clu.json")
        ),
        [*EVALUATE, "-o", "out.tsv"],
        [*EVALUATE, "--junit", "out.xml"],
        [*EVALUATE, "--report", "out.html"],
        ["engagement", "label", "turns.csv", "-o", "out.json"],
    ],
    ids=lambda command: command[-1],
)
def test_an_output_is_replaced_until_a_person_edits_it(cli, command):
    path = Path(command[-1])
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    edited = edit(path)
    run = cli(*command)
    assert (run.status, "--keep" in run.err, path.read_bytes()) == (2, command[0] == "select", edited)
    assert [cli(*command, *more).status for more in (["--force"], [])] == [0, 0]
    assert {file.name for file in Path().iterdir()} == {"log.csv", "wrong.csv", "turns.csv", path.name}


def test_a_copy_of_an_output_is_known_and_receipts_hold_no_text(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(state := tmp_path / "state"))
    cli(*SELECT, "-o", "out.csv")
    shutil.copyfile("out.csv", "copy.csv")
    assert cli(*SELECT, "-o", "copy.csv").status == 0
    if sys.platform == "linux":
        (receipt,) = (file for file in state.rglob("*") if file.is_file())
        assert set(receipt.name + receipt.read_text()) <= set("0123456789abcdef")


def test_an_output_is_known_in_a_fresh_container(cli, monkeypatch):
    try:
        os.setxattr("log.csv", "user.test", b"")
    except (OSError, AttributeError):
        pytest.skip("this file system has no extended attributes")
    cli(*SELECT, "-o", "out.csv")
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("log.csv").resolve()))
    assert cli(*SELECT, "-o", "out.csv").status == 0


def test_a_log_and_a_read_only_file_are_not_replaced_and_nothing_is_read_first(cli):
    Path("broken.csv").write_text("text\nplay [genre : jazz\n")
    cli(*SELECT, "-o", "out.csv")
    Path("out.csv").chmod(0o444)
    for name, cause in (("wrong.csv", "nludiv did not write it"), ("out.csv", "is read-only")):
        assert cause in cli("select", "-o", name, "broken.csv").err
    assert "also reads" in cli(*SELECT, "-o", "log.csv", "--force").err
    Path("empty.csv").touch()
    assert cli(*SELECT, "-o", "empty.csv").status == 0


def test_reviews_that_were_kept_stay_guarded(cli):
    cli(*SELECT, "-o", "tests.xlsx")
    assert [cli(*SELECT, *keep, "-o", "tests.xlsx").status for keep in (["--keep", "tests.xlsx"], [])] == [
        0,
        0,
    ]
    edit(Path("tests.xlsx"))
    for name in ("tests.xlsx", "next.csv"):
        assert [cli(*SELECT, "--keep", "tests.xlsx", "-o", name).status for _ in range(2)] == [0, 0]
        assert "holds reviewed tests" in cli(*SELECT, "-o", name).err
        assert nludiv.read_utterances(name).filter(intent="mine")["review"].to_list() == ["corrected"]


@pytest.mark.parametrize("keep", [[], ["--keep", "tests.xlsx"]])
def test_edits_that_are_saved_during_the_run_stay(cli, monkeypatch, keep):
    cli(*SELECT, "-o", "tests.xlsx")
    run, saved = selecting.run, []
    monkeypatch.setattr(
        selecting, "run", lambda *given: (run(*given), saved.append(edit(Path("tests.xlsx"))))[0]
    )
    assert "was saved while nludiv ran" in cli(*SELECT, *keep, "-o", "tests.xlsx").err
    assert [Path("tests.xlsx").read_bytes()] == saved


@pytest.mark.parametrize(
    "mark",
    [
        lambda sheet: setattr(sheet["A2"], "comment", Comment("is this right?", "me")),
        lambda sheet: setattr(sheet["A2"], "fill", PatternFill("solid", fgColor="FFFF00")),
        lambda sheet: setattr(sheet["B3"], "font", Font(color="FF0000")),
        lambda sheet: setattr(sheet["B3"], "font", Font(strike=True)),
        lambda sheet: sheet.cell(2, 20, "=1+1"),
        lambda sheet: sheet.cell(9, 2, "checked up to here"),
        lambda sheet: sheet.parent.create_sheet("Notes").append(["mine"]),
    ],
)
def test_keeping_a_workbook_in_place_loses_no_mark(cli, mark):
    cli(*SELECT, "-o", "tests.xlsx")
    book = openpyxl.load_workbook("tests.xlsx")
    mark(book.active)
    book.save("tests.xlsx")
    before = Path("tests.xlsx").read_bytes()
    assert "would be lost" in cli(*SELECT, "--keep", "tests.xlsx", "-o", "tests.xlsx").err
    assert Path("tests.xlsx").read_bytes() == before


@pytest.mark.parametrize("name", ["tests.yml", "tests.conll", "tests.csv"])
def test_keeping_a_text_file_in_place_loses_no_comment(cli, name):
    cli(*SELECT, "-o", name)
    Path(name).write_text("# half done\n" + Path(name).read_text())
    assert "would be lost" in cli(*SELECT, "--keep", name, "-o", name).err
    assert cli(*SELECT, "--keep", name, "-o", "next.csv").status == 0


def test_keeping_a_clu_file_in_place_loses_no_note(cli):
    cli(*SELECT, "-o", path := Path("tests.clu.json"))
    path.write_text(path.read_text().replace('"dataset"', '"note": "mine", "dataset"', 1))
    assert "holds the column 'note'" in cli(*SELECT, "--keep", path, "-o", path).err


def test_python_is_guarded_too():
    selection = nludiv.select(LOG, method="random", size=3)
    selection.write("tests.xlsx")
    selection.write("tests.xlsx")
    edited, result = edit(Path("tests.xlsx")), nludiv.evaluate("log.csv", "wrong.csv")
    for write in (
        selection.write,
        result.write_failures,
        result.report,
        lambda to: nludiv.write_tests(selection, to),
    ):
        with pytest.raises(InputError, match="force=True"):
            write("tests.xlsx")
    assert Path("tests.xlsx").read_bytes() == edited
    nludiv.select(LOG, method="random", size=4, keep="tests.xlsx").write("tests.xlsx")
    selection.write("tests.xlsx", force=True)


def test_picks_and_models_saved_from_python_spare_a_file_that_nludiv_did_not_write():
    fresh, checked = (nludiv.select(LOG, size=3, checked=checked) for checked in (False, True))
    encoder = nludiv.select(LOG, size=3, save_encoder="own.bin").encoder
    for write in (
        lambda to, **force: nludiv.write_tests(fresh.tests, to, **force),
        lambda to, **force: nludiv.write_tests(checked, to, **force),
        lambda to, **force: nludiv.select(LOG, size=3, save_encoder=to, **force),
        encoder.save,
    ):
        Path("mine.csv").write_text("text,intent\nmy own,work\n")
        with pytest.raises(InputError, match="force=True"):
            write("mine.csv")
        assert "my own" in Path("mine.csv").read_text()
        write("mine.csv", force=True)
        write("mine.csv")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_closed_pipe_and_a_full_disk_are_no_missed_threshold():
    read, write = os.pipe()
    os.close(read)
    with os.fdopen(write, "w") as closed, Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "nludiv", *EVALUATE]
        runs = [
            subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True) for out in (closed, full)
        ]
    assert [(run.returncode, "Traceback" in run.stderr) for run in runs] == [(141, False), (2, False)]


def test_next_weeks_batch_under_the_same_name_does_not_drop_last_weeks_tests(cli):
    Path("batch.csv").write_text("text,intent,review\nfirst week,a,ok\n")
    assert cli(*SELECT, "--keep", "batch.csv", "-o", "suite.csv").status == 0
    Path("batch.csv").write_text("text,intent,review\nsecond week,a,ok\n")
    assert cli(*SELECT, "--keep", "batch.csv", "-o", "suite.csv").status == 2
    assert cli(*SELECT, "--keep", "batch.csv", "--keep", "suite.csv", "-o", "suite.csv").status == 0
    assert {"first week", "second week"} <= {*nludiv.read_utterances("suite.csv")["text"]}
