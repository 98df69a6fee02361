"""A test of tool calls under review: what the page shows of it, and the cells that a decision changes."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from nludiv.base.errors import InputError
from nludiv.formats.labels import calls_in, requests_in
from nludiv.review.editors.editor import Json, flat
from nludiv.review.surroundings import Message
from nludiv.tables import cells
from nludiv.testsets import states

_LONGEST_MESSAGE = 700
"""Longer messages are shortened in the main view. The `/` key shows the whole request."""


def _column(cell: object) -> pl.Series:
    return pl.Series([flat(cell) or None], dtype=pl.String)


def are_tested(row: pl.DataFrame) -> bool:
    """Whether a test is reviewed as tool calls. That includes a step where the model gave no answer."""
    if "calls" not in row:
        return False
    return not states.is_relabelled(row)[0] if row["calls"][0] else "step" in row and not row["intent"][0]


def _spelled(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def for_the_page(cell: object) -> list[dict[str, Any]]:
    """Calls with each argument as JSON text.

    If a call's arguments are not a JSON object, they are shown as one argument without a name.
    """
    found = []
    for call in json.loads(calls_in(_column(cell))["calls"][0] or "[]"):
        given = call["arguments"] if isinstance(call["arguments"], dict) else {None: call["arguments"]}
        arguments = [{"name": name, "json": _spelled(value)} for name, value in given.items()]
        found.append({"name": call["name"], "args": arguments, "free": call.get("free", [])})
    return found


def _messages(request: Mapping[str, Any]) -> list[Message]:
    shown: list[Message] = []
    tools: dict[str, str | None] = {}
    for message in request["messages"]:
        content, calls = message.get("content") or "", message.get("tool_calls", [])
        text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        tools |= {call["id"]: call["function"].get("name") for call in calls}
        lines = [text, *(f"{tools[call['id']]}({call['function']['arguments']})" for call in calls)]
        speaker = tools.get(message.get("tool_call_id")) or message["role"]
        shown.append({"speaker": speaker, "text": "\n".join(filter(None, lines))})
    return shown


def _tool(function: Mapping[str, Any]) -> dict[str, Any]:
    def part(of: object, key: str, kind: type) -> Any:
        """`of[key]` if it has the type `kind`, or else an empty value. A log's schemas may be invalid."""
        return of[key] if isinstance(of, dict) and isinstance(of.get(key), kind) else kind()

    schema = part(function, "parameters", dict)
    return {
        "name": function["name"],
        "description": part(function, "description", str),
        "schema": json.dumps(schema, indent=1, ensure_ascii=False),
        "types": {name: part(own, "type", str) for name, own in part(schema, "properties", dict).items()},
        "required": part(schema, "required", list),
    }


def view(test: Mapping[str, Any], before: list[Message]) -> dict[str, Any]:
    """What the page shows of a test's calls. If it has no request, the messages `before` it are shown."""
    request = json.loads(requests_in(_column(test.get("request")))["request"][0] or "null")
    messages = _messages(request) if request else [*before, {"speaker": "user", "text": test["text"]}]
    asked = max((at for at, message in enumerate(messages) if message["speaker"] == "user"), default=0)
    # The user's words, the question that they answer, and the last call with its result.
    near = {asked - 1, asked, *range(max(asked, len(messages) - 2), len(messages))}
    latest = [said for at, said in enumerate(messages) if at in near and said["speaker"] != "system"]
    return {
        "calls": for_the_page(test["calls"]),
        "has_failed": test["calls"] is None,
        "also_right": list(
            map(for_the_page, json.loads(cells.as_json(_column(test.get("also_right")))[0] or "[]"))
        ),
        "answer": for_the_page(test["_answer"]) if test.get("_answer") else None,
        "messages": messages,
        "latest": [said | {"text": _cut(said["text"])} for said in latest],
        "tools": [_tool(tool["function"]) for tool in (request or {}).get("tools", [])],
    }


def _cut(text: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} […] {text[-half:]}"


def decided(test: Mapping[str, Any], decision: Mapping[str, Any], column: str) -> dict[str, Json | None]:
    """The cells that a decision changes: the calls in their `column`, and any that are `also_right`."""
    others = decision.get("also_right")
    if not isinstance(others, list) or not all(isinstance(one, str) for one in [decision["calls"], *others]):
        raise InputError("a decision needs its calls as JSON")
    found = calls_in(pl.Series([decision["calls"], *others]))
    if found["calls"].has_nulls():
        raise InputError("a decision needs its calls as JSON")
    own, *others = found["calls"]
    shown, changed = view(test, []), dict[str, Json | None]()
    if for_the_page(own) != shown["calls"] or shown["has_failed"]:
        changed[column] = Json(own)
    if list(map(for_the_page, others)) != shown["also_right"]:
        changed["also_right"] = Json(f"[{','.join(others)}]") if others else None
    return changed
