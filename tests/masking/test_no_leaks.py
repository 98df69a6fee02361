"""Identifiers are planted in every column of a log, every command is run, and no output has any of them."""

import gzip
import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import make_dialogues
import nludiv
import polars as pl
import pytest
import typer
from nludiv.cli import app
from nludiv.review.server import Server
from servers import chat

PLANTED = {
    "zoltan.quibble@vexcorp.org": "quibble|vexcorp",
    "+1 415-867-5309": "867\\W?5309",
    "5105 1051 0510 5100": "1051\\W?0510",
    "DE89370400440532013000": "0532013000",
    "536-22-8745": "22\\W?8745",
    "83.112.200.77": "112\\W200\\W77",
    "sk-Zq81xLm2Pw94RtYv03Bn": "xLm2Pw94",
    "https://shop.io/a?who=grumbold": "grumbold",
    "eight six seven five three one nine": "seven five three",
    "yorick at wibblemail dot com": "yorick|wibblemail",
}
"""Each with a pattern for what is left of it in any spelling, a model's list of words included."""
SECRETS, LEAK = list(PLANTED), re.compile("|".join(PLANTED.values()).encode(), re.IGNORECASE)


def secret(row):
    return SECRETS[row % len(SECRETS)]


def others(row):
    """Columns of several types that a log may have."""
    return {
        "user_email": SECRETS[0],
        "phone": 4158675309,
        "note": f"called about {secret(row + 1)}",
        "customer_id": secret(row + 2),
        "meta": {"ip": SECRETS[5], "links": [SECRETS[7]]},
    }


def utterances(example_log):
    rows = []
    for at, (domain, intent, annotated) in enumerate(example_log.head(240).rows()):
        text = [f"{annotated} for {secret(at)}", f"{annotated} to [who : {secret(at)}]", f"use {secret(at)}"]
        labels = (
            {"domain": domain, "intent": intent} if at % 40 else {"domain": SECRETS[0], "intent": SECRETS[1]}
        )
        rows.append({"id": f"{at}.{SECRETS[0]}", "annotated": text[at % 3], **labels, **others(at)})
    return pl.DataFrame(rows)


def turns():
    names = ["dialogue_id", "turn", "time", "version", "user", "system", "intent", "label"]
    rows = []
    for at, row in enumerate(make_dialogues.dialogues(60)):
        row = dict(zip(names, row, strict=True))
        texts = {side: f"{row[side]} {secret(at + step)}" for step, side in enumerate(["user", "system"])}
        rows.append(row | texts | {"dialogue_id": f"{row['dialogue_id']}.{SECRETS[0]}"} | others(at))
    return pl.DataFrame(rows)


def contents(data):
    """A file's bytes, and those of all that is packed in it."""
    yield data
    if data.startswith(b"PAR1"):
        yield pl.read_parquet(data).write_ndjson().encode()
    elif data.startswith(b"\x1f\x8b"):
        yield from contents(gzip.decompress(data))
    elif zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from contents(archive.read(name))


def leaks(data):
    return {found for part in contents(data) for found in LEAK.findall(part)}


SOME = "--size 40 --min-count 2"
RUNS = [
    *(
        f"select log.jsonl --method random {SOME} -o out/t.{end}"
        for end in ("csv", "xlsx", "yml", "jsonl.gz")
    ),
    f"select log.jsonl {SOME} -o out/t.parquet --report out/r.html --save-conflicts out/c.csv"
    " --save-encoder out/e.bin",
    f"select log.parquet --method random {SOME} --json",
    f"select log.jsonl --method random {SOME} --keep old.jsonl --exclude old.jsonl --report out/r.html",
    f"select log.jsonl --method risk {SOME} -o out/t.csv --report out/r.html",
    f"select turns.jsonl --method random {SOME} -o out/t.jsonl --report out/r.html",
    "select bad.csv --method random --skip-bad",
    "patterns log.jsonl --min-count 1 -o out/p.csv --json",
    f"compare log.jsonl {SOME} --encoder subwords --method maxsum --seeds 1 --report out/r.html --json",
    "diversity old.jsonl --encoder subwords --json",
    *(
        f"evaluate {tests} wrong.jsonl --baseline right.jsonl -o out/f.xlsx --junit out/j.xml"
        f" --report out/r.html{end}"
        for tests, end in (("new.jsonl", ""), ("old.jsonl", ""), ("old.jsonl", " --json"))
    ),
    "sample log.jsonl --size 40 -o out/s.xlsx --report out/r.html",
    "sample log.jsonl --against wrong.jsonl --size 40 -o out/s.xlsx --report out/r.html",
    "merge new.jsonl -o out/m.csv",
    "topics log.jsonl --count 4 --encoder subwords -o out/t.csv --save-members out/m.csv --report out/r.html",
    "evaluate new.jsonl --model URL --intent-only --save-predictions out/p.jsonl",
    "engagement score turns.jsonl --column label= --judge URL --judge-model any",
    "review new.jsonl --no-browser",
    "failures turns.jsonl --method random --size 20 -o out/t.xlsx --report out/r.html",
    "failures turns.jsonl --method random --size 20 --drop-column note --json",
    "engagement score turns.jsonl --by user_email --by phone -o out/d.csv --tasks out/t.parquet"
    " --low-quality out/l.xlsx --report out/r.html",
    "engagement score turns.jsonl --by customer_id --json",
    "engagement label turns.jsonl",
    "engagement label turns.jsonl --json",
    "engagement train turns.jsonl --model logistic --features words,topics -o out/m.nludiv",
    "engagement test turns.jsonl --model built-in -o out/p.csv",
    "engagement sample turns.jsonl --size 20 --by user_email -o out/s.xlsx",
    "engagement watch",
]


def commands(group=None):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield from (f"{name} {own}" for own in commands(command)) if hasattr(command, "commands") else [name]


def test_every_command_is_run():
    assert [name for name in commands() if not any(f"{run} ".startswith(f"{name} ") for run in RUNS)] == []


@pytest.fixture(scope="module")
def logs(example_log, tmp_path_factory):
    """The raw inputs, tests as release 0.1 stored them, and tests as they are written now."""
    folder, log = tmp_path_factory.mktemp("planted"), utterances(example_log)
    log.write_ndjson(folder / "log.jsonl")
    log.write_parquet(folder / "log.parquet")
    wrong = pl.col("annotated").str.replace("[who : ", "[whom : ", literal=True)
    log.select("id", wrong, intent=pl.lit(SECRETS[0])).write_ndjson(folder / "wrong.jsonl")
    log.select("id", "annotated", "intent").write_ndjson(folder / "right.jsonl")
    turns().write_ndjson(folder / "turns.jsonl")
    (folder / "bad.csv").write_text(f"text,count\nstop,{SECRETS[0]}\nplay,1\n")
    for name, mask in (("old", False), ("new", True)):
        nludiv.select(log, method="random", size=30, checked=True, mask=mask).write(folder / f"{name}.jsonl")
    return folder


def outputs(run, logs, cli, serve, monkeypatch):
    """What a command prints, writes, shows on its page and sends to a server."""
    Path("out").mkdir()
    server, shown = serve(lambda _: chat('{"status": "F"}') | {"intent": {"name": "stop"}}), []

    def look_through(review):
        shown.append(review._session.act("open", None))
        for to in range(shown[0]["total"]):
            shown.append(
                review._session.act("move", {"tab": shown[0]["tab"], "at": shown[-1]["at"], "to": to})
            )
        review._http.server_close()

    monkeypatch.setattr(Server, "run", look_through)
    words = [server.url if w == "URL" else str(logs / w) if (logs / w).is_file() else w for w in run.split()]
    if "watch" in words:
        given = (logs / "turns.jsonl").read_bytes()
        done = subprocess.run(
            [sys.executable, "-m", "nludiv", *words], input=given, capture_output=True, check=True
        )
        return {"terminal": done.stdout + done.stderr}
    done = cli(*words)
    assert done.status == 0, done.err
    sent = json.dumps([shown, [call.body for call in server.calls]], default=str)
    files = {path.name: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    return {"terminal": (done.out + done.err).encode(), "sent": sent.encode(), **files}


@pytest.mark.parametrize("run", RUNS)
def test_no_output_has_a_planted_identifier(run, logs, cli, serve, monkeypatch):
    found = outputs(run, logs, cli, serve, monkeypatch)
    assert {name: leaks(data) for name, data in found.items() if leaks(data)} == {}
    assert {Path(word).name for word in run.split() if word.startswith("out/")} <= found.keys()


@pytest.mark.parametrize("name", ["t.xlsx", "t.jsonl.gz", "e.bin", "m.nludiv", "l.xlsx", "j.xml"])
def test_without_masking_the_same_search_finds_them(name, logs, cli, serve, monkeypatch):
    run = [run for run in RUNS if f"out/{name}" in run][name == "j.xml"]
    assert leaks(outputs(f"{run} --no-mask", logs, cli, serve, monkeypatch)[name])


@pytest.mark.parametrize(
    "run",
    ["engagement label turns.jsonl -o out/copy.csv", "engagement score turns.jsonl --turns out/copy.csv"],
)
def test_a_copy_of_the_log_stays_whole(run, logs, cli, serve, monkeypatch):
    copy = pl.read_csv(outputs(run, logs, cli, serve, monkeypatch)["copy.csv"])
    assert sorted(copy["user"]) == sorted(turns()["user"])


def test_failures_keep_their_own_dialogues_under_pseudonyms():
    raw, masked = (
        nludiv.select_failures(turns().drop("intent"), method="random", size=500, mask=mask).tests
        for mask in (False, True)
    )
    assert masked["dialogue_id"].n_unique() > raw["dialogue_id"].n_unique() / 2
    assert all(f"USER: {text}\n" in dialogue for text, dialogue in masked["text", "dialogue"].rows())
