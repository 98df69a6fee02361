"""A log that is given as the tests, with no review in between."""

import nludiv
import polars as pl
import pytest
from nludiv import InputError

PLAIN = pl.DataFrame({"text": ["play jazz", "halt", "go on"], "intent": ["play", "play", "stop"]})
LOG = PLAIN.with_columns(confidence=0.8)
NESTED = LOG.select("text", intent=pl.struct(name="intent", confidence="confidence"))
TRUE = pl.Series("intent", ["play", "stop", "play"])


@pytest.mark.parametrize("log", [LOG, NESTED, LOG.rename({"intent": "predicted_intent"})])
def test_a_model_cannot_pass_on_its_own_log(log):
    for predictions in (log, log.clone(), PLAIN, lambda texts: PLAIN["intent"].to_list()):
        with pytest.raises(InputError, match=r"no test is checked|their own predictions|no labels"):
            nludiv.evaluate(log, predictions).missed(intent_accuracy=0.9)


def test_a_better_model_changes_the_log_and_breaks_nothing():
    result = nludiv.evaluate(LOG, PLAIN.with_columns(TRUE), baseline=LOG)
    assert (result.unchecked, result.summary["changed"], result.summary["broken"]) == (3, 2, None)


def test_a_column_that_is_compared_with_itself_passes_no_gate():
    with pytest.raises(InputError, match="their own predictions"):
        nludiv.evaluate(PLAIN, PLAIN, checked=True).missed(intent_accuracy=0.9)


def test_labels_that_people_stand_behind_count_beside_a_confidence():
    assert nludiv.evaluate(LOG.with_columns(TRUE), LOG).intent_accuracy == pytest.approx(1 / 3)
    assert nludiv.evaluate(LOG, PLAIN, checked=True).missed(intent_accuracy=1) == []
    of_the_first_release = LOG.with_columns(frame="text", group=pl.lit("tail"))
    for tests in (of_the_first_release, LOG.rename({"intent": "gt"}), LOG.with_columns(prediction="intent")):
        assert nludiv.evaluate(tests, PLAIN).missed(intent_accuracy=1) == []


@pytest.mark.parametrize("name", ["corrected_intent", "Manual Label", "annotatedIntent"])
def test_corrections_in_a_column_of_their_own_are_not_passed_over(name):
    tests = PLAIN.with_columns(TRUE.alias(name))
    with pytest.raises(InputError, match=f"'intent', '{name}' could each hold the true"):
        nludiv.evaluate(tests, PLAIN)
    for result in (
        nludiv.evaluate(tests, PLAIN, columns={"intent": name}),
        nludiv.evaluate(tests.rename({"intent": "predicted_intent"})),
    ):
        assert result.intent_accuracy == pytest.approx(1 / 3)


def test_a_reviewers_new_column_of_corrections_is_not_passed_over():
    picks = nludiv.select(LOG, fraction=1).tests.with_columns(review=pl.lit("ok"), corrected_intent=TRUE)
    with pytest.raises(InputError, match="could each hold the true"):
        nludiv.evaluate(picks, LOG)


@pytest.mark.parametrize("name", ["predicted_intent", "Detected Intent", "prediction"])
def test_a_logs_only_intents_are_its_predictions_and_stay_guesses(name, tmp_path):
    log = LOG.rename({"intent": name})
    picks = nludiv.select(log, fraction=1)
    assert picks.tests.equals(nludiv.select(LOG, fraction=1).tests)
    assert nludiv.evaluate(picks, log).unchecked == 3
    nludiv.write_tests(log, tmp_path / "copy.csv")
    assert name in pl.read_csv(tmp_path / "copy.csv")
    assert nludiv.read_utterances(log.with_columns(TRUE))["intent"].equals(TRUE)
    assert nludiv.read_utterances(log.with_columns(y_true=TRUE))["intent"].equals(TRUE)
