"""Rasa's training data, as YAML and as JSON."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, BinaryIO

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats import inline
from nludiv.formats.file import File
from nludiv.formats.format import Format, Limits
from nludiv.tables import review_words
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import Fault, Sheet

Record = dict[str, Any] | Fault

REJECTED = "#rejected "
"""The prefix of each line of a rejected test. Rasa skips such a line as a comment, but nludiv reads it."""

_SUFFIXES = (".yml", ".yaml")
_JSON_KEYS = ("rasa_nlu_data", "common_examples")
# With these columns in place, no key of the metadata is taken for the text or the slots.
_BLANKS = {"text": None, "slots": None}
# What Rasa itself takes for an entity.
_ENTITY = re.compile(r"\[([^\]]++)\](?:\([^:)]++(?::[^)]++)?\)|\{[^}]++\}|\[[^\]\n]*+\])")
_ESCAPES = {code: rf"\x{code:02x}" for code in range(0x7F, 0xA0)} | {0x2028: r"\L", 0x2029: r"\P"}
_ESCAPES |= {code: rf"\u{code:04x}" for code in (0xFEFF, 0xFFFE, 0xFFFF)}


def _read_json(file: File) -> Iterator[Sheet]:
    items, lines = file.document.items(*_JSON_KEYS)
    records = [{"entities": [], **item} if isinstance(item, dict) else item for item in items]
    return sheets_of(file.name, records, lines)


def _is_yaml(file: File) -> bool:
    return file.suffix in _SUFFIXES or (
        file.suffix not in (".csv", ".tsv") and bool(re.search(r"(?m)^nlu:\s*$", file.head[:4000]))
    )


def uncovered(text: str) -> str:
    """Remove the prefix `REJECTED`, so that rejected tests parse as ordinary examples."""
    return re.sub(f"(?m)^{REJECTED}", "", text)


def covered(lines: str) -> str:
    """Put `REJECTED` before each line, so that Rasa does not train on it."""
    return re.sub(r"(?m)^(?=.)", REJECTED, lines)


def _read_yaml(file: File) -> Iterator[Sheet]:
    from nludiv.formats import yaml_tree

    found: list[tuple[int, Record]] = []
    for document in yaml_tree.load(file.name, uncovered(file.text)):
        items = document.get("nlu") if isinstance(document, dict) else None
        if items and not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            raise InputError(Place(file.name), ": `nlu` must be a list of intents, each with its examples")
        for item in items or []:
            if "intent" in item:
                found += _examples(item)
    sheets = sheets_of(file.name, [record for _, record in found], [line for line, _ in found])
    return (replace(sheet, syntax="rasa") for sheet in sheets)


def _beside_tests(file: File) -> str | None:
    """What rewriting the file would lose: sections such as synonyms and stories, or comments."""
    from nludiv.formats import yaml_tree

    is_only_intents = all(
        document.keys() <= {"version", "nlu"} and all("intent" in item for item in document.get("nlu") or [])
        for document in yaml_tree.load(file.name, uncovered(file.text))
        if isinstance(document, dict)
    )
    has_comments = re.search(r"(?m)(^|\s)#", re.sub(r'"(?:[^"\\\n]|\\.)*+"', "", uncovered(file.text)))
    return "more than intents" if not is_only_intents else "comments" if has_comments else None


def _examples(item: dict[Any, Any]) -> Iterator[tuple[int, Record]]:
    line = next(iter(item)).line
    examples, shared = item.get("examples", []), _metadata(item)
    own = {**_BLANKS, "intent": item["intent"]}
    if not isinstance(item["intent"], str) or isinstance(examples, dict):
        yield line, Fault(line, "an intent needs a name, and a block or a list of examples", str(item))
    elif isinstance(examples, str):
        for number, example in enumerate(
            map(str.strip, examples.split("\n")), getattr(examples, "line", line)
        ):
            if example.startswith("-"):
                yield number, {**shared, **own, "annotated": example[1:].strip()}
            elif example and not example.startswith("#"):
                yield (
                    number,
                    Fault(number, f"the example {example[:60]!r} does not start with a dash", example),
                )
    else:
        for example in examples:
            text = example.get("text") if isinstance(example, dict) else example
            if text is not None and hasattr(text, "line"):
                yield text.line, {**shared, **_metadata(example), **own, "annotated": text}
            else:
                yield line, Fault(line, f"an example of {item['intent']!r} has no text", str(example))


def _metadata(node: Any) -> dict[str, Any]:
    metadata = node.get("metadata") if isinstance(node, dict) else None
    return _typed(metadata) if isinstance(metadata, dict) else {}


def _typed(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _typed(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_typed(value) for value in node]
    is_json = node.is_bare and re.fullmatch(
        r"true|false|null|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e[-+]?[0-9]+)?", node
    )
    return json.loads(node) if is_json else node


def flow(value: Any) -> str:
    r"""A value as JSON that is valid YAML too.

    Characters that YAML forbids or takes for line breaks are escaped.

    Rasa replaces each `\uXXXX` before it parses the file, so YAML's `\xXX`, `\L` and `\P` are used where they
    can be.
    """
    text = json.dumps(value, ensure_ascii=False, default=str).translate(_ESCAPES)
    return re.sub(r"\\(?:u00(..)|.)", lambda found: rf"\x{found[1]}" if found[1] else found[0], text)


def _write(tests: pl.DataFrame, file: BinaryIO) -> None:
    parts = ['version: "3.1"\nnlu:\n']
    for (intent, is_rejected), examples in groupby(
        tests.to_dicts(), lambda row: (row["intent"], review_words.is_rejection(row.get("review")))
    ):
        lines = f"- intent: {flow(intent or '')}\n  examples:\n"
        for row in examples:
            lines += f"  - text: {flow(inline.rasa(row))}\n"
            own = ("text", "intent", "slots", "slot_roles")
            if metadata := {
                name: value for name, value in row.items() if name not in own and value is not None
            }:
                lines += f"    metadata: {flow(metadata)}\n"
        parts.append(covered(lines) if is_rejected else lines)
    file.write("".join(parts).encode())


def _can_hold(row: dict[str, Any]) -> bool:
    """Rasa needs an intent with at most one slash, and has no escape for brackets."""
    is_named = bool(row["intent"]) and row["intent"].count("/") < 2
    if re.search("[\ufffe\uffff]", json.dumps(row, ensure_ascii=False, default=str)):
        return False
    return is_named and _ENTITY.sub(r"\1", inline.rasa(row)) == row["text"]


_LIMITS = Limits(
    "Rasa YAML", "an intent, no other brackets, and slots that have a span and do not overlap", _can_hold
)
YAML = Format(
    "rasa", _SUFFIXES, _is_yaml, _read_yaml, _write, "utterances", _LIMITS, beside_tests=_beside_tests
)
JSON = Format(
    "rasa-json", (), lambda file: file.document.at(*_JSON_KEYS) is not None, _read_json, subject="utterances"
)
