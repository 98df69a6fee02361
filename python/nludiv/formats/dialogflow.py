"""Dialogflow ES agents, as a zip file or unpacked. Dialogflow's logs are in `platforms.py`."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables.records import sheets_of
from nludiv.tables.sheet import Fault, Sheet

_PHRASES = re.compile(r"(?P<intent>[^.].*)_usersays_(?P<language>[A-Za-z0-9-]+)\.json")
_MOST_UNPACKED = 1 << 29


def _read_phrases(file: File, beside: Callable[[str], File | None]) -> Iterator[Sheet]:
    """The training phrases of one intent.

    The intent's name comes from its own JSON file, because the file's name lacks any characters that file
    systems forbid.
    """
    parts = _PHRASES.fullmatch(file.path.name)
    assert parts
    own = beside(f"{parts['intent']}.json")
    labels = {"intent": (own and own.document.at("name")) or parts["intent"], "language": parts["language"]}
    items, lines = file.document.items()
    said = {
        at: item for at, item in enumerate(items) if not (isinstance(item, dict) and item.get("isTemplate"))
    }
    records = [_record(item, labels, lines[at]) for at, item in said.items()]
    for sheet in sheets_of(file.name, records, [lines[at] for at in said]):
        yield replace(file.decoder.checked(sheet), left_out={"templates": len(items) - len(said)})


def _record(item: Any, labels: dict[str, Any], line: int) -> dict[str, Any] | Fault:
    text, slots = "", []
    try:
        for part in item["data"]:
            start, text = len(text), text + part["text"]
            if part.get("alias") and part.get("meta") != "@sys.ignore":
                slots.append({"name": part["alias"], "start": start, "end": len(text)})
    except (KeyError, TypeError):
        return Fault(line, 'a training phrase must look like {"data": [{"text": ...}, ...]}', str(item))
    return {"text": text, "slots": slots, **labels}


def _read_unpacked(file: File) -> Iterator[Sheet]:
    return _read_phrases(
        file, lambda name: file.beside(name) if file.path.with_name(name).is_file() else None
    )


def _companions(paths: Sequence[Path]) -> list[Path]:
    """The files of an agent that hold no training phrases."""
    intents = {
        path.parent for path in paths if _PHRASES.fullmatch(path.name) and path.parent.name == "intents"
    }
    folders = intents | {folder.with_name("entities") for folder in intents}
    settings = {folder.with_name(name) for folder in intents for name in ("agent.json", "package.json")}
    others = (path for path in paths if path.parent in folders or path in settings) if intents else ()
    return [path for path in others if not _PHRASES.fullmatch(path.name)]


def _is_zipped(file: File) -> bool:
    return file.start.startswith(b"PK\3\4") and b"_usersays_" in file.start


def _read_zipped(file: File) -> Iterator[Sheet]:
    try:
        with zipfile.ZipFile(io.BytesIO(file.data())) as archive:
            members = {Path(member.filename): member for member in archive.infolist()}
            if sum(member.file_size for member in members.values()) > _MOST_UNPACKED:
                raise InputError(
                    Place(file.name), ": unpacks to more than 512 MB; unpack it, and name the folder"
                )

            def opened(path: Path) -> File | None:
                content = archive.read(members[path]) if path in members else None
                return (
                    None if content is None else File(file.path / path, file.columns, file.reading, content)
                )

            phrases = [path for path in sorted(members) if _PHRASES.fullmatch(path.name)]
            for path in phrases:
                if member := opened(path):
                    yield from _read_phrases(member, lambda name: opened(path.with_name(name)))  # noqa: B023
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InputError(Place(file.name), f": not a readable zip file: {error}") from None


ZIPPED = Format("Dialogflow ES agent", test=_is_zipped, read=_read_zipped, subject="utterances")
UNPACKED = replace(
    ZIPPED,
    test=lambda file: bool(_PHRASES.fullmatch(file.path.name)),
    read=_read_unpacked,
    companions=_companions,
)
