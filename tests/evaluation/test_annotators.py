"""Labels as annotation tools export them, and predictions that are not what they seem."""

import nludiv
import pytest
from nludiv import InputError


def test_a_label_that_prodigy_rejected_or_ignored_is_no_test():
    tests = [{"text": answer, "label": "pay", "answer": answer} for answer in ("accept", "reject", "ignore")]
    found = nludiv.evaluate(tests, lambda texts: ["pay" if text == "accept" else "stop" for text in texts])
    assert (found.intent_accuracy, found.summary["tests"], found.summary["rejected"]) == (1, 1, 2)


def test_a_span_that_was_marked_twice_counts_once():
    tests = [{"text": "fly to Lyon", "intent": "book", "entities": [[7, 11, "city"], [7, 11, "city"]]}]
    assert nludiv.evaluate(tests, lambda texts: [{"intent": "book", "slots": {"city": "Lyon"}}]).ser == 0


def test_a_threshold_must_be_on_the_scale_of_the_confidences():
    tests = [{"text": "pay it", "intent": "pay"}, {"text": "sing", "intent": "oos"}]
    given = [test | {"intent": "pay", "confidence": sure} for test, sure in zip(tests, (92, 15), strict=True)]
    assert nludiv.evaluate(tests, given, threshold=30, out_of_scope="oos").intent_accuracy == 1
    with pytest.raises(InputError, match="another scale"):
        nludiv.evaluate(tests, given, threshold=0.3, out_of_scope="oos")


def test_an_answer_with_a_list_of_errors_is_a_failed_call(serve):
    server = serve(lambda body: {"intent": None, "errors": [{"message": "no model"}]})
    with pytest.raises(InputError, match="no model"):
        nludiv.evaluate([{"text": "stop", "intent": "stop"}], server.url)


SYNONYM = [{"annotated": 'by [wire]{"entity": "way", "value": "transfer"}', "intent": "pay"}]


@pytest.mark.parametrize(
    ("slots", "failures"),
    [
        ([{"entity": "way", "start": 3, "end": 7, "value": "transfer"}], 0),
        ([{"entity": "way", "start": 3, "end": 7, "value": "wire"}], 1),
        ({"way": "wire"}, 1),
        ([{"entity": "way", "start": 3, "end": 7}], 0),
        ([{"entity": "way", "start": 0, "end": 7}], 1),
    ],
)
def test_a_synonym_must_be_resolved_unless_the_model_gives_spans_alone(tmp_path, slots, failures):
    saved = tmp_path / "saved.csv"
    live = nludiv.evaluate(SYNONYM, lambda texts: [{"intent": "pay", "slots": slots}], save_predictions=saved)
    assert live.failures.height == nludiv.evaluate(SYNONYM, saved).failures.height == failures


def test_markup_is_spans_alone():
    assert nludiv.evaluate(SYNONYM, [{"annotated": "by [way : wire]", "intent": "pay"}]).irer == 0


def test_a_model_of_spans_alone_cannot_beat_a_baseline_that_must_resolve_them():
    span = {"entity": "way", "start": 3, "end": 7}
    model, baseline = (
        [{"text": "by wire", "intent": "pay", "slots": [one]}] for one in (span, span | {"value": "wire"})
    )
    with pytest.raises(nludiv.InputError, match="1 resolved values"):
        nludiv.evaluate(SYNONYM, model, baseline=baseline)
