"""The shared cases of tool calls, BFCL's runs and tau-bench's dialogues."""

import gzip
import json

import nludiv
import polars as pl
import pytest
from nludiv import InputError
from servers import Reply, chat


def lines(path):
    with gzip.open(path) as file:
        return list(map(json.loads, file))


def every_test(log, **options):
    return nludiv.select(log, fraction=1, checked=True, method="random", **options).tests


@pytest.mark.parametrize(
    ("case", "failed"),
    [("right-answers", ["send"]), ("later-step", ["move_booking"]), ("wrong-answers", None)],
)
def test_the_cases_with_an_old_and_a_new_log(shared, case, failed):
    folder = shared / "cases" / "calls" / case
    tests = every_test(folder / "old.jsonl")
    failures = nludiv.evaluate(tests, folder / "new.jsonl").failures
    assert sorted(failures["intent"]) == (failed or sorted(tests["intent"]))


def test_the_other_cases(shared):
    folder = shared / "cases" / "calls"
    assert every_test(folder / "same-text-other-tools/log.jsonl").height == 2
    yes = every_test(folder / "yes-to-three-questions/log.jsonl").filter(text="yes", step=1)
    assert sorted(yes["intent"]) == ["close_account", "freeze_card", "renew_plan"]
    other_key, failed = (
        [folder / case / f"{name}.jsonl" for name in ("tests", "pred")]
        for case in ("arguments-under-another-key", "failed-calls")
    )
    assert nludiv.evaluate(*other_key).irer == 1
    with pytest.raises(InputError, match="'hello', 'good morning'"):
        nludiv.evaluate(*failed)
    answered = nludiv.read_utterances(failed[0]).filter(pl.col("id").is_in(["0", "2"]))
    assert nludiv.evaluate(answered, failed[1]).failures["error"].to_list() == [
        "called pay, expected no call"
    ]


@pytest.mark.parametrize("run", ["120b-v0.10.2", "20b-harmony-fixes"])
def test_verdicts_on_bfcl_are_its_own_on_99_in_100(shared, run):
    folder = shared / "data" / "calls" / "bfcl"
    right = {row["session_id"]: row["right"][run] for row in lines(folder / "verdicts.jsonl.gz")}
    tests = every_test(folder / "reviewed.jsonl.gz")
    passed = nludiv.evaluate(tests, folder / f"{run}.jsonl.gz").results["error"].is_null()
    assert (passed != tests["dialogue_id"].replace_strict(right)).mean() <= 0.01


def test_tau_bench_is_replayed_as_it_was_logged(shared, serve):
    path = shared / "data" / "calls" / "tau" / "airline.jsonl.gz"
    assert sum(len(json.loads(cell)) for cell in nludiv.read_utterances(path)["calls"]) == 577
    answers = {
        json.dumps(row["messages"][:at], sort_keys=True): message
        for row in lines(path)
        for at, message in enumerate(row["messages"])
        if message["role"] == "assistant"
    }

    def answer(body):
        found = answers.get(json.dumps(body["messages"], sort_keys=True))
        return chat(**found) if found else Reply(400)

    result = nludiv.evaluate(every_test(path, mask=False), serve(answer).url + "/v1")
    assert (result.summary["tests"] > 900, result.summary["failures"]) == (True, 0)
    assert nludiv.evaluate(every_test(path), path).summary["failures"] == 0
