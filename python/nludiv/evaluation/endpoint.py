"""Predictions from a model that runs behind a URL."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_choice
from nludiv.base.messages import Option, some_of
from nludiv.evaluation.models import contexts
from nludiv.formats.file import File
from nludiv.formats.labels import labels_in
from nludiv.remote.client import KEY_VARIABLE, Client, Failure, chat_url
from nludiv.tables import files
from nludiv.tables.documents import Document
from nludiv.tables.paths import follow

Json = Any
_ROLES = ("intent", "slots", "confidence", "domain")
_PLACEHOLDER = re.compile(r"\{\{\s*(\w*)\s*\}\}")
_MOST_FAILURES_AT_FIRST = 20


class Endpoint:
    """A running model, for `evaluate`. A URL alone stands for `Endpoint(url)`, which is a Rasa server.

    Args:
        url: Where to post each test. Nothing is sent anywhere else.
        model: The model's name, for an OpenAI-compatible server.
        tools: Makes it such a server: a list of tools, or a request that has them under `tools` beside a
            system message or other settings. It may be given as the path of a JSON file.
        template: For any other server, the JSON to post or the path of it. In its strings, `{{text}}` is
            the test's text, `{{context}}` the messages before it, `{{messages}}` both, and `{{session}}`
            a new id.
        paths: Where the answer has the `intent`, and any `slots`, `confidence` and `domain`, as in
            `{"intent": "intents[0].name"}`.
        concurrency: The calls that run at once.
        timeout: The seconds that one try may take.
        retries: How often a call is tried again after a timeout, a 429 or a server's error.
        key_variable: The environment variable that holds the key, if the server needs one.
        key_header: The header that takes the key, if it is no bearer token.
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
        self._paths, self._chat = dict(paths or {}), None
        for role in self._paths:
            check_choice("role of a path", role, _ROLES)
        if self._paths and "intent" not in self._paths:
            raise InputError("say where the intent is too, with ", Option("paths", {"intent": "PATH"}))
        chat = chat_url(url)
        if tools is not None:
            if template is not None or paths:
                raise InputError(
                    Option("tools"), " takes no ", Option("template"), " and no ", Option("paths")
                )
            url, self._chat = chat, _chat_request(_loaded(tools)) | ({"model": model} if model else {})
        elif model or (template is None and re.search(r"/(v1|chat/completions)/?$", urlsplit(url).path)):
            raise InputError("an OpenAI-compatible server needs its tools; give ", Option("tools", "FILE"))
        elif template is None and urlsplit(url).path in ("", "/"):
            url = urlsplit(url)._replace(path="/model/parse").geturl()
        self._template = {"text": "{{text}}"} if template is None else _loaded(template)
        self._used = set(_PLACEHOLDER.findall(json.dumps(self._template)))
        for name in self._used:
            check_choice("placeholder", name, ("text", "context", "messages", "session"))
        if not self._used & {"text", "messages"}:
            raise InputError(Option("template"), " must have {{text}} or {{messages}} in one of its strings")
        self._client = Client(url, concurrency, timeout, retries, key_variable, key_header)

    def __repr__(self) -> str:
        return f"Endpoint({self._client.name!r})"

    def predictions(self, tests: pl.DataFrame) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each test's position and its row of predictions, as they come. Failed calls raise at the end."""
        texts, earlier, name = tests["text"].to_list(), contexts(tests), self._client.name
        takes_context = self._chat is not None or self._used & {"context", "messages"}
        if not takes_context and (count := sum(map(bool, earlier))):
            runtime.notice(f"tests whose earlier turns {name} does not get", count=count)
        requests = ((at, self._request(text, earlier[at])) for at, text in enumerate(texts))
        failures: dict[int, Failure] = {}
        done, has_intents = 0, False
        with runtime.stage("Predicting", len(texts)) as job:
            for done, (at, answer) in enumerate(self._client.answers(requests), 1):
                found = answer if isinstance(answer, Failure) else self._prediction(answer)
                if isinstance(found, Failure):
                    failures[at] = found
                else:
                    has_intents |= found["intent"] is not None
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

    def _request(self, text: str, context: list[Json]) -> Json:
        said = [*context, {"role": "user", "content": text}]
        if self._chat is not None:
            return self._chat | {"messages": [*self._chat.get("messages", []), *said]}
        values = {"text": text, "context": context, "messages": said, "session": uuid.uuid4().hex}
        return _filled(self._template, values)

    def _prediction(self, answer: Json) -> dict[str, Any] | Failure:
        """What an answer predicts. One with no place for a prediction is a failure, not a wrong one."""
        spelled = pl.Series([json.dumps(answer)])
        if isinstance(answer, dict) and answer.get("error"):
            return Failure(f"the answer is an error: {json.dumps(answer['error'])[:200]}")
        if self._chat is not None:
            with suppress(KeyError, IndexError, TypeError):
                if isinstance(answer["choices"][0]["message"], dict):
                    call = labels_in(spelled).row(0, named=True)
                    if call["name"] is not None:
                        return {"intent": call["name"], "slots": call["slots"]}
                    reason = answer["choices"][0].get("finish_reason")
                    return Failure(f"the completion {call['fault']} (its finish_reason is {reason!r})")
            return Failure(f"the answer is no chat completion: {spelled[0][:200]}")
        # Further in, a key may be missing because the model found no intent.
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


def _loaded(given: files.PathLike | Json) -> Json:
    if isinstance(given, Mapping | list | tuple):
        return dict(given) if isinstance(given, Mapping) else list(given)
    if isinstance(given, str) and given.lstrip().startswith(("{", "[")):
        return Document.parse("the JSON", given).value
    file = File(Path(given).expanduser())
    return Document.parse(file.name, file.decoder.whole(file.text)).value


def _chat_request(given: Json) -> dict[str, Json]:
    """A request with no user's message yet. Tools may also be spelled as for Responses, Anthropic or MCP."""
    request = given if isinstance(given, dict) and "tools" in given else {"tools": given}
    tools = request["tools"] if isinstance(request["tools"], list) else []
    functions = [tool.get("function", tool) if isinstance(tool, dict) else None for tool in tools]
    is_named = all(isinstance(function, dict) and function.get("name") for function in functions)
    if not (functions and is_named and isinstance(request.get("messages", []), list)):
        raise InputError(Option("tools"), " must be a list of tools, each with a name, or a request with one")
    names = {"input_schema": "parameters", "inputSchema": "parameters"}
    names |= {name: name for name in ("name", "description", "parameters", "strict")}
    functions = [
        {names[key]: value for key, value in one.items() if key in names} for one in functions if one
    ]
    kept = {name: value for name, value in request.items() if not name.startswith("stream")}
    return kept | {"tools": [{"type": "function", "function": function} for function in functions]}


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
