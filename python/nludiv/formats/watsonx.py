"""watsonx Assistant's workspaces and skills. Its logs are in `platforms.py`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import Fault, Sheet


def _keys(file: File) -> tuple[str, ...] | None:
    """What leads to the intents. A skill's file has its workspace under a key."""
    for keys in (("intents",), ("workspace", "intents")):
        intents = file.document.at(*keys)
        if isinstance(intents, list) and any(
            isinstance(one, dict) and {"intent", "examples"} <= one.keys() for one in intents
        ):
            return keys
    return None


def _read(file: File) -> Iterator[Sheet]:
    keys = _keys(file) or ()
    found = [
        (line, record)
        for intent, line in zip(*file.document.items(*keys), strict=True)
        for record in _records(intent, line)
    ]
    irrelevant = file.document.at(*keys[:-1], "counterexamples")
    for sheet in sheets_of(file.name, [record for _, record in found], [line for line, _ in found]):
        yield replace(
            sheet, left_out={"counterexamples": len(irrelevant) if isinstance(irrelevant, list) else 0}
        )


def _records(intent: Any, line: int) -> list[dict[str, Any] | Fault]:
    try:
        return [
            {"text": example["text"], "intent": intent["intent"], "slots": example.get("mentions") or []}
            for example in intent.get("examples") or []
        ]
    except (KeyError, TypeError, AttributeError):
        cause = 'an intent must look like {"intent": ..., "examples": [{"text": ...}, ...]}'
        return [Fault(line, cause, str(intent))]


FORMAT = Format("watsonx workspace", test=lambda file: bool(_keys(file)), read=_read, subject="utterances")
