"""Masking whole rows, each with one mapping for all its columns. Each function adds to `counts`."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.masking import columns
from nludiv.masking.slots import SLOTS
from nludiv.tables.cells import as_text

LESSONS = "__lessons__"
"""The column of what masking learned from each row's dialogue, such as a password in a later turn."""

_ASKED = ("request", "context", "calls", "other_calls")
"""Stand-ins are numbered first in the text, then in these columns, then in the slots and the rest."""
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(uu|gu)?id)$|[a-z](Id|ID)$")
_LABEL_NAME = re.compile(r"(?i)(^|_)(intent|domain)$")

_Mask = Callable[[str, pl.DataFrame], pl.Series | None]
"""Takes a column's name and a table of `row` and `text`.

Returns the masked texts, or None if none changed.
"""


def utterances(
    table: pl.DataFrame, hidden: Sequence[str], counts: Counter[str], as_second_release: bool = False
) -> pl.DataFrame | None:
    """The masked `text` and `slots`, and whether each row `is_changed`. Returns None if no row changed."""
    named = []
    for cells in table.select(pl.selectors.string() | pl.selectors.integer()):
        if _core.masking.is_personal(cells.name):
            # Pass on only the values that also occur in their row's text. Masking all of them would be slow,
            # and the column itself is masked later.
            values = cells.cast(pl.String)
            is_said = table.select(
                pl.col("text")
                .str.to_lowercase()
                .str.contains(pl.lit(values).str.to_lowercase(), literal=True)
            ).to_series()
            rows = is_said.fill_null(False).arg_true()
            named.append((cells.name, pl.DataFrame({"row": rows, "text": values[rows]})))
    new, _, found = _core.masking.mask_rows(
        _own(table), named, None, hidden, as_second_release, runtime.job()
    )
    counts.update(dict(found))
    return new


def _own(table: pl.DataFrame) -> pl.DataFrame:
    return table.select("text", "slots", **({"lessons": LESSONS} if LESSONS in table else {}))


def masked(table: pl.DataFrame, hidden: Sequence[str], counts: Counter[str]) -> pl.DataFrame:
    """Every column of a table, to any depth. `hidden` has the slots that the user named."""
    has_slots = table.schema.get("text") == pl.String and table.schema.get("slots") == SLOTS
    own = table if has_slots else table.with_columns(text=pl.lit(""), slots=pl.lit([], SLOTS))
    others = table.drop(LESSONS, *(["text", "slots"] if has_slots else []), strict=False)
    asked = [name for name in _ASKED if name in others]
    rows = pl.int_range(table.height, dtype=pl.UInt32, eager=True)

    # The columns are gone through twice: to gather their texts, and to put the masked ones in their place.
    gathered: list[tuple[str, pl.DataFrame]] = []

    def gather(name: str, texts: pl.DataFrame) -> None:
        gathered.append((name, texts))

    for name in asked:
        _column(others[name], name, rows, gather, Counter())
    first = len(gathered)
    for cells in others.drop(asked):
        _column(cells, cells.name, rows, gather, Counter())
    new, texts, found = _core.masking.mask_rows(_own(own), gathered, first, hidden, False, runtime.job())
    counts.update(dict(found))
    in_turn = (None if one is None else one["text"] for one in texts)
    done = [
        _column(others[name], name, rows, lambda *_: next(in_turn), counts)
        for name in [*asked, *others.drop(asked).columns]
    ]
    return table.with_columns(*done, *(new["text", "slots"] if has_slots and new is not None else []))


def _column(cells: pl.Series, path: str, rows: pl.Series, mask: _Mask, counts: Counter[str]) -> pl.Series:
    """One column, whose cells belong to some `rows`. Numbers stay numbers, and times are left alone."""
    dtype = cells.dtype
    if isinstance(dtype, pl.Struct):
        fields = pl.DataFrame(
            [_column(own, f"{cells.name}.{own.name}", rows, mask, counts) for own in cells.struct.unnest()]
        )
        if not fields.width:
            return cells
        # A key may be an identifier too.
        names = json.loads(_core.masking.mask_text(json.dumps(fields.columns)))
        return fields.to_struct(cells.name).zip_with(cells.is_not_null(), cells).struct.rename_fields(names)
    if isinstance(dtype, pl.Array):
        return _lists(cells.arr.to_list(), path, rows, mask, counts).cast(dtype)
    if isinstance(dtype, pl.List):
        return _lists(cells, path, rows, mask, counts)
    is_text = dtype in (pl.String, pl.Categorical, pl.Enum)
    if is_text and _ID_NAME.search(cells.name):
        return columns.ids(cells, counts, of_rows=False)
    if is_text and _LABEL_NAME.search(cells.name):
        return columns.texts(cells, counts, are_labels=True)
    is_number = dtype.is_numeric() and not _core.masking.is_measure(cells.name)
    if not (is_text or is_number or dtype in (pl.Binary, pl.Date)):
        return cells
    old = cells.cast(pl.String) if is_text else as_text(cells)
    if (new := mask(path, pl.DataFrame({"row": rows, "text": old}))) is None:
        return cells
    new = new.alias(cells.name)
    return new if is_text else new.cast(dtype, strict=False).zip_with(new.ne_missing(old), cells)


def _lists(cells: pl.Series, path: str, rows: pl.Series, mask: _Mask, counts: Counter[str]) -> pl.Series:
    items = cells.to_frame("item").with_row_index("at").explode("item", empty_as_null=False, keep_nulls=False)
    new = _column(items["item"].alias(cells.name), path, rows.gather(items["at"]), mask, counts)
    if new.dtype != items["item"].dtype or not new.equals(items["item"]):
        lists = items.with_columns(item=new).group_by("at").agg("item")
        places = pl.int_range(len(cells), dtype=pl.UInt32, eager=True).to_frame("at")
        joined = places.join(lists, "at", "left", maintain_order="left")["item"]
        cells = joined.zip_with(joined.is_not_null(), cells.cast(joined.dtype)).alias(cells.name)
    if new.dtype != pl.String:
        return cells
    # One identifier may be split over several items, so the items are also masked as one text. Lists with a
    # number of seven or more digits are skipped, because each such number stands alone.
    sentences = cells.list.join(" ")
    sentences = sentences.set(sentences.str.contains(r"\d{7}").fill_null(False), None)
    whole = columns.texts(sentences, counts)
    is_changed = whole.ne_missing(sentences)
    return whole.str.split(" ").zip_with(is_changed, cells) if is_changed.any() else cells
