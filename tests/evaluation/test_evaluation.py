import json
from xml.etree import ElementTree

import nludiv
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nludiv import InputError, reference
from scipy.stats import binomtest

TESTS = [
    {
        "id": "a",
        "text": "play nina in the hall",
        "intent": "play",
        "slots": {"artist": "nina", "room": "hall"},
    },
    {"id": "b", "text": "stop in the hall", "intent": "stop", "slots": {}, "count": 9},
    {"id": "c", "text": "stop", "intent": "stop", "slots": {}},
]
PREDICTIONS = [
    {"id": "c", "text": "stop", "intent": "stop", "slots": {}},
    {"id": "a", "text": "play nina in the hall", "intent": "play", "slots": {"artist": "nino"}},
    {"id": "b", "text": "stop in the hall", "intent": "pause", "slots": {"room": "hall"}},
]


def without(rows, *names):
    return [{key: value for key, value in row.items() if key not in names} for row in rows]


def rates(result):
    return pytest.approx((result.intent_accuracy, result.ser, result.semer, result.irer))


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    "predictions",
    [
        PREDICTIONS,
        without(PREDICTIONS, "id"),
        without(PREDICTIONS, "text"),
        [{**row, "text": row["text"].upper() + "!"} for row in without(PREDICTIONS, "id")],
        [{**row, "id": other} for row, other in zip(PREDICTIONS, "abc", strict=True)],
        [*PREDICTIONS, PREDICTIONS[0], {"id": "z", "text": "more", "intent": "x"}],
        [
            {**test, "predicted_intent": p["intent"], "predicted_slots": p["slots"]}
            for test in TESTS
            for p in PREDICTIONS
            if p["id"] == test["id"]
        ],
        lambda texts: [next(p for p in without(PREDICTIONS, "id") if p["text"] == text) for text in texts],
    ],
    ids=[
        "ids",
        "texts",
        "ids alone",
        "respelled",
        "foreign ids",
        "spare rows",
        "beside the truth",
        "function",
    ],
)
def test_the_worked_example(predictions):
    result = nludiv.evaluate(TESTS, predictions)
    assert rates(result) == (2 / 3, 1.5, 0.8, 2 / 3)
    assert result.failures.select("id", "error").rows() == [
        ("b", "intent pause, extra room"),
        ("a", "missed room, wrong artist"),
    ]


slots = st.lists(
    st.tuples(st.sampled_from(["a", "A", "b"]), st.sampled_from(["x", "X!", "y", "x y"])), max_size=4
)


@given(st.lists(st.tuples(slots, slots), min_size=1, max_size=5))
def test_slot_errors_are_those_of_the_reference(pairs):
    tests, predictions = (
        [
            {"id": at, "text": "t", "intent": "i", "slots": [{"name": n, "value": v} for n, v in pair[side]]}
            for at, pair in enumerate(pairs)
        ]
        for side in (0, 1)
    )
    for errors, pair in zip(
        nludiv.evaluate(tests, predictions).results["slot_errors"].to_list(), pairs, strict=True
    ):
        kinds = [(error["expected"] is not None, error["predicted"] is not None) for error in errors]
        assert tuple(map(kinds.count, [(True, True), (True, False), (False, True)])) == reference.slot_errors(
            *pair
        )


def test_rates_by_intent_and_pattern():
    result = nludiv.evaluate(TESTS, PREDICTIONS)
    assert result.by_intent.select("intent", "tests", "intent_accuracy", "ser").rows() == [
        ("stop", 2, 0.5, None),
        ("play", 1, 1, 1),
    ]
    assert result.by_pattern.select("frame", "irer").rows()[1] == ("play <artist> in the <room>", 1)


def test_intents_alone(caplog):
    assert rates(nludiv.evaluate(TESTS, PREDICTIONS, intent_only=True)) == (2 / 3, None, 1 / 3, 1 / 3)
    assert not caplog.text
    assert rates(nludiv.evaluate(TESTS, without(PREDICTIONS, "slots"))) == (2 / 3, None, 1 / 3, 1 / 3)
    assert "only intents are compared" in caplog.text


def test_predictions_join_on_the_logs_own_ids():
    tests = nludiv.select(TESTS, fraction=1, checked=True)
    assert rates(nludiv.evaluate(tests, without(PREDICTIONS, "text"))) == (2 / 3, 1.5, 0.8, 2 / 3)


def test_rows_with_one_text_are_not_merged():
    tests = [{"text": "stop", "intent": intent} for intent in ("stop", "stop", "pause")]
    assert nludiv.evaluate(tests, tests[:1]).intent_accuracy == pytest.approx(2 / 3)


def test_a_baseline_tells_what_changed():
    baseline = [{**TESTS[0], "intent": "x"}, TESTS[1], {**TESTS[2], "intent": "x"}]
    result = nludiv.evaluate(TESTS, PREDICTIONS, baseline=baseline)
    assert [table["id"].to_list() for table in (result.broken, result.fixed, result.still_failing)] == [
        ["b"],
        ["c"],
        ["a"],
    ]


@pytest.mark.parametrize(
    ("tests", "predictions", "message"),
    [
        (TESTS, PREDICTIONS[:1], r"2 of the tests are not in the predictions.*a \('play nina"),
        (TESTS, [], "3 of the tests"),
        (TESTS, [*PREDICTIONS, {**PREDICTIONS[0], "intent": "x"}], "disagree about 'stop'"),
        (TESTS, lambda texts: ["stop"], "one prediction for each"),
        (TESTS, without(PREDICTIONS, "intent", "slots"), "no column of the predictions holds an intent"),
        (without(TESTS, "intent", "slots"), PREDICTIONS, "no labels"),
        (TESTS, [{**test, "output": "stop"} for test in TESTS], "'intent', 'output' could each"),
        (
            [{**test, "predicted_intent": test["intent"]} for test in TESTS],
            [{**test, "predicted_intent": test["intent"], "prediction": "stop"} for test in TESTS],
            "'predicted_intent' or 'prediction' could be the intent",
        ),
    ],
)
def test_bad_input_is_named(tests, predictions, message):
    with pytest.raises(InputError, match=message):
        nludiv.evaluate(tests, predictions)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([], 0),
        (["--min-accuracy", 0.6, "--max-ser", 1.5, "--max-semer", 0.8, "--max-irer", 0.7], 0),
        (["--min-accuracy", 0.7], 1),
        (["--max-semer", 0.79], 1),
        (["--baseline", "tests.jsonl", "--max-broken", 1], 1),
        (["--min-accuracy", 90], 2),
        (["--max-broken", 0], 2),
    ],
)
def test_thresholds_set_the_exit_status(cli, tmp_path, arguments, status):
    write(tmp_path / "tests.jsonl", TESTS)
    write(tmp_path / "predictions.jsonl", PREDICTIONS)
    run = cli("evaluate", "tests.jsonl", "predictions.jsonl", *arguments)
    assert run.status == status
    assert ("intent accuracy" in run.out) == (status < 2)


def test_the_command_calls_a_model_and_writes_junit(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    text = 'stop <b>&"\x01'
    write(tmp_path / "tests.jsonl", [{"text": text, "intent": "halt"}, {"text": "stop", "intent": "stop"}])
    (tmp_path / "my_nlu.py").write_text(
        "def guess(texts):\n    print('noise')\n    return ['stop'] * len(texts)\n"
    )
    run = cli(
        "evaluate", "tests.jsonl", "--model", "my_nlu:guess", "--junit", "j.xml", "-o", "f.csv", "--json"
    )
    assert run.json["intent_accuracy"] == 0.5
    cases = ElementTree.parse("j.xml").findall("testsuite/testcase")
    assert [case.find("failure") is not None for case in cases] == [True, False]
    assert cases[0].get("name").startswith('stop <b>&"')
    assert pl.read_csv("f.csv").select("text", "error").rows() == [(text, "intent stop")]
    missing = cli("evaluate", "tests.jsonl", "--model", "my_nlu:absent")
    assert (missing.status, "AttributeError" in missing.err) == (2, True)


def test_slurp(shared):
    folder = shared / "data/utterances/slurp"
    predictions, baseline = (folder / f"gold_{name}_predictions.jsonl" for name in ("sfid", "hermit"))
    result = nludiv.evaluate(folder / "test.jsonl", predictions, baseline=baseline, intent_only=True)
    assert (result.intent_accuracy, result.summary["baseline_intent_accuracy"]) == pytest.approx(
        (0.822, 0.848), abs=5e-4
    )
    assert (result.broken.height, result.fixed.height) == (242, 165)
    assert result.p_value == pytest.approx(binomtest(165, 242 + 165).pvalue)


def test_changes_on_a_synthetic_corpus_are_counted(example_log):
    tests = nludiv.read_utterances(example_log).unique("text", maintain_order=True).head(600)
    row = pl.int_range(pl.len())
    model, baseline = (
        tests.with_columns(intent=pl.when(row % every == 0).then(pl.lit("other")).otherwise("intent"))
        for every in (4, 6)
    )
    result = nludiv.evaluate(tests, model.reverse(), baseline=baseline)
    assert (result.intent_accuracy, result.broken.height, result.fixed.height) == (0.75, 100, 50)


def test_a_named_column_of_predictions_leaves_the_truth_beside_it_and_the_baseline_alone():
    predictions = [{**test, "output": "stop"} for test in TESTS]
    result = nludiv.evaluate(
        TESTS, predictions, baseline=without(TESTS, "slots"), prediction_columns={"intent": "output"}
    )
    assert (result.broken["id"].to_list(), result.ser) == (["a"], None)


def test_true_slots_in_the_text_are_no_prediction():
    test = {"text": "play [genre : jazz]", "intent": "play"}
    result = nludiv.evaluate([test], [{**test, "predicted_intent": "play"}])
    assert (result.ser, result.summary["compared"]) == (None, "intents only")


def test_a_model_that_lost_its_slots_does_not_pass():
    with pytest.raises(InputError, match="the baseline predicts slots and the model none"):
        nludiv.evaluate(TESTS, without(TESTS, "slots"), baseline=TESTS)


def test_a_model_may_give_its_confidence():
    assert nludiv.evaluate(TESTS, lambda texts: [("stop", 0.9)] * 3).intent_accuracy == pytest.approx(2 / 3)


def test_a_model_that_exits_is_an_error_with_its_line(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write(tmp_path / "tests.jsonl", TESTS)
    (tmp_path / "quitter.py").write_text("def guess(texts):\n    raise SystemExit(0)\n")
    run = cli("evaluate", "tests.jsonl", "--model", "quitter:guess")
    assert (run.status, "quitter.py:2" in run.err) == (2, True)


def test_failures_are_written_for_people_and_junit_tells_what_broke(tmp_path):
    result = nludiv.evaluate(TESTS, PREDICTIONS, baseline=[PREDICTIONS[1], *TESTS[1:]])
    result.write_failures(tmp_path / "f.csv")
    assert pl.read_csv(tmp_path / "f.csv")["slots"][1] == "artist = nina; room = hall"
    result.write_junit(tmp_path / "j.xml")
    endings = [
        failure.text.splitlines()[-1] for failure in ElementTree.parse(tmp_path / "j.xml").iter("failure")
    ]
    assert endings == ["the baseline fails it too", "broken since the baseline"]


def test_slots_beside_a_predicted_intent_alone_are_predictions():
    predictions = pl.DataFrame(without(PREDICTIONS, "slots")).rename({"intent": "predicted_intent"})
    predictions = predictions.with_columns(slots=pl.Series([None, "artist = nino", "room = hall"]))
    assert rates(nludiv.evaluate(TESTS, predictions)) == (2 / 3, 1.5, 0.8, 2 / 3)


def test_a_perfect_model_may_have_the_truth_beside_it():
    assert nludiv.evaluate(TESTS, [{**test, "true_intent": test["intent"]} for test in TESTS]).irer == 0


def test_a_baseline_without_the_named_column_is_read_by_its_own():
    predictions = [{**test, "output": test["intent"]} for test in TESTS]
    baseline = [{**test, "predicted_intent": "stop"} for test in TESTS]
    result = nludiv.evaluate(TESTS, predictions, baseline=baseline, prediction_columns={"intent": "output"})
    assert result.fixed["id"].to_list() == ["a"]
