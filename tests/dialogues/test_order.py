"""The order of turns, which is the same in a file and in a stream."""

import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nludiv import InputError, engagement
from nludiv.dialogues.reading import load
from nludiv.engagement import Watcher, read_dialogues
from polars.testing import assert_frame_equal


def log(*rows):
    return [dict(zip(("chat_id", "time", "speaker", "text"), row.split(","), strict=True)) for row in rows]


def pairs(rows):
    """Each request with its reply, after a check that a stream scores the same."""
    watcher = Watcher(idle="2h", clock=lambda: 0)
    assert watcher.add(rows) is None
    assert_frame_equal(watcher.close().dialogues, engagement.score(rows).dialogues, check_row_order=False)
    return read_dialogues(rows).select("user", "system").rows()


@given(st.lists(st.lists(st.integers(0, 1), min_size=2, max_size=8), min_size=1, max_size=4), st.booleans())
def test_a_log_with_many_equal_times_reads_the_same_in_both_directions(dialogues, is_reversed):
    # One dialogue that spans several minutes shows which way the log runs.
    rows, expected = [], {}
    for name, steps in enumerate([[1, 1, 1, 1], *dialogues]):
        for at in range(len(steps) // 2 * 2):
            minute = f"2025-03-14 09:{sum(steps[: at + 1]):02}"
            rows += log(f"{name},{minute},{'bot' if at % 2 else 'user'},{name} {at}")
            expected[f"{name} {at - at % 2}"] = f"{name} {at}"
    found = read_dialogues(rows[::-1] if is_reversed else rows).sort("dialogue_id", "turn")
    assert found.select("user", "system").rows() == list(expected.items())


def test_replies_that_stand_before_their_requests_at_the_same_time(caplog):
    rows = log(
        "a,10,bot,One.", "a,10,user,one", "a,20,user,two", "a,20,bot,Two.", "a,30,bot,3.", "a,30,user,3"
    )
    assert pairs(rows) == [("one", "One."), ("two", "Two."), ("3", "3.")]
    assert "requests put before a reply" in caplog.text
    as_logged = read_dialogues(rows, columns={"time": ""})
    assert as_logged["system"].to_list() == [None, "Two.\n3.", None]


def test_a_greeting_in_the_minute_of_the_request_is_no_reply():
    answered = [row for n in "abcd" for row in log(f"{n},1,bot,Hi.", f"{n},1,user,pay", f"{n},1,bot,Paid.")]
    rows = [*answered, *log("e,1,bot,Hi.", "e,1,user,help")]
    assert pairs(rows) == [("pay", "Paid.")] * 4 + [("help", None)]
    assert load(rows).left_out == {"replies to no request": 5}


@pytest.mark.parametrize("behind", [3, 40, -3600])
def test_replies_stamped_by_another_clock(behind):
    rows = log("a,100,user,one", f"a,{101 - behind},bot,One.", "a,120,user,two", f"a,{121 - behind},bot,Two.")
    assert pairs(rows) == pairs(rows[::-1]) == [("one", "One."), ("two", "Two.")]


@pytest.mark.parametrize(
    ("moments", "zone"),
    [
        (("23:58", "23:59:30", "00:01"), None),
        (("2025-10-26 02:58", "2025-10-26 02:01", "2025-10-26 03:00"), "Europe/Berlin"),
        (("2024-11-03 01:50", "2024-11-03 01:59", "2024-11-03 01:02"), "America/Chicago"),
    ],
)
def test_midnight_and_the_hour_that_repeats(moments, zone):
    rows = [{"chat_id": "a", "time": time, "user": str(at), "bot": "OK"} for at, time in enumerate(moments)]
    for given_rows in (rows, rows[::-1]):
        assert read_dialogues(given_rows, timezone=zone)["user"].to_list() == ["0", "1", "2"]


def test_with_no_zone_a_step_back_on_a_night_when_clocks_change_is_a_stop():
    rows = [{"chat_id": "a", "time": f"2025-10-26 02:{minute}", "user": minute} for minute in ("58", "01")]
    with pytest.raises(InputError, match=r"row 2: the time goes back .*timezone='UTC'"):
        read_dialogues(rows)
    with pytest.raises(InputError, match="row 3: the time goes back"):
        read_dialogues([rows[1] | {"time": "2025-10-26 02:04"}, *rows[::-1]])
    assert read_dialogues(rows, timezone="UTC")["user"].to_list() == ["01", "58"]
    assert read_dialogues([row | {"time": row["time"] + "Z"} for row in rows])["user"].to_list() == [
        "01",
        "58",
    ]


def test_a_zone_keeps_a_dialogue_whole_in_spring_and_leaves_other_times_alone():
    def turns(*moments, zone="Europe/Berlin"):
        return read_dialogues([{"user_id": 1, "time": time, "user": "hi"} for time in moments], timezone=zone)

    spring = ("2025-03-30 01:58", "2025-03-30 03:01")
    assert [turns(*spring, zone=zone)["dialogue_id"].n_unique() for zone in (None, "Europe/Berlin")] == [2, 1]
    found = turns("2025-01-06 13:00", "2025-01-06T12:00Z", "2025-01-06 14:00:00+02:00", "1736164800")
    assert found["time"].dt.hour().to_list() == [12] * 4
    with pytest.raises(InputError, match="row 1: the clocks in Europe/Berlin skipped"):
        turns("2025-03-30 02:30")
    with pytest.raises(InputError, match="timezone must be a name such as"):
        turns(*spring, zone="Berlin")


def test_on_any_other_night_the_earlier_time_comes_first():
    rows = [{"chat_id": "a", "time": f"2025-10-19 02:{minute}", "user": minute} for minute in ("58", "01")]
    assert read_dialogues(rows)["user"].to_list() == ["01", "58"]


def test_a_blank_date_is_that_of_the_row_above(file):
    turns = read_dialogues(file("chat_id,date,time,user\na,2025-03-14,23:50,0\na,,00:02,2\na,,23:55,1\n"))
    assert turns["user"].to_list() == ["0", "1", "2"]
    assert turns["time"].dt.day().to_list() == [14, 14, 15]


@pytest.mark.parametrize("ahead", [240, 3600, -3600])
@pytest.mark.parametrize("size", [1, 100])
def test_one_servers_clock_ends_no_other_dialogue(ahead, size):
    rows = [
        {
            "chat_id": name,
            "time": 10_000 + 100 * step + ahead * (name == "x"),
            "user": f"play {step}",
            "bot": "OK",
        }
        for step in range(4)
        for name in "axb"
    ]
    chunks = ("".join(json.dumps(row) + "\n" for row in rows[at : at + size]) for at in range(0, 12, size))
    found = pl.concat(update.dialogues for update in Watcher(clock=lambda: 0).follow(chunks))
    assert sorted(found.select("dialogue_id", "turns").rows()) == [("a", 4), ("b", 4), ("x", 4)]


def test_ids_that_a_spreadsheet_has_rounded_are_refused(file):
    with pytest.raises(InputError, match=r"log.csv:3: a spreadsheet has rounded the chat_id '1,23E\+15'"):
        read_dialogues(file("chat_id;user\n12e45;hi\n1,23E+15;hi\n"))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("day", ["2025-01-01 ", ""])
def test_a_row_with_no_time_stays_beside_its_neighbour(step, day):
    times = [f"{day}10:00", None, f"{day}10:05", None]
    rows = [
        {"dialogue_id": "a", "time": time, "speaker": speaker, "text": text}
        for time, speaker, text in zip(times, ["user", "bot"] * 2, ["u1", "r1", "u2", "r2"], strict=True)
    ]
    turns = read_dialogues(rows[::step])
    assert turns.select("user", "system").rows() == [("u1", "r1"), ("u2", "r2")]
