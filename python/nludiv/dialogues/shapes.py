"""From a sheet of any shape to one with a turn, a message or a span in each row."""

from dataclasses import dataclass, replace

import polars as pl

from nludiv import _core
from nludiv.base.messages import Option
from nludiv.dialogues import history, marks
from nludiv.formats import chats, rasa_events, spans
from nludiv.formats.messages import ASSISTANT, spread
from nludiv.roles.dialogues import tells_dialogues_apart
from nludiv.roles.resolver import resolve
from nludiv.tables import cells, times
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import NESTED, Cause, Sheet


@dataclass(frozen=True)
class LogPart:
    """A sheet with a turn, a message or a span in each row, and the column that plays each role."""

    sheet: Sheet
    roles: dict[str, str]
    given: dict[str, str] | None = None
    """If `sheet` was derived from nested cells, the roles of the log's original columns."""

    @property
    def times(self) -> pl.Series | None:
        """The time of each row, joined with its date if that is in a separate column."""
        return _times(self.sheet, self.roles)

    @property
    def has_replies(self) -> bool:
        """Whether the format has a place for what the assistant said."""
        return bool(self.roles.keys() & {"system", "speaker", "kind", "tool_calls"})

    def is_nested(self, role: str) -> bool:
        """Whether a role's column in the original log holds JSON objects instead of text."""
        column = self.sheet.cells[self.roles[role]]
        is_typed = column.dtype.is_nested() or self.sheet.kinds.get(column.name, 0) & NESTED
        return self.given is None and bool(is_typed or cells.holds_objects(column))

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


def recognise(sheet: Sheet, columns: Columns, steps: _core.dialogues.Steps | None = None) -> LogPart:
    """Find the roles of a sheet's columns, and expand nested dialogues into rows.

    If `steps` is given, the model calls are stored in it.
    """
    plan = resolve(sheet, columns)
    roles = dict(plan.roles)
    if plan.shape == "events":
        senders = [name for name in sheet.cells.columns if name.lower().startswith("sender")]
        events = rasa_events.recognised(sheet) or sheet
        if "sender_id" not in events.cells:
            events = replace(events, cells=events.cells.with_columns(sender_id=_places(events)))
        return _made(
            rasa_events.read(events),
            {"dialogue_id": "sender_id"},
            {"dialogue_id": senders[0]} if senders else {},
        )
    if plan.shape == "spans":
        return _made(spans.read(sheet, roles, steps), {"dialogue_id": "_trace"}, roles)
    if plan.shape == "conversations":
        return _of_conversations(sheet, roles, steps)
    if not tells_dialogues_apart(roles):
        sheet = replace(sheet, cells=sheet.cells.with_columns(_id=_places(sheet)))
        roles["dialogue_id"] = "_id"
    return LogPart(sheet, roles)


def _of_conversations(sheet: Sheet, roles: dict[str, str], steps: _core.dialogues.Steps | None) -> LogPart:
    """The turns of a sheet in which each row is a whole conversation or a model call.

    A row is a model call if the sheet has a column of replies, or has no column of messages.
    """
    table, is_call = sheet.cells, "system" in roles or "messages" not in roles
    asking = "messages" if "messages" in roles else "user"
    request, reply = table[roles[asking]], table[roles["system"]] if "system" in roles else None
    is_json = cells.holds_objects(request) or chats.holds_messages(request)
    holds: chats.Holds = "messages" if "messages" in roles else "input" if is_json else "text"
    beside = (
        chats.beside_messages(table.drop(request.name, roles.get("system", request.name))) if steps else {}
    )
    found, causes = chats.conversations(request, holds, reply, steps, beside.values())
    for at, (bad_row, cause) in enumerate(causes):
        if cause.endswith("no message in it"):
            role = "system" if cause.startswith("the reply") else asking
            advice = Option("columns", {role: f"{roles[role]}.KEY"})
            causes[at] = bad_row, Cause(cause, "; give the path to the text with ", advice)

    nothing = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    used: dict[str, str] = {
        role: roles[role] for role in ("dialogue_id", "time", "system", "system_prompt") if role in roles
    }
    used[asking] = request.name
    own = (
        {"user_id": roles["user_id"]}
        if is_call and "dialogue_id" not in roles and tells_dialogues_apart(roles)
        else {}
    )
    ids = cells.trimmed(table[roles["dialogue_id"]]) if "dialogue_id" in roles else nothing
    users = cells.trimmed(table[own["user_id"]]) if own else nothing
    is_unlinked = ids.is_null() & users.is_null() & is_call
    if "id" in table and "dialogue_id" not in roles:
        ids, used["dialogue_id"] = cells.trimmed(table["id"]), "id"
    ids = ids.fill_null(_places(sheet)) if ids.has_nulls() else ids

    row, is_own = found["_row"], pl.col("_distance") == 0
    found = _with_links(found, table).with_columns(
        _id=users.fill_null(ids).gather(row),
        _is_unlinked=is_unlinked.gather(row),
        _call=row.cast(pl.UInt64) + (hash(sheet.name) & (2**31 - 1) << 32),
    )
    is_by_user = bool(own) and not users.has_nulls()
    if own and not is_by_user:
        # Calls that name no user are linked by their history, and the others are grouped by time.
        found = found.with_columns(_by_gap=pl.when(~pl.col("_is_unlinked")).then(True))
    if found["_conversation"].count():
        named = pl.when("_is_unlinked").then("_conversation")
        found = found.with_columns(
            _id=named.fill_null(pl.col("_id")), _is_unlinked=named.is_null() & pl.col("_is_unlinked")
        )
    if (moments := _times(sheet, roles)) is not None:
        found = found.with_columns(pl.col("_time").fill_null(cells.as_text(moments).gather(row)))
    # A call's label, feedback and flags apply only to its last turn, and not to the history it repeats.
    for role in ("label", "feedback", *marks.FLAGS):
        if is_call and role in roles:
            cell, mine = cells.as_text(table[roles[role]]).gather(row), pl.col(f"_{role}").cast(pl.String)
            found = found.with_columns(pl.when(is_own).then(cell).fill_null(mine).alias(f"_{role}"))
            used[role] = roles[role]
    if found["_is_opening"].any():
        # A call that has only the results of tools goes on with the turn of the call before it.
        goes_on = pl.col("_previous").is_not_null()
        found = found.filter(~pl.col("_is_opening") | pl.col("_system").is_not_null() | goes_on)
        found = found.with_columns(_kind=pl.when("_is_opening").then(pl.lit(ASSISTANT, pl.UInt8)))
    found = history.only(found, history.wanted(found)).drop("_is_opening", "_previous", "_conversation")
    without = [name for role, name in used.items() if role != "feedback"]
    # The steps store the tools and the prompt once, so the turns need not repeat those columns.
    without += list(beside) if steps and steps.has_tools() else []
    own |= {"turn": roles["turn"]} if is_call and "turn" in roles else {}
    part = _made(spread(sheet, found, causes, without), own, used | own)
    return part if is_by_user else replace(part, roles=part.roles | {"dialogue_id": "_id"})


def _with_links(found: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Turns with the ids that link one response to the next, which may stand in the row's own columns."""
    if "previous_response_id" in table and "id" in table:
        flat = table.select(pl.col("id", "previous_response_id").cast(pl.String))[found["_row"]]
        found = found.with_columns(_response=flat["id"], _previous=flat["previous_response_id"])

    def hashed(name: str) -> pl.Expr:
        return pl.when(pl.col(name).is_not_null(), _distance=0).then(pl.col(name).hash())

    return found.with_columns(
        _before=hashed("_previous").fill_null(pl.col("_before")), _response=hashed("_response")
    )


def _made(sheet: Sheet, roles: dict[str, str], given: dict[str, str]) -> LogPart:
    """The `LogPart` for a sheet that a format built, where the role `user` is in `_user`, and so on."""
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


def _places(sheet: Sheet) -> pl.Series:
    """A name for each row: its file and line, and a number too where rows share a line."""
    names = sheet.name + ":" + sheet.lines.cast(pl.String)
    if sheet.lines.n_unique() == len(sheet.lines):
        return names
    return names + "." + pl.int_range(1, len(names) + 1, eager=True).cast(pl.String)
