"""Chat logs: tables with a message in each row, and cells that hold lists of messages."""

from collections.abc import Iterable
from typing import Any, Literal

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.formats.messages import AGENT, ASSISTANT, NOTE, PERSON, USER, spelled
from nludiv.tables import cells
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import spelled_as

Holds = Literal["messages", "input", "text"]

_KINDS = {
    "User": USER,
    "Assistant": ASSISTANT,
    "Person": PERSON,
    "Agent": AGENT,
    "Tool": ASSISTANT,
    "Nobody": NOTE,
}
"""The kind of message for each speaker that the kernel returns. A tool's result counts as the assistant's."""
_ROLES = {"Person": "operator", "Nobody": "note"}
"""Speakers that the kernel returns under one name, but accepts as input only under another."""
_HOLDS_MESSAGES = (
    r'(?s)^["\\\s]*[\[\s]*\{(\s*\\*".*|\s*\\*)"((role|from|messages|choices|candidates|parts|tool_calls|lc)\\*"\s*:'
    r'|(human|ai|function_call|tool_use|tool_call)\\*")'
)
_HAS_PARTS = r"^(\[\s*\{|\s*<(think|reason|tool_))|</think>|<tool_call>"
_IN_A_REQUEST = (
    *("system", "system_prompt", "instructions", "system_instruction"),
    *("tools", "functions", "toolConfig", "tool_choice", "parallel_tool_calls", "previous_response_id"),
)
_DIALOGUE_KEYS = ("dialog", "conv", "session", "chat", "thread", "sender_id", "user_id", "customer_id")


def speakers(column: pl.Series) -> dict[str, str | None]:
    """What each name in a column means, as the kernel calls it, or None for a name that it does not know."""
    names = {name: _core.dialogues.speaker(name) for name in cells.as_text(column).drop_nulls().unique()}
    # In research corpora, "system" is the assistant. If another name already means the assistant, "system"
    # marks a prompt or a notice.
    if not {"Assistant", "Agent"} & {*names.values()}:
        names |= {name: "Assistant" for name in names if name.strip().lower() == "system"}
    return names


def holds_messages(column: pl.Series, share: float = 0.5) -> bool:
    """Whether at least one of a column's first cells, and that share of them, is JSON for messages."""
    if column.dtype != pl.String and not column.dtype.is_nested():
        return False
    first = column.drop_nulls().head(100 if share else 1000)
    if not cells.as_text(first).str.contains("{", literal=True).any():
        return False
    found = spelled(first).str.contains(_HOLDS_MESSAGES).sum()
    return found > 0 and found >= share * len(first)


def messages(
    speaker: pl.Series,
    content: pl.Series,
    is_nested: bool,
    calls: pl.Series | None,
    call_ids: pl.Series | None,
) -> tuple[pl.DataFrame, dict[int, str]]:
    """A message in each row, as its `kind` and what `contents` gives, and the cause for each bad row."""
    names, meanings = cells.as_text(speaker), speakers(speaker)
    who = names.replace_strict(meanings, default=None, return_dtype=pl.String)
    kind = who.replace_strict(_KINDS, default=None, return_dtype=pl.UInt8)
    # ShareGPT's roles such as `function_call` are passed on unchanged, since the kernel looks for them. Other
    # names are passed as their meaning, because one row alone does not show who `system` is.
    spellings = {
        name: name if name.endswith("_call") else _ROLES.get(meaning or "", meaning)
        for name, meaning in meanings.items()
    }
    table, causes = contents(
        content,
        names.replace_strict(spellings, default=None, return_dtype=pl.String),
        is_nested,
        calls,
        call_ids,
    )
    for row in who.is_null().arg_true():
        problem = "no speaker" if names[row] is None else f"unknown speaker {names[row]!r}"
        causes[row] = f"{problem}; use user or assistant"
    return table.with_columns(kind=kind.set(table["has_failed"].is_not_null(), ASSISTANT)), causes


def contents(
    content: pl.Series,
    roles: pl.Series | None = None,
    is_nested: bool = False,
    calls: pl.Series | None = None,
    call_ids: pl.Series | None = None,
) -> tuple[pl.DataFrame, dict[int, str]]:
    """Each message's `text` and `calls`, whether a tool's result `has_failed`, and why a row is bad.

    For a message with tool calls or results, `said` has the whole message as JSON. `call_ids` gives the call
    that each result answers. Without `roles`, all messages are the assistant's. With `is_nested`, a JSON
    object in `content` is parsed, and is not taken as text.
    """
    table = (spelled(content) if is_nested else cells.as_text(content)).to_frame("content")
    text = table["content"]
    rows = pl.concat([cells.starting_with(text, '"[{'), text.str.contains("<", literal=True).arg_true()])
    rows = rows if is_nested else rows.filter(text.gather(rows).str.contains(_HAS_PARTS))
    is_plain = pl.repeat(True, len(text), eager=True).scatter(rows, False)
    if roles is not None:
        table = table.with_columns(speaker=roles)
        is_plain &= ~roles.is_in(["Tool", "tool_call", "function_call"]).fill_null(False)
    if calls is not None:
        table, is_plain = table.with_columns(calls=spelled(calls)), is_plain & calls.is_null()
    if call_ids is not None:
        table = table.with_columns(call_id=cells.trimmed(call_ids))
    nothing = pl.lit(None, pl.String)
    plain = table.select(text="content", calls=nothing, said=nothing, has_failed=pl.lit(None, pl.Boolean))
    if not len(rows := (~is_plain).arg_true()):
        return plain, {}
    parsed = _core.dialogues.contents(table[rows], is_nested, runtime.job())
    parsed = parsed.with_columns(has_failed=pl.when("is_result").then("has_failed"), row=rows)
    causes = {row: f"the message {fault}" for row, fault in parsed.drop_nulls("fault")["row", "fault"].rows()}
    return pl.DataFrame([column.clone().scatter(rows, parsed[column.name]) for column in plain]), causes


def conversations(
    request: pl.Series,
    holds: Holds,
    reply: pl.Series | None,
    steps: _core.dialogues.Steps | None = None,
    beside: Iterable[pl.Series] = (),
) -> tuple[pl.DataFrame, list[tuple[int, str]]]:
    """A row for each turn in some cells, and the cause for each cell that cannot be read.

    `request` holds a list of `messages`, any `input` of a model, or plain `text`. Beside a turn's own cells,
    a row has what `dialogues/history.py` needs to count it once:

    - `_row`: the position of its cell;
    - `_distance`: how many turns follow it in that cell;
    - `_identity`: a number that the same turn has in any cell of its dialogue;
    - `_before`, `_after`: hashes of the conversation before the cell's model call, and after the turn;
    - `_response`, `_previous`, `_conversation`: the ids that link the calls of OpenAI's Responses;
    - `_is_open`: whether it is the cell's last turn, and a later cell may have its answer.

    If `steps` is given, the model calls are stored in it, and each turn has their ids in `_steps`. `beside`
    has the columns with other parts of the requests, such as the tools.
    """
    given = {holds: request} | ({} if reply is None else {"output": reply})
    table = pl.DataFrame(
        {name: cells.as_text(c) if name == "text" else spelled(c) for name, c in given.items()}
    )
    found, causes = _core.dialogues.conversations(table.with_columns(beside), steps, runtime.job())
    return found.rechunk(), causes


def beside_messages(table: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns that hold other parts of a request than its messages, such as `tools`.

    Each is keyed by its name in the table, and is renamed as the kernels expect: `beside.tools`.
    """
    names = spelled_as(_IN_A_REQUEST, table.columns)
    return {own: spelled(table[own]).alias(f"beside.{name}") for name, own in names.items()}


def is_one_dialogue(items: Any) -> bool:
    """Whether a value is the list of messages of one dialogue.

    It is not if the messages have a key such as `session_id`: then they are a table of many dialogues.
    """
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        return False
    keys = {key.lower() for item in items for key in item}
    said = (item.get("role") or item.get("from") or item.get("type") for item in items)
    has_user = "lc" in keys or any(_core.dialogues.speaker(ascii(name).strip("'")) == "User" for name in said)
    has_content = keys & {"content", "parts", "value", "data", "kwargs"}
    return bool(has_user and has_content) and not any(key.startswith(_DIALOGUE_KEYS) for key in keys)


def _is_chat(file: File) -> bool:
    """Whether a JSON file is one list of messages, or a list of such lists."""
    items = file.document.value
    if not isinstance(items, list) or not items:
        return False
    return is_one_dialogue(items[0]) or (
        is_one_dialogue(items[:100]) and "dialogue_id" not in file.columns.chosen
    )


def _read(file: File) -> Iterable[Sheet]:
    document = file.document
    if isinstance(document.value[0], list):
        return sheets_of(file.name, [{"messages": item} for item in document.value], document.items()[1])
    return sheets_of(file.name, [{"messages": document.value}])


FORMAT = Format("chat", test=_is_chat, read=_read)
