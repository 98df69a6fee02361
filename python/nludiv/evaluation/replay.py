"""What an OpenAI-compatible server is sent: each test's own request, with the user's changes."""

import json
from collections.abc import Iterator, Mapping
from itertools import dropwhile

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.evaluation.models import Json, requests
from nludiv.formats.labels import requests_in
from nludiv.testsets.calls import requests_of

_CONVERTED = ("messages", "system", "instructions", "tools", "functions", "tool_choice")
"""The keys of a request that other makers spell in their own ways."""
_AT_ONCE = 1000


def changes(given: Json) -> dict[str, Json]:
    """The user's list of tools, or request, as OpenAI spells it."""
    request = given if isinstance(given, dict) else {"tools": given}
    converted: dict[str, Json] = json.loads(
        requests_in(pl.Series([json.dumps(request)]))["request"][0] or "{}"
    )
    has_every_tool = len(converted.get("tools", [])) >= len(request.get("tools") or [])
    if not (has_every_tool and (converted.get("tools") or converted.get("messages"))):
        raise InputError(
            Option("tools"),
            " must be a list of tools, each with a name, or a request with such a list or a system message",
        )
    kept = {name: value for name, value in request.items() if not name.startswith(("stream", *_CONVERTED))}
    if "tool_choice" in request:
        kept["tool_choice"] = request["tool_choice"]
    return kept | converted


def bodies(tests: pl.DataFrame, changed: Mapping[str, Json]) -> Iterator[Json]:
    """The body to post for each test. It is an error if neither the tests nor the user say what to send."""
    if "tools" not in changed:
        own = requests_of(tests)
        if not own.count():
            raise InputError(
                "the tests have no tools to offer an OpenAI-compatible server; give ", Option("tools", "FILE")
            )
        if count := own.str.json_path_match("$.tools[0].type").null_count():
            runtime.notice(
                "tests that are sent with no tools, since their log had none (",
                Option("tools", "FILE"),
                " offers some)",
                count=count,
            )
    return (_changed(request, changed) for some in tests.iter_slices(_AT_ONCE) for request in requests(some))


def _changed(request: dict[str, Json], changed: Mapping[str, Json]) -> Json:
    """The user's system message replaces the test's, and any examples go before its conversation."""
    own, first = request["messages"], changed.get("messages", [])
    said = list(dropwhile(_is_prompt, own))
    prompts = [] if any(map(_is_prompt, first)) else own[: len(own) - len(said)]
    return request | dict(changed) | {"messages": [*prompts, *first, *said]}


def _is_prompt(message: Json) -> bool:
    return message["role"] in ("system", "developer")
