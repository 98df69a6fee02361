"""The roles in a log of dialogues."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.formats import chats, rasa_events, spans
from nludiv.roles.plan import ReadingPlan
from nludiv.tables import cells, feedback, paths, times
from nludiv.tables.authorship import is_test_set
from nludiv.tables.columns import Columns, Fits
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import ROLES, plain

_TECHNICAL = (
    r"(?i)^(completed?|incomplete|success(ful)?|succeeded|ok|fail(ure|ed)|error|timeout|cancell?ed|pending|queued"
    r"|in.progress|sent|delivered|received|read|\d{3})$"
)


def _names_speakers(column: pl.Series) -> bool:
    return "User" in chats.speakers(column.head(1000)).values()


_FITS: Fits = {
    "messages": chats.holds_messages,
    "speaker": _names_speakers,
    "time": lambda column: not times.parse(column.head(100), "dmy")[1],
    "feedback": feedback.is_feedback,
    **dict.fromkeys(("system", "private", "handed_over", "user_id"), lambda column: True),
}


def plan(sheet: Sheet, columns: Columns) -> ReadingPlan:
    """The shape of a sheet of dialogues, and the column that plays each role in it."""
    if rasa_events.recognised(sheet):
        return ReadingPlan("events")
    if spans.recognised(sheet):
        chosen = {role: name for role, name in columns.chosen.items() if role in ROLES["dialogues"]}
        if others := [role for role in chosen if role not in spans.ROLES and role not in columns.optional]:
            problem = f": holds spans, in which only these roles can be chosen: {', '.join(spans.ROLES)}"
            raise InputError(
                sheet.where(), problem, "; leave out ", Option(columns.option, {others[0]: chosen[others[0]]})
            )
        return ReadingPlan("spans", {role: chosen[role] for role in spans.ROLES if role in chosen})
    roles = _roles(sheet, columns)
    if (
        "time" in roles
        and "date" not in (*roles, *columns.chosen)
        and times.is_clock(sheet.cells[roles["time"]])
    ):
        dates = [column.name for column in sheet.cells if times.is_date(column)]
        if len(dates) > 1:
            raise columns.error(sheet, f"{' or '.join(map(repr, dates))} could be the date", "date")
        roles |= {"date": dates[0]} if dates else {}
    if _has_nested_messages(sheet, roles):
        return ReadingPlan("conversations", roles)
    if not roles.keys() & {"user", "text", "label"}:
        raise columns.error(sheet, "no column holds what the user said", "user")
    # Calls with nothing to group them by are each a dialogue of their own.
    if not tells_dialogues_apart(roles) and ("tool_calls" not in roles or "speaker" in roles):
        problem = "no column tells the dialogues apart: that needs a dialogue id, or a user id and a time"
        raise columns.error(sheet, problem, "dialogue_id")
    return ReadingPlan("turns", roles)


def tells_dialogues_apart(roles: dict[str, str]) -> bool:
    return "dialogue_id" in roles or ("user_id" in roles and bool(roles.keys() & {"time", "date"}))


def are_in(sheet: Sheet, columns: Columns, has_text: bool, prefers_turns: bool = False) -> bool:
    """Whether a source of requests is a log of dialogues.

    `has_text` says that the sheet has a text column, so it could also be read as a table of requests. With
    `prefers_turns`, a sheet that can be read both ways counts as dialogues.
    """
    if is_test_set(sheet):
        return False
    for role, choice in columns.chosen.items():
        is_meant = role not in columns.optional or paths.locate(sheet.cells, choice)
        if choice and role not in ROLES["utterances"] and role != "weight" and is_meant:
            return True
    if sheet.fetch:
        sheet = replace(sheet, cells=sheet.fetch(sheet.lines.head(100) - 1, sheet.cells.columns))
    is_text_chosen = has_text and "text" in columns.chosen
    if not is_text_chosen and (rasa_events.recognised(sheet) or spans.recognised(sheet)):
        return True
    with suppress(InputError):
        roles = _roles(sheet, columns)
        if "speaker" in roles and "text" in roles:
            speakers = {*chats.speakers(sheet.cells[roles["speaker"]].head(1000)).values()}
            return "User" in speakers and bool(speakers & {"Assistant", "Agent"})
        if prefers_turns and {"user", "system"} <= roles.keys() and tells_dialogues_apart(roles):
            return True
        if is_text_chosen or "messages" in roles:
            return not has_text
        if "user" in roles and not has_text:
            return bool(roles.keys() & {"system", "tool_calls"})
        has_more = tells_dialogues_apart(roles) or "tools" in map(plain, sheet.cells.columns)
        return _has_nested_messages(sheet, roles) or ("tool_calls" in roles and has_more)
    return False


def _roles(sheet: Sheet, columns: Columns) -> dict[str, str]:
    # A column that was chosen as the intent, say, plays no role for the turns.
    idle = [name for role, name in columns.chosen.items() if role not in ROLES["dialogues"]]
    # In a record of OpenAI's Responses API, `text` holds settings and `user` holds an id.
    if {"input", "previous_response_id"} <= {*sheet.cells.columns}:
        idle += ["text", "user"]
    roles = columns.find(sheet, _FITS, without=idle)
    if "messages" in roles and roles.get("system") == "system" and "system" not in columns.chosen:
        # Beside a list of messages, as in a request to Anthropic, `system` is the prompt and not the reply.
        return columns.find(sheet, _FITS, without=[*idle, "system"]) | {"system_prompt": "system"}
    if {"speaker", "text"} <= roles.keys() and not _names_speakers(sheet.cells[roles["speaker"]]):
        # A column such as `author` may hold people's names, beside another that says which side they are on.
        other = columns.find(sheet, _FITS, without=[*idle, roles["speaker"]])
        roles = other if "speaker" in other else roles
    if "label" in roles and "label" not in columns.chosen and _is_technical(sheet.cells[roles["label"]]):
        del roles["label"]
    if "messages" not in roles:
        _settle_text(sheet, columns, roles)
    if "speaker" not in roles and "private" not in columns.chosen:
        roles.pop("private", None)
    if "speaker" not in roles:
        roles = {role: name for role, name in roles.items() if role not in ("sender_type", "parent_id")}
    return roles


def _is_technical(column: pl.Series) -> bool:
    """Whether a column named `status` has the status of a call or of a delivery, and not that of a turn."""
    first = cells.trimmed(column.drop_nulls().head(1000))
    return bool(first.count()) and first.str.contains(_TECHNICAL).all()


def _settle_text(sheet: Sheet, columns: Columns, roles: dict[str, str]) -> None:
    """Leave `roles` with a `speaker` and a `text`, or with neither."""
    has_replies = "system" in roles and columns.role_of(roles["system"]) == "system"
    if "speaker" in roles and "text" in roles and not has_replies:
        roles.pop("system", None)
        if (user := roles.pop("user", None)) and "dialogue_id" not in roles:
            roles.setdefault("user_id", user)
        return
    if "speaker" in roles and not roles.keys() & {"user", "system", "text"}:
        raise columns.error(sheet, "no column holds what each speaker said", "text")
    roles.pop("speaker", None)
    text = roles.pop("text", None)
    if not text or ("user" in columns.chosen and "user" in roles):
        return
    # Beside a column such as `text`, one named `user` may say who spoke.
    if roles.get("user", "").lower() == "user" and not roles.keys() & {"dialogue_id", "user_id"}:
        roles["user_id"] = roles["user"]
    elif "user" in roles and "text" not in columns.chosen:
        raise columns.error(sheet, f"{roles['user']!r} or {text!r} could be what the user said", "user")
    roles["user"] = text


def _has_nested_messages(sheet: Sheet, roles: dict[str, str]) -> bool:
    """Whether each row is a conversation or a model call, with its messages as JSON."""
    if "messages" in roles or "user" not in roles:
        return "messages" in roles
    return chats.holds_messages(sheet.cells[roles["user"]]) or (
        "system" in roles and chats.holds_messages(sheet.cells[roles["system"]], share=0)
    )
