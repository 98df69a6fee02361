"""The risk of a step's answer, from its own request. Texts here are ASCII, and schemas have no references."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

Json = Any
CHANCES = {
    "inferred": 0.1,
    "no call": 0.25,
    "other choice": 0.3,
    "unrelated tool": 0.4,
    "invented number": 0.5,
    "invented word": 0.7,
    "broken schema": 0.8,
}
_TYPES: dict[str, Any] = {
    "string": str,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
}


def surprise(calls: Sequence[Json], tools: Sequence[Json], prompt: str, text: str) -> float:
    """For the answer to a request that has a system `prompt` and the user's `text`."""
    named, signs = {tool["name"]: tool for tool in tools}, set()
    if not calls and any(_shared_words(tool, text) >= 2 for tool in tools):
        signs.add("no call")
    for call in calls:
        tool = named.get(call["name"], {})
        if tools and not tool:
            signs.add("broken schema")
        if tool.get("description") and not _shared_words(tool, text):
            signs.add("unrelated tool")
        signs.update(
            _signs(
                call["arguments"], tool.get("parameters", {}), _pieces(prompt) | _pieces(text), _pieces(text)
            )
        )
    return -sum(math.log(1 - CHANCES[sign]) for sign in signs)


def _pieces(text: str) -> set[str]:
    runs = re.findall(r"[A-Z]+[a-z]*|[a-z]+|\d+", text)
    return {str(int(run)) if run.isdigit() else run.lower() for run in runs}


def _shared_words(tool: Json, text: str) -> int:
    words = _pieces(tool["name"]) | _pieces(tool.get("description", ""))
    stems = {word[:5] for word in words if len(word) >= 4 and word.isalpha()}
    return sum(any(piece.startswith(stem) for piece in _pieces(text)) for stem in stems)


def _signs(value: Json, schema: Json, held: set[str], said: set[str]) -> Iterator[str]:
    choices, properties = schema.get("enum", []), schema.get("properties", {})
    is_typed = isinstance(value, _TYPES.get(schema.get("type"), object))
    if value is None or ("default" in schema and repr(value) == repr(schema["default"])):
        return
    if (
        not is_typed
        or (isinstance(value, bool) and schema.get("type") == "number")
        or (choices and value not in choices)
    ):
        yield "broken schema"
    elif isinstance(value, dict):
        if {*schema.get("required", [])} - {*value} or (properties and {*value} - {*properties}):
            yield "broken schema"
        for key, member in value.items():
            yield from _signs(member, properties.get(key, {}), held, said)
    elif isinstance(value, list):
        for item in value:
            yield from _signs(item, schema.get("items", {}), held, said)
    elif isinstance(value, bool):
        yield "inferred"
    elif choices:
        named = [choice for choice in choices if _pieces(choice) <= said]
        yield from [] if value in named else ["other choice" if named else "inferred"]
    elif missing := _pieces(value if isinstance(value, str) else f"{value:g}") - held:
        is_short = isinstance(value, str) and all(len(piece) < 3 for piece in missing)
        is_prose = isinstance(value, str) and len(value.split()) > 15
        is_inferred = is_short or is_prose or missing <= _pieces(schema.get("description", ""))
        yield "inferred" if is_inferred else "invented word" if isinstance(value, str) else "invented number"
