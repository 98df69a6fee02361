"""Which column is the prediction, and what counts as the same label."""

import nludiv
import polars as pl
import pytest
from nludiv import InputError

TESTS = pl.DataFrame({"text": ["play jazz", "halt", "go on"], "intent": ["play", "stop", "play"]})
GUESSES = pl.Series(["stop", "play", "play"])


@pytest.mark.parametrize("name", ["pred_label", "Predicted Intent", "y_pred", "modelIntent", "prediction_v2"])
def test_a_name_settles_which_column_is_the_prediction(name):
    both = TESTS.with_columns(GUESSES.alias(name))
    for result in (nludiv.evaluate(TESTS, both), nludiv.evaluate(both), nludiv.evaluate(both, both)):
        assert result.intent_accuracy == pytest.approx(1 / 3)
        assert [used["intent"] for used in result.summary["columns"].values()] == ["intent", name]


@pytest.mark.parametrize("name", ["output", "label", "bert", "Ergebnis"])
@pytest.mark.parametrize("corrected", [False, True])
def test_two_columns_that_could_be_the_prediction_are_a_stop(name, corrected):
    both = TESTS.with_columns(GUESSES.alias(name))
    tests = TESTS.with_columns(pl.col("intent").replace("stop", "pause")) if corrected else TESTS
    for sources in ((tests, both), (both,), (both, both)):
        with pytest.raises(InputError, match=f"'intent', '{name}' could each.*prediction_columns"):
            nludiv.evaluate(*sources)
        named = nludiv.evaluate(*sources, prediction_columns={"intent": name})
        assert named.intent_accuracy == pytest.approx(1 / 3)


def test_columns_that_hold_no_intents_are_no_rivals():
    more = TESTS.with_columns(category=pl.lit("media"), model=pl.lit("bert"), correct=True, latency=0.3)
    assert nludiv.evaluate(TESTS, more).intent_accuracy == 1


@pytest.mark.parametrize("truth", ["golden intent", "y_true", "Expected", "ground_truth"])
def test_a_column_that_is_named_as_the_truth_is_the_truth(truth):
    both = TESTS.with_columns(pl.col("intent").alias(truth), intent=GUESSES)
    for sources in ((both,), (both, both)):
        assert nludiv.evaluate(*sources).intent_accuracy == pytest.approx(1 / 3)
    with pytest.raises(InputError, match="no column of the predictions"):
        nludiv.evaluate(TESTS, both.drop("intent"))


def test_one_file_is_paired_row_by_row_and_its_slots_are_not_their_own_prediction():
    rows = [
        {"annotated": "play [genre : jazz]", "gold": "play", "intent": guess} for guess in ("play", "stop")
    ]
    result = nludiv.evaluate(rows)
    assert (result.intent_accuracy, result.ser) == (0.5, None)
    slots = [{**row, "predicted_slots": cell} for row, cell in zip(rows, ("genre = jazz", None), strict=True)]
    assert nludiv.evaluate(slots).ser == 0.5


def test_true_slots_go_with_the_true_intent():
    row = {
        "text": "play jazz",
        "intent": "play",
        "slots": {},
        "true_intent": "play",
        "true_slots": {"genre": "jazz"},
    }
    assert nludiv.evaluate([row]).failures["error"].to_list() == ["missed genre"]


def test_tests_alone_are_not_their_own_predictions():
    for tests in (TESTS, nludiv.select(TESTS, fraction=1, checked=True)):
        with pytest.raises(InputError, match="no column of predictions"):
            nludiv.evaluate(tests)


@pytest.mark.parametrize(
    ("expected", "predicted", "is_right"),
    [
        ("3", "3.0", True),
        ("3", "3.5", False),
        ("thank+bye", "bye + thank", True),
        ("thank+bye", ["bye", "thank"], True),
        (["thank", "bye"], "['bye', 'thank']", True),
        ("thank+bye", ["bye"], False),
        ("bye", ["bye"], True),
        ("c++", "c", False),
        ("faq/hours", {"name": "faq", "full_retrieval_intent_name": "faq/hours"}, True),
        ("faq/hours", {"name": "faq", "full_retrieval_intent_name": "faq/prices"}, False),
        ("faq", {"name": "faq", "full_retrieval_intent_name": "faq/hours"}, True),
        ("bye", {"name": None, "confidence": 0}, False),
    ],
)
def test_labels_match_by_their_meaning(expected, predicted, is_right):
    result = nludiv.evaluate([{"text": "hi", "intent": expected}], [{"text": "hi", "intent": predicted}])
    assert result.intent_accuracy == is_right


def test_rasas_response_selector_completes_an_intent():
    selector = {name: {"response": {"intent_response_key": f"{name}/hours"}} for name in ("chat", "faq")}
    answer = {"intent": {"name": "faq"}, "response_selector": selector}
    assert nludiv.evaluate([{"text": "open?", "intent": "faq/hours"}], lambda texts: [answer]).irer == 0


def test_azures_response_gives_its_intent_slots_and_confidence():
    tests = [{"text": "fly to [city : Rome]", "intent": "book"}]
    prediction = {
        "topIntent": "book",
        "intents": [{"category": "book", "confidenceScore": 0.4}],
        "entities": [{"category": "city", "text": "Rome", "offset": 7, "length": 4}],
    }
    response = {"query": "fly to Rome", "prediction": prediction}
    for row in (response, {"kind": "ConversationResult", "result": response}):
        result = nludiv.evaluate(tests, [row])
        assert (result.irer, result.ser, nludiv.evaluate(tests, [row], threshold=0.5).irer) == (0, 0, 1)
    with pytest.raises(InputError, match=r"row 1: 'prediction' holds a list or an object with no name"):
        nludiv.evaluate(tests, [{**response, "prediction": {"projectKind": "Conversation"}}])


def trip(*cities):
    spans = {"Bath": (5, 9), "Hull": (13, 17)}
    entities = [
        {"entity": "city", "start": spans[c][0], "end": spans[c][1], "role": role} for c, role in cities
    ]
    return [{"text": "from Bath to Hull", "intent": "go", "entities": entities}]


def test_roles_count_and_a_second_copy_of_an_entity_does_not():
    right = [("Bath", "from"), ("Hull", "to")]
    assert nludiv.evaluate(trip(*right), trip(*right, right[0])).irer == 0
    assert nludiv.evaluate(trip(right[0]), trip(*right, right[1])).ser == 1
    swapped = nludiv.evaluate(trip(*right), trip(("Bath", "to"), ("Hull", "from")))
    assert (swapped.ser, swapped.failures["error"].to_list()) == (1, ["wrong city.from, wrong city.to"])


@pytest.mark.parametrize(
    ("case", "options", "figures"),
    [
        ("truth-beside-guess", [], {"intent_accuracy": 0}),
        ("review-words", [], {"intent_accuracy": None, "unchecked": 2, "rejected": 2}),
        ("roles-swapped", [], {"failures": 1, "ser": 1}),
        ("two-extractors", [], {"failures": 0, "ser": 0}),
        ("retrieval-intent", [], {"intent_accuracy": 1}),
        ("clu-response", [], {"intent_accuracy": 1, "ser": 0}),
        ("float-labels", [], {"intent_accuracy": pytest.approx(2 / 3)}),
        ("blank-expected", [], {"checked": 1, "unlabelled": 1, "irer": 0}),
        ("none-intent", ["--out-of-scope", "None"], {"intent_accuracy": 1, "out_of_scope_recall": 1}),
        ("multi-intent", [], {"intent_accuracy": 1}),
        ("golden-intent", [], {"intent_accuracy": 1}),
        ("golden-intent", ["--threshold", 0.2], {"intent_accuracy": 0.5}),
        ("span-twice", [], {"failures": 0}),
        ("rejected-by-annotator", [], {"tests": 1}),
        ("unresolved-synonym", [], {"failures": 2}),
    ],
)
def test_the_shared_cases(cli, shared, case, options, figures):
    files = sorted((shared / "cases/evaluation" / case).iterdir(), reverse=True)
    found = cli("evaluate", *files, *options, "--json").json
    assert {name: found[name] for name in figures} == figures
    assert cli("evaluate", *files, *options, "--report", "page.html").status == 0
