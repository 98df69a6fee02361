"""Rasa's YAML, where an example stands under its intent and has its other columns as `metadata`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from nludiv.base.errors import InputError
from nludiv.formats.file import File
from nludiv.formats.rasa import covered, flow, uncovered
from nludiv.review.editors.editor import Cells, Span, TextEditor, cut, line_starts, lines_of
from nludiv.tables.review_words import is_rejection
from nludiv.tables.sheet import Sheet

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CANNOT = "this example has no place for a review; write it as `- text: ...`, with no alias"


@dataclass(frozen=True)
class _Heading:
    """The lines from `- intent:` to `examples:`, in three parts around the intent's name."""

    before: str
    name: str
    after: str


def _value(mapping: Any, key: str) -> Any:
    pairs = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next((value for name, value in pairs if name.value == key), None)


def _last_line(node: Any) -> int:
    """The line, from 1, on which a node ends. The end mark of a block is where the next thing starts."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _last_line(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return int(node.end_mark.line + (node.end_mark.column > 0))


def _put(text: str, mapping: Any, key: str, spelled: str, newline: str) -> str:
    """YAML with a new value for one key of one of its mappings."""
    if old := _value(mapping, key):
        start, end = old.start_mark.index, old.end_mark.index
        space = " " if start == end else ""
        return f"{text[:start]}{space}{spelled}{text[start + len(text[start:end].rstrip()) :]}"
    if mapping.flow_style:
        at, entry = mapping.start_mark.index + 1, f"{flow(key)}: {spelled}" + (", " if mapping.value else "")
    else:
        first = mapping.value[0][0].start_mark
        at, entry = first.index, f"{key}: {spelled}{newline}{' ' * first.column}"
    return text[:at] + entry + text[at:]


class RasaYaml(TextEditor):
    """An example that gets another intent stays where it is, under a heading of its own.

    Rasa allows an intent several headings. They are taken out of the text here, and put back as needed.
    """

    def __init__(self, file: File, sheets: Sequence[Sheet]) -> None:
        text = uncovered(file.decoder.whole(file.text))
        examples = list(self._examples(text))
        super().__init__(file, ())
        self._pieces = cut(text, (span for _, span, _, _ in examples))
        self._headings = [heading for _, _, heading, _ in examples]
        self._is_first = [is_first for *_, is_first in examples]
        for at in (at for at, is_first in enumerate(self._is_first) if is_first):
            heading = self._headings[at]
            self._pieces[2 * at] = self._pieces[2 * at].removesuffix(
                heading.before + heading.name + heading.after
            )
        places = {line: at for at, (line, *_) in enumerate(examples)}
        self._rows = [places.get(line) for line in lines_of(sheets)]
        words = [word for sheet in sheets for word in sheet.cells.get_column("review", default=sheet.lines)]
        self._rejected = {at for at, word in zip(self._rows, words, strict=True) if is_rejection(word)}
        if not examples:
            raise InputError("its examples are plain lines under `examples: |`, which cannot have `metadata`")

    @staticmethod
    def _examples(text: str) -> Iterator[tuple[int, Span, _Heading, bool]]:
        """Each example that can be edited: the reader's line, its span, its heading, and if it is first."""
        starts = line_starts(text)
        for document in yaml.compose_all(text, _LOADER):
            for item in getattr(_value(document, "nlu"), "value", []):
                name, examples = _value(item, "intent"), _value(item, "examples")
                if not (name and isinstance(examples, yaml.SequenceNode) and examples is item.value[-1][1]):
                    continue
                top, first = (starts[node.start_mark.line + 1] for node in (item, examples))
                start, end = name.start_mark.index, name.end_mark.index
                is_plain = not examples.flow_style and top <= start and end <= first
                if not is_plain or not all(_value(example, "text") for example in examples.value):
                    continue
                heading = _Heading(text[top:start], text[start:end], text[end:first])
                for at, example in enumerate(examples.value):
                    words, last = _value(example, "text"), starts[_last_line(example) + 1]
                    if last > first:
                        yield (
                            words.start_mark.line + 1 + (words.style in ("|", ">")),
                            (first, last),
                            heading,
                            not at,
                        )
                        first = last

    def _apply(self, changes: Mapping[int, Cells]) -> None:
        for row, cells in changes.items():
            if (at := self._rows[row]) is None:
                # Such an example has no review, so it counts as checked as it is.
                if len(changes) == 1:
                    raise InputError(_CANNOT)
                continue
            if "review" in cells:
                (self._rejected.add if is_rejection(cells["review"]) else self._rejected.discard)(at)
            if "intent" in cells:
                self._headings[at] = replace(self._headings[at], name=flow(cells["intent"]))
            super()._apply({at: {name: value for name, value in cells.items() if name != "intent"}})

    def _changed(self, text: str, cells: Cells) -> str:
        for name, value in cells.items():
            if isinstance(value, list):
                raise InputError("Rasa's YAML holds only slots that stand in the text and do not overlap")
            try:
                (example,) = next(yaml.compose_all(text, _LOADER)).value
            except yaml.YAMLError:
                raise InputError(_CANNOT) from None
            metadata = _value(example, "metadata")
            if name == "annotated":
                text = _put(text, example, "text", flow(value), self._newline)
            elif isinstance(metadata, yaml.MappingNode):
                if value is not None or _value(metadata, name):
                    text = _put(text, metadata, name, flow(value), self._newline)
            elif value is not None:
                text = _put(text, example, "metadata", flow({name: value}), self._newline)
        return text

    def _text(self) -> str:
        parts = []
        for at, heading in enumerate(self._headings):
            parts.append(self._pieces[2 * at])
            # A rejected example is commented out, so that Rasa ignores it. It gets a heading of its own, also
            # commented out, because a heading without examples is not allowed.
            is_rejected, own = at in self._rejected, self._pieces[2 * at + 1]
            is_other = heading.name != self._headings[at - 1].name or is_rejected != (
                at - 1 in self._rejected
            )
            if self._is_first[at] or is_other:
                own = heading.before + heading.name + heading.after + own
            parts.append(covered(own) if is_rejected else own)
        return "".join(parts) + self._pieces[-1]
