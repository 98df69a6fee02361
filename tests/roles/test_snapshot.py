"""What every stored fixture and every shared case resolves to, for each purpose that a file is read for.

A change to the readers must leave `snapshot.json` as it is, or change it on purpose. To write it again, run
this test with NLUDIV_WRITE_SNAPSHOT=1, and read the difference before you commit it.
"""

import hashlib
import json
import os
from pathlib import Path

import nludiv
import pytest

TESTS = Path(__file__).parent.parent
SNAPSHOT = Path(__file__).with_name("snapshot.json")
LOG = [{"text": "a request that no file has", "intent": "other"}]


def digest(table):
    rows = json.dumps(table.select(sorted(table.columns)).to_dicts(), default=str)
    return f"{table.height} rows, {hashlib.sha256(rows.encode()).hexdigest()[:8]}"


def as_log(path):
    result = nludiv.select(path, method="popularity", fraction=1, mask=False)
    roles = ", ".join(f"{role}={'|'.join(names)}" for role, names in sorted(result.read["columns"].items()))
    return f"{digest(nludiv.read_utterances(path))}; {roles}"


def as_kept_tests(path):
    return digest(nludiv.select(LOG, keep=path, method="popularity", fraction=1, mask=False).tests)


def as_predictions(path):
    tests = [{"text": text, "intent": "other"} for text in nludiv.read_utterances(path)["text"] if text]
    results = nludiv.evaluate(tests, path, intent_only=True, mask=False).results
    return digest(results.select("text", "predicted_intent", "confidence"))


def as_tests_and_predictions(path):
    result = nludiv.evaluate(path, mask=False)
    # The explanation is wording, and says nothing more about how the file was read.
    rows = result.results.drop("explanation")
    return f"{digest(rows)}; {json.dumps(result.summary['columns'], sort_keys=True)}"


def as_turns(path):
    return digest(nludiv.engagement.read_dialogues(path))


def resolved(path):
    """The result of each reading that does not stop."""
    found = {}
    for read in (as_log, as_kept_tests, as_predictions, as_tests_and_predictions, as_turns):
        try:
            found[read.__name__.removeprefix("as_")] = read(path)
        except nludiv.InputError:
            continue
    return found


def check(section, folder, paths, monkeypatch):
    monkeypatch.chdir(folder)
    found = {name: resolved(name) for name in sorted(path.relative_to(folder).as_posix() for path in paths)}
    stored = json.loads(SNAPSHOT.read_text())
    if os.environ.get("NLUDIV_WRITE_SNAPSHOT"):
        SNAPSHOT.write_text(json.dumps(stored | {section: found}, indent=1) + "\n")
        pytest.skip("the snapshot was written again")
    # The shared cases may gain files that this snapshot has not seen.
    assert {name: found.get(name) for name in stored[section]} == stored[section]


def test_the_stored_fixtures_resolve_as_before(monkeypatch):
    paths = [path for path in TESTS.glob("*/fixtures/*") if path.suffix not in (".bin", ".model")]
    check("fixtures", TESTS, paths, monkeypatch)


def test_the_shared_cases_resolve_as_before(shared, monkeypatch):
    paths = [path for path in (shared / "cases").rglob("*.*") if path.suffix not in (".md", ".py")]
    check("cases", shared / "cases", paths, monkeypatch)
