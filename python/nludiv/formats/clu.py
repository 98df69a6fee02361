"""Azure's Conversational Language Understanding. Its utterance file is a plain JSON table."""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats.file import File
from nludiv.formats.format import Format, Limits, Row
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import Fault, Sheet

_UNITS = {
    "Utf8CodeUnit": "utf-8",
    "Utf16CodeUnit": None,
    "Utf32CodeUnit": "utf-32-le",
    "UnicodeCodePoint": "utf-32-le",
}
"""The encoding whose units a project's offsets count. The core reads an offset as UTF-16 by itself."""
_NAME = re.compile(r"[^:$&%*()+~#/?]{1,50}")
_LONGEST_TEXT = 500
_LANGUAGES = re.compile(
    "a[fmrsz]|b[egnrs]|c[asy]|d[ae]|e[lnostu]|f[airy]|g[adlu]|h[aeiruy]|i[dt]|j[av]|k[akmnouy]|l[aotv]"
    "|m[gklnrsy]|n[bel]|or|p[alst]|r[ou]|s[adikloqruvw]|t[aehlr]|u[gkrz]|vi|xh|yi|z[hu]"
)
"""The languages that CLU supports."""
_OTHER_CODES = {"no": "nb", "fil": "tl", "iw": "he"}


def _read(file: File) -> Iterator[Sheet]:
    """A project file."""
    document = file.document
    items, lines = document.items("assets", "utterances")
    unit = document.at("stringIndexType") or "Utf16CodeUnit"
    if not isinstance(unit, str) or unit not in _UNITS:
        raise InputError(
            Place(file.name), f": stringIndexType is {unit!r}, and not one of {', '.join(_UNITS)}"
        )
    if encoding := _UNITS[unit]:
        items = [_in_code_points(item, line, encoding) for item, line in zip(items, lines, strict=True)]
    return sheets_of(document.name, items, lines)


def _in_code_points(item: Any, line: int, encoding: str) -> Any:
    def point(units: int) -> int:
        data, end = item["text"].encode(encoding), units * len("a".encode(encoding))
        return len(data[:end].decode(encoding)) if 0 <= end <= len(data) else -1

    try:
        spans = [
            {**slot, "start": point(slot["offset"]), "end": point(slot["offset"] + slot["length"])}
            for slot in item["entities"]
        ]
    except UnicodeError:
        return Fault(line, "an offset falls within a character", json.dumps(item))
    except (KeyError, TypeError, AttributeError):
        return item
    return {**item, "entities": spans}


def _language(row: Row) -> str | None:
    """CLU's code for a row's language, which has a region only for English, Portuguese and Chinese."""
    given = str(row.get("language") or row.get("locale") or "").strip().lower()
    if not re.fullmatch(r"[a-z]{2,3}([-_]\w+)*", given):
        return None
    language, *rest = re.split("[-_]", given)
    regional = {
        "en": "en-gb" if {"gb", "uk"} & {*rest} else "en-us",
        "pt": "pt-pt" if "pt" in rest else "pt-br",
        "zh": "zh-hant" if {"hant", "tw", "hk", "mo"} & {*rest} and "hans" not in rest else "zh-hans",
    }
    return (regional | _OTHER_CODES).get(language, language)


def _can_hold(row: Row) -> bool:
    names = [row["intent"] or "", *(slot["name"] for slot in row["slots"])]
    is_spoken = _LANGUAGES.fullmatch((_language(row) or "en").partition("-")[0])
    return len(row["text"]) <= _LONGEST_TEXT and all(map(_NAME.fullmatch, names)) and bool(is_spoken)


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _write(tests: pl.DataFrame, file: BinaryIO) -> None:
    """An utterance file. While any test is unchecked or rejected, each has its review state as extra keys."""
    is_settled = (
        "review" not in tests
        or tests["review"].cast(pl.String).fill_null("").is_in(["ok", "corrected"]).all()
    )
    extra = [
        name for name in tests.columns if not is_settled and (name == "review" or name.startswith("guessed_"))
    ]
    utterances = (_utterance(row) | {name: row[name] for name in extra} for row in tests.to_dicts())
    lines = (json.dumps(utterance, ensure_ascii=False, default=str) for utterance in utterances)
    file.write(("[\n" + ",\n".join(lines) + "\n]\n").encode())


def _utterance(row: dict[str, Any]) -> dict[str, Any]:
    text, language = row["text"], _language(row)
    entities = [
        {
            "category": slot["name"],
            "offset": _units(text[:start]),
            "length": _units(text[start : slot["end"]]),
        }
        for slot in row["slots"]
        if (start := slot["start"]) is not None
    ]
    spoken = {"language": language} if language else {}
    return {"text": text, **spoken, "dataset": "Test", "intent": row["intent"], "entities": entities}


FORMAT = Format(
    "clu",
    (".clu.json",),
    lambda file: isinstance(file.document.at("assets", "utterances"), list),
    _read,
    _write,
    "utterances",
    Limits(
        "CLU",
        "an intent, a text of at most 500 characters, intent and slot names of at most 50 characters "
        "without any of :$&%*()+~#/?, a language that CLU supports, and slots whose value is their text",
        _can_hold,
        holds=("text", "intent", "slots"),
    ),
    beside_tests=lambda file: "more than a list of tests",
)
