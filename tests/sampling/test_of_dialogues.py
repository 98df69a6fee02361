"""A sample of an LLM assistant's log, in which one text leads to different tools."""

import json
from pathlib import Path

import nludiv
import polars as pl
import pytest

QUESTIONS = {"Cancel it?": "cancel", "Mail it to ann@gmail.com?": "mail"}


def dialogue(question, tool):
    return [
        {"role": "user", "content": "about my trip"},
        {"role": "assistant", "content": question},
        {"role": "user", "content": "yes"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": tool, "input": {}}]},
    ]


@pytest.fixture
def log(tmp_path):
    """Ten dialogues, as requests to Anthropic. In the last, the model calls the wrong tool."""
    cancel, mail = QUESTIONS
    chats = [dialogue(cancel, "cancel")] * 6 + [dialogue(mail, "mail")] * 3 + [dialogue(mail, "cancel")]
    rows = (
        {"id": f"{at}@gmail.com", "system": "Be brief.", "messages": chat} for at, chat in enumerate(chats)
    )
    (path := Path(tmp_path, "log.jsonl")).write_text("\n".join(map(json.dumps, rows)))
    return path


def reviewed(tests):
    is_mail = pl.col("context").str.contains("Mail")
    return tests.with_columns(
        intent=pl.when(is_mail).then(pl.lit("mail")).otherwise("intent"), review=pl.lit("ok")
    )


def test_a_system_prompt_beside_the_messages_is_no_reply(log):
    assert nludiv.engagement.read_dialogues(log)["system"].to_list()[:2] == ["Cancel it?", "[called cancel]"]


def test_each_situation_of_a_text_stands_for_its_own_traffic(log):
    tests = nludiv.sample(log).tests
    assert sorted(tests.filter(text="yes")["intent", "count"].rows()) == [
        ("cancel", 1),
        ("cancel", 6),
        ("mail", 3),
    ]
    assert tests["id"].is_unique().all()
    assert "gmail" not in tests.write_json()


@pytest.mark.parametrize("mask", [True, False])
def test_the_log_predicts_each_test_by_its_own_turn(log, mask):
    tests = reviewed(nludiv.sample(log, mask=mask).tests)
    assert nludiv.evaluate(tests, log).production["estimate"][0] == pytest.approx(19 / 20)


def test_a_kept_review_is_for_its_own_situation_alone(log):
    kept = reviewed(nludiv.sample(log).tests).filter(count=6)
    tests = nludiv.sample(log, keep=kept).tests
    assert sorted(tests["share"]) == pytest.approx([0.05, 0.15, 0.3, 0.5])
    assert tests.filter(review="ok")["count"].to_list() == [6]


def test_replayed_tests_are_found_by_their_ids(log):
    tests = reviewed(nludiv.sample(log).tests).filter(text="yes").select("id", "text", "intent")
    replayed = [{"session_id": id, "messages": dialogue("Well?", tool)} for id, _, tool in tests.rows()]
    assert nludiv.evaluate(tests, replayed).intent_accuracy == 1


def test_the_order_of_a_date_can_be_given(cli):
    rows = ["user_id,time,user,system", "a,02/01/2025 09:00,first,ok", "a,01/02/2025 09:00,second,ok"]
    Path("log.csv").write_text("\n".join(rows))
    options = ["--date-order", "dmy", "--gap", "999h", "--checked", "--json"]
    assert cli("sample", "log.csv", "-o", "tests.csv", *options).json
    assert "first" in nludiv.read_utterances("tests.csv").filter(text="second")["context"].item()
    assert cli("select", "log.csv", "--size", 2, "-o", "picks.csv", *options).json["tests"] == 2


def test_a_log_in_the_place_of_tests_gets_advice(log):
    with pytest.raises(nludiv.InputError, match="pick tests from it"):
        nludiv.evaluate(log, log)
