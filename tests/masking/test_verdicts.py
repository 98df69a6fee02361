"""Masking changes no verdict: a test passes or fails as it would unmasked, or else it is undecided."""

import gzip
import json
import re
import runpy
from pathlib import Path

import nludiv
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from made_calls import assistant, call, result, user
from nludiv.masking import Masking

FIXTURES = Path(__file__).with_name("fixtures")
VALUES = {
    "order": ["48213377", "59102846", "90000001", "7731905"],
    "to": [
        "jo@acme.org",
        "Jo@acme.org",
        "al@acme.org",
        "name@example.com",
        "415-867-5309",
        "+44 20 7946 1234",
    ],
    "card": ["5105 1051 0510 5100", "4111111111111111", "card_4471923", "AB123456C"],
    "ref": [
        "3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b",
        "7f3a9c2e51b84d06",
        "83.12.200.7",
        "https://a.io/?v=k3Rt8pLm",
    ],
    "password": ["Tr0ub4dor!", "swordfish", "Swordfish"],
    "pin": ["4821", "7731", "9001"],
    "first_name": ["Mia", "Noah", "Li"],
    "address": ["12 Elm Road", "7 Oak Lane"],
    "dob": ["1990-04-05", "1985-12-01"],
    "amount": ["2450750", "1234567"],
}
NO_SHRINKING = [Phase.generate]
"""Shrinking eight dialogues takes minutes."""
named_values = st.sampled_from([(name, value) for name, values in VALUES.items() for value in values])


@st.composite
def situations(draw):
    """What a user said and a tool found, an argument's name, its right value, and a model's value."""
    said, found = (draw(st.lists(named_values, max_size=4)) for _ in range(2))
    name, right = draw(st.sampled_from(said + found) | named_values if said + found else named_values)
    alike = st.sampled_from([right, *VALUES[name], *(value for _, value in said + found)])
    return said, found, name, right, draw(alike)


def log(drawn, side):
    rows = []
    for at, (said, found, name, *values) in enumerate(drawn):
        messages = [
            user(" | ".join([f"case {'abcdefgh'[at]}", *(value for _, value in said)])),
            assistant(call("find")),
            result(json.dumps([{name: value} for name, value in found])),
            assistant(call("act", **{name: values[side]})),
        ]
        rows.append({"id": f"d{at}", "messages": messages})
    return rows


def every_test(source, **options):
    return nludiv.select(source, fraction=1, method="random", checked=True, **options).tests


def verdicts(tests, predictions):
    """For each step, whether it passed, or None if it is undecided."""
    results = nludiv.evaluate(tests, predictions).results
    is_open = results.get_column("is_undecided", default=pl.Series([False] * results.height))
    passed = results["error"].is_null().set(is_open, None)
    return dict(zip(tests["dialogue_id", "turn", "step"].rows(), passed, strict=True))


def differing(masked, raw):
    return [step for step, verdict in masked.items() if verdict not in (None, raw[step])]


@settings(max_examples=60, deadline=None, phases=NO_SHRINKING)
@given(st.lists(situations(), min_size=8, max_size=8))
def test_a_raw_log_gets_the_verdicts_that_it_would_get_unmasked(drawn):
    tests = every_test(log(drawn, 0))
    masked = verdicts(tests, log(drawn, 1))
    assert differing(masked, verdicts(every_test(log(drawn, 0), mask=False), log(drawn, 1))) == []
    for at, (said, found, _, right, _) in enumerate(drawn):
        if len(right) > 4 and right in [value for _, value in said + found]:
            assert masked[f"d{at}", 0, 2] is not None
    assert False not in verdicts(tests, log(drawn, 0)).values()
    own = tests.select("text", "slots", "request", "calls")
    assert Masking().table(own).equals(own)


@settings(max_examples=40, deadline=None, phases=NO_SHRINKING)
@given(st.lists(situations(), min_size=8, max_size=8), st.integers(0, 7))
def test_a_live_model_gets_the_verdicts_that_it_would_get_unmasked(drawn, place):
    def copy_one(texts, request):
        for text, whole in zip(texts, request, strict=True):
            if len(whole["messages"]) == 1:
                yield [call("find")]
                continue
            case, *said = text.split(" | ")
            found = [
                value for item in json.loads(whole["messages"][-1]["content"]) for value in item.values()
            ]
            seen = said + found or ["nothing"]
            yield [call("act", **{drawn["abcdefgh".index(case[-1])][2]: seen[place % len(seen)]})]

    masked, raw = (verdicts(every_test(log(drawn, 0), mask=mask), copy_one) for mask in (True, False))
    assert differing(masked, raw) == []


def test_a_model_that_copies_the_wrong_number_fails_in_production_too():
    def rows(is_wrong):
        for at in range(40):
            text = f"cancel {48213377 + at}, keep {59102846 + at}"
            order = (59102846 if is_wrong(at) else 48213377) + at
            yield {"id": f"d{at}", "messages": [user(text), assistant(call("cancel", order=str(order)))]}

    logged = list(rows(lambda at: at % 4 == 0))
    sample = nludiv.sample(logged).tests
    reviewed = sample.with_columns(
        calls=pl.lit(json.dumps([call("cancel", order="90000001")])), review=pl.lit("ok")
    )
    assert sorted(sample["count"]) == [10, 30]
    assert nludiv.evaluate(reviewed, logged).production.filter(rate="irer")["estimate"].item() == 0.25


def test_an_undecided_test_is_counted_and_shown_and_in_no_rate(cli, tmp_path):
    def rows(to, tool="mail"):
        return [
            {"id": "a", "messages": [user("mail me"), assistant(call(tool, to=to))]},
            {"id": "b", "messages": [user("stop"), assistant(call("stop"))]},
        ]

    tests = every_test(rows("jo@acme.org"))
    result = nludiv.evaluate(tests, rows("al@acme.org"))
    assert (result.undecided, result.irer, result.summary["checked"]) == (1, 0, 1)
    assert result.results.filter("is_undecided")["text"].to_list() == ["mail me"]
    result.write_junit(tmp_path / "j.xml")
    assert '<skipped message="undecided"/>' in (tmp_path / "j.xml").read_text()
    other_tool = nludiv.evaluate(tests, rows("jo@acme.org", "fax"))
    assert (other_tool.undecided, other_tool.irer) == (0, 0.5)


def test_with_more_values_than_are_known_as_made_up_the_verdict_stands():
    def rows(order):
        found = json.dumps([{"order": str(48200000 + 7 * at)} for at in range(1500)])
        said = [
            user("the last"),
            assistant(call("find")),
            result(found),
            assistant(call("act", order=str(order))),
        ]
        return [{"id": "d", "messages": said}]

    last = 48200000 + 7 * 1499
    tests = every_test(rows(last))
    assert [verdicts(tests, rows(order))["d", 0, 2] for order in (last, last - 7)] == [True, False]


def test_the_tests_of_release_0_2_still_match_their_log():
    result = nludiv.evaluate(FIXTURES / "tests-0.2.csv", FIXTURES / "log-0.2.csv")
    # That release gave two values one stand-in in these, so they cannot show which one an answer means.
    assert sorted(result.results.filter("is_undecided")["intent"]) == ["move", "text"]
    assert (result.summary["checked"], result.irer) == (7, 0)


def test_the_shared_cases(shared):
    folder = shared / "cases" / "masking"
    other = nludiv.evaluate(
        every_test(folder / "other-identifier/old.jsonl"), folder / "other-identifier/new.jsonl"
    )
    assert (sorted(other.failures["intent"]), other.undecided) == (["cancel", "pay"], 0)
    for name in ("own-log/log.jsonl", "derived-values/log.jsonl", "secrets.jsonl"):
        assert nludiv.evaluate(every_test(folder / name), folder / name).irer == 0
    predict = runpy.run_path(str(folder / "derived-values/model.py"))["predict"]
    derived = nludiv.evaluate(every_test(folder / "derived-values/log.jsonl"), predict)
    assert (derived.irer, derived.undecided) == (0, 0)

    secrets = every_test(folder / "secrets.jsonl").drop("id").write_ndjson()
    assert re.findall("Hunter|Correct9|4821|Tr0ub|acme|867|7731", secrets) == []
    for pick in (nludiv.select, nludiv.select_failures):
        assert (
            "Maria"
            not in pick(
                folder / "name-in-later-turn.jsonl", size=9, mask_slots=["contact"]
            ).tests.write_json()
        )
    assert every_test(folder / "times-and-amounts.jsonl").equals(
        every_test(folder / "times-and-amounts.jsonl", mask=False)
    )


@pytest.mark.parametrize(
    ("source", "run"),
    [("tau/airline", "tau/airline"), ("bfcl/reviewed", "bfcl/120b-main"), ("bfcl/reviewed", "bfcl/20b-main")],
)
def test_no_verdict_differs_on_real_logs(shared, source, run):
    source, run = (shared / "data" / "calls" / f"{name}.jsonl.gz" for name in (source, run))
    masked, raw = (verdicts(every_test(source, mask=mask), run) for mask in (True, False))
    both = {step: masked[step] for step in masked.keys() & raw.keys()}
    assert len(both) > 0.98 * len(raw)
    assert differing(both, raw) == []
    assert list(masked.values()).count(None) <= 0.01 * len(masked)


def test_nothing_personal_from_the_results_of_tau_bench_is_in_a_test(shared):
    log = shared / "data" / "calls" / "tau" / "airline.jsonl.gz"
    raw = gzip.decompress(log.read_bytes()).decode().replace('\\"', '"')
    personal = set(re.findall(r'"(?:email|address1|address2|dob)": ?"([^"]+)"', raw))
    assert len(personal) > 100
    for tests in (
        every_test(log),
        nludiv.sample(log).tests,
        nludiv.select_failures(log, method="random").tests,
    ):
        written = tests.write_ndjson()
        assert [value for value in personal if value in written] == []


def test_half_of_a_name_is_a_wrong_slot():
    log = [{"id": "a", "text": "I am [full_name : Zelda Quixley]", "intent": "greet"}]
    halved = [log[0] | {"text": "I am [full_name : Zelda] Quixley"}]
    assert [nludiv.evaluate(every_test(log), side).irer for side in (log, halved)] == [0, 1]


def test_a_live_model_that_gives_a_part_of_a_stand_in_is_undecided():
    log = [
        {"id": "a", "messages": [user("pay with 4012 8888 8888 1881"), assistant(call("pay", last4="1881"))]}
    ]
    result = nludiv.evaluate(
        every_test(log), lambda texts: [[call("pay", last4=text[-4:])] for text in texts]
    )
    assert (result.undecided, result.irer) == (1, None)


def test_steps_that_were_stored_unmasked_are_not_picked_again():
    log = [{"id": "a", "messages": [user("call 415-867-5309"), assistant(call("dial", to="4158675309"))]}]
    assert every_test(log, keep=every_test(log, mask=False)).height == 1
