"""Plain text, one utterance a line."""

import re
from collections.abc import Iterator

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats import delimited
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables.sheet import BATCH, Sheet

_LABELLED = {"^## intent:": "Rasa's old Markdown format", "^__label__": "fastText's training format"}
"""Unsupported formats, by a pattern that finds them. As plain text, their labels would be read as words."""


def _is_no_table(file: File) -> bool:
    if file.suffix in (".csv", ".tsv"):
        return False
    layout = delimited.layout_of(file)
    return not (
        layout
        and (layout.is_surely_a_table() or any(map(file.columns.is_choice, filter(None, layout.header))))
    )


def _read(file: File) -> Iterator[Sheet]:
    name, text = file.name, file.text
    if "\0" in text and file.suffix != ".txt":
        raise InputError(Place(name), ": is not a text file, and is in no other format that nludiv reads")
    for mark, what in _LABELLED.items():
        if re.search(mark, text[:4000], re.MULTILINE):
            raise InputError(Place(name), f": is {what}, which nludiv does not read; save it as a table")
    lines = (
        pl.Series("text", [text]).str.replace_all("\r\n?", "\n").str.split("\n").explode().str.strip_chars()
    )
    table = lines.to_frame().with_row_index("line", 1).filter(pl.col("text") != "")
    for part in table.iter_slices(BATCH):
        yield Sheet(name, part.drop("line"), part["line"], is_first=part["line"][0] == table["line"][0])


FORMAT = Format("text", (".txt",), _is_no_table, _read, subject="utterances")
