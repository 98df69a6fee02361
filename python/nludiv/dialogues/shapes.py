"""Which shape of log a sheet has, and which column plays each role in it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import polars as pl

from nludiv.base import runtime
from nludiv.dialogues import history, marks
from nludiv.formats import chats, rasa_events, spans
from nludiv.formats.messages import ASSISTANT, spread
from nludiv.tables import cells, times
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import Sheet

ROLES = {
    "dialogue_id": (
        *("dialog_id", "conversation_id", "conv_id", "session_id", "chat_id", "thread_id", "call_id"),
        *("dialogue", "dialog", "conversation", "session"),
    ),
    "turn": (
        "turn_id",
        "turn_index",
        "turn_idx",
        "turn_number",
        "turn_no",
        "message_index",
        "sequence",
        "seq",
    ),
    "user": (
        "user_text",
        "user_message",
        "user_utterance",
        "user_input",
        "query",
        "request",
        "question",
        "input",
    ),
    "system": (
        *("assistant", "bot", "response", "reply", "answer"),
        *(
            f"{who}_{what}"
            for who in ("bot", "system", "assistant")
            for what in ("text", "response", "reply", "utterance")
        ),
        *("bot_message", "assistant_message"),
    ),
    "label": ("status", "engagement_status"),
    "time": ("timestamp", "datetime", "created_at", "ts"),
    "date": (),
    "user_id": ("customer_id", "sender_id", "caller_id", "device_id"),
    "speaker": ("role", "sender", "author", "from"),
    "text": ("message", "content", "utterance", "utt", "sentence"),
    "messages": ("conversations",),
    "tool_calls": (),
    "private": (),
    "feedback": (),
    **dict.fromkeys(marks.FLAGS, ()),
}
_ALSO = {
    "messages": ("conversation", "contents", "chat", "dialogue", "dialog", "transcript", "body", "inputs"),
    "system": ("output", "outputs", "completion", "choices", "candidates"),
    "speaker": ("message_type", "direction", "sender_type", "author_type", "type"),
    "private": ("is_private", "internal", "is_internal"),
    "feedback": (
        *("feedback", "user_feedback", "thumbs", "thumb", "thumbs_up_down", "vote", "liked"),
        *("rating", "user_rating", "stars", "star_rating", "feedback_rating", "feedback_score"),
    ),
    "handed_over": ("handover", "handoff"),
}
"""Names that often mean something else. They count only where no usual name does, and the cells fit."""


@dataclass(frozen=True)
class LogPart:
    """A sheet with a turn, a message or a span in each row, and the column that plays each role."""

    sheet: Sheet
    roles: dict[str, str]
    given: dict[str, str] | None = None
    """The roles of the log's own columns, if the sheet was made out of those."""

    @property
    def times(self) -> pl.Series | None:
        """The cells that say when, out of one column or two."""
        return _times(self.sheet, self.roles)

    @property
    def has_replies(self) -> bool:
        """Whether the format has a place for what the assistant said."""
        return bool(self.roles.keys() & {"system", "speaker", "kind", "tool_calls"})

    def only(self, rows: pl.Series) -> "LogPart":
        """Some of the rows, by position."""
        return replace(
            self,
            sheet=replace(
                self.sheet, cells=history.only(self.sheet.cells, rows), lines=self.sheet.lines[rows]
            ),
        )


def _times(sheet: Sheet, roles: dict[str, str]) -> pl.Series | None:
    time, date = (sheet.cells[roles[role]] if role in roles else None for role in ("time", "date"))
    if time is None or date is None or time.dtype not in (pl.String, pl.Time):
        return date if time is None else time
    return times.with_dates(time, date).fill_null(cells.as_text(time))


def recognise(sheet: Sheet, columns: Columns) -> LogPart:
    """Find a sheet's shape and columns, and spread nested dialogues over rows."""
    if events := rasa_events.recognised(sheet):
        senders = [name for name in sheet.cells.columns if name.lower().startswith("sender")]
        given = {"dialogue_id": senders[0]} if senders else {}
        if "sender_id" not in events.cells:
            events = replace(events, cells=events.cells.with_columns(sender_id=_places(events)))
        return _made(rasa_events.read(events), {"dialogue_id": "sender_id"}, given)
    if spans.recognised(sheet) and not columns.is_chosen("user"):
        return _made(spans.read(sheet), {"dialogue_id": "_trace"}, {})
    sheet, roles = find_roles(sheet, columns)
    if "time" in roles and not (roles.get("date") or columns.is_chosen("date")):
        roles |= _date_beside(sheet, roles["time"])
    if has_nested_messages(sheet, roles):
        return _of_conversations(sheet, roles)
    if "dialogue_id" in roles:
        sheet = _without_total(sheet, roles["dialogue_id"])
    if not roles.keys() & {"user", "text", "label"}:
        raise Columns.error(sheet, "no column holds what the user said", "user")
    if not _tells_dialogues_apart(roles):
        if "tool_calls" not in roles or "speaker" in roles:
            problem = "no column tells the dialogues apart: it takes a dialogue id, or a user id and a time"
            raise Columns.error(sheet, problem, "dialogue_id")
        sheet = replace(sheet, cells=sheet.cells.with_columns(_id=_places(sheet)))
        roles["dialogue_id"] = "_id"
    return LogPart(sheet, roles)


def find_roles(sheet: Sheet, columns: Columns) -> tuple[Sheet, dict[str, str]]:
    """The column that plays each role. In the sheet that comes with them, a list of messages is so named."""
    roles: dict[str, str] = {}

    def also(role: str, fits: Callable[[pl.Series], bool] = lambda column: True) -> str | None:
        names = Columns({role: _ALSO[role]})
        found = (c for c in sheet.cells if names.role_of(c.name) and c.name not in roles.values() and fits(c))
        return None if columns.is_chosen(role) else next((column.name for column in found), None)

    if "messages" not in sheet.cells and (name := also("messages", chats.holds_messages)):
        sheet = replace(sheet, cells=sheet.cells.rename({name: "messages"}))
    # Beside a list of messages, as in a request to Anthropic, `system` is the system prompt and no reply.
    if "messages" in sheet.cells and "system" in sheet.cells and not columns.is_chosen("system"):
        sheet = replace(sheet, cells=sheet.cells.drop("system"))
    roles = columns.find(sheet)
    if not columns.is_chosen("feedback"):
        roles.pop("feedback", None)
    if "text" in roles and not ("speaker" in roles and _names_speakers(sheet.cells[roles["speaker"]])):
        roles |= {"speaker": name} if (name := also("speaker", _names_speakers)) else {}
    if "messages" not in roles:
        _settle_text(sheet, columns, roles)
    for role in ("system", "private", "handed_over", "feedback"):
        if role not in roles and not (role == "system" and "speaker" in roles):
            roles |= (
                {role: name}
                if (name := also(role, marks.is_feedback) if role == "feedback" else also(role))
                else {}
            )
    if "speaker" not in roles and not columns.is_chosen("private"):
        roles.pop("private", None)
    return sheet, roles


def _names_speakers(column: pl.Series) -> bool:
    return "User" in chats.speakers(column.head(1000)).values()


def _settle_text(sheet: Sheet, columns: Columns, roles: dict[str, str]) -> None:
    """Leave `roles` with a `speaker` and a `text`, or with neither."""
    if "speaker" in roles and "text" in roles and "system" not in roles:
        if (user := roles.pop("user", None)) and "dialogue_id" not in roles:
            roles.setdefault("user_id", user)
        return
    if "speaker" in roles and not roles.keys() & {"user", "system", "text"}:
        raise Columns.error(sheet, "no column holds what each speaker said", "text")
    roles.pop("speaker", None)
    text = roles.pop("text", None)
    if not text or (columns.is_chosen("user") and "user" in roles):
        return
    # Beside a column such as `text`, one named `user` may say who spoke.
    if roles.get("user", "").lower() == "user" and not roles.keys() & {"dialogue_id", "user_id"}:
        roles["user_id"] = roles["user"]
    elif "user" in roles and not columns.is_chosen("text"):
        raise Columns.error(sheet, f"{roles['user']!r} or {text!r} could be what the user said", "user")
    roles["user"] = text


def has_nested_messages(sheet: Sheet, roles: dict[str, str]) -> bool:
    """Whether each row is a conversation or a model call, with its messages as JSON."""
    if "messages" in roles or "user" not in roles:
        return "messages" in roles
    return chats.holds_messages(sheet.cells[roles["user"]]) or (
        "system" in roles and chats.holds_messages(sheet.cells[roles["system"]], share=0)
    )


def _of_conversations(sheet: Sheet, roles: dict[str, str]) -> LogPart:
    """The turns of a sheet that has a whole conversation in each row or, with a column of replies, a call."""
    table, is_call = sheet.cells, "system" in roles or "messages" not in roles
    request, reply = (
        table[roles.get("messages") or roles["user"]],
        table[roles["system"]] if "system" in roles else None,
    )
    holds = "messages" if "messages" in roles else "input" if chats.holds_messages(request) else "text"
    found, causes = chats.conversations(request, holds, reply)  # type: ignore[arg-type]

    nothing = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    used: dict[str, str] = {role: roles[role] for role in ("dialogue_id", "time", "system") if role in roles}
    used["messages" if "messages" in roles else "user"] = request.name
    own = (
        {"user_id": roles["user_id"]}
        if is_call and "dialogue_id" not in roles and _tells_dialogues_apart(roles)
        else {}
    )
    ids = cells.trimmed(table[roles["dialogue_id"]]) if "dialogue_id" in roles else nothing
    is_unlinked = ids.is_null() & is_call & (not own)
    if "id" in table and "dialogue_id" not in roles:
        ids, used["dialogue_id"] = cells.trimmed(table["id"]), "id"
    ids = ids.fill_null(_places(sheet)) if ids.has_nulls() else ids

    row, is_own = found["_row"], pl.col("_distance") == 0
    found = found.with_columns(
        _id=cells.as_text(table[own["user_id"]]).gather(row) if own else ids.gather(row),
        _is_unlinked=is_unlinked.gather(row),
        _call=row.cast(pl.UInt64) + (hash(sheet.name) & (2**31 - 1) << 32),
    )
    if (moments := _times(sheet, roles)) is not None:
        found = found.with_columns(pl.col("_time").fill_null(cells.as_text(moments).gather(row)))
    # What a call's row says is about the call's own turn. A conversation's row speaks of all its turns.
    for role in ("label", "feedback", *marks.FLAGS) * is_call:
        if role in roles:
            cell, mine = cells.as_text(table[roles[role]]).gather(row), pl.col(f"_{role}").cast(pl.String)
            found = found.with_columns(pl.when(is_own).then(cell).fill_null(mine).alias(f"_{role}"))
            used[role] = roles[role]
    if found["_is_opening"].any():
        found = found.filter(~pl.col("_is_opening") | pl.col("_system").is_not_null())
        found = found.with_columns(_kind=pl.when("_is_opening").then(pl.lit(ASSISTANT, pl.UInt8)))
    found = history.only(found, history.wanted(found)).drop("_is_opening")
    without = [name for role, name in used.items() if role != "feedback"]
    own |= {"turn": roles["turn"]} if is_call and "turn" in roles else {}
    part = _made(spread(sheet, found, causes, without), own, used | own)
    return part if "user_id" in own else replace(part, roles=part.roles | {"dialogue_id": "_id"})


def _made(sheet: Sheet, roles: dict[str, str], given: dict[str, str]) -> LogPart:
    """The part for a sheet that a format made, whose columns have their roles' names behind an underscore."""
    names = {
        role: f"_{role}" for role in ("user", "system", "text", "time", "label", "feedback", *marks.FLAGS)
    }
    names |= {"tool_calls": "_calls"} | ({"kind": "_kind"} if "_text" in sheet.cells else {})
    unused = [
        column.name
        for column in sheet.cells.select(pl.selectors.by_name(*names.values(), require_all=False))
        if column.name not in ("_user", "_system", "_text", "_kind")
        and not (column.any() if column.dtype == pl.Boolean else column.count())
    ]
    sheet = replace(sheet, cells=sheet.cells.drop(unused))
    return LogPart(sheet, {role: name for role, name in names.items() if name in sheet.cells} | roles, given)


def _tells_dialogues_apart(roles: Iterable[str]) -> bool:
    return "dialogue_id" in roles or ("user_id" in roles and ("time" in roles or "date" in roles))


def _places(sheet: Sheet) -> pl.Series:
    """A name for each row: its file and line, and a number too where rows share a line."""
    names = sheet.name + ":" + sheet.lines.cast(pl.String)
    if sheet.lines.n_unique() == len(sheet.lines):
        return names
    return names + "." + pl.int_range(1, len(names) + 1, eager=True).cast(pl.String)


def _date_beside(sheet: Sheet, time: str) -> dict[str, str]:
    """For times of day, the column that holds dates, whatever its name."""
    if not times.is_clock(sheet.cells[time]):
        return {}
    dates = [column.name for column in sheet.cells if times.is_date(column)]
    if len(dates) > 1:
        raise Columns.error(sheet, f"{' or '.join(map(repr, dates))} could be the date", "date")
    return {"date": dates[0]} if dates else {}


def _without_total(sheet: Sheet, name: str) -> Sheet:
    """A spreadsheet's last row of totals is no dialogue. It has no words but its name."""
    last = sheet.cells.tail(1)
    if sheet.kinds or last.height < 1 or not cells.is_total(str(last[name][0])):
        return sheet
    if any(character.isalpha() for cell in last.drop(name).row(0) if cell for character in str(cell)):
        return sheet
    runtime.notice(sheet.where(sheet.lines[-1]), ": the row of totals is left out")
    return replace(sheet, cells=sheet.cells[:-1], lines=sheet.lines[:-1])
