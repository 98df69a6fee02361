"""JSON Lines, and a JSON file with a list of rows."""

import json
import re
from collections.abc import Iterator, Sequence

from nludiv.base.errors import InputError
from nludiv.formats.file import File
from nludiv.review.editors.editor import Cells, Json, Span, TextEditor, line_starts, lines_of
from nludiv.tables.sheet import Sheet

_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_read = json.JSONDecoder().raw_decode


def _skip(text: str, at: int) -> int:
    found = _BETWEEN.match(text, at)
    return found.end() if found else at


def _children(text: str, start: int) -> Iterator[Span]:
    """The items of the array that starts somewhere, or the keys and values of the object, in turn."""
    end = start + 1
    while text[at := _skip(text, end)] not in "]}":
        end = _read(text, at)[1]
        yield at, end


class _Objects(TextEditor):
    """Each row is a JSON object. Only the values that change are spelled anew."""

    def _changed(self, text: str, cells: Cells) -> str:
        for name, value in cells.items():
            spans = list(_children(text, _skip(text, 0)))
            spelled = value if isinstance(value, Json) else json.dumps(value, ensure_ascii=False)
            values = {
                json.loads(text[a:b]): span for (a, b), span in zip(spans[::2], spans[1::2], strict=True)
            }
            if name in values:
                text = text[: values[name][0]] + spelled + text[values[name][1] :]
            elif value is not None:
                end = spans[-1][1] if spans else text.index("{") + 1
                comma = ", " if spans else ""
                text = f"{text[:end]}{comma}{json.dumps(name)}: {spelled}{text[end:]}"
        return text


class JsonLines(_Objects):
    def __init__(self, file: File, sheets: Sequence[Sheet]) -> None:
        starts = line_starts(file.text)
        super().__init__(file, ((starts[line], starts[line + 1]) for line in lines_of(sheets)))


class JsonList(_Objects):
    def __init__(self, file: File, sheets: Sequence[Sheet]) -> None:
        text, count = file.text, len(lines_of(sheets))
        columns = {name for sheet in sheets for name in sheet.cells.columns}

        def lists(start: int) -> Iterator[list[Span]]:
            if text[start] == "[":
                yield list(_children(text, start))
            elif text[start] == "{":
                for at, _ in _children(text, start):
                    yield from lists(at)

        def is_table(spans: list[Span]) -> bool:
            first = json.loads(text[slice(*spans[0])]) if len(spans) == count else None
            return isinstance(first, dict) and bool(first) and first.keys() <= columns

        found = list(filter(is_table, lists(_skip(text, 0))))
        if len(found) != 1:
            raise InputError("it is not one list with an object for each row")
        super().__init__(file, found[0])
