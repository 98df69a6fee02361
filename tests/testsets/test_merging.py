import json
from pathlib import Path

import made_calls as made
import nludiv
import polars as pl
import pytest
from nludiv import InputError

LOG = [{"text": f"play [song : tune {word}]", "intent": "play"} for word in ("a", "b", "c", "d", "e")]


def copy_of(tests, *decisions):
    """Each decision is a review's word, or an intent that corrects the guess."""
    words = [word if word in ("ok", "rejected", "to check") else "ok" for word in decisions]
    intents = [
        "play" if word == decision else decision for word, decision in zip(words, decisions, strict=True)
    ]
    return tests.with_columns(review=pl.Series(words), intent=pl.Series(intents))


@pytest.fixture
def picked():
    return nludiv.select(LOG, fraction=1, method="random").tests.sort("text")


def test_copies_are_joined_and_their_differences_go_back_to_check(picked, cli):
    nludiv.write_tests(copy_of(picked, "ok", "stop", "stop", "to check", "to check"), "ann.xlsx")
    nludiv.write_tests(copy_of(picked, "ok", "Stop", "rejected", "pause", "to check").reverse(), "bo.csv")
    found = cli("merge", "ann.xlsx", "bo.csv", "-o", "all.jsonl", "--json").json
    assert (found["decided_twice"], found["agreement"], found["to_check"]) == (3, pytest.approx(2 / 3), 2)
    tests = nludiv.read_utterances("all.jsonl")
    assert tests["intent", "review"].rows() == [
        ("play", "ok"),
        ("stop", "corrected"),
        ("play", "to check"),
        ("pause", "corrected"),
        ("play", "to check"),
    ]
    assert tests["review_note"][2] == "decided as stop (song = tune c), and as rejected"
    assert cli("merge", "ann.xlsx", "bo.csv", "-o", "all.jsonl").status == 0
    assert cli("merge", "ann.xlsx", "-o", "all.jsonl").status == 2


def test_sets_that_number_their_own_rows_are_kept_apart():
    sets = [[{"id": "1", "text": text, "intent": "x"}] for text in ("one", "two")]
    assert nludiv.merge(sets).tests["id"].n_unique() == 2


def test_training_data_has_only_checked_tests_and_no_mark(picked):
    data = nludiv.merge(
        [copy_of(picked, "ok", "stop", "rejected", "to check", "ok")], only_checked=True
    ).tests
    assert (data.columns, data["intent"].to_list()) == (
        ["text", "domain", "intent", "slots"],
        ["play", "stop", "play"],
    )


def test_copies_of_a_sample_stay_one_and_only_force_trains_on_it(picked):
    sample = nludiv.sample(LOG).tests
    halves = [
        copy_of(sample, "ok", "ok", *["to check"] * 3),
        copy_of(sample, "to check", "ok", "ok", "ok", "stop"),
    ]
    assert nludiv.evaluate(nludiv.merge(halves)).intent_accuracy == pytest.approx(0.8)
    for files, options in ((halves, {"only_checked": True}), ([halves[0], picked], {})):
        with pytest.raises(InputError, match="looks perfect"):
            nludiv.merge(files, **options)
        assert "draw" not in nludiv.merge(files, force=True, **options).tests


def test_a_rejected_test_is_a_comment_for_rasa(picked, tmp_path):
    import yaml
    from nludiv.review.session import Session

    def examples():
        return sum(len(item["examples"]) for item in yaml.safe_load(path.read_text())["nlu"])

    nludiv.write_tests(
        copy_of(picked, "to check", "rejected", "ok", "ok", "rejected"), path := tmp_path / "t.yml"
    )
    assert (examples(), nludiv.read_utterances(path).height) == (3, 5)
    session = Session(path, {})
    view = session.act("open", None)
    view = session.act("decide", view | {"reject": True})
    assert examples() == 2
    session.act("undo", view)
    assert examples() == 3


def test_training_data_has_the_domain_of_a_corrected_intent(caplog):
    log = [row | {"domain": "music"} for row in LOG[:3]] + [
        {"text": "hi", "intent": "greet", "domain": "chat"}
    ]
    tests = nludiv.select(log, fraction=1, method="random").tests.sort("text")
    reviewed = tests.with_columns(review=pl.lit("ok"), intent=pl.Series(["greet", "play", "greet", "new"]))
    found = nludiv.merge(reviewed, only_checked=True).tests.sort("text")
    assert found["domain"].to_list() == ["chat", "music", "chat", None]
    assert "shows the domain of their corrected intent: 1" in caplog.text


def test_tests_that_a_format_cannot_hold_are_not_counted_as_written(cli):
    unplaced = {"text": "play it", "intent": "play", "slots": [{"name": "song", "value": "Yesterday"}]}
    nludiv.write_tests([unplaced, {"text": "stop", "intent": "stop", "slots": []}], "a.jsonl")
    run = cli("merge", "a.jsonl", "--only-checked", "--skip-bad", "-o", "train.yml")
    assert run.out.startswith("Wrote 1 test to train.yml.\nIts format cannot hold the other 1.")
    assert nludiv.read_utterances("train.yml").height == 1


def test_training_data_leaves_out_the_excluded_texts_whether_masked_or_not():
    tests = [{"text": text, "intent": "call"} for text in ("Call 202-555-0100", "call mum", "ring home")]
    held_out = [{"text": "call 415-867-5309"}, {"text": "Ring home"}]
    merged = nludiv.merge(tests, only_checked=True, exclude=held_out)
    assert (merged.tests["text"].to_list(), merged.summary["excluded"]) == (["call mum"], 2)
    with pytest.raises(InputError, match="every checked test shares its text"):
        nludiv.merge(tests, only_checked=True, exclude=tests)
    with pytest.raises(InputError, match="needs only_checked=True"):
        nludiv.merge(tests, exclude=held_out)


def test_checked_calls_become_examples_for_fine_tuning(cli):
    tests = nludiv.select(made.LOG, fraction=1).tests.sort("turn", "step").with_columns(review=pl.lit("ok"))
    # The reviewer finds that the booking should not have been moved. The logged reply says that it was.
    wrong = pl.col("intent") == "move"
    tests = tests.with_columns(calls=pl.when(wrong).then(pl.lit("[]")).otherwise("calls"))
    nludiv.write_tests(tests, "tests.jsonl")
    done = cli("merge", "tests.jsonl", "--only-checked", "--format", "openai", "-o", "train.jsonl")
    assert "Wrote 3 tests" in done.out

    first, second, _ = map(json.loads, Path("train.jsonl").read_text().splitlines())
    called = {
        "id": "call00001",
        "type": "function",
        "function": {"name": "find", "arguments": '{"code": "QX"}'},
    }
    answer = {"role": "assistant", "tool_calls": [called]}
    assert first == {"messages": [*made.MESSAGES[:2], answer], "tools": made.TOOLS}
    assert second["messages"][-1] == {"role": "assistant", "content": "It is on Friday now."}
    assert [one.get("weight") for one in second["messages"] if one["role"] == "assistant"] == [0, 0, None]


def test_only_checked_calls_are_written_for_fine_tuning(tmp_path):
    with pytest.raises(InputError, match="holds training data"):
        nludiv.select(made.LOG, fraction=1).write(tmp_path / "train.jsonl", format="openai")
    with pytest.raises(InputError, match="holds only tests of tool calls"):
        nludiv.write_tests([{"text": "stop", "intent": "stop"}], tmp_path / "train.jsonl", format="openai")


def test_training_data_has_no_history_that_holds_an_excluded_step():
    other = {"id": "e", "messages": [made.user("Hi"), made.assistant(), made.user("Bye"), made.assistant()]}
    tests = nludiv.select([*made.LOG, other], fraction=1, checked=True).tests
    held_out = tests.filter(intent="find")
    assert sorted(nludiv.merge(tests, only_checked=True, exclude=held_out).tests["text"]) == ["Bye", "Hi"]


def test_tools_are_added_to_training_data_that_has_none(tmp_path, caplog):
    tests = nludiv.select([{"id": "d", "messages": made.MESSAGES}], fraction=1, checked=True).tests
    path = tmp_path / "train.jsonl"
    nludiv.merge(tests, only_checked=True).write(path, format="openai")
    assert "offer no tools" in caplog.text
    nludiv.merge(tests, only_checked=True, tools=made.TOOLS).write(path, format="openai", force=True)
    assert [json.loads(line)["tools"] for line in path.read_text().splitlines()] == [made.TOOLS] * 4
    with pytest.raises(InputError, match="must be a list of tools"):
        nludiv.merge(tests, only_checked=True, tools=[{"title": "find"}])


def test_a_plain_text_typed_beside_slots_in_json_clears_them(tmp_path):
    slots = [{"name": "day", "value": "2027-01-04", "start": None, "end": None}]
    path = tmp_path / "tests.csv"
    nludiv.select([{"text": "weather today", "intent": "weather", "slots": slots}], size=1).write(path)
    assert nludiv.read_utterances(path)["slots"].to_list() == [slots]
    pl.read_csv(path, infer_schema=False).with_columns(annotated="text").write_csv(path)
    assert nludiv.read_utterances(path)["slots"].to_list() == [[]]
