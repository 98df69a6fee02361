"""Writing a test's slots in the form that its file already has."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from nludiv.formats import clu, inline
from nludiv.review.editors.editor import Cells, spelled_by
from nludiv.tables.cells import as_text
from nludiv.tables.sheet import Sheet


def spellings(
    test: Mapping[str, Any], own: Mapping[str, Any], sheet: Sheet, roles: Mapping[str, str]
) -> Iterator[Cells]:
    """Ways to write a test's slots into its `own` cells, starting with the smallest change to the file.

    Some ways cannot hold every slot, so the caller reads each one back to check it.
    """
    yield {}
    text, text_column, list_column = test["text"], roles.get("text", "text"), roles.get("slots", "slots")
    slots = [{name: slot[name] for name in ("name", "value", "start", "end")} for slot in test["slots"]]
    slot_roles = ";".join(slot["role"] for slot in test["slots"])
    common = {"slot_roles": slot_roles if slot_roles.strip(";") else None} if "slot_roles" in own else {}

    markup_column = roles.get("annotated")
    if not markup_column and not roles.keys() & {"slots", "tokens"}:
        # A column of markup would turn the slots that other tests have in their text into plain brackets.
        markup_column = text_column if _holds(sheet, text_column, "[") else "annotated"
    if markup_column:
        emptied = {list_column: None} if own.get(list_column) is not None else {}
        rasa = inline.rasa({"text": text, "slots": slots, "slot_roles": slot_roles})
        for markup in (inline.brackets(text, slots), rasa):
            yield {**common, **emptied, markup_column: markup}

    listed = slots
    if _holds(sheet, list_column, '"category"') or (list_column == "entities" and "dataset" in own):
        listed = json.loads(spelled_by(clu.FORMAT, text, slots))[0]["entities"]
    elif not common:
        for slot, given in zip(listed, test["slots"], strict=True):
            role, _, group = given["role"].partition("/")
            slot |= {key: value for key, value in (("role", role), ("group", group)) if value}
        if _holds(sheet, list_column, '"entity"'):
            listed = [{"entity": slot.pop("name"), **slot} for slot in listed]
    plain: dict[str, Any] = {markup_column: None} if markup_column and markup_column in own else {}
    plain |= {} if own.get(text_column) == text and markup_column != text_column else {text_column: text}
    yield {**common, **plain, list_column: listed}


def _holds(sheet: Sheet, column: str, mark: str) -> bool:
    return column in sheet.cells and bool(as_text(sheet.cells[column]).str.contains(mark, literal=True).any())
