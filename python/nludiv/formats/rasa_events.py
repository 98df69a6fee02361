"""Rasa's trackers, its brokers' streams of events, and exports of its SQL and Redis stores."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from nludiv.formats.messages import ASIDE, ASSISTANT, RESTART, USER, spread
from nludiv.tables import cells
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import spelled_as

_SCHEMA = {
    "_row": pl.UInt32,
    "_kind": pl.UInt8,
    "_time": pl.String,
    "_event": pl.String,
    "_text": pl.String,
    "_tool_error": pl.Boolean,
    "_handed_over": pl.Boolean,
    "fallback": pl.Boolean,
    "payload": pl.String,
    "intent": pl.String,
    "confidence": pl.Float64,
    "slots": pl.String,
}
_READ = ("event", "timestamp", "text", "parse_data", "message_id", "metadata", "name", "flow_id")
_OWN = {
    *(*_READ, "events", "data", "value", "policy", "action_text", "hide_rule_turn", "entities"),
    *("use_text_for_featurization", "id", "type_name", "intent_name", "action_name", "paused"),
    *("latest_message", "latest_event_time", "followup_action", "latest_input_channel", "active_loop"),
    *("latest_action", "latest_action_name"),
}
_OF_OTHERS = {"user", "speaker", "role", "messages"}

_SIGNALS = ("/restart", "/session_start", "/session_end", "/silence_timeout", "/vaig_event_", "EXTERNAL: ")
"""How the messages start that a channel or a program sends in the user's name."""
_MARKS = {
    ("action", "action_default_fallback"): "fallback",
    # This action runs once more when the user has been understood, so only the start of its loop counts.
    ("active_loop", "action_two_stage_fallback"): "fallback",
    ("flow_started", "pattern_cannot_handle"): "fallback",
    ("flow_started", "pattern_internal_error"): "_tool_error",
    ("flow_started", "pattern_human_handoff"): "_handed_over",
}
"""The events, by type and name, that say something about their turn."""


class _BadRecordError(Exception):
    """One row of a sheet holds no events."""


def recognised(sheet: Sheet) -> Sheet | None:
    """A sheet of trackers or events under Rasa's own column names, which databases may export in capitals."""
    spelled = spelled_as((*_OWN, *_OF_OTHERS, "sender_id"), sheet.cells.columns)
    if spelled.keys() == {"events", "name"} and _holds_events(sheet.cells[spelled["events"]]):
        # So the Redis store calls the sender.
        spelled["sender_id"] = spelled.pop("name")
    is_keyed = "sender_id" in spelled and (spelled.keys() & {"events", "event"} or _has_data(sheet, spelled))
    if spelled.keys() & _OF_OTHERS or not (is_keyed or sheet.cells.columns == [spelled.get("events")]):
        return None
    renamed = {name: own for own, name in spelled.items() if own not in sheet.cells}
    kinds = {renamed.get(name, name): kind for name, kind in sheet.kinds.items()}
    return replace(sheet, cells=sheet.cells.rename(renamed), kinds=kinds)


def _has_data(sheet: Sheet, spelled: dict[str, str]) -> bool:
    """Whether the column `data` holds events, as in the tables of the SQL store and the SQL broker."""
    if "data" not in spelled or "type_name" in spelled:
        return "data" in spelled
    return _holds_events(sheet.cells[spelled["data"]])


def _holds_events(column: pl.Series) -> bool:
    return cells.as_text(column.head(20)).str.contains(r'"event"\s*:').any()


def read(sheet: Sheet) -> Sheet:
    """The messages among the events. A rewound turn stays, since it is the failure that is measured."""
    table, found, causes = sheet.cells, list[dict[str, Any]](), []
    is_tracker = "events" in table
    if "event" in table and not is_tracker:
        records = table.select(name for name in _READ if name in table).to_dicts()
    else:
        records = table["events" if is_tracker else "data"].to_list()
    for row, record in enumerate(records):
        try:
            events = _objects(record if is_tracker else [_decoded(record)], "events")
            found += [message | {"_row": row} for event in events if (message := _message(event))]
        except _BadRecordError as error:
            causes.append((row, str(error)))
    columns = {name: [message.get(name) for message in found] for name in _SCHEMA}
    return spread(sheet, pl.DataFrame(columns, _SCHEMA), causes, _OWN)


def _decoded(cell: Any) -> Any:
    """A nested value, which a text file gives as JSON."""
    try:
        return json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        raise _BadRecordError(f"expected JSON, not {cell[:40]!r}") from None


def _objects(cell: Any, name: str) -> list[dict[str, Any]]:
    items = _decoded(cell)
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise _BadRecordError(f"{name} must be a list of objects")
    return items


def _object(value: Any, name: str) -> dict[str, Any]:
    value = _decoded(value) or {}
    if not isinstance(value, dict):
        raise _BadRecordError(f"{name} must be an object")
    return value


def _text(value: Any) -> str | None:
    """Any JSON value as a cell. Half of a surrogate pair, which no table holds, becomes a question mark."""
    if value is None:
        return None
    cell = (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, dict | list) else str(value)
    )
    return cell if cell.isascii() else cell.encode(errors="replace").decode()


def _message(event: dict[str, Any]) -> dict[str, Any] | None:
    if not isinstance(event.get("event"), str):
        raise _BadRecordError('an event must name its type under the key "event"')
    name, said, time = event["event"].strip().lower(), _text(event.get("text")), _text(event.get("timestamp"))
    message: dict[str, Any]
    if name == "user":
        message = _request(event, said or "")
    elif name == "bot":
        message = {"_kind": ASSISTANT, "_text": said or "[attachment]"}
    elif name in ("session_started", "restart"):
        message = {"_kind": RESTART}
    elif mark := _MARKS.get((name, str(event.get("flow_id") or event.get("name")))):
        message = {"_kind": ASSISTANT, mark: True}
    else:
        return None
    # The two-stage fallback logs the message that it accepts again, later but with the same id.
    identity = (name == "user" and event.get("message_id")) or time
    return message | {"_time": time, "_event": _text(f"{name} {identity} {said}") if identity else None}


def _request(event: dict[str, Any], said: str) -> dict[str, Any]:
    """A user's message, with the model's best guess at it."""
    parse = _object(event.get("parse_data"), "parse_data")
    intent = _object(parse.get("intent"), "intent")
    if is_fallback := intent.get("name") == "nlu_fallback":
        ranking = _objects(parse.get("intent_ranking") or [], "intent_ranking")
        intent = next((guess for guess in ranking if guess.get("name") != "nlu_fallback"), intent)
    confidence = intent.get("confidence")
    is_signal = said.startswith(_SIGNALS) or _object(event.get("metadata"), "metadata").get("is_external")
    return {
        "_kind": ASIDE if is_signal else USER,
        "payload" if said.startswith("/") else "_text": said,
        # With that button a user turns down the two-stage fallback's guess.
        "fallback": is_fallback or said == "/out_of_scope" or None,
        "intent": _text(intent.get("full_retrieval_intent_name") or intent.get("name")),
        "confidence": float(confidence)
        if isinstance(confidence, float | int) and 0 <= confidence <= 1
        else None,
        "slots": _text(list(_slots(_objects(parse.get("entities") or [], "entities"), said))),
    }


def _slots(entities: list[dict[str, Any]], said: str) -> Iterator[dict[str, Any]]:
    # Spans count from the start of the text as it is kept, without outer white space.
    shift, seen = len(said) - len(said.lstrip()), set()
    for entity in entities:
        name, start, end = _text(entity.get("entity")), entity.get("start"), entity.get("end")
        if isinstance(start, int) and isinstance(end, int) and shift <= start < end <= len(said.rstrip()):
            # Two extractors often find the same entity.
            if (name, start, end) not in seen:
                yield {"name": name, "value": said[start:end], "start": start - shift, "end": end - shift}
            seen.add((name, start, end))
        else:
            yield {"name": name, "value": _text(entity.get("value"))}
