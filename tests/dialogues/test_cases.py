"""The shared cases."""

import polars as pl
import pytest
from nludiv import InputError, engagement


@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        *[(f"dialogues/{name}", "FF") for name in ("backwards.csv", "same-time-reply-first.csv")],
        *[(f"dialogues/{name}", "RRF") for name in ("blank-date.csv", "midnight.csv", "rasa-two-stage.json")],
        *[(f"dialogues/{name}", "A") for name in ("private-note.csv", "rasa-calm-cannot-handle.json")],
        *[
            (f"dialogues/rasa-{name}", "F")
            for name in ("voice-signals.json", "sql-broker.csv", "redis-store.jsonl")
        ],
        *[
            (f"llm/{name}.jsonl", "F")
            for name in ("gemini-parts", "regenerated", "think-tag", "tool-result-as-user")
        ],
        *[(f"llm/openai-{name}", "F") for name in ("list-with-annotations.json", "responses-items.jsonl")],
        ("llm/openai-request-and-choices.jsonl", "FFF"),
        *[(f"llm/{name}", "FFFF") for name in ("sliding-window.jsonl", "json-in-csv-cells.csv")],
    ],
)
def test_statuses(shared, name, statuses):
    assert "".join(engagement.score(shared / "cases" / name).turns["status"]) == statuses


def test_a_handover(shared):
    turns = engagement.read_dialogues(shared / "cases/dialogues/handover.csv")
    assert turns.select("system", "handed_over").rows() == [("Transferring you to a colleague.", True)]


def test_rounded_ids(shared):
    with pytest.raises(InputError, match="a spreadsheet has rounded"):
        engagement.score(shared / "cases/dialogues/excel-rounded-ids.csv")


def test_a_clock_that_is_ahead(shared):
    path = shared / "cases/dialogues/clock-ahead.jsonl"
    updates = engagement.Watcher().follow(path.read_text().splitlines(keepends=True))
    watched = pl.concat(update.dialogues for update in updates)
    assert sorted(watched.rows()) == sorted(engagement.score(path).dialogues.rows())
