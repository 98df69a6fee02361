"""Masked tests still match the raw logs, predictions and tests that they came from."""

import nludiv
import polars as pl
import pytest

PHONES = ["415-867-5309", "212-664-7665", "617-253-1000"]
LOG = [
    *({"annotated": f"call [number : {phone}] now", "intent": "call"} for phone in PHONES),
    {"annotated": "write to [to : ann.lee@acme.org] on [day : Monday]", "intent": "mail"},
    {"annotated": "text [contact : Ann Lee] hello", "intent": "text"},
    {"annotated": "text [contact : Bo] hello", "intent": "text"},
    {"annotated": "stop", "intent": "stop"},
]


def select(log=LOG, **options):
    return nludiv.select(log, fraction=1, method="random", checked=True, **options)


def test_rows_that_differ_in_an_identifier_become_one_test_whose_id_does_not_depend_on_it():
    result = select()
    call = result.tests.filter(intent="call")
    assert call["text", "count", "frame"].rows() == [("call 202-555-0100 now", 3, "call <number> now")]
    assert call["id"].equals(select(LOG[1:2]).tests["id"])
    assert result.summary["masked"] == {"email": 1, "phone": 3}
    assert select(mask=False).tests.filter(intent="call").height == 3


def test_the_summary_names_the_carried_columns_and_a_dropped_one_is_gone(cli):
    pl.DataFrame(LOG).with_columns(who=pl.lit("ann@acme.org"), Name=pl.lit("Ann")).write_csv("log.csv")
    run = cli("select", "log.csv", "--method", "random", "--drop-column", "name", "-o", "tests.csv")
    assert "carried columns  who\n" in run.out
    assert "masked           email 5, phone 3\n" in run.out
    assert "Name" not in pl.read_csv("tests.csv")


@pytest.mark.parametrize("flag", ["--drop-column", "--mask-slot", "--unmasked-column"])
def test_a_mistyped_name_stops_the_run_before_anything_is_written(cli, flag, tmp_path):
    pl.DataFrame(LOG).write_csv("log.csv")
    run = cli("select", "log.csv", "--method", "random", flag, "contcat", "-o", "tests.csv")
    assert (run.status, f"{flag}: " in run.err, "'contcat'" in run.err) == (2, True, True)
    assert not (tmp_path / "tests.csv").exists()


@pytest.mark.parametrize("options", [{}, {"mask_slots": ["contact"]}])
def test_a_raw_row_excludes_its_masked_test(options):
    tests = select(exclude=[LOG[0], LOG[4], LOG[5]], **options).tests
    assert sorted(tests["intent"]) == ["mail", "stop"]


def test_tests_that_were_stored_unmasked_stay_as_they_are_and_are_not_picked_again(caplog):
    stored = select(LOG[:1], mask=False).tests
    result = select(keep=stored)
    call = result.tests.filter(intent="call")
    assert call["id", "text", "count"].rows() == [(stored["id"][0], f"call {PHONES[0]} now", 3)]
    assert "kept tests that hold personal data, and stay as they are: 1" in caplog.text
    assert PHONES[0] not in result._html()
    assert select(keep=select().tests).summary["added"] == 0


@pytest.mark.parametrize("options", [{}, {"mask_slots": ["contact"]}])
def test_raw_predictions_are_right_for_masked_tests(options):
    result = nludiv.evaluate(select(**options).tests, LOG)
    assert (result.intent_accuracy, result.ser) == (1, 0)


def test_of_differing_predictions_for_the_rows_behind_one_test_the_commonest_counts():
    wrong = [row | {"intent": "dial"} for row in LOG]
    for predictions, accuracy in ((wrong[:1] + LOG[1:], 1), (wrong[:2] + LOG[2:], 0.8)):
        for order in (predictions, predictions[::-1]):
            assert nludiv.evaluate(select().tests, order).intent_accuracy == accuracy


@pytest.mark.parametrize("id", ["row-{}", "1415867530{}", "user{}@acme.org"])
def test_predictions_with_raw_ids_and_no_text_find_their_tests(id):
    log = [row | {"id": id.format(at)} for at, row in enumerate(LOG)]
    tests = select(log).tests
    assert tests["source_id"].n_unique() == tests.height
    assert tests["source_id"].str.starts_with("masked-").all() == (id != "row-{}")
    predictions = nludiv.read_utterances(log).select("id", "intent", "slots")
    result = nludiv.evaluate(tests, predictions)
    assert (result.intent_accuracy, result.ser) == (1, 0)


def test_with_another_key_the_tests_are_found_by_their_text(monkeypatch):
    log = [row | {"id": f"user{at}@acme.org" if at else "first"} for at, row in enumerate(LOG)]
    tests = select(log).tests
    monkeypatch.setenv("NLUDIV_MASK_KEY", "another machine")
    assert nludiv.evaluate(tests, log).intent_accuracy == 1


def test_unmasked_tests_are_compared_as_they_are_and_shown_masked():
    tests = [{"text": f"from [a : {PHONES[0]}] to [b : {PHONES[1]}]", "intent": "move"}]
    swapped = [{"text": f"from [b : {PHONES[0]}] to [a : 212-664]-7665", "intent": "move"}]
    result = nludiv.evaluate(tests, swapped)
    assert result.irer == 1
    assert result.failures["text"].to_list() == ["from 202-555-0100 to 202-555-0101"]
    assert result.failures["id"].equals(select(tests).tests["id"])
    for table in (result.failures, result.results, result.by_pattern):
        assert "664" not in table.drop("id", strict=False).write_json()
    assert PHONES[0] in nludiv.evaluate(tests, swapped, mask=False).failures["text"][0]


def test_a_report_has_no_text_of_a_row_that_was_not_picked(example_log):
    result = nludiv.select(example_log, size=60, method="random")
    unpicked = {text for _, _, others in result.samples for text in others if len(text) > 25}
    shown = "\n".join([*result.tests["text"], *result.conflicts["text"]])
    page = result._html()
    assert len(unpicked) > 100
    assert [text for text in unpicked if text in page and text not in shown] == []


def test_a_named_slot_leaves_the_reply_and_the_context_of_its_turn():
    slots = [{"name": "contact", "value": "Ann Lee"}]
    turns = [
        {"dialogue_id": "a", "user": "find Ann Lee", "system": "Sorry, I didn't understand.", "slots": slots},
        {"dialogue_id": "a", "user": "call Ann Lee", "system": "I can't call Ann Lee.", "slots": slots},
    ]
    for pick in (nludiv.select, nludiv.select_failures):
        log = [turn | {"label": label} for turn, label in zip(turns, "RA", strict=True)]
        tests = pick(log, size=2, method="random", mask_slots=["contact"]).tests
        assert "find Alex Example" in tests["context"].drop_nulls()[0]
        assert "Ann" not in tests.write_json()


def test_likely_typos_name_no_identifier(caplog):
    tests = [{"text": "a", "intent": "ann.lee@acme.orgg"}, {"text": "b", "intent": "stpo"}]
    predictions = [{"text": "a", "intent": "ann.lee@acme.org"}, {"text": "b", "intent": "stop"}]
    assert nludiv.evaluate(tests, predictions).summary["likely_typos"] == {"stpo": "stop"}
    assert "acme" not in caplog.text


def test_a_test_has_one_mapping_for_all_its_columns():
    row = {"text": "mail jo@acme.org for Ann", "intent": "mail", "cc": ["al@acme.org", "jo@acme.org"]}
    tests = select(
        [row | {"who": {"first_name": "Ann"}, "audio": "calls/4158675309.wav"}], unmasked_columns="audio"
    ).tests
    assert tests["text", "frame", "cc", "who", "audio"].row(0) == (
        "mail name@example.com for Robin",
        "mail name @ example.com for robin",
        ["name2@example.com", "name@example.com"],
        {"first_name": "Robin"},
        "calls/4158675309.wav",
    )
    assert nludiv.evaluate(tests, [row]).intent_accuracy == 1


def test_an_error_in_python_quotes_masked_text():
    with pytest.raises(nludiv.InputError, match="202-555-0100") as caught:
        nludiv.evaluate(
            [{"text": f"call {PHONES[0]}", "intent": "call"}], [{"text": "stop", "intent": "stop"}]
        )
    assert "867" not in f"{caught.value} {caught.value!r}"


def test_a_column_with_a_personal_name_masks_the_patterns_too():
    row = {"text": "it is Ann Lee", "intent": "greet", "full_name": "Ann Lee", "meta": {"jo@acme.org": 1}}
    row |= dict.fromkeys("abcdefghijklmnopqrstuvwxyz", "wide")
    assert nludiv.extract_patterns([row], min_count=1)["example"].to_list() == ["it is Alex Example"]
    assert select([row]).tests["meta"].to_list() == [{"name@example.com": 1}]
