"""What one of Rasa's events says, for an event that is well formed."""

from typing import Any

Json = dict[str, Any]

_SIGNALS = ("/restart", "/session_start", "/session_end", "/silence_timeout", "/vaig_event_", "EXTERNAL: ")
_MARKS = {
    ("action", "action_default_fallback"): "fallback",
    ("active_loop", "action_two_stage_fallback"): "fallback",
    ("flow_started", "pattern_cannot_handle"): "fallback",
    ("flow_started", "pattern_internal_error"): "tool_error",
    ("flow_started", "pattern_human_handoff"): "handed_over",
}


def message(event: Json) -> Json | None:
    """Its `kind` and what else it has, or None for an event that does not matter to a dialogue."""
    name, said = event["event"], event.get("text") or ""
    if name == "user":
        return _request(event.get("parse_data") or {}, said)
    if name == "bot":
        return {"kind": "assistant", "text": said or "[attachment]"}
    if name in ("session_started", "restart"):
        return {"kind": "restart"}
    mark = _MARKS.get((name, event.get("flow_id") or event.get("name") or ""))
    return {"kind": "assistant", mark: True} if mark else None


def _request(parse: Json, said: str) -> Json:
    intent = parse.get("intent") or {}
    is_fallback = intent.get("name") == "nlu_fallback"
    others = [guess for guess in parse.get("intent_ranking") or [] if guess["name"] != "nlu_fallback"]
    if is_fallback and others:
        intent = others[0]
    shift, slots = len(said) - len(said.lstrip()), []
    for entity in parse.get("entities") or []:
        name, start, end = entity["entity"], entity["start"], entity["end"]
        if not shift <= start < end <= len(said.rstrip()):
            slots.append({"name": name, "value": entity["value"]})
            continue
        slot = {"name": name, "value": said[start:end], "start": start - shift, "end": end - shift}
        if slot not in slots:
            slots.append(slot)
    found = {
        "kind": "aside" if said.startswith(_SIGNALS) else "user",
        "payload" if said.startswith("/") else "text": said or None,
        "fallback": is_fallback or said == "/out_of_scope" or None,
        "intent": intent.get("name"),
        "confidence": intent.get("confidence"),
        "slots": slots,
    }
    return {key: value for key, value in found.items() if value is not None}
