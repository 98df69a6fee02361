"""Paths in `columns`, and the platforms' logs and exports. Each input follows its maker's schema."""

import csv
import io
import json
import zipfile

import nludiv
import polars as pl
import pytest
from formats.helpers import jsonl, rows
from nludiv import engagement

NESTED = [
    {
        "request": {"input": {"text": "to Oslo"}},
        "response": {"intents": [{"intent": "book"}, {"intent": "x"}]},
    },
    {"request": {"input": {"text": "hm"}}, "response": {"intents": []}},
]
PATHS = {"text": "request.input.text", "intent": "response.intents[0].intent"}


def as_csv(records):
    """Nested values as JSON in cells, as a database exports them."""
    writer = csv.DictWriter(file := io.StringIO(), list(records[0]))
    writer.writeheader()
    writer.writerows(
        {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in r.items()} for r in records
    )
    return file.getvalue()


def containers(records):
    return {"a.jsonl": jsonl(*records), "a.json": json.dumps(records, indent=1), "a.csv": as_csv(records)}


@pytest.mark.parametrize("name", [*containers(NESTED), "table"])
def test_a_path_leads_into_nested_values_and_into_json_in_a_cell(save, name):
    source = pl.DataFrame(NESTED) if name == "table" else save(name, containers(NESTED)[name])
    table = nludiv.read_utterances(source, columns=PATHS)
    assert (rows(table), table.width) == ([("to Oslo", "book", []), ("hm", None, [])], 5)


def test_a_path_takes_the_last_item_all_items_and_keys_with_dots(read):
    record = {"a": json.dumps({"gen_ai.in": [{"t": "one"}, {"t": "two"}]})}
    table = read(
        "a.jsonl", jsonl(record), columns={"text": "a.gen_ai.in[*].t", "intent": "a.gen_ai.in[-1].t"}
    )
    assert rows(table) == [("one\ntwo", "two", [])]


def test_an_unknown_file_lists_paths_that_work(refusal, read):
    content = jsonl({"call": {"no": 1, "said": [{"words": "to Oslo"}]}})
    assert "The paths in them are call.said[0].words, call.no." in refusal("a.jsonl", content)
    assert read("a.jsonl", content, columns={"text": "call.said[0].words"})["text"].to_list() == ["to Oslo"]
    assert "no row has anything at 'call.sad'" in refusal("a.jsonl", content, columns={"text": "call.sad"})


def test_the_logs_paths_leave_its_kept_tests_alone(save, tmp_path):
    log = save("a.jsonl", jsonl(*NESTED))
    nludiv.select(log, size=1, method="random", columns=PATHS).write(kept := tmp_path / "tests.csv")
    assert nludiv.select(log, size=2, method="random", columns=PATHS, keep=kept).tests.height == 2


def es(at, text, intent, city, reply):
    result = {
        "queryText": text,
        "parameters": {"city": city or "", "stops": []},
        "fulfillmentText": reply,
        "outputContexts": [{"name": f"projects/p/agent/sessions/s1/contexts/c{at}"}],
        "intent": {"displayName": intent or "Default Fallback Intent", "isFallback": not intent},
        "intentDetectionConfidence": 0.5,
    }
    return {"responseId": f"r{at}", "queryResult": result}


def cx(at, text, intent, city, reply):
    match = {"matchType": "INTENT" if intent else "NO_MATCH", "confidence": 0.5}
    match |= {"intent": {"displayName": intent}} if intent else {}
    match |= {"parameters": {"city": city}} if city else {}
    result = {
        "transcript" if at else "text": text,
        "match": match,
        "responseMessages": [{"text": {"text": [reply]}}, {}],
    }
    return {
        "conversation_name": "projects/p/sessions/s1",
        "turn_position": at + 1,
        "request_time": f"2024-05-01 10:00:0{at}.000000 UTC",
        "request": {"queryInput": {"text": {"text": text}}},
        "response": {"queryResult": result},
    }


def lex(at, text, intent, city, reply):
    said = {
        "shape": "Scalar",
        "value": {"originalValue": "Oslo", "interpretedValue": "OSL", "resolvedValues": []},
    }
    understood = {"name": intent or "FallbackIntent", "slots": {"city": said, "day": None} if intent else {}}
    return {
        "timestamp": f"2024-05-01T10:00:0{at}.000Z",
        "sessionId": "s1",
        "inputTranscript": text,
        "missedUtterance": not intent,
        "messages": [{"contentType": "PlainText", "content": reply}],
        "sessionState": {"intent": understood},
        "interpretations": [{"nluConfidence": "0.50", "intent": understood}],
    }


def cloudwatch(*turn):
    return {"timestamp": 1714557600000 + turn[0], "message": json.dumps(lex(*turn))}


def watsonx(at, text, intent, city, reply):
    response = {
        "intents": [{"intent": intent, "confidence": 0.5}] if intent else [],
        "entities": [{"entity": "city", "location": [3, 7], "value": city}] if city else [],
        "context": {"conversation_id": "s1"},
        "output": {
            "generic": [{"response_type": "text", "text": reply}],
            "nodes_visited_details": [{"conditions": f"#{intent}" if intent else "anything_else"}],
        },
    }
    return {
        "request_timestamp": f"2024-05-01T10:00:0{at}Z",
        "request": {"input": {"text": text}},
        "response": response,
    }


TURNS = [
    ("to Oslo", "book", "Oslo", "Booked."),
    ("x[a : b]", None, None, "Well."),
    ("yes", "book", None, "Done."),
]


@pytest.mark.parametrize("name", containers(NESTED))
@pytest.mark.parametrize("platform", [es, cx, lex, cloudwatch, watsonx])
def test_a_platforms_log_gives_utterances_and_dialogues(save, platform, name):
    log = save(name, containers([platform(at, *turn) for at, turn in enumerate(TURNS)])[name])
    table = nludiv.read_utterances(log)
    first, second, third = rows(table)
    assert (first, third) == (("to Oslo", "book", [("city", "Oslo", 3, 7)]), ("yes", "book", []))
    assert (second[0], second[2], float(table["confidence"][0])) == ("x[a : b]", [], 0.5)
    turns = engagement.read_dialogues(log)
    assert turns.select("user", "system").rows() == [(turn[0], turn[3]) for turn in TURNS]
    assert turns["dialogue_id"].n_unique() == 1
    assert turns["fallback"].cast(pl.String).str.to_lowercase().to_list() == ["false", "true", "false"]


def test_a_choice_overrules_a_platforms_path(read):
    table = read(
        "a.jsonl", jsonl(es(0, *TURNS[0])), columns={"intent": "queryResult.fulfillmentText", "slots": ""}
    )
    assert rows(table) == [("to Oslo", "Booked.", [])]


def test_lists_and_composites_are_several_slots(read):
    def said(value):
        return {"value": {"originalValue": value}}

    slots = {"top": {**said("ham and egg"), "values": [said("ham"), said("egg")]}, "who": {"name": "Bo"}}
    [(_, _, found)] = rows(read("a.jsonl", jsonl({"text": "ham and egg for Bo", "slots": slots})))
    assert [slot[:2] for slot in found] == [("top", "ham"), ("top", "egg"), ("who.name", "Bo")]


PHRASE = [
    {"text": "to "},
    {"text": "Oslo", "alias": "city", "meta": "@sys.geo-city"},
    {"text": " now", "meta": "@sys.ignore"},
]
AGENT = {
    "agent.json": {"language": "en"},
    "package.json": {"version": "1.0.0"},
    "entities/city_entries_en.json": [{"value": "Oslo", "synonyms": ["Oslo"]}],
    "intents/trip_book.json": {"name": "trip/book"},
    "intents/welcome.json": {"name": "welcome"},
    "intents/trip_book_usersays_en.json": [
        {"data": PHRASE},
        {"data": [{"text": "@sys.any:x"}], "isTemplate": True},
    ],
}


def test_a_dialogflow_agent_zipped_or_not(save, read, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/intents/._trip_book_usersays_en.json", b"\0\5")
        for name, value in AGENT.items():
            archive.write(save(f"agent/{name}", json.dumps(value)), name)
    for table in (read("agent.zip", packed.getvalue()), nludiv.read_utterances(tmp_path / "agent")):
        assert rows(table) == [("to Oslo now", "trip/book", [("city", "Oslo", 3, 7)])]


def test_another_zip_file_is_refused_with_advice(refusal):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("log.csv", "text\nhi\n")
    assert "unpack it" in refusal("a.zip", packed.getvalue())


def test_watsonx_answers_with_a_search_or_hands_over():
    answers = [
        {"response_type": "search", "header": "I found this."},
        {"response_type": "connect_to_agent", "agent_available": {"message": "One moment."}},
    ]
    log = [
        {
            "session_id": "s",
            "request_timestamp": f"2025-03-03T09:0{at}:00Z",
            "request": {"input": {"text": "bags"}},
            "response": {"output": {"generic": [answer]}},
        }
        for at, answer in enumerate(answers)
    ]
    turns = nludiv.engagement.read_dialogues(log)["system", "handed_over"]
    assert turns.rows() == [("I found this.", False), ("One moment.", True)]


def test_a_watsonx_workspace_and_a_page_of_its_logs(read):
    examples = [{"text": "to Oslo", "mentions": [{"entity": "city", "location": [3, 7]}]}]
    workspace = {"intents": [{"intent": "book", "examples": examples}], "entities": [], "dialog_nodes": []}
    for value in (workspace, {"logs": [watsonx(0, *TURNS[0])], "pagination": {}}):
        assert rows(read("a.json", json.dumps(value))) == [("to Oslo", "book", [("city", "Oslo", 3, 7)])]


@pytest.mark.parametrize(
    ("labels", "intent", "count"),
    [
        ({"label": [[3, 7, "city"]]}, None, 1),
        (
            {"entities": [{"id": 0, "label": "city", "start_offset": 3, "end_offset": 7}], "relations": []},
            None,
            1,
        ),
        ({"cats": ["book"], "entities": [[3, 7, "city"]]}, "book", 1),
        ({"label": ["ask", "book"]}, "ask+book", 0),
        ({"label": []}, None, 0),
    ],
)
def test_doccanos_exports(read, labels, intent, count):
    table = read("a.jsonl", jsonl({"id": 1, "text": "to Oslo", **labels}))
    assert rows(table) == [("to Oslo", intent, [("city", "Oslo", 3, 7)] * count)]


def test_an_object_with_no_name_is_no_intent(refusal):
    assert "'intent': 'intent.KEY'" in refusal("a.jsonl", jsonl({"text": "a", "intent": {"best": "x"}}))


LEX_TESTS = (
    "Line #,Conversation #,Source,Input,Expected Output Intent,"
    "Expected Output Slot 1,Expected Output Slot 2\n"
    "1,1,User,ham and egg,Order,Top[0] = ham,Top[1] = egg\n"
    "2,1,Agent,Size?,,,\n3,1,User,big,Order,Size = large,\n"
)


def test_a_lex_test_set_is_read_and_written(read, tmp_path):
    table = read("a.csv", LEX_TESTS)
    assert rows(table) == [
        ("ham and egg", "Order", [("Top", "ham", 0, 3), ("Top", "egg", 8, 11)]),
        ("big", "Order", [("Size", "large", None, None)]),
    ]
    nludiv.write_tests(table, out := tmp_path / "out.lex.csv")
    assert out.read_text().splitlines()[1:] == [
        "1,,User,ham and egg,Order,Top[0] = ham,Top[1] = egg",
        "2,,User,big,Order,Size = large,",
    ]
    with pytest.raises(nludiv.InputError, match="cannot hold 2 of the tests"):
        nludiv.write_tests([{"text": "=1+1", "intent": "a"}, {"text": "b", "intent": "a b"}], out)


def test_a_lex_test_set_holds_only_checked_tests(tmp_path):
    tests = [{"text": word, "intent": "i", "review": word} for word in ("ok", "rejected", "to check")]
    with pytest.raises(nludiv.InputError, match="1 of the tests are still to check"):
        nludiv.write_tests(tests, out := tmp_path / "out.lex.csv")
    nludiv.write_tests(tests[:2], out)
    assert nludiv.read_utterances(out)["text"].to_list() == ["ok"]
