"""Whether tool calls are the right ones. Schemas here have no references."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import permutations
from typing import Any

Json = Any
_ABSENT = object()


def equal_calls(
    expected: Sequence[Json], given: Sequence[Json], schemas: Mapping[str, Json], said: Iterable[str]
) -> bool:
    """Whether two lists of calls can be paired one to one. `said` has the user's messages."""
    said = list(said)

    def are_equal(right: Json, own: Json) -> bool:
        schema, free = schemas.get(right["name"], {}), right.get("free", [])
        return right["name"] == own["name"] and _equal(
            right["arguments"], own["arguments"], schema, free, said
        )

    return len(expected) == len(given) and any(
        all(map(are_equal, expected, order)) for order in permutations(given)
    )


def _equal(right: Json, own: Json, schema: Json, free: Sequence[str], said: list[str]) -> bool:
    if isinstance(right, dict) and isinstance(own, dict):
        return all(_equal_members(key, right, own, schema, free, said) for key in right | own)
    if isinstance(right, list) and isinstance(own, list):
        items = schema.get("items", {})
        return len(right) == len(own) and all(
            _equal(a, b, items, free, said) for a, b in zip(right, own, strict=True)
        )
    if isinstance(right, str) and isinstance(own, str):
        is_respelled = _squashed(right) == _squashed(own) != "" and any(_holds(text, right) for text in said)
        return (
            right == own or is_respelled or (_instant(right) is not None and _instant(right) == _instant(own))
        )
    return bool(right == own) and isinstance(right, bool) == isinstance(own, bool)


def _equal_members(
    key: str, right: Json, own: Json, schema: Json, free: Sequence[str], said: list[str]
) -> bool:
    inner, is_required = schema.get("properties", {}).get(key), key in schema.get("required", [])

    def value(side: Json) -> Json:
        if side.get(key) is not None or (key in side and is_required):
            return side[key]
        default = (inner or {}).get("default")
        return _ABSENT if default is None else default

    has_a_value = value(own) is not _ABSENT and value(own) is not None
    if key in free and (has_a_value or (inner is not None and not is_required)):
        return True
    within = [name.removeprefix(f"{key}.") for name in free if name.startswith(f"{key}.")]
    return _equal(value(right), value(own), inner or {}, within, said)


def _squashed(text: str) -> str:
    return "".join(text.split()).lower()


def _holds(text: str, value: str) -> bool:
    """Whether a text contains a value, without the match starting or ending inside a word."""
    edge = r"(?:(?<![^\W_])|(?![^\W_]))"
    return bool(re.search(edge + r"\s*".join(map(re.escape, _squashed(value))) + edge, text.lower()))


def _instant(text: str) -> datetime | None:
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d", text):
            return datetime.fromisoformat(text.upper())
    return None
