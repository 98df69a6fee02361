"""The cells that hold an utterance and its labels. The Rust core parses each syntax of slots."""

from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.masking.slots import SLOTS as SLOTS
from nludiv.tables import cells
from nludiv.tables.authorship import is_test_set
from nludiv.tables.sheet import NESTED, POLARS_ERRORS, Sheet

FORMS = ("[name : value]", "[value](name)", "TOP brackets", "BIO tags", "JSON", "spans or values")
"""The syntaxes, by their bit in the column `forms`."""

_CODE, _WEAK, _CLEAR = range(3)
"""The `evidence` that a row's brackets are markup: `x[a : b]`, `[the docs](docs)`, `[genre : jazz]`."""
_RARE = 100
"""In a log with no labels, brackets are plain text if fewer than one row in this many looks annotated."""
_SLOT_NAME = (
    r"(?i)[_.\-]|[^\x00-\x7f]|name|type|num|date|day|time|hour|duration|city|town|country|place|loc|room|address"
    r"|person|contact|user|artist|album|song|genre|playlist|title|movie|book|colou?r|size|amount|price|count|item"
    r"|product|food|device|app|language|mail|phone|account|card|topic|event|slot|entity|destination|origin"
)
"""What the names of slots usually have in them."""


def parse(given: Mapping[str, pl.Series], syntax: str, is_labelled: bool) -> pl.DataFrame:
    """`text`, `slots`, and what else `_core.annotate` finds, from the cells of each role.

    The column `is_literal` marks the rows whose brackets could be markup, but were kept as text.
    """
    inputs = {role: cells.as_text(given[role]) for role in ("text", "annotated") if role in given}
    for role in ("slots", "tokens"):
        if role in given:
            inputs[role] = _slots(given[role])
    if "annotated" in inputs:
        inputs["markup"] = inputs.pop("annotated")
    elif "text" in inputs:
        # In a row with a list of slots, even an empty one, brackets in the text are not markup.
        syntax, text = "plain", inputs.pop("text")
        if "slots" in inputs:
            is_bare = inputs["slots"].is_null()
            inputs |= {"markup": text.set(~is_bare, None), "text": text.set(is_bare, None)}
        else:
            inputs["markup"] = text
    height = len(next(iter(given.values())))
    table = pl.DataFrame(inputs or {"text": pl.Series(dtype=pl.String).clear(height)})
    parsed = _core.annotate(table, syntax, runtime.job())
    if (
        parsed["evidence"].min() not in ((_CODE, _WEAK) if is_labelled else (_CODE, _WEAK, _CLEAR))
        or not (is_literal := _literal(parsed, table["markup"], is_labelled)).any()
    ):
        return parsed.with_columns(is_literal=False)
    text = table["markup"].zip_with(
        is_literal, table.get_column("text", default=table["markup"].clear(table.height))
    )
    table = table.with_columns(text=text, markup=table["markup"].set(is_literal, None))
    return _core.annotate(table, syntax, runtime.job()).with_columns(is_literal=is_literal)


def _literal(parsed: pl.DataFrame, markup: pl.Series, is_labelled: bool) -> pl.Series:
    """The rows whose brackets stay text: the evidence is weak, and no surer row has their slot names."""
    evidence = parsed["evidence"]
    # Weak evidence is enough if the log has labels, or if several rows have it, and they are most of the rows
    # with brackets.
    marked, bracketed = (evidence >= _WEAK).sum(), markup.str.contains("[", literal=True).sum()
    is_rule = 2 * marked > bracketed and (marked >= 3 or 2 * marked >= markup.count())
    least = _WEAK if is_labelled or is_rule else _CLEAR
    # In a log without labels, brackets are text if very few rows have markup, or (below) if more rows look
    # like code than like markup.
    if not is_labelled and _RARE * marked < markup.count():
        return evidence.is_not_null()
    if evidence.min() == least:
        return pl.Series([False])
    is_sure = (evidence >= least).fill_null(False)
    names = parsed["slots"].list.eval(pl.element().struct["name"])
    known = names.filter(is_sure).explode(empty_as_null=False).unique().implode()
    is_known = names.list.eval(pl.element().is_in(known)).list.any()
    if not is_labelled and ((evidence == _CODE) & ~is_known).sum() > is_sure.sum():
        return evidence.is_not_null()
    # In a file with markup, a bracket that is not closed is a mistake to report.
    is_mistake = parsed["fault"].is_not_null() & bool((evidence == _CLEAR).any())
    return evidence.is_not_null() & ~(is_sure | is_known | is_mistake)


def doubtful_row(parsed: pl.DataFrame) -> int | None:
    """The first row with `[name : value]`, if it is unclear whether such brackets are slots. Else None.

    It is unclear if at least half the rows have no slots, no slot name occurs twice, and none looks like a
    usual name such as `city`.
    """
    is_marked = parsed["forms"] == 1 << FORMS.index("[name : value]")
    marked, plain = int(is_marked.sum()), int((parsed["forms"] == 0).sum())
    if not 0 < marked <= min(plain, _RARE) or plain < 2 or marked + plain < parsed.height:
        return None
    names = parsed["slots"].filter(is_marked).explode().struct["name"]
    return (
        None if names.is_duplicated().any() or names.str.contains(_SLOT_NAME).any() else is_marked.arg_max()
    )


def _slots(column: pl.Series) -> pl.Series:
    """nludiv's own slots as they are, and any other form as text."""
    item = column.dtype.inner if isinstance(column.dtype, pl.List) else None
    if isinstance(item, pl.Struct) and list(item.to_schema()) == ["name", "value", "start", "end"]:
        with suppress(*POLARS_ERRORS):
            return column.cast(SLOTS)
    return cells.as_json(cells.as_text(column))


def unplaced(parsed: pl.DataFrame, annotated: pl.Series) -> pl.Series:
    """The rows with a marked value that is not in the text, as when only one of the two was edited."""
    if not parsed["slots"].explode(empty_as_null=False).struct["start"].null_count():
        return pl.Series(dtype=pl.UInt32)
    slots = parsed.select("text", "slots").with_row_index().filter(annotated.is_not_null()).explode("slots")
    text, value = (pl.col(name).str.to_lowercase() for name in ("text", "value"))
    lost = slots.unnest("slots").filter(pl.col("start").is_null(), ~text.str.contains(value, literal=True))
    return lost["index"].unique(maintain_order=True)


def nested(column: pl.Series, sheet: Sheet) -> pl.Series:
    """The rows in which a text column holds a list or an object, other than JSON that a user typed."""
    if column.dtype.is_nested():
        return column.is_not_null().arg_true()
    if sheet.kinds.get(column.name, 0) & NESTED:
        return (column.str.contains(r"^[\[{]") & column.str.json_path_match("$").is_not_null()).arg_true()
    # A column `annotated` shows that a person or nludiv has looked at the texts.
    if "annotated" not in sheet.cells and cells.holds_objects(column) and not is_test_set(sheet):
        return column.str.contains(cells.OBJECTS).arg_true()
    return pl.Series(dtype=pl.UInt32)
