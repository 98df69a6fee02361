"""Writing slots into their text. Slots that overlap or have no span are left out, so read the result back."""

import json
import re
from collections.abc import Callable
from itertools import groupby, zip_longest
from typing import Any

Slot = dict[str, Any]


def _mark(text: str, slots: list[Slot], write: Callable[[str, list[Slot]], str]) -> str:
    pieces, done = [], 0
    for (start, end), together in groupby(slots, lambda slot: (slot["start"], slot["end"])):
        if start is not None and start >= done:
            pieces += [text[done:start], write(text[start:end], list(together))]
            done = end
    return "".join(pieces) + text[done:]


def brackets(text: str, slots: list[Slot]) -> str:
    """`play [song : Help]`."""
    return _mark(text, slots, lambda surface, together: f"[{together[0]['name']} : {surface}]")


def rasa(row: dict[str, Any]) -> str:
    """`play [Help](song)`, or a JSON form where that cannot say it all."""
    roles = (row.get("slot_roles") or "").split(";")
    roles = roles if len(roles) == len(row["slots"]) else []
    slots = [
        {**slot, "role": role or ""} for slot, role in zip_longest(row["slots"], roles[: len(row["slots"])])
    ]
    return _mark(row["text"], slots, _rasa_entity)


def _rasa_entity(surface: str, together: list[Slot]) -> str:
    labels = []
    for slot in together:
        role, _, group = slot["role"].partition("/")
        label = {
            "entity": slot["name"],
            "role": role,
            "group": group,
            "value": slot["value"] if slot["value"] != surface else "",
        }
        labels.append({key: value for key, value in label.items() if value})
    if len(labels) == 1 and len(labels[0]) == 1 and re.fullmatch(r"[A-Za-z][\w./-]*", labels[0]["entity"]):
        return f"[{surface}]({labels[0]['entity']})"
    return f"[{surface}]" + json.dumps(labels if len(labels) > 1 else labels[0], ensure_ascii=False)
