"""Snips JSON: the benchmark's `{intent: [...]}`, and datasets, which keep theirs under `intents`."""

from collections.abc import Iterator
from typing import Any

from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables.documents import Document
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import Fault, Sheet


def _places(document: Document) -> dict[str, tuple[str, ...]]:
    """The keys that lead to each intent's list of utterances."""
    places: dict[str, tuple[str, ...]]
    if isinstance(intents := document.at("intents"), dict):
        places = {intent: ("intents", intent, "utterances") for intent in intents}
    else:
        places = {intent: (intent,) for intent in document.value} if isinstance(document.value, dict) else {}
    return {intent: keys for intent, keys in places.items() if isinstance(document.at(*keys), list)}


def _test(file: File) -> bool:
    firsts = [item for keys in _places(file.document).values() for item in file.document.at(*keys)[:1]]
    return any(isinstance(item, dict) and isinstance(item.get("data"), list) for item in firsts)


def _read(file: File) -> Iterator[Sheet]:
    document, places = file.document, _places(file.document)
    records, lines = [], []
    for intent, (items, starts) in zip(places, document.arrays(list(places.values())), strict=True):
        records += [_record(intent, item, line) for item, line in zip(items, starts, strict=True)]
        lines += starts
    return sheets_of(document.name, records, lines)


def _record(intent: str, item: Any, line: int) -> dict[str, Any] | Fault:
    text, slots = "", []
    try:
        for part in item["data"]:
            start, text = len(text), text + part["text"]
            if name := part.get("slot_name") or part.get("entity"):
                slots.append({"name": name, "start": start, "end": len(text)})
    except (KeyError, TypeError):
        return Fault(line, 'a Snips utterance is {"data": [{"text": ...}, ...]}', str(item))
    return {"text": text, "intent": intent, "slots": slots}


FORMAT = Format("snips", test=_test, read=_read, subject="utterances")
