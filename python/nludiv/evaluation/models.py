"""Predictions from a model that can be called."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError

Model = Callable[..., Any]
"""Takes texts and gives, for each, an intent, a dict with `intent` and `slots`, or a reply with tool calls.

If it has a parameter `context`, that gets the messages before each text.
"""

_TEXTS_AT_ONCE = 1000
_IN_A_REPLY = {"role", "choices", "candidates", "tool_calls", "function", "arguments", "args"}


def contexts(tests: pl.DataFrame) -> list[list[dict[str, Any]]]:
    """The messages before each test, each with its `role` and `content`."""

    def messages(cell: Any) -> list[dict[str, Any]]:
        # A log may have a `context` of its own, such as the name of a screen.
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell) if isinstance(cell, str) else cell
        is_messages = isinstance(cell, list) and all(isinstance(m, dict) and "role" in m for m in cell)
        return cell if is_messages else []

    return (
        list(map(messages, tests["context"].to_list()))
        if "context" in tests
        else [[] for _ in range(len(tests))]
    )


def _contexts_for(model: Model, tests: pl.DataFrame) -> list[list[dict[str, Any]]] | None:
    """The contexts, if the model takes them and either needs them or has any to get."""
    try:
        parameter = inspect.signature(model).parameters.get("context")
    except (TypeError, ValueError):
        parameter = None
    is_needed = parameter is not None and parameter.default is parameter.empty
    found = contexts(tests) if is_needed or "context" in tests else []
    if parameter is None and (count := sum(map(bool, found))):
        about = "tests whose earlier turns the model does not get, as it has no parameter `context`"
        runtime.notice(about, count=count)
    return found if is_needed or (parameter and any(found)) else None


def ask(model: Model, tests: pl.DataFrame) -> list[dict[str, Any]]:
    """The model's prediction for each test, as a row of a table of predictions."""
    texts, earlier, rows = tests["text"].to_list(), _contexts_for(model, tests), []
    with runtime.stage("Predicting", len(texts)) as job:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = slice(start, start + _TEXTS_AT_ONCE)
            batch = texts[part]
            answers = model(list(batch), **({} if earlier is None else {"context": earlier[part]}))
            if hasattr(answers, "columns"):
                answers = pl.DataFrame(answers).to_dicts()
            is_list = isinstance(answers, Iterable) and not isinstance(answers, str | Mapping)
            if not is_list or len(answers := list(answers)) != len(batch):
                raise InputError(
                    f"the model must take a list of texts and return a list with one prediction for each"
                    f" of the {len(batch):,}"
                )
            rows += [{"text": text} | _as_row(answer) for text, answer in zip(batch, answers, strict=True)]
            job.advance(len(batch))
    return rows


def _plain(answer: Any) -> Any:
    """The objects of OpenAI's, Anthropic's and LangChain's packages as dicts."""
    if isinstance(answer, list):
        return [_plain(item) for item in answer]
    return answer.model_dump() if hasattr(answer, "model_dump") else answer


def _as_row(answer: Any) -> dict[str, Any]:
    if isinstance(answer := _plain(answer), Mapping):
        is_reply = "intent" not in answer and (
            bool(_IN_A_REPLY & answer.keys()) or isinstance(answer.get("output"), list)
        )
        return {"intent": dict(answer)} if is_reply else dict(answer)
    if isinstance(answer, tuple) and len(answer) == 2:
        return {"intent": answer[0], "confidence" if isinstance(answer[1], Real) else "slots": answer[1]}
    if isinstance(answer, str) and answer.startswith("[IN:"):
        return {"annotated": answer}
    return {"intent": sorted(answer) if isinstance(answer, set | frozenset) else answer}
