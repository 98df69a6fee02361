"""YAML as lists, dicts and strings that know their line.

No scalar is given a type, so `no` and `off` stay text as they do in YAML 1.2.
"""

from typing import Any

import yaml

from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.tables.records import DEEPEST

MOST_ALIASED = 10_000_000
"""The characters that all of a file's aliases may stand for."""


class Scalar(str):
    """A string, with its line. `is_bare` is true if it was written without quotes or a block mark."""

    line: int
    is_bare: bool


def load(name: str, text: str) -> list[Any]:
    """Each document of a file."""
    try:
        return _build(name, text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(Place(name, line), f": not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(Place(name, line), f": not valid YAML: {error.reason}") from None


def _build(name: str, text: str) -> list[Any]:
    """Build the documents from parser events, since PyYAML's loaders limit neither depth nor aliases."""
    open_nodes: list[tuple[list[Any], str | None, int]] = [([], None, 0)]
    heights = [0]
    anchors: dict[str | None, tuple[Any, int, int]] = {}
    size = aliased = 0
    node: Any
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            node, anchor, before, height = Scalar(event.value), event.anchor, size, 0
            node.line, node.is_bare = line + (event.style in ("|", ">")), not event.style
            size += len(node) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            _check_depth(name, line, len(open_nodes))
            open_nodes.append(([], event.anchor, size))
            heights.append(0)
            size += 1
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            (node, anchor, before), height = open_nodes.pop(), heights.pop() + 1
            if isinstance(event, yaml.MappingEndEvent):
                node = _mapping(name, node)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise InputError(Place(name, line), f": the alias *{event.anchor} has no anchor before it")
            (node, more, height), anchor, before = anchors[event.anchor], None, size
            _check_depth(name, line, len(open_nodes) - 1 + height)
            size, aliased = size + more, aliased + more
            if aliased > MOST_ALIASED:
                raise InputError(
                    Place(name, line), f": the aliases stand for more than {MOST_ALIASED:,} characters"
                )
        else:
            continue
        if anchor:
            anchors[anchor] = node, size - before, height
        if height > heights[-1]:
            heights[-1] = height
        open_nodes[-1][0].append(node)
    return open_nodes[0][0]


def _check_depth(name: str, line: int, depth: int) -> None:
    if depth > DEEPEST:
        raise InputError(Place(name, line), f": the YAML is nested more than {DEEPEST} deep")


def _mapping(name: str, items: list[Any]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if isinstance(key, Scalar):
            if key in mapping:
                raise InputError(Place(name, key.line), f": the key {key!r} comes twice")
            mapping[key] = value
    merged = mapping.pop("<<", None)
    return {**merged, **mapping} if isinstance(merged, dict) else mapping
