"""A table that is one JSON value."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from nludiv.formats import chats, json_lines
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables.documents import Document
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import ROW, Sheet


def read(file: File) -> Iterator[Sheet]:
    """A list of rows, at the top or as the only list of an object. Any other object is one row."""
    document, keys = file.document, []
    if isinstance(document.value, dict):
        lists = [key for key, value in document.value.items() if isinstance(value, list)]
        # Keys such as `conversations` and `spans` may also hold the messages of one dialogue or the slots of
        # one utterance. The whole object is then one row.
        is_one_row = "text" in document.value or chats.is_one_dialogue(document.at("conversations"))
        keys = [key for key in lists if key in _OF_DIALOGUES and not is_one_row][:1]
        keys = (
            keys
            or [key for key in lists if key in _WRAPPERS]
            or [key for key in lists if key in _OF_SERVICES]
        )
        # CloudWatch's `events` are log entries, unlike those of a Rasa tracker.
        if "events" in document.value and document.value.keys() & {"searchedLogStreams", "nextForwardToken"}:
            keys = ["events"]
        if rows := _of_pandas(document.value):
            return sheets_of(document.name, rows, place=ROW)
        if len(keys) != 1:
            return sheets_of(document.name, [document.value], [1])
    return sheets_of(document.name, *document.items(*keys))


_WRAPPERS = ("data", "rows", "records", "items", "examples", "utterances", "tests", "predictions", "turns")
_OF_DIALOGUES = ("conversations", "dialogues", "trackers", "spans", "traces")
_OF_SERVICES = ("logs", "logEvents", "entries", "results")


def _of_pandas(value: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The rows of what `DataFrame.to_json` writes by default: `{column: {row number: cell}}`."""
    columns = list(value.values())
    if not all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return None
    rows = columns[0] if columns and all(map(str.isdecimal, columns[0])) else []
    return [{name: column[row] for name, column in value.items()} for row in rows]


def write(table: pl.DataFrame, file: BinaryIO) -> None:
    """A row a line, so that a change shows well in a diff."""
    rows = io.BytesIO()
    json_lines.write(table, rows)
    file.write(b"[\n" + rows.getvalue().rstrip().replace(b"\n", b",\n") + b"\n]\n")


def loaded(given: Any) -> Any:
    """The value of an option that takes JSON: a dict or a list, a string of JSON, or the name of a file."""
    if isinstance(given, Mapping | list | tuple):
        return dict(given) if isinstance(given, Mapping) else list(given)
    if isinstance(given, str) and given.lstrip().startswith(("{", "[")):
        return Document.parse("the JSON", given).value
    file = File(Path(given).expanduser())
    return Document.parse(file.name, file.decoder.whole(file.text)).value


FORMAT = Format(
    "json",
    (".json",),
    lambda file: file.document.value is not None,
    read,
    write,
    beside_tests=lambda file: "more than a list of tests" if file.head.lstrip().startswith("{") else None,
)
