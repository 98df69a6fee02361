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
from nludiv.testsets import calls

Json = Any
Model = Callable[..., Any]
"""Takes texts and gives, for each, an intent, a dict with `intent` and `slots`, or a reply with tool calls.

If it has a parameter `context`, that gets the messages before each text. If it has one named `request`,
that gets each test's whole request.
"""

_TEXTS_AT_ONCE = 1000
_IN_A_REPLY = {"role", "choices", "candidates", "tool_calls", "function", "arguments", "args"}


def requests(tests: pl.DataFrame) -> list[Json]:
    """Each test's whole request. For one that has none, it is the `context` and then the `text`."""
    cells = zip(calls.requests_of(tests), tests["text"], contexts(tests), strict=True)
    return [
        json.loads(cell) if cell else {"messages": [*before, {"role": "user", "content": text}]}
        for cell, text, before in cells
    ]


def contexts(tests: pl.DataFrame) -> list[list[Json]]:
    """The messages before each test, each with its `role` and `content`."""

    def messages(cell: Any) -> list[Json]:
        # A log may have a `context` of its own, such as the name of a screen.
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell) if isinstance(cell, str) else cell
        is_messages = isinstance(cell, list) and all(isinstance(m, dict) and "role" in m for m in cell)
        return cell if is_messages else []

    return list(map(messages, tests["context"].to_list() if "context" in tests else [None] * tests.height))


def _parameter(model: Model, name: str) -> inspect.Parameter | None:
    """One of the model's parameters after the first, which takes the texts whatever its name."""
    with suppress(TypeError, ValueError):
        return dict(list(inspect.signature(model).parameters.items())[1:]).get(name)
    return None


def takes_requests(model: Model) -> bool:
    """Whether a function asks for the tests' whole requests."""
    return _parameter(model, "request") is not None


def can_answer_steps(side: object) -> bool:
    """Whether a function, an `Endpoint` or a source can answer the steps that follow a tool's result."""
    return takes_requests(side) if callable(side) else getattr(side, "takes_requests", True)


def _wanted(model: Model, tests: pl.DataFrame) -> dict[str, Callable[[pl.DataFrame], list[Any]]]:
    """For each keyword argument of the model, the function that builds it from the tests.

    An optional `context` parameter is passed only if some test has earlier turns.
    """
    wanted: dict[str, Callable[[pl.DataFrame], list[Any]]] = (
        {"request": requests} if takes_requests(model) else {}
    )
    parameter = _parameter(model, "context")
    count = sum(map(bool, contexts(tests))) if "context" in tests else 0
    if parameter and (count or parameter.default is parameter.empty):
        wanted["context"] = contexts
    if count and not wanted:
        name = "request" if "calls" in tests else "context"
        runtime.notice(
            f"the model has no parameter `{name}`, so it cannot see earlier turns. Tests that have some",
            count=count,
        )
    return wanted


def ask(model: Model, tests: pl.DataFrame) -> list[dict[str, Any]]:
    """The model's prediction for each test, as a row of a table of predictions."""
    wanted, rows = _wanted(model, tests), []
    with runtime.stage("Predicting", tests.height) as job:
        for some in tests.iter_slices(_TEXTS_AT_ONCE):
            batch = some["text"].to_list()
            answers = model(list(batch), **{name: make(some) for name, make in wanted.items()})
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
