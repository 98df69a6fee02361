import json
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nludiv import InputError, engagement
from nludiv.engagement import read_dialogues
from nludiv.formats.sources import write_table
from polars.testing import assert_frame_equal

MOMENT = datetime(2024, 1, 31, 14, 5, tzinfo=UTC)


def said(table):
    return table.select("dialogue_id", "user", "system").rows()


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "json", "parquet", "xlsx"])
def test_turns_read_back_from_every_table_format(tmp_path, suffix):
    turns = read_dialogues(
        [
            {
                "session": f"d{at // 3}",
                "time": 60 * at,
                "user": f"say {at}",
                "bot": "né",
                "label": "FR"[at % 2],
            }
            for at in range(12)
        ]
    )
    write_table(turns.reverse(), path := tmp_path / f"log.{suffix}")
    assert_frame_equal(read_dialogues(path).sort("dialogue_id", "turn"), turns)


def test_usual_names_and_chosen_ones(file):
    path = file("Session ID;Query;Bot Response;Status;Note\n007; hi ;NA;Fulfilled;x\n")
    assert read_dialogues(path).row(0) == ("007", 0, "hi", "NA", "F", None, "x")
    assert read_dialogues(path, columns={"user": "note", "label": ""}).select("user", "label", "Query").row(
        0
    ) == ("x", None, "hi")


def test_a_column_named_user_may_hold_who_spoke(file):
    assert said(read_dialogues(file("user,time,text,reply\nann,0,hi,hello\n"))) == [
        ("ann@1970-01-01T00:00:00", "hi", "hello")
    ]
    with pytest.raises(InputError, match="'user' or 'text' could be"):
        read_dialogues(file("session,user,text,reply\n1,ann,hi,hello\n"))


def test_messages_fold_into_turns(file):
    rows = [
        "a,4,BOT,Anything else?,",
        "a,2,bot,Done.,F",
        "b,0,bot,Hello?,",
        "a,0,system,Welcome,",
        "a,1,User,lights off,",
        "a,5,user,no,",
    ]
    table = read_dialogues(file("\n".join(["chat_id,time,speaker,text,label", *rows])))
    assert said(table) == [("a", "lights off", "Done.\nAnything else?"), ("a", "no", None)]
    assert table.select("turn", "label").rows() == [(0, "F"), (1, None)]


def test_a_reply_may_share_its_turn_number(file):
    assert said(read_dialogues(file("chat_id,turn,role,content\na,1,assistant,hello\na,1,user,hi\n"))) == [
        ("a", "hi", "hello")
    ]


def test_without_ids_a_silence_ends_a_dialogue(file):
    path = file("user_id,turn,time,user\nann,0,3700,c\nbob,0,60,x\nann,1,1800,b\nann,0,0,a\n")
    assert said(read_dialogues(path)) == [
        ("ann@1970-01-01T00:00:00", "a", None),
        ("ann@1970-01-01T00:00:00", "b", None),
        ("ann@1970-01-01T01:01:40", "c", None),
        ("bob@1970-01-01T00:01:00", "x", None),
    ]
    assert read_dialogues(path, gap="1h")["dialogue_id"].n_unique() == 2


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-01-31T14:05:00",
            "2024-01-31 14:05:00.000",
            "2024-01-31T14:05:00Z",
            "2024-01-31T15:05:00+01:00",
        ),
        *(
            "2024-01-31 09:05 -0500",
            "2024/1/31 14:05",
            "31/01/2024 14:05",
            "1/31/24 2:05 PM",
            "31.01.2024 14:05:00",
        ),
        *(
            "Wed, 31 Jan 2024 14:05:00 GMT",
            "January 31st, 2024 at 2:05 p.m.",
            "31-Jan-24 14:05",
            "31-01-24 14:05:00",
        ),
        *("1706709900", "1706709900000", "1706709900.0", "1706709900,0", "1,706,709,900", "20240131140500"),
        "2024年1月31日 14:05",
    ],
)
def test_spellings_of_a_time(cell):
    assert read_dialogues([{"dialogue_id": 1, "user": "hi", "time": cell}])["time"].item() == MOMENT


def test_a_date_and_a_time_in_two_columns(file):
    assert read_dialogues(file("session,date,time,user\n1,31.1.2024,14:05,hi\n"))["time"].item() == MOMENT


def test_a_spreadsheets_day_numbers_are_dates_but_typed_numbers_are_seconds(file):
    assert read_dialogues(file("session,time,user\n1,45322.586806,hi\n"))["time"].item() == MOMENT
    assert read_dialogues([{"session": 1, "time": 45322.5, "user": "hi"}])["time"].item().year == 1970


def test_an_ambiguous_date_is_never_guessed(file):
    text = "session,time,user\n1,01/02/2024 10:00,hi\n"
    with pytest.raises(
        InputError, match=r"log.csv:2: '01/02/2024 10:00' may have the day or the month first.*date_order"
    ):
        read_dialogues(file(text))
    assert read_dialogues(file(text), date_order="mdy")["time"][0].month == 1
    assert read_dialogues(file(text + "2,13/02/2024 10:00,hi\n"))["time"][0].month == 2


@given(st.text("0123456789-/.:, TZ+apmJn٣", max_size=22))
def test_any_time_cell_is_read_or_refused(cell):
    rows = [{"dialogue_id": 1, "user": "hi", "time": cell}]
    scores = engagement.score([row | {"label": "F"} for row in rows], skip_bad=True)
    assert len(scores.turns.to_dicts()) + scores.bad_rows.height == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,1,,hi,X", "unknown status 'X'"),
        ("a,1.5,,hi,F", "turn '1.5' is not a whole number"),
        ("a,1,soon,hi,F", "'soon' is not a time"),
        ("a,1,2024-02-30 10:00,hi,F", "is not a time"),
        ("a,1,2024-02-03 10:00 EST,hi,F", "is not a time"),
        (",1,,hi,F", "dialogue_id is empty"),
        ("a,1,,hi,F,more", "6 cells"),
    ],
)
def test_a_bad_row_names_its_line_or_is_skipped(file, row, cause):
    path = file(f"dialogue_id,turn,time,user,label\na,0,,hi,F\n{row}\n")
    with pytest.raises(InputError, match=f"log.csv:3: .*{cause}"):
        read_dialogues(path)
    scores = engagement.score(path, skip_bad=True)
    assert (scores.turns.height, scores.bad_rows["line"].to_list()) == (1, [3])


@pytest.mark.parametrize(
    ("header", "role"),
    [
        ("user,system", "dialogue_id"),
        ("user_id,user", "dialogue_id"),
        ("session,words", "user"),
        ("session,role", "text"),
    ],
)
def test_a_missing_column_lists_those_that_are_there(file, header, role):
    with pytest.raises(
        InputError, match=f"Its columns are '{header.split(',')[0]}'.*columns={{'{role}': 'NAME'}}"
    ):
        read_dialogues(file(f"{header}\na,b\n"))


def test_empty_text_and_repeated_turn_numbers_are_reported(file, caplog):
    read_dialogues(file("session,turn,user,system\na,0,,x\na,0,hi,y\nb,0,hi,z\n"))
    assert "no text from the user: 1" in caplog.text
    assert "same number as another in their dialogue: 1" in caplog.text


def test_a_log_of_only_the_users_messages_is_reported(file, caplog):
    read_dialogues(file("session,role,content\na,user,play jazz\n"))
    assert "no turn has a reply" in caplog.text


def test_the_shared_case_of_chat_parts(shared):
    assert read_dialogues(shared / "cases/chat-parts.jsonl").select("user", "system").rows() == [
        ("hi", "hello")
    ]


CHAT = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [{"type": "image_url", "image_url": {}}, {"type": "text", "text": "what is this"}],
    },
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "tool", "content": "fern"},
    {"role": "assistant", "content": "A fern."},
    {"role": "user", "content": "poison it"},
    {"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]},
]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ([{"messages": CHAT}], "log.jsonl.gz"),
        (json.dumps({"messages": CHAT}, indent=1), "log.json"),
        (json.dumps(CHAT), "log.json"),
        (json.dumps([CHAT]), "log.json"),
        (json.dumps({"conversations": [{"messages": CHAT}]}), "log.json"),
        ([message | {"thread_id": 1} for message in CHAT], "log.jsonl"),
    ],
)
def test_openai_messages_in_each_container(file, content, name):
    assert read_dialogues(file(content, name)).select("user", "system").rows() == [
        ("what is this", "A fern."),
        ("poison it", "No."),
    ]


def test_chats_keep_their_ids_and_columns_and_name_a_bad_line(file):
    path = file(
        [{"id": "x", "version": 2, "messages": CHAT}, {"id": "y", "messages": [{"role": "wizard"}]}],
        "log.jsonl",
    )
    with pytest.raises(InputError, match=r"log\.jsonl:2: .*unknown speaker 'wizard'"):
        read_dialogues(path)
    assert read_dialogues(path, skip_bad=True).select("dialogue_id", "version").rows() == [("x", 2)] * 2


def user(time, text, intent="book", **parse):
    return {
        "event": "user",
        "timestamp": time,
        "text": text,
        "message_id": f"m{time}",
        "parse_data": {"intent": {"name": intent, "confidence": 0.5}, **parse},
    }


def bot(time, text):
    return {"event": "bot", "timestamp": time, "text": text}


FELL_BACK = user(
    2, "flug", "nlu_fallback", intent_ranking=[{"name": "nlu_fallback"}, {"name": "book", "confidence": 0.25}]
)
EVENTS = [
    {"event": "session_started", "timestamp": 1},
    *(FELL_BACK, bot(3, "Wie bitte"), {"event": "rewind", "timestamp": 4}, FELL_BACK),
    user(5, "to Oslo", entities=[{"entity": "city", "start": 3, "end": 7, "value": "OSL"}] * 2),
    *(bot(6, "Which day?"), user(7, '/inform{"day": 1}', "inform"), bot(8, "Booked."), bot(8, "Booked.")),
    *(
        user(9, "EXTERNAL: remind"),
        bot(10, "Time to pack."),
        {"event": "slot", "timestamp": 11, "name": "city", "value": [1]},
    ),
    *({"event": "restart", "timestamp": 12}, {"event": "session_started", "timestamp": 13}),
    *(
        user(14, "cancel"),
        {"event": "action", "timestamp": 15, "name": "action_default_fallback"},
        bot(16, "Hm"),
    ),
]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (
            json.dumps({"sender_id": "c1", "slots": {"city": None}, "events": EVENTS}, indent=1),
            "tracker.json",
        ),
        (
            [{"sender_id": "c1", "events": EVENTS[:8]}, {"sender_id": "c1", "events": EVENTS}],
            "trackers.jsonl",
        ),
        ([event | {"sender_id": "c1"} for event in reversed(EVENTS)], "stream.jsonl"),
        (
            pl.DataFrame(
                [{"sender_id": "c1", "type_name": e["event"], "data": json.dumps(e)} for e in EVENTS]
            ).write_csv(),
            "events.csv",
        ),
        (
            pl.DataFrame(
                [{"SENDER_ID": "c1", "Type Name": e["event"], "DATA": json.dumps(e)} for e in EVENTS]
            ).write_csv(),
            "capitals.csv",
        ),
        ([event | {"sender_id": "c1", "event": event["event"].title()} for event in EVENTS], "titled.jsonl"),
    ],
)
def test_rasa_in_each_container(file, content, name):
    turns = engagement.score(file(content, name)).turns
    assert said(turns) == [
        ("c1", "flug", "Wie bitte"),
        ("c1", "to Oslo", "Which day?"),
        ("c1", None, "Booked."),
        ("c1#2", "cancel", "Hm"),
    ]
    assert "".join(turns["status"]) == "RCFA"
    assert turns.select("intent", "confidence").row(0) == ("book", 0.25)
    assert json.loads(turns["slots"][1]) == [{"name": "city", "value": "Oslo", "start": 3, "end": 7}]


def test_the_two_stage_fallback_ends_with_a_request_that_was_understood(file):
    def stage(time, loop=None):
        action = {"event": "action", "timestamp": time, "name": "action_two_stage_fallback"}
        return [action, {"event": "active_loop", "timestamp": time + 0.1, "name": loop}]

    accepted = user(5, "to Oslo")
    events = [user(1, "osl", "out_of_scope"), *stage(2, "action_two_stage_fallback"), bot(3, "Hm"), accepted]
    events += [*stage(6), accepted | {"timestamp": 7}, bot(8, "Booked.")]
    turns = read_dialogues(file([{"sender_id": "a", "events": events}]))
    assert turns.select("user", "system", "fallback").rows() == [
        ("osl", "Hm", True),
        ("to Oslo", "Booked.", None),
    ]


def test_calm_and_voice_in_the_redis_store_and_the_sql_broker(file):
    events = [user(1, "fly"), {"event": "flow_started", "timestamp": 2, "flow_id": "pattern_cannot_handle"}]
    events += [
        bot(3, "Hm"),
        user(4, "/silence_timeout"),
        bot(5, "Still there?"),
        user(6, '/session_end{"a": 1}'),
    ]
    broker = pl.DataFrame([{"id": 1, "sender_id": "a", "data": json.dumps(event)} for event in events])
    for source in (file([{"events": events, "name": "a"}]), file(broker.write_csv())):
        turns = read_dialogues(source).select("dialogue_id", "user", "system", "fallback")
        assert turns.rows() == [("a", "fly", "Hm", True)]


def test_a_rasa_event_without_a_type_is_not_dropped(file):
    path = file([{"sender_id": "a"} | event for event in (user(1, "hi"), {"text": "hello"})], "log.jsonl")
    with pytest.raises(InputError, match=r"log\.jsonl:2: an event must name its type"):
        read_dialogues(path)


KEYS = st.sampled_from(
    ["event", "text", "role", "content", "parse_data", "intent", "name", "entities", "timestamp", "metadata"]
)
VALUES = st.recursive(
    st.sampled_from([None, 1, 1e30, True, "", "user", "bot", "assistant", "nlu_fallback", "\ud83d", "{"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(
    st.sampled_from(["events", "messages"]), st.lists(st.dictionaries(KEYS, VALUES, max_size=3), max_size=3)
)
def test_any_nested_record_is_read_or_skipped(key, items):
    items = [{"event": "user", "role": "user"} | item for item in items]
    assert read_dialogues([{"sender_id": "a", key: items}], skip_bad=True).height <= len(items)


def test_a_log_that_runs_backwards_keeps_its_ties_in_order(file):
    log = "chat_id,time,from,text\na,09:01,bot,Paid.\na,09:01,user,pay\na,09:00,bot,Five.\na,09:00,user,sum\n"
    expected = [("a", "sum", "Five."), ("a", "pay", "Paid.")]
    assert said(read_dialogues(pl.read_csv(file(log)))) == expected
    tied = "b,08:00,bot,Ho.\nb,08:00,user,hi\n"
    assert said(read_dialogues(file(log + tied))) == [("b", "hi", "Ho."), *expected]
    forwards = "chat_id,time,user\nb,09:00,one\nb,09:00,two\na,08:00,three\n"
    assert read_dialogues(file(forwards))["user"].to_list() == ["one", "two", "three"]


def test_times_of_day_take_the_date_beside_them_under_any_name(file):
    log = "chat_id,Tag,time,user\na,04.04.2025,00:00:10,second\na,03.04.2025,23:59:50,first\n"
    assert read_dialogues(file(log))["user"].to_list() == ["first", "second"]
    untimed = log.replace("user\n", "user\nb,,,hi\n")
    assert read_dialogues(file(untimed))["user"].to_list() == ["hi", "first", "second"]
    with pytest.raises(InputError, match="'Tag' or 'born' could be the date"):
        read_dialogues(file("chat_id,Tag,born,time,user\na,04.04.2025,1990-01-01,09:00,hi\n"))


def test_a_row_of_totals_is_no_dialogue(file):
    assert said(read_dialogues(file("chat_id,user,bot\na,hi,ho\nTotal,1,\n"))) == [("a", "hi", "ho")]
    assert read_dialogues(file("chat_id,user,bot\na,hi,ho\ntotal,hi,ho\n")).height == 2


def test_a_log_of_calls_counts_its_history_once(file):
    def call(*texts):
        roles = ["user", "assistant"] * 2
        return {
            "id": "a",
            "messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)],
        }

    growing = file([call("pay", "Whom?"), call("pay", "Whom?", "Ann", "Paid.")], "log.jsonl")
    assert said(read_dialogues(growing)) == [("a", "pay", "Whom?"), ("a", "Ann", "Paid.")]
    assert read_dialogues(file([call("pay", "Pardon?")] * 2, "log.jsonl")).height == 2


def test_sharegpt(file):
    messages = [{"from": "human", "value": "hi"}, {"from": "gpt", "value": "ho"}]
    path = file([{"id": name, "conversations": messages} for name in "ab"], "log.jsonl")
    assert said(read_dialogues(path)) == [("a", "hi", "ho"), ("b", "hi", "ho")]


def test_an_object_is_not_what_the_user_said(file):
    with pytest.raises(InputError, match=r"log.jsonl:1: the request holds an object"):
        read_dialogues(file([{"chat_id": "a", "request": {"messages": []}, "reply": "x"}], "log.jsonl"))
