"""`evaluate` against running models."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import nludiv
import polars as pl
import pytest
from nludiv import Endpoint, InputError
from servers import Reply, chat

EARLIER = [{"role": "user", "content": "book a flight"}, {"role": "assistant", "content": "Where to?"}]
TESTS = [
    {"id": "1", "text": "🍕 to [city : Oslo]", "intent": "book", "context": json.dumps(EARLIER)},
    {"id": "2", "text": 'say "{{session}}" \\', "intent": "no_call"},
    {"id": "3", "text": "cancel it", "intent": "cancel"},
]
TOOLS = [{"type": "function", "function": {"name": "book", "parameters": {"type": "object"}}}]


def rasa(body):
    """Right about the first two tests."""
    is_booking = "Oslo" in body["text"]
    intent = {"name": "book" if is_booking else "no_call", "confidence": 0.9}
    entities = [{"entity": "city", "start": 5, "end": 9, "value": "Oslo", "extractor": "DIETClassifier"}]
    return {
        "text": body["text"],
        "intent": intent,
        "entities": entities * is_booking,
        "intent_ranking": [intent],
    }


def calling(body):
    """The same, with tools."""
    call = {"id": "1", "type": "function", "function": {"name": "book", "arguments": '{"city": "Oslo"}'}}
    is_booking = "Oslo" in body["messages"][-1]["content"]
    return chat(tool_calls=[call], finish_reason="tool_calls") if is_booking else chat("Hello")


def figures(result):
    """How many of the three intents are right, and the SER."""
    return round(3 * result["intent_accuracy"]), result["ser"]


@pytest.fixture
def evaluate(cli):
    pl.DataFrame(TESTS).write_ndjson("tests.jsonl")
    Path("tools.json").write_text(
        json.dumps({"tools": TOOLS, "messages": [{"role": "system", "content": "Be kind"}]})
    )
    return lambda *arguments: cli("evaluate", "tests.jsonl", *arguments, "--json")


@pytest.mark.parametrize("path", ["", "/model/parse"])
def test_a_url_alone_is_a_rasa_server(serve, path):
    server = serve(rasa)
    assert figures(nludiv.evaluate(TESTS, f"{server.url}{path}?token=t").summary) == (2, 0)
    assert {call.path for call in server.calls} == {"/model/parse?token=t"}
    assert {"text": "🍕 to Oslo"} in [call.body for call in server.calls]
    assert nludiv.evaluate(TESTS, server.url, threshold=0.95).intent_accuracy == 0


def test_a_chat_server_gets_the_tools_the_system_message_and_the_earlier_turns(serve, evaluate):
    server = serve(calling)
    assert figures(evaluate("--model", server.url, "--tools", "tools.json", "--model-name", "m").json) == (
        2,
        0,
    )
    said = [{"role": "system", "content": "Be kind"}, *EARLIER, {"role": "user", "content": "🍕 to Oslo"}]
    assert {"model": "m", "tools": TOOLS, "messages": said} in [call.body for call in server.calls]
    assert {call.path for call in server.calls} == {"/v1/chat/completions"}
    nludiv.evaluate(TESTS, Endpoint(server.url, tools=[{"name": "book", "input_schema": {"type": "object"}}]))
    assert server.calls[-1].body["tools"] == TOOLS


def test_any_endpoint_takes_a_template_and_paths(serve, evaluate):
    def answer(body):
        is_booking = "Oslo" in body["q"][0]
        found = {"intents": [{"name": "book", "p": 0.8}], "values": {"city": "Oslo"}}
        return {"id": 7, "text": "Hello", "out": found if is_booking else {"intents": []}}

    server = serve(answer)
    Path("request.json").write_text(
        '{"q": ["> {{text}}"], "earlier": "{{context}}", "id": "{{ session }}", "n": 1}'
    )
    paths = ["intent=out.intents[0].name", "slots=out.values", "confidence=out.intents[0].p"]
    run = evaluate("--model", server.url, "--template", "request.json", *(f"--path={path}" for path in paths))
    assert figures(run.json) == (2, 0)  # finding no intent is right for the test that expects no call
    asked = {call.body["q"][0]: call.body["earlier"] for call in server.calls}
    assert asked == {"> 🍕 to Oslo": EARLIER, '> say "{{session}}" \\': [], "> cancel it": []}
    assert len({call.body["id"] for call in server.calls}) == 3


@pytest.mark.parametrize("ending", ["jsonl", "csv"])
def test_saved_predictions_give_the_same_figures_with_no_server(serve, evaluate, ending):
    live = evaluate(
        "--model", serve(rasa).url, "--save-predictions", f"saved.{ending}", "--threshold", 0.5
    ).json
    assert figures(evaluate(f"saved.{ending}", "--threshold", 0.5).json) == figures(live) == (2, 0)
    assert evaluate("--model", serve(rasa).url, "--save-predictions", "tests.jsonl").status == 2


@pytest.mark.parametrize(
    "fault", [Reply(500), Reply(400), Reply(200, b"<html>"), {"error": "busy"}, {}, [], None]
)
@pytest.mark.parametrize(("answer", "flags"), [(rasa, []), (calling, ["--tools", "tools.json"])])
def test_a_failed_call_is_an_error_and_the_other_answers_are_kept(serve, evaluate, fault, answer, flags):
    server = serve(lambda body: fault if "session" in str(body) else answer(body))
    run = evaluate(
        "--model", server.url, *flags, "--retries", 1, "--min-accuracy", 0, "--save-predictions", "p.jsonl"
    )
    assert (run.status, run.out) == (2, "")
    assert "1 of the 3 calls" in run.err
    assert pl.read_ndjson("p.jsonl")["id"].to_list() == ["1", "3"]


def test_a_reply_that_was_cut_short_is_not_taken_for_no_call(serve):
    with pytest.raises(InputError, match="cut short"):
        nludiv.evaluate(TESTS, Endpoint(serve(lambda body: chat("Let me", "length")).url, tools=TOOLS))


def test_a_baseline_on_another_server_does_not_get_the_key(serve, evaluate, monkeypatch):
    monkeypatch.setenv("NLUDIV_API_KEY", "secret")
    new, old = serve(rasa), serve(lambda body: {"intent": {"name": "cancel"}, "entities": []})
    result = evaluate("--model", new.url, "--baseline-model", old.url).json
    assert (result["fixed"], result["broken"]) == (2, 1)
    assert [server.calls[0].headers.get("Authorization") for server in (new, old)] == ["Bearer secret", None]


@pytest.mark.parametrize(
    ("path", "flags", "message"),
    [
        ("/v1", [], "--tools FILE"),
        ("", ["--tools", "tests.jsonl"], "tests.jsonl:2"),
        ("", ["--tools", "none.json"], "none.json"),
        ("", ["--template", '{"q": "text"}'], "must have {{text}}"),
        ("", ["--template", '{"q": "{{txet}}"}'], "unknown placeholder"),
        ("", ["--path", "intent=result.name"], "no 'result', but 'text', 'intent'"),
        ("", ["--path", "intent=intent.nmae"], "intent.nmae"),
        ("", ["--timeout", "0"], "--timeout"),
    ],
)
def test_a_server_that_is_described_wrongly_gets_the_cause(serve, evaluate, path, flags, message):
    run = evaluate("--model", serve(rasa).url + path, *flags)
    assert (run.status, message in run.err) == (2, True), run.err


def test_a_failed_run_replaces_no_saved_answers_and_the_next_asks_only_for_the_rest(serve, evaluate):
    refused = []
    server = serve(lambda body: Reply(401) if refused and "session" in str(body) else rasa(body))
    run = partial(evaluate, "--model", server.url, "--concurrency", 1, "--save-predictions", "p.jsonl")
    first = run().json
    saved = Path("p.jsonl").read_bytes()
    refused.append(True)
    assert run().status == 2
    assert Path("p.jsonl").read_bytes() == saved
    refused.clear()
    server.calls.clear()
    assert figures(run().json) == figures(first)
    assert len(server.calls) == 2
    assert not Path("p.jsonl.unfinished").exists()
    run()
    assert len(server.calls) == 5


def test_a_run_that_was_terminated_resumes(serve, evaluate):
    processes = []

    def answer(body):
        if len(server.calls) == 3:
            while len(Path("p.jsonl.unfinished").read_text().splitlines()) < 2:
                time.sleep(0.01)
            processes[0].terminate()
            processes[0].wait()
        return rasa(body)

    server = serve(answer)
    flags = ["--model", server.url, "--concurrency", "1", "--save-predictions", "p.jsonl"]
    processes.append(subprocess.Popen([sys.executable, "-m", "nludiv", "evaluate", "tests.jsonl", *flags]))
    assert processes[0].wait() != 0
    with Path("p.jsonl.unfinished").open("a") as journal:
        journal.write("0" * 32 + ' {"half a li')
    assert "2 of the 3 answers" in evaluate(*flags).err
    assert (len(server.calls), pl.read_ndjson("p.jsonl").height) == (4, 3)


def test_a_baseline_that_fails_costs_none_of_the_models_answers(serve, evaluate):
    new, old = serve(rasa), serve(lambda body: Reply(401))
    flags = ["--model", new.url, "--baseline-model", old.url, "--save-predictions", "p.jsonl"]
    assert ["resumes from the 3 answers" in evaluate(*flags).err for _ in range(2)] == [True, True]
    assert len(new.calls) == 3
