"""From the sheets of any dialogue format to rows with common columns, in the order of the file.

Columns whose names start with an underscore are for `turns.assemble`, which drops them.
"""

from collections.abc import Collection, Iterable

import polars as pl

from nludiv.base import runtime
from nludiv.base.messages import Option
from nludiv.dialogues import marks, statuses, versions
from nludiv.dialogues.shapes import LogPart
from nludiv.formats import chats
from nludiv.formats.labels import labels_in
from nludiv.formats.messages import AGENT, ASSISTANT, NOTE, USER
from nludiv.tables import cells, feedback, times, totals, zones
from nludiv.tables.sheet import BadRows, Cause

STATUS = pl.Enum(list(statuses.LETTERS))
SCHEMA: dict[str, pl.DataType | type[pl.DataType]] = {
    "dialogue_id": pl.String,
    "turn": pl.Int64,
    "user": pl.String,
    "system": pl.String,
    "label": STATUS,
    "time": times.TIME,
}
_ALSO_CARRIED = ("user_id", "date", "feedback", "sender_type", "message_id", "parent_id", "id")
"""The log's own columns for these roles are kept too, since converting them loses information."""
_BOT = r"(?i)bot|assistant|^ai$|system|automat|captain"
_ROUNDED = r"^\d([.,]\d+)?E\+\d\d$"
"""How a spreadsheet saves a number that has too many digits."""


def common(part: LogPart, date_order: str | None, zone: str | None, bad: BadRows) -> pl.DataFrame:
    """The good rows of a part, under the columns of `SCHEMA` that it has and then its other columns."""
    part = _without_total(part)
    sheet, roles = part.sheet, part.roles
    given = {role: sheet.cells[name] for role, name in roles.items()}
    made, causes = _of_messages(part, given) if "text" in given else _of_turns(part, given)

    def take(name: str, read: tuple[pl.Series, dict[int, str]]) -> None:
        made[name] = read[0]
        causes.update(read[1])

    if "turn" in given:
        take("turn", _turn_numbers(given["turn"]))
    if "label" in given:
        take("label", parse_labels(given["label"]))
    if (moments := part.times) is not None:
        take("time", times.parse(moments, date_order, moments.dtype != pl.String or bool(sheet.kinds)))
        is_early = made["time"].to_physical().is_between(0, 86_400_000_000, closed="left")
        if is_early.any():
            made["_is_undated"] = is_early & cells.as_text(moments).str.contains(r"^\D*\d\d?:|^1899")
    if "feedback" in given:
        made |= feedback.parse(given["feedback"])
    made |= {role: marks.is_set(given[role]) for role in marks.FLAGS if role in given}
    made |= versions.marks(given)
    named = roles.get("dialogue_id") or roles["user_id"]
    take("dialogue_id", _ids(sheet.cells[named]))
    if moments is not None and zone:
        take("time", zones.in_zone(moments, made["time"], made["dialogue_id"], zone))
    elif moments is not None and "turn" not in given:
        causes |= zones.steps_back(moments, made["time"], made["dialogue_id"])
    if "dialogue_id" not in given:
        made["_by_gap"] = pl.repeat(True, sheet.cells.height, eager=True)
        causes = dict.fromkeys(made["time"].is_null().arg_true(), "the time is empty") | causes
    bad.add(sheet, [*sheet.faults, *sheet.faults_at(causes)])

    used = [name for role, name in roles.items() if role not in _ALSO_CARRIED or name[0] == "_"]
    others = making_room(sheet.cells.drop(*used, "_id", strict=False), [*SCHEMA, "feedback", *marks.FLAGS])
    table = pl.DataFrame([*(column.alias(name) for name, column in made.items()), *others])
    if causes:
        table = table.filter(~pl.int_range(pl.len()).is_in(list(causes)))
    return table


def _without_total(part: LogPart) -> LogPart:
    """Drop the last row if its dialogue id is a word such as "Total" and no other cell has a letter."""
    last, name = part.sheet.cells.tail(1), part.roles.get("dialogue_id")
    if not name or part.given or not totals.is_named(cells.as_text(last[name])).any():
        return part
    if any(cells.as_text(cell).str.contains(r"\pL").any() for cell in last.drop(name)):
        return part
    runtime.notice(part.sheet.where(part.sheet.lines[-1]), ": the row of totals is left out")
    return part.only(pl.int_range(part.sheet.cells.height - 1, eager=True))


def _of_turns(part: LogPart, given: dict[str, pl.Series]) -> tuple[dict[str, pl.Series], dict[int, str]]:
    """What both sides said and did, where each row is a turn."""
    made: dict[str, pl.Series] = {
        role: cells.trimmed(given[role]) for role in ("user", "system") if role in given
    }
    causes: dict[int, str] = {}
    for role, text in made.items():
        if part.is_nested(role):
            cause = Cause(
                f"{text.name!r} holds an object, not text; give the path to the text with ",
                Option("columns", {role: f"{text.name}.KEY"}),
            )
            causes |= dict.fromkeys(text.str.contains(cells.OBJECTS).arg_true(), cause)
    if (
        "system" in made
        and part.given is None
        and (is_tagged := made["system"].str.contains("<", literal=True)).any()
    ):
        read, unread = chats.contents(made["system"].set(~is_tagged.fill_null(False), None))
        made["system"], causes = read["text"].zip_with(is_tagged, made["system"]), unread | causes
        made |= {"_calls": read["calls"]} if read["calls"].count() else {}
    if "tool_calls" in given:
        made["_calls"] = cells.as_text(given["tool_calls"])
        if part.given is None:
            made["_calls"] = cells.trimmed(made["_calls"]).fill_null("[]")
            faults = labels_in(made["_calls"].alias("tool_calls")).get_column("fault", default=pl.Series())
            causes |= {
                row: f"{given['tool_calls'].name!r} {faults[row]}" for row in faults.is_not_null().arg_true()
            }
    return made, causes


def _of_messages(part: LogPart, given: dict[str, pl.Series]) -> tuple[dict[str, pl.Series], dict[int, str]]:
    """The columns `user`, `system` and `_kind`, and the causes of bad rows, where each row is a message."""
    made, causes = {}, dict[int, str]()
    if "kind" in given:
        kind, text = given["kind"], given["text"]
    else:
        call_ids = part.sheet.cells.get_column("tool_call_id", default=None)
        read, causes = chats.messages(
            given["speaker"], given["text"], part.is_nested("text"), given.get("tool_calls"), call_ids
        )
        kind, text = read["kind"], read["text"]
        made["_is_bot"] = (kind == ASSISTANT) & read["has_failed"].is_null()
        made |= {"_calls": read["calls"]} if read["calls"].count() else {}
        made |= {"_said": read["said"]} if read["said"].count() else {}
        if (is_note := kind == NOTE).any():
            is_prompt = is_note & cells.as_text(given["speaker"]).str.contains("(?i)system|developer")
            made["_prompt"] = text.set(~is_prompt.fill_null(False), None)
        made |= {"tool_error": read["has_failed"]} if read["has_failed"].any() else {}
        if "sender_type" in given:
            kind = _with_people(kind, given["sender_type"], causes)
            made["_is_bot"] &= kind == ASSISTANT
        made |= {"_piece": text} if "message_id" in given else {}
    if "private" in given:
        is_set, is_opposite = marks.is_set(given["private"]), "public" in given["private"].name.lower()
        kind = kind.set((~is_set if is_opposite else is_set).fill_null(False), NOTE)
    said, is_user = cells.trimmed(text), (kind == USER).fill_null(False)
    return made | {"_kind": kind, "user": said.set(~is_user, None), "system": said.set(is_user, None)}, causes


def _with_people(kinds: pl.Series, senders: pl.Series, causes: dict[int, str]) -> pl.Series:
    """The kinds of messages, where a second column says whether a bot or a person sent each reply."""
    names = cells.trimmed(senders)
    is_no_bot = (kinds == ASSISTANT) & ~names.str.contains(_BOT).fill_null(True)
    known = [name for name, meaning in chats.speakers(names).items() if meaning]
    for row in (is_no_bot & ~names.is_in(known)).arg_true():
        problem = f"{senders.name} {names[row]!r} may be a bot or a person; write bot or agent, or give "
        causes[row] = Cause(problem, Option("columns", {"sender_type": ""}))
    return kinds.set(is_no_bot.fill_null(False), AGENT)


def _ids(column: pl.Series) -> tuple[pl.Series, dict[int, str]]:
    ids = cells.trimmed(column)
    causes = dict.fromkeys(ids.is_null().arg_true(), f"{column.name} is empty")
    if column.dtype == pl.String and ids.head(1000).str.contains("E+", literal=True).any():
        advice = "so different ids look the same; export the log again, or import that column as text"
        for row in ids.str.contains(_ROUNDED).arg_true():
            causes[row] = f"a spreadsheet has rounded the {column.name} {ids[row]!r}, {advice}"
    return ids, causes


def making_room(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Rename the table's columns that have these names, so that `text` becomes `source_text`."""
    for name in names:
        if name in table:
            table = table.rename({name: _free(f"source_{name}", table.columns)})
    return table


def _free(name: str, taken: Collection[str]) -> str:
    return _free(name + "_", taken) if name in taken else name


def _turn_numbers(column: pl.Series) -> tuple[pl.Series, dict[int, str]]:
    if column.dtype.is_integer() or column.dtype == pl.String:
        numbers = column.cast(pl.Int64, strict=False)
        if numbers.null_count() == column.null_count():
            return numbers, {}
    text = cells.trimmed(column)
    values = cells.numbers(text.str.normalize("NFKC"))
    numbers = values.set((values != values.floor()).fill_null(False), None).cast(pl.Int64, strict=False)
    advice = "is not a whole number; if this column is not the turn number, give "
    return numbers, {
        row: Cause(f"{column.name} {text[row]!r} {advice}", Option("columns", {"turn": ""}))
        for row in (numbers.is_null() & text.is_not_null()).arg_true()
    }


def parse_labels(column: pl.Series) -> tuple[pl.Series, dict[int, str]]:
    """The statuses, null where a cell is empty, and an error message for each unknown status."""
    labels = cells.as_text(column).cast(STATUS, strict=False)
    if labels.null_count() == column.null_count():
        return labels, {}
    text = cells.trimmed(column)
    labels = text.str.to_lowercase().replace_strict(statuses.SPELLINGS, default=None, return_dtype=STATUS)
    advice = (", or give ", Option("columns", {"label": ""}), f" if {column.name!r} is something else")
    return labels, {
        row: Cause(statuses.unknown(text[row]), *(() if column.name.startswith("_") else advice))
        for row in (labels.is_null() & text.is_not_null()).arg_true()
    }
