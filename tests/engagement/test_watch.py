import json
import signal
import subprocess
import sys

import polars as pl
import pytest
from nludiv import engagement
from nludiv.engagement import Watcher
from polars.testing import assert_frame_equal

COMMAND = [sys.executable, "-m", "nludiv", "engagement", "watch"]


def turn(name, user="play jazz", system="Playing jazz.", **more):
    return {"dialogue_id": name, "user": user, "system": system, **more}


def followed(watcher, table, size):
    updates = list(watcher.follow(part.write_ndjson() for part in table.iter_slices(size)))
    return pl.concat(update.dialogues for update in updates).sort("dialogue_id"), updates


@pytest.mark.parametrize("shape", ["labelled", "built-in", "model", "no ids", "messages"])
def test_each_dialogue_gets_the_score_of_a_batch(unseen, model, shape):
    # Squeezed into less time, the dialogues overlap.
    seconds = pl.col("dialogue_id").str.slice(1).cast(int) * 7 + pl.col("turn") * 20
    table = unseen.with_columns(time=seconds).sort("time").drop("label" if shape != "labelled" else "version")
    if shape == "no ids":
        table = table.with_columns(user_id=pl.col("dialogue_id").str.slice(1).cast(int) % 50).drop(
            "dialogue_id"
        )
    if shape == "messages":
        table = table.unpivot(
            ["user", "system"], index=["dialogue_id", "time"], variable_name="speaker", value_name="text"
        ).sort("time", maintain_order=True)
    given = model if shape == "model" else None
    found, updates = followed(Watcher(given, idle="1m", window=20, clock=lambda: 0), table, 60)
    assert_frame_equal(
        found, engagement.score(table, given, gap="1m").dialogues.sort("dialogue_id"), check_exact=True
    )
    assert max(update.rolling["open"] for update in updates) < 30
    assert updates[-1].rolling["score"] == pytest.approx(
        pl.concat(update.dialogues for update in updates)["score"].tail(20).mean()
    )


def test_the_clock_ends_a_dialogue_when_the_stream_is_quiet():
    now = [0]
    watcher = Watcher(idle="10s", clock=lambda: now[0])
    assert watcher.add([turn("a"), turn("b", system="I didn't understand")]) is None
    now[0] = 8
    assert watcher.add(turn("a")) is None
    now[0] = 11
    update = watcher.poll()
    assert (update.low_quality["dialogue_id"].to_list(), update.rolling["open"]) == (["b"], 1)
    assert watcher.close().dialogues["turns"].to_list() == [2]
    assert watcher.close() is None


def test_time_that_passes_on_both_clocks_counts_once():
    now = [0]
    watcher = Watcher(idle="10s", clock=lambda: now[0])
    for now[0] in range(0, 40, 8):
        assert watcher.add(turn("a", time=now[0])) is None


def test_an_id_that_comes_back_after_idling_is_a_new_dialogue_but_a_far_off_time_ends_none():
    watcher = Watcher(idle="10s", clock=lambda: 0)
    assert watcher.add([turn("a", time=0), turn("b", time="2999-01-01"), turn("a", time=5)]) is None
    assert watcher.add([turn("a", time=50), turn("a", time=100)]).dialogues.filter(dialogue_id="a")[
        "turns"
    ].to_list() == [2, 1]


def test_a_bad_line_is_reported_and_spoils_no_other(caplog):
    watcher = Watcher()
    strays = [
        "{oops",
        '{"level": "info", "message": "up"}',
        '{"messages": 3}',
        "{}",
        json.dumps(turn("a", label="X")),
    ]
    for stray in strays:
        watcher.add("\n".join([json.dumps(turn("a")), stray, json.dumps(turn("b"))]))
    update = watcher.close()
    assert (update.dialogues["turns"].to_list(), update.rolling["bad_lines"]) == ([5, 5], 5)
    assert [message.split(":")[1] for message in caplog.messages] == ["2", "5", "8", "11", "14"]


def test_the_end_of_input_scores_what_is_open():
    lines = "\n".join([json.dumps(turn("a")), "oops", json.dumps(turn("b", system=None))])
    done = subprocess.run([*COMMAND, "--low-only"], input=lines, capture_output=True, text=True, check=True)
    low, rolling = map(json.loads, done.stdout.splitlines())
    assert (low["dialogue_id"], low["reason"], rolling["score"]) == ("b", "no reply", 0.75)
    assert "input:2" in done.stderr


def test_input_with_no_good_line_is_an_error():
    done = subprocess.run(COMMAND, input="user,system\n", capture_output=True, text=True, check=False)
    assert (done.returncode, "no line of the input" in done.stderr) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_scores_go_out_at_once_and_sigterm_scores_the_rest():
    with subprocess.Popen(
        [*COMMAND, "--idle", "1h"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        print(
            json.dumps(turn("a", time=0)),
            *(json.dumps(turn("b", time=time)) for time in range(900, 5400, 900)),
            sep="\n",
            file=process.stdin,
            flush=True,
        )
        assert json.loads(process.stdout.readline())["dialogue_id"] == "a"
        process.send_signal(signal.SIGTERM)
        assert [json.loads(line).get("dialogue_id") for line in process.stdout] == [None, "b", None]
        assert process.wait() == 0


@pytest.mark.parametrize(("other", "success"), [(5, 0), (0, 1)])
def test_a_rating_of_one_counts_only_once_its_scale_is_known(other, success):
    watcher = Watcher()

    def rated(*said, rating):
        watcher.add([turn("a", *said, rating=rating)])
        return watcher.close().dialogues["success_rate"].item()

    assert rated("play jazz", "Sorry, I did not understand.", rating=1) == 0
    rated(rating=other)
    assert rated(rating=1) == success


def test_the_first_low_ratings_on_a_scale_of_ten_do_not_pass_for_stars():
    now = [0]
    watcher = Watcher(clock=lambda: now[0])
    watcher.add([turn("a", "play jazz", "Sorry, I did not understand.", rating=4)])
    now[0] = 3600
    assert watcher.poll().dialogues["success_rate"].item() == 0
