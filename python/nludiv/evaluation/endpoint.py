"""Predictions from a model that runs behind a URL."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_choice
from nludiv.base.messages import Option, some_of
from nludiv.evaluation import replay
from nludiv.evaluation.models import contexts, requests
from nludiv.formats.json_document import loaded
from nludiv.formats.labels import labels_in
from nludiv.remote.client import KEY_VARIABLE, Client, Failure, chat_url
from nludiv.remote.journal import Journal, key_of
from nludiv.tables import files
from nludiv.tables.paths import follow
from nludiv.testsets.calls import requests_of

Json = Any
_ROLES = ("intent", "slots", "confidence", "domain")
_PLACEHOLDER = re.compile(r"\{\{\s*(\w*)\s*\}\}")
_MOST_FAILURES_AT_FIRST = 20


class Endpoint:
    """A running model, for `evaluate`. A URL alone stands for `Endpoint(url)`.

    The server is treated as OpenAI-compatible if `model` or `tools` is given, if the URL ends in `/v1`, or if
    the URL has no path and the tests have requests. It is then sent each test's own request. Any other server
    is treated as Rasa, unless a `template` is given.

    Args:
        url: Where to post each test. Nothing is sent anywhere else.
        model: The model's name, for an OpenAI-compatible server.
        tools: What to send in place of the tests' own: a list of tools, or a request with `tools`, a system
            message or other settings. It may be given as the path of a JSON file.
        template: For any other server, the JSON to post or the path of it. In its strings, `{{text}}` is
            the test's text, `{{context}}` the messages before it, `{{messages}}` both, `{{request}}`
            its whole request, and `{{session}}` a new id.
        paths: Where the answer has the `intent`, and any `slots`, `confidence` and `domain`, as in
            `{"intent": "intents[0].name"}`.
        concurrency: The calls that run at once.
        timeout: The seconds that one try may take.
        retries: How often a call is tried again after a timeout, a 429 or a server's error.
        key_variable: The environment variable that holds the key, if the server needs one.
        key_header: The header that takes the key, if the server does not use a bearer token.
    """

    def __init__(
        self,
        url: str,
        model: str | None = None,
        *,
        tools: files.PathLike | Sequence[Json] | Mapping[str, Json] | None = None,
        template: files.PathLike | Sequence[Json] | Mapping[str, Json] | None = None,
        paths: Mapping[str, str] | None = None,
        concurrency: int = Client.concurrency,
        timeout: float = Client.timeout,
        retries: int = Client.retries,
        key_variable: str = KEY_VARIABLE,
        key_header: str | None = None,
    ) -> None:
        self._paths = dict(paths or {})
        for role in self._paths:
            check_choice("role of a path", role, _ROLES)
        if self._paths and "intent" not in self._paths:
            raise InputError("say where the intent is too, with ", Option("paths", {"intent": "PATH"}))
        if (tools is not None or model) and (template is not None or paths):
            given = Option("tools" if tools is not None else "model")
            raise InputError(given, " cannot be combined with ", Option("template"), " or ", Option("paths"))
        self._client = Client(url, concurrency, timeout, retries, key_variable, key_header)
        self._changes = ({} if tools is None else replay.changes(loaded(tools))) | (
            {"model": model} if model else {}
        )
        self._template = {"text": "{{text}}"} if template is None else loaded(template)
        self._used = set(_PLACEHOLDER.findall(json.dumps(self._template)))
        for name in self._used:
            check_choice("placeholder", name, ("text", "context", "messages", "request", "session"))
        if not self._used & {"text", "messages", "request"}:
            raise InputError(
                Option("template"), " must have {{text}}, {{messages}} or {{request}} in one of its strings"
            )
        path = urlsplit(url).path.rstrip("/")
        self._is_chat = bool(self._changes) or (
            template is None and path.endswith(("/v1", "/chat/completions"))
        )
        self._is_host = not path and template is None

    def __repr__(self) -> str:
        return f"Endpoint({self._client.name!r})"

    @property
    def name(self) -> str:
        """What a report calls this model: its name if it has one, and the URL without any secret."""
        model = self._changes.get("model")
        return f"{model} at {self._client.name}" if model else self._client.name

    @property
    def takes_requests(self) -> bool:
        """Whether the server is sent the whole request of a test that has one."""
        return self._is_chat or (self._is_host and not self._paths) or "request" in self._used

    def predictions(self, tests: pl.DataFrame, journal: Journal) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each test's position and its row of predictions, as they come. Failed calls raise at the end.

        The server is not asked again for what the `journal` holds.
        """
        # A host alone is an OpenAI-compatible server for tests that have requests, and otherwise Rasa.
        is_chat = self._is_chat or (self._is_host and not self._paths and bool(requests_of(tests).count()))
        client, texts = self._client, tests["text"].to_list()
        if is_chat:
            client = replace(client, url=chat_url(client.url))
        elif self._is_host:
            client = replace(client, url=urlsplit(client.url)._replace(path="/model/parse").geturl())
        bodies = replay.bodies(tests, self._changes) if is_chat else self._filled(tests)
        keys, earlier = self._keys(tests), journal.read()
        known = {at: json.loads(earlier[key]) for at, key in enumerate(keys) if key in earlier}
        if known:
            runtime.notice(
                f"{len(known):,} of the {len(texts):,} answers come from a run that was stopped. If the model"
                f" has changed since, delete {files.shown(journal.path or '')} and run again"
            )
        yield from ((at, {"text": texts[at], **found}) for at, found in known.items())
        has_intents = any(found["intent"] is not None for found in known.values())
        waiting = ((at, body) for at, body in enumerate(bodies) if at not in known)
        failures: dict[int, Failure] = {}
        done, name = 0, client.name
        with runtime.stage("Predicting", len(texts) - len(known)) as job:
            for done, (at, answer) in enumerate(client.answers(waiting), 1):
                found = answer if isinstance(answer, Failure) else self._prediction(answer, is_chat)
                if isinstance(found, Failure):
                    failures[at] = found
                else:
                    has_intents |= found["intent"] is not None
                    journal.add(keys[at], json.dumps(found))
                    yield at, {"text": texts[at], **found}
                job.advance(1)
                if done == len(failures) == _MOST_FAILURES_AT_FIRST:
                    break
        for at in sorted(failures)[:1]:
            problem = f"{len(failures):,} of the {done:,} calls to {name} failed, so there are no figures"
            raise InputError(f"{problem}. The first, for {texts[at][:60]!r}: ", *failures[at].parts)
        if self._paths and not has_intents:
            raise InputError(
                f"no answer of {name} has anything at ", Option("paths", {"intent": self._paths["intent"]})
            )

    def _keys(self, tests: pl.DataFrame) -> list[str]:
        """For each test, a hash of all that decides its prediction."""
        settings = key_of(json.dumps([self._client.url, self._changes, self._template, self._paths]))
        asked = tests.select(pl.selectors.by_name("text", "context", "request", require_all=False))
        return [key_of(settings + json.dumps(row, default=str)) for row in asked.iter_rows()]

    def _filled(self, tests: pl.DataFrame) -> Iterator[Json]:
        """The template for each test."""
        earlier = contexts(tests)
        if not self._used & {"context", "messages", "request"} and (count := sum(map(bool, earlier))):
            runtime.notice(f"tests whose earlier turns {self._client.name} does not get", count=count)
        for text, context, request in zip(tests["text"], earlier, requests(tests), strict=True):
            said = [*context, {"role": "user", "content": text}]
            values = {"text": text, "context": context, "messages": said, "request": request}
            yield _filled(self._template, values | {"session": uuid.uuid4().hex})

    def _prediction(self, answer: Json, is_chat: bool) -> dict[str, Any] | Failure:
        """The prediction in a server's answer.

        An answer of the wrong shape is a failed call, not a mistake.
        """
        spelled = pl.Series([json.dumps(answer)])
        if isinstance(answer, dict) and (error := answer.get("error") or answer.get("errors")):
            return Failure(f"the answer is an error: {json.dumps(error)[:200]}")
        if is_chat:
            with suppress(KeyError, IndexError, TypeError):
                if isinstance(answer["choices"][0]["message"], dict):
                    call = labels_in(spelled).row(0, named=True)
                    if call["name"] is not None:
                        return {"intent": call["name"], "slots": call["slots"], "calls": call["calls"]}
                    reason = answer["choices"][0].get("finish_reason")
                    return Failure(f"the completion {call['fault']} (its finish_reason is {reason!r})")
            return Failure(f"the answer is not a chat completion: {spelled[0][:200]}")
        # Only the path's first key must exist. A deeper key may be missing if the model found no intent.
        top = re.split(r"[.\[]", self._paths.get("intent", "intent"))[0]
        if not (top in answer if isinstance(answer, dict) else isinstance(answer, list) and not top):
            there = some_of(list(map(repr, answer))) if isinstance(answer, dict) else spelled[0][:200]
            advice = ("; say where the intent is with ", Option("paths", {"intent": "PATH"}))
            return Failure(f"the answer has no {top or 'list'!r}, but {there or 'nothing'}", advice=advice)
        if not self._paths:
            own = (*_ROLES, "entities", "response_selector")
            return {name: value for name, value in answer.items() if name in own}
        found = {role: follow(spelled, path)[0][0] for role, path in self._paths.items()}
        if (found["intent"] or "").startswith(("[", "{")):
            with suppress(ValueError):
                found["intent"] = json.loads(found["intent"])
        return found | ({"slots": found["slots"] or "[]"} if "slots" in found else {})


def _filled(template: Json, values: Mapping[str, Json]) -> Json:
    """Values go into the parsed JSON, so no text can change its structure."""
    if isinstance(template, dict):
        return {key: _filled(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values[whole[1]]

    def spelled(found: re.Match[str]) -> str:
        value = values[found[1]]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return _PLACEHOLDER.sub(spelled, template)
