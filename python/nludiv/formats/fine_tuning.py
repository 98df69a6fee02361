"""Tests of tool calls as examples for fine-tuning an LLM, in OpenAI's chat format. It is only written."""

import json
from typing import Any, BinaryIO

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.formats.format import Format
from nludiv.formats.labels import calls_in, requests_in


def _write(tests: pl.DataFrame, file: BinaryIO) -> int:
    if "calls" not in tests:
        raise InputError("the format openai holds only tests of tool calls, and these tests have no `calls`")
    missing = pl.Series(dtype=pl.String).clear(tests.height)
    requests = requests_in(tests.get_column("request", default=missing))["request"]
    replies = tests.get_column("reply", default=missing)
    written = 0
    for text, request, calls, reply in zip(
        tests["text"], requests, calls_in(tests["calls"])["bare_calls"], replies, strict=True
    ):
        if answer := _answer(json.loads(calls or "[]"), reply):
            asked = json.loads(request) if request else {"messages": [{"role": "user", "content": text}]}
            file.write(json.dumps(_example(asked, answer), ensure_ascii=False).encode() + b"\n")
            written += 1
    if count := requests.str.json_path_match("$.tools[0].type").null_count():
        runtime.notice(
            "tests whose requests offer no tools, since their log had none (",
            Option("tools", "FILE"),
            " adds some)",
            count=count,
        )
    if written < tests.height:
        runtime.notice(
            "tests that are left out, because they expect no call and the log has no reply to go with that",
            count=tests.height - written,
        )
    return written


def _answer(calls: list[dict[str, Any]], reply: str | None) -> dict[str, Any] | None:
    """The message that the model is to learn."""
    if not calls:
        return {"role": "assistant", "content": reply} if reply else None
    tool_calls = [
        {
            "id": f"call{number:05}",
            "type": "function",
            "function": {
                "name": call["name"],
                "arguments": json.dumps(call["arguments"], ensure_ascii=False),
            },
        }
        for number, call in enumerate(calls, 1)
    ]
    return {"role": "assistant", "tool_calls": tool_calls}


def _example(request: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    # Nobody has checked the assistant's earlier messages, and a weight of 0 keeps a model from learning them.
    earlier = [
        message | {"weight": 0} if message["role"] == "assistant" else message
        for message in request["messages"]
    ]
    tools = {"tools": request["tools"]} if "tools" in request else {}
    return {"messages": [*earlier, answer], **tools}


FORMAT = Format("openai", write=_write, subject="utterances")
