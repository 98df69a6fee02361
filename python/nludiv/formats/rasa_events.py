"""Rasa's trackers, its brokers' streams of events, and exports of its SQL and Redis stores."""

from dataclasses import replace

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.formats.messages import spread
from nludiv.tables import cells
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import spelled_as

_READ = ("event", "timestamp", "text", "parse_data", "message_id", "metadata", "name", "flow_id")
_OWN = {
    *(*_READ, "events", "data", "value", "policy", "action_text", "hide_rule_turn", "entities"),
    *("use_text_for_featurization", "id", "type_name", "intent_name", "action_name", "paused"),
    *("latest_message", "latest_event_time", "followup_action", "latest_input_channel", "active_loop"),
    *("latest_action", "latest_action_name"),
}
_OF_OTHERS = {"user", "speaker", "role", "messages"}


def recognised(sheet: Sheet) -> Sheet | None:
    """A sheet of trackers or events under Rasa's own column names, which databases may export in capitals."""
    spelled = spelled_as((*_OWN, *_OF_OTHERS, "sender_id"), sheet.cells.columns)
    if spelled.keys() == {"events", "name"} and _holds_events(sheet.cells[spelled["events"]]):
        # Rasa's Redis store has the sender's id under `name`.
        spelled["sender_id"] = spelled.pop("name")
    is_keyed = "sender_id" in spelled and (spelled.keys() & {"events", "event"} or _has_data(sheet, spelled))
    if spelled.keys() & _OF_OTHERS or not (is_keyed or sheet.cells.columns == [spelled.get("events")]):
        return None
    renamed = {name: own for own, name in spelled.items() if own not in sheet.cells}
    kinds = {renamed.get(name, name): kind for name, kind in sheet.kinds.items()}
    return replace(sheet, cells=sheet.cells.rename(renamed), kinds=kinds)


def _has_data(sheet: Sheet, spelled: dict[str, str]) -> bool:
    """Whether the column `data` holds events, as in the tables of the SQL store and the SQL broker."""
    if "data" not in spelled or "type_name" in spelled:
        return "data" in spelled
    return _holds_events(sheet.cells[spelled["data"]])


def _holds_events(column: pl.Series) -> bool:
    return cells.as_text(column.head(20)).str.contains(r'"event"\s*:').any()


def read(sheet: Sheet) -> Sheet:
    """The messages among the events. A turn that Rasa rewound is kept, because it is a failure to measure."""
    table = sheet.cells
    names = ["events"] if "events" in table else _READ if "event" in table else ["data"]
    given = pl.DataFrame([cells.as_text(table[name]) for name in names if name in table])
    found, causes = _core.dialogues.rasa_messages(given, runtime.job())
    return spread(sheet, found.rechunk(), causes, _OWN)
