"""Logs of dialogues, where utterances are expected."""

import json

import nludiv
import polars as pl
import pytest
from nludiv.dialogues import requests
from nludiv.engagement import read_dialogues


def chat(city, failure=False):
    def calling(*names):
        calls = [
            {"function": {"name": name, "arguments": json.dumps({"city": city, "days": 2})}} for name in names
        ]
        return {"role": "assistant", "tool_calls": calls}

    answer = "Sorry, I didn't understand." if failure else "Done."
    return {
        "messages": [
            *({"role": "user", "content": "hello [a : b]"}, {"role": "assistant", "content": 'Hi "you".'}),
            *({"role": "user", "content": f"rain in {city.lower()}?"}, calling("weather")),
            *({"role": "tool", "content": "wet"}, {"role": "assistant", "content": answer}),
            *({"role": "user", "content": "and book it"}, calling("hotel", "flight")),
        ]
    }


CITIES = ["Oslo", "Rome", "New York"]
CONTEXT = [{"role": "user", "content": "hello [a : b]"}, {"role": "assistant", "content": 'Hi "you".'}]


def test_a_tool_is_an_intent_and_its_arguments_are_slots(file):
    greeting, weather, reply, both = nludiv.read_utterances(file([chat("New York")])).to_dicts()
    assert [greeting[name] for name in ("text", "intent", "slots", "context")] == [
        "hello [a : b]",
        "no_call",
        [],
        None,
    ]
    assert (weather["intent"], weather["reply"], json.loads(weather["context"])) == (
        "weather",
        "Done.",
        CONTEXT,
    )
    assert [tuple(slot.values()) for slot in weather["slots"]] == [
        ("city", "New York", 8, 16),
        ("days", "2", None, None),
    ]
    assert (reply["text"], reply["step"], reply["intent"]) == (weather["text"], 2, "no_call")
    assert both["intent"] == "flight+hotel"
    assert {slot["name"] for slot in both["slots"]} == {
        "flight.city",
        "flight.days",
        "hotel.city",
        "hotel.days",
    }


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv"])
def test_select_takes_a_log_of_chats(cli, file, tmp_path, suffix):
    table = pl.DataFrame({"messages": [json.dumps(chat(city)["messages"]) for city in CITIES]})
    table = table.with_columns(pl.lit(at).alias(f"extra{at}") for at in range(20))
    getattr(table, f"write_{suffix.replace('jsonl', 'ndjson')}")(path := tmp_path / f"log.{suffix}")
    run = cli("select", path, "--method", "random", "--size", 10, "--output", "tests.jsonl")
    assert run.status == 0, run.err
    tests = nludiv.read_utterances("tests.jsonl")
    assert {*tests["intent"]} == {"no_call", "weather", "flight+hotel"}
    assert [json.loads(cell) for cell in tests.filter(intent="weather")["context"]] == [CONTEXT] * 3


def test_a_failed_turn_keeps_the_turns_before_it():
    tests = nludiv.select_failures([chat("Oslo", failure=True)], method="random").tests
    assert json.loads(tests.filter(intent="weather")["context"].item()) == CONTEXT


def test_a_context_is_masked_and_stays_json():
    said = 'my card:\n4539 1488 0343 6467\n"ann.lee@post.de"'
    rows = [{"chat_id": 1, "user": said, "bot": "OK"}, {"chat_id": 1, "user": "pay it", "bot": "Paid."}]
    tests = nludiv.select(rows, method="random", size=2).tests
    (asked, _), (masked,) = json.loads(tests["context"].drop_nulls().item()), nludiv.mask([said])
    assert (asked["content"], masked != said) == (masked, True)


def test_only_the_users_messages_are_utterances(file):
    path = file("chat_id,speaker,text\na,user,hi\na,bot,ho\n")
    assert nludiv.read_utterances(path)["text"].to_list() == ["hi"]
    assert nludiv.read_utterances(path, columns={"speaker": ""})["text"].to_list() == ["hi", "ho"]
    renamed = file("k,who,what\na,user,hi\na,bot,ho\n")
    columns = {"dialogue_id": "k", "speaker": "who", "text": "what"}
    assert nludiv.read_utterances(renamed, columns=columns).select("text", "reply").rows() == [("hi", "ho")]


def test_a_table_of_utterances_stays_one(file):
    path = file("session_id,speaker,text,response,label\na,spk1,hi,ho,greet\n")
    assert nludiv.read_utterances(path).select("text", "intent", "response").rows() == [("hi", "greet", "ho")]


def test_a_context_has_the_latest_turns_of_its_own_dialogue_and_fits_in_a_cell():
    rows = [{"chat_id": at // 20, "user": str(at), "bot": "x" * (9000 if at > 25 else 1)} for at in range(40)]
    contexts = requests.context(read_dialogues(rows), pl.Series([0, 19, 20, 21, 39]))
    asked = [cell and [int(message["content"]) for message in json.loads(cell)[::2]] for cell in contexts]
    assert asked == [None, list(range(9, 19)), None, [20], [34, 35, 36, 37, 38]]


def test_a_platforms_log_is_scored_with_its_fallbacks():
    def turn(text, match, reply):
        result = {
            "text": text,
            "match": {"matchType": match},
            "responseMessages": [{"text": {"text": [reply]}}],
        }
        return {"conversation_name": "c", "response": {"queryResult": result}}

    rows = [turn("osl", "NO_MATCH", "Hm."), turn("fly to Oslo", "INTENT", "Booked.")]
    watcher = nludiv.engagement.Watcher()
    watcher.add(rows)
    scores = nludiv.engagement.score(rows)
    assert scores.turns["status"][0] in ("R", "A")
    assert watcher.close().dialogues.rows() == scores.dialogues.rows()
