"""Tokens with BIO tags: CoNLL files, and folders of `seq.in`, `seq.out` and `label`."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from nludiv import _core
from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats.file import File
from nludiv.formats.format import Format, Limits
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import Fault, Sheet

_TAG = re.compile(r"[Oo]$|[BIESLUbieslu][-_].")
_SURE_TAG = re.compile(r"[Oo]|[BIESLUbi]-\S+")
_ATIS = re.compile(r"BOS (?P<text>[^\t\n]*) EOS[ \t]+O (?P<slots>.*) (?P<intent>\S+) *")
_HEAD = 4000
_SUFFIXES = (".conll", ".bio", ".iob")
_SIBLINGS = {"slots": "seq.out", "intent": "label"}
_LABEL_LIST = re.compile(r".*(label|vocab).*\.txt")


@dataclass(frozen=True)
class _Dialect:
    """Where a file has its tags and its intents."""

    tag_at: int = -1
    ends_in_intent: bool = False
    """Whether the intent stands alone on a line under each sentence."""


_DIALECTS = (_Dialect(), _Dialect(tag_at=0), _Dialect(ends_in_intent=True))


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _companions(paths: Sequence[Path]) -> list[Path]:
    """The files that are read with a `seq.in`, and the lists of labels that come with such a corpus."""
    siblings = {
        path.with_name(name) for path in paths if path.name == "seq.in" for name in _SIBLINGS.values()
    }
    return (
        [path for path in paths if path in siblings or _LABEL_LIST.fullmatch(path.name)] if siblings else []
    )


def _read_parallel(file: File) -> Iterator[Sheet]:
    columns = {"text": _lines(file.text.rstrip())}
    for role, name in _SIBLINGS.items():
        if (sibling := file.beside(name)).path.exists():
            columns[role] = _lines(sibling.decoder.whole(sibling.text).rstrip())
            if (found := len(columns[role])) != (wanted := len(columns["text"])):
                raise InputError(
                    Place(sibling.name), f": has {found:,} lines, but {file.name} has {wanted:,}"
                )
    rows = {
        line: row for line, row in enumerate(zip(*columns.values(), strict=True), 1) if "".join(row).strip()
    }
    return sheets_of(file.name, [dict(zip(columns, row, strict=True)) for row in rows.values()], list(rows))


def _read_atis(file: File) -> Iterator[Sheet]:
    """`BOS to denver EOS`, a tab, and a tag for each word, where that of `EOS` is the intent."""
    records: dict[int, dict[str, Any] | Fault] = {}
    for number, line in enumerate(_lines(file.text), 1):
        if found := _ATIS.fullmatch(line):
            records[number] = found.groupdict()
        elif line.strip():
            records[number] = Fault(number, "expected BOS, words, EOS, and then O, tags and an intent", line)
    return sheets_of(file.name, list(records.values()), list(records))


def _dialect(file: File) -> _Dialect | None:
    head = [block for _, block in _blocks(file.head[:_HEAD])]
    # The last sentence may be cut short.
    if len(file.head) > _HEAD:
        head = head[:-1] or [block[:-1] for block in head]
    return next((dialect for dialect in _DIALECTS if _fits(head, dialect)), None)


def _test(file: File) -> bool:
    return file.suffix in _SUFFIXES or (file.suffix != ".csv" and _dialect(file) is not None)


def _read(file: File) -> Iterator[Sheet]:
    dialect = _dialect(file) or _Dialect()
    found = ((first, _record(block, first, dialect)) for first, block in _blocks(file.text))
    records = {first: record for first, record in found if record}
    return sheets_of(file.name, list(records.values()), list(records))


def _blocks(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each sentence's first line number, and its lines."""
    block: list[str] = []
    for number, line in enumerate([*_lines(text), ""], 1):
        if line.strip() and not line.startswith("-DOCSTART-"):
            block.append(line)
        elif block:
            yield number - len(block), block
            block = []


def _fields(line: str) -> list[str]:
    return [field.strip() for field in line.strip().split("\t")] if "\t" in line.strip() else line.split()


def _fits(head: list[list[str]], dialect: _Dialect) -> bool:
    """Whether a file's first sentences are in a dialect, and cannot be plain text."""
    rows = []
    for block in head:
        fields = [_fields(line) for line in block if not line.startswith("#")]
        if dialect.ends_in_intent and (len(fields) < 2 or len(fields.pop()) > 1):
            return False
        rows += fields
    return len(rows) > 1 and all(len(row) > 1 and _SURE_TAG.fullmatch(row[dialect.tag_at]) for row in rows)


def _property(line: str) -> dict[str, str] | None:
    """The property in a comment such as `# intent = play`.

    It is empty for any other comment, and None if the line is a token that starts with `#`.
    """
    fields = _fields(line)
    is_token = len(fields) == 2 or "\t" in line
    if is_token and _TAG.match(fields[-1]) and " " not in fields[0]:
        return None
    name, mark, value = line[1:].partition("=")
    if name.lstrip().startswith(("text:", "intent:")):
        name, mark, value = line[1:].partition(":")
    return {name.strip(): value.strip()} if mark and name.strip() else {}


def _record(block: list[str], first: int, dialect: _Dialect) -> dict[str, Any] | Fault | None:
    record: dict[str, Any] = {}
    rows: list[list[str]] = []
    for number, line in enumerate(block, first):
        if line[0] == "#" and not rows and (said := _property(line)) is not None:
            record |= said
            continue
        fields = _fields(line)
        if len(fields) > 1 and _TAG.match(fields[dialect.tag_at]):
            rows.append(fields)
        elif dialect.ends_in_intent and len(fields) == 1 and number == first + len(block) - 1:
            record["intent"] = fields[0]
        else:
            cause = f"{line.strip()[:60]!r} is not a token with O, B-name or I-name"
            return Fault(number, cause, "\n".join(block))
    if not rows and "text" not in record:
        return None
    is_numbered = all(len(fields) > 2 and fields[0] == str(at) for at, fields in enumerate(rows, 1))
    # xSID repeats the intent beside each token.
    if rows and is_numbered and len(rows[0]) == 4:
        record.setdefault("intent", rows[0][2])
    tokens = [fields[1 if is_numbered or dialect.tag_at == 0 else 0] for fields in rows]
    return {**record, "tokens": tokens, "slots": [fields[dialect.tag_at] for fields in rows]}


def _write(tests: pl.DataFrame, file: BinaryIO) -> None:
    file.write("".join(map(_sentence, tests.to_dicts())).encode())


def _sentence(row: dict[str, Any]) -> str:
    text, slots = row["text"], [slot for slot in row["slots"] if slot["start"] is not None]
    shown = {name: value for name, value in row.items() if name != "slots" and value is not None}
    lines = [f"# {name} = {_one_line(value)}" for name, value in shown.items()]
    spans = _core.token_spans(text) + [(slot["start"], slot["end"]) for slot in slots]
    open_slot = None
    for start, end in pairwise(sorted({0, len(text), *(edge for span in spans for edge in span)})):
        slot = next((slot for slot in slots if slot["start"] <= start < slot["end"]), None)
        for token in text[start:end].split():
            lines.append(
                f"{token}\t" + (f"{'I' if slot is open_slot else 'B'}-{slot['name']}" if slot else "O")
            )
            open_slot = slot
    return "\n".join(lines) + "\n\n"


def _one_line(value: Any) -> str:
    text = (
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    )
    return re.sub(r"[\r\n]+", " ", text)


def _beside_tests(file: File) -> str | None:
    has_comments = any(line.startswith("#") and _property(line) == {} for line in _lines(file.text))
    return "comments" if has_comments else None


_LIMITS = Limits("CoNLL", "one line, and slots that do not overlap and whose value is their text")
FORMAT = Format("conll", _SUFFIXES, _test, _read, _write, "utterances", _LIMITS, beside_tests=_beside_tests)
PARALLEL = Format("seq.in", ("seq.in",), read=_read_parallel, subject="utterances", companions=_companions)
ATIS = Format("atis", (), lambda file: bool(_ATIS.match(file.head[:_HEAD])), _read_atis, subject="utterances")
