"""Every command reads a file in the same way, and a log never fails its own tests."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import nludiv
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nludiv import InputError
from nludiv.review.session import Session

TEXTS = ["play some jazz", "wake me at six", "what is the time"]
CELLS = {
    "text": TEXTS,
    "intent": ["music", "alarm", "clock"],
    "slots": ["genre = jazz", "time = six", "what = time"],
    "confidence": [0.25, 0.5, 0.75],
}
NAMES = {
    "text": ["text", "Utterance", "user input", "query"],
    "intent": [
        "intent",
        "Label",
        "intent_name",
        "recognised_intent",
        "predictedNode",
        "y_pred",
        "NLU intent",
    ],
    "slots": ["slots", "Entities"],
    "confidence": ["confidence", "score", "intent_score", "Predicted Node Score"],
}
IDLE = {
    "frame": [12, 13, 14],
    "group": ["a", "b", "a"],
    "rating": [5, 1, 3],
    "predicted_language": ["en", "en", "de"],
    "previous_intent": ["clock", "music", "alarm"],
}


@st.composite
def tables(draw):
    """A log under any names in any order, the choices that it needs, and the column of each role."""
    roles = ["text", "intent", *draw(st.sets(st.sampled_from(["slots", "confidence"])))]
    names = {role: draw(st.sampled_from([*NAMES[role], f"Spalte {len(role)}"])) for role in roles}
    columns = {names[role]: CELLS[role] for role in roles}
    columns |= {name: IDLE[name] for name in draw(st.sets(st.sampled_from(sorted(IDLE))))}
    table = pl.DataFrame(columns).select(draw(st.permutations(sorted(columns))))
    return table, {role: name for role, name in names.items() if name.startswith("Spalte")}, names


def labels(table):
    return sorted(table.select("text", "intent", pl.col("slots").list.len()).rows())


@settings(max_examples=60)
@given(tables(), st.sampled_from(["csv", "jsonl", "parquet"]))
def test_every_command_resolves_a_table_to_the_same_roles(drawn, suffix):
    table, chosen, names = drawn
    right = sorted(zip(TEXTS, CELLS["intent"], [int("slots" in names)] * 3, strict=True))
    writers = {
        "csv": pl.DataFrame.write_csv,
        "jsonl": pl.DataFrame.write_ndjson,
        "parquet": pl.DataFrame.write_parquet,
    }
    with TemporaryDirectory() as folder:
        log, tests = Path(folder, f"log.{suffix}"), Path(folder, "tests.csv")
        writers[suffix](table, log)
        picks = nludiv.select(log, fraction=1, method="popularity", columns=chosen)
        assert picks.read["columns"] == {role: [name] for role, name in names.items()}
        assert labels(picks.tests) == labels(nludiv.read_utterances(log, columns=chosen)) == right
        assert nludiv.sample(log, size=3, columns=chosen).read["columns"] == picks.read["columns"]

        picks.write(tests)
        result = nludiv.evaluate(tests, log, checked=True, columns=chosen)
        assert result.summary["columns"]["predictions"] == {r: n for r, n in names.items() if r != "text"}
        assert (result.irer, result.summary.get("compared")) == (0, None)

        more = pl.concat([table, table[0].with_columns(pl.lit("stop").alias(names["text"]))])
        rest = nludiv.select(more, fraction=1, method="popularity", exclude=log, columns=chosen)
        assert rest.tests["text"].to_list() == ["stop"]

        tests.write_text("text,intent\nhi,greet\n")
        offered = Session(tests, {"columns": chosen}, log).act("open", {})["intents"]
        assert {*offered} == {*CELLS["intent"]}

    turns = table.with_columns(dialogue_id=pl.int_range(3), engagement_status=pl.lit("A"))
    turns = turns.rename({names["text"]: "user"}).rename({"Label": "class"}, strict=False)
    failed = nludiv.select_failures(turns, size=3, columns={r: n for r, n in chosen.items() if r != "text"})
    assert labels(failed.tests) == right


def test_an_unknown_word_for_a_prediction_is_a_stop_in_every_command():
    log = pl.DataFrame({"text": TEXTS, "predicted_skillset": CELLS["intent"]})
    tests = log.rename({"predicted_skillset": "intent"})
    for command in (nludiv.select, nludiv.sample, lambda log: nludiv.evaluate(tests, log)):
        with pytest.raises(InputError, match=r"'predicted_skillset' (may|could) hold the"):
            command(log)
    assert nludiv.read_utterances(log, columns={"intent": ""})["intent"].count() == 0


def test_a_score_that_is_a_rating_is_no_confidence(tmp_path):
    pl.DataFrame({"text": TEXTS, "intent": CELLS["intent"], "score": [5, 1, 3]}).write_csv(tmp_path / "a.csv")
    assert "confidence" not in nludiv.select(tmp_path / "a.csv", method="random").read["columns"]


def test_the_options_of_reading_reach_the_predictions(cli):
    content = "Export\n\nFrage;Ziel\nspiel Motörhead;play\nhalt;stop\n;;bad\n"
    Path("log.csv").write_bytes(content.encode("cp1252"))
    options = ["--encoding", "cp1252", "--column", "text=Frage", "--column", "intent=Ziel", "--skip-bad"]
    for tests in ("tests.jsonl", "tests.csv", "tests.yml", "tests.xlsx"):
        assert cli("select", "log.csv", "--fraction", 1, "--checked", "-o", tests, *options).status == 0
        assert cli("evaluate", tests, "log.csv", *options, "--json").json["intent_accuracy"] == 1
    assert (
        "no column is named 'Zil'"
        in cli("evaluate", tests, "log.csv", *options, "--column", "intent=Zil").err
    )


def test_a_column_of_messages_under_any_name_serves_every_command(cli):
    asked = {"role": "user", "content": "rain in Gent"}
    call = {"role": "assistant", "tool_calls": [{"name": "weather", "arguments": {"city": "Gent"}}]}
    Path("log.jsonl").write_text(json.dumps({"run": [asked, call], "label": "A"}))
    chosen = ["--column", "messages=run", "--json"]
    assert (
        cli("select", "log.jsonl", "--checked", "-o", "tests.csv", "--column", "intent=intent", *chosen).json[
            "tests"
        ]
        == 1
    )
    assert cli("evaluate", "tests.csv", "log.jsonl", "--column", "intent=intent", *chosen).json["irer"] == 0
    assert cli("engagement", "score", "log.jsonl", *chosen).json["dialogues"] == 1


def test_with_no_speaker_every_row_of_a_table_of_messages_is_read(cli):
    Path("log.csv").write_text("chat_id,speaker,text\na,user,hello\na,bot,Good day\n")
    assert cli("patterns", "log.csv", "--json").json["rows"] == 1
    assert cli("patterns", "log.csv", "--column", "speaker=", "--json").json["rows"] == 2


def test_a_log_that_answers_one_text_in_two_ways_passes_its_own_tests():
    log = [{"text": "Stop", "intent": intent} for intent in ("pause", "halt", "halt")]
    log += [{"text": "go", "intent": intent} for intent in ("start", "begin")]
    picks = nludiv.select(log, fraction=1, checked=True)
    assert nludiv.evaluate(picks, log).irer == 0
    with pytest.raises(InputError, match="the predictions disagree about 'Stop'"):
        nludiv.evaluate([{"text": "Stop", "intent": "halt"}], log)


@pytest.mark.parametrize("name", ["intent", "label"])
def test_a_table_of_turns_passes_the_tests_of_its_failures(name):
    turns = [("a", "Booked.", "confirm"), ("b", "Sorry, I did not understand.", "unknown")]
    log = [
        {"session_id": id, "query": "yes please book", "response": said, name: intent}
        for id, said, intent in turns
    ]
    log.append(log[0] | {"session_id": "c"})
    tests = nludiv.select_failures(log, size=1, checked=True, columns={"label": ""}).tests
    assert tests["intent"].to_list() == ["unknown"]
    assert (
        nludiv.evaluate(tests, log, columns={"label": ""} if name == "label" else None).summary[
            "intent_accuracy"
        ]
        == 1
    )


def test_no_shared_log_fails_its_own_tests_unmasked(shared):
    cases = [path for path in (shared / "cases").rglob("*.*") if path.suffix not in (".md", ".py")]
    corpora = [
        "utterances/slurp/asr_hermit_predictions.jsonl",
        "utterances/rasa-financial-demo",
        "utterances/massive",
    ]
    corpora += ["utterances/xsid", "calls/tau/airline.jsonl.gz", "calls/bfcl/120b-main.jsonl.gz"]
    evaluated = 0
    for log in [*sorted(cases), *(shared / "data" / name for name in corpora)]:
        try:
            picks = nludiv.select(log, fraction=1, method="popularity", mask=False)
        except InputError:
            continue
        # A table with true labels, alone or beside predicted ones, is no log of one model's answers.
        names = pl.Series([*picks.read["columns"].get("intent", []), *picks.tests.columns], dtype=pl.String)
        if picks.tests["intent"].count() and not names.str.contains("expected|golden|pred_label").any():
            assert nludiv.evaluate(picks, log, checked=True, mask=False).failures.is_empty(), log
            evaluated += 1
    assert evaluated > 60
