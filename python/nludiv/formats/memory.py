"""Tables that are already in memory."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nludiv.base.errors import InputError
from nludiv.tables import records
from nludiv.tables.columns import Columns
from nludiv.tables.headers import distinct
from nludiv.tables.sheet import BATCH, POLARS_ERRORS, ROW, Sheet, numbered

_NAME = "the table"


def is_column(values: object) -> bool:
    """Whether something is a bare Series or array. A pandas Series with a named index is a table."""
    is_indexed = any(name is not None for name in getattr(getattr(values, "index", None), "names", ()))
    arrow = sys.modules.get("pyarrow")
    is_arrow = arrow is not None and isinstance(values, arrow.Array | arrow.ChunkedArray)
    return (
        isinstance(values, pl.Series) or is_arrow or (getattr(values, "ndim", None) == 1 and not is_indexed)
    )


def as_column(values: Any) -> pl.Series:
    """Any Series or array as one of polars, with its name if it has one."""
    if isinstance(values, np.ndarray):
        return pl.Series(values.tolist(), strict=False, nan_to_null=True)
    column = _from_pandas(values) if hasattr(values, "notna") else pl.Series(values)
    return column.alias(str(getattr(values, "name", None) or ""))


def read(table: Any, columns: Columns) -> Iterable[Sheet]:
    """The sheets of a table or a list of dicts. A bare Series or array holds texts."""
    try:
        if is_column(table):
            column = as_column(table)
            has_role = column.name and (columns.chosen or columns.role_of(column.name))
            table = column.to_frame(column.name if has_role else "text")
        if isinstance(table, list | tuple):
            return list(records.sheets_of(_NAME, table, place=ROW))
        frame = _frame(table)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError, RecursionError, *POLARS_ERRORS) as error:
        raise InputError(f"cannot read {_NAME}: {error}") from None
    return map(checked, numbered(_NAME, frame.iter_slices(BATCH) if frame.height else [frame]))


def checked(sheet: Sheet) -> Sheet:
    """A sheet in which each row with a string that is not valid UTF-8 has become a bad row.

    Arrow and Spark let a string hold any bytes. The kernels rely on this check for memory safety.
    """
    table, causes = sheet.cells, dict[int, str]()
    for column in sheet.cells:
        try:
            # Polars validates bytes when it casts them to strings.
            if (raw_type := _with_strings_as(pl.Binary, column.dtype)) != column.dtype:
                text_type = _with_strings_as(pl.String, column.dtype)
                column.cast(text_type).cast(raw_type).cast(text_type)
        except POLARS_ERRORS:
            cause = f"{column.name!r} is not valid UTF-8"
            if column.dtype != pl.String:
                raise InputError(sheet.where(), f": {cause}") from None
            raw = column.cast(pl.Binary).fill_null(b"")
            texts = pl.Series(column.name, [cell.decode(errors="replace") for cell in raw])
            causes |= dict.fromkeys((texts.cast(pl.Binary) != raw).arg_true(), cause)
            table = table.with_columns(texts.set(column.is_null(), None))
    return replace(sheet, cells=table).without(causes)


def _with_strings_as(leaf: Any, dtype: Any) -> Any:
    """A type with `leaf` in place of every kind of string, at any depth."""
    if dtype == pl.List:
        return pl.List(_with_strings_as(leaf, dtype.inner))
    if dtype == pl.Array:
        return pl.Array(_with_strings_as(leaf, dtype.inner), dtype.size)
    if dtype == pl.Struct:
        return pl.Struct({field.name: _with_strings_as(leaf, field.dtype) for field in dtype.fields})
    return leaf if dtype in (pl.String, pl.Categorical, pl.Enum) else dtype


def _frame(table: Any) -> pl.DataFrame:
    pandas = sys.modules.get("pandas")
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if isinstance(table, pl.DataFrame):
        return table
    if pandas and isinstance(table, pandas.DataFrame | pandas.Series):
        table = pandas.DataFrame(table)
        # An index with a name is a column, as after `set_index` or `value_counts`.
        if named := [name for name in table.index.names if name is not None and name not in table.columns]:
            table = table.reset_index(named)
        columns = (_from_pandas(column) for _, column in table.items())
        return pl.DataFrame(dict(zip(distinct(map(str, table.columns)), columns, strict=True)))
    if hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table)
    raise InputError(
        f"cannot read a value of type {type(table).__name__}; "
        "give a path, a polars, pandas or Arrow table, a list of dicts, or a Series or an array of texts"
    )


def _from_pandas(column: Any) -> pl.Series:
    """Polars needs pyarrow for pandas' objects, and makes one struct of dicts with different keys."""
    if column.dtype.kind != "O" or getattr(column.dtype, "storage", None) == "pyarrow":
        return pl.Series(column)
    values = column.astype(object).where(column.notna(), None).tolist()
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 and not any(hasattr(kind, "__len__") and kind is not str for kind in kinds):
        found = pl.Series(values)
        return pl.Series([v if v is None else str(v) for v in values]) if found.dtype == pl.Object else found
    texts = [v if v is None or isinstance(v, str) else records.encode(v) for v in values]
    return pl.Series(texts, dtype=pl.String)
