"""Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import polars as pl

from nludiv import _core
from nludiv.base.errors import InputError
from nludiv.base.messages import Place
from nludiv.formats.file import File
from nludiv.formats.format import Format
from nludiv.tables.batching import WIDE
from nludiv.tables.sheet import BATCH, POLARS_ERRORS, Sheet, numbered
from nludiv.tables.vocabulary import meanings

_SUFFIXES = (".parquet", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def _is_plainly_named(file: File) -> bool:
    """Whether the name ends in .parquet or .pq. Polars opens such a file itself, without loading it whole."""
    return file.path.suffix.lower() in _SUFFIXES


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except (*POLARS_ERRORS, OSError) as error:
        raise InputError(Place(name), f": not a readable Parquet file: {error}") from None


def _scan(file: File) -> pl.LazyFrame:
    scan = pl.scan_parquet(file.path.resolve() if _is_plainly_named(file) else file.data(), glob=False)
    own = scan.collect_schema()
    # Spark keeps the columns that it partitions by in the folders' names.
    folders = (part.partition("=") for part in Path(file.name).parent.parts)
    return scan.with_columns(
        pl.lit(None if value == _NO_VALUE else unquote(value), pl.String).alias(key)
        for key, value in {key: value for key, mark, value in folders if mark and key not in own}.items()
    )


def _read(file: File) -> Iterator[Sheet]:
    with _reporting(file.name):
        scan, fetch = _scan(file), None
        names, columns = scan.collect_schema().names(), file.columns
        spare = [name for name in names if not (columns.role_of(name) or meanings(name, columns.subject))]
        spare = [name for name in spare if not _core.masking.is_personal(name)]
        if (
            file.may_defer
            and len(spare) > WIDE
            and any(map(columns.holds_words, names))
            and not (columns.positions or columns.paths)
        ):
            fetch = partial(_fetch, file.name, scan)
            scan = scan.with_columns(pl.lit(None).alias(name) for name in spare)
        is_long = scan.select(pl.len()).collect().item() > BATCH
        batches = scan.collect_batches(chunk_size=BATCH) if is_long else [scan.collect()]
        for sheet in numbered(file.name, batches):
            yield replace(sheet, fetch=fetch)


def _fetch(name: str, scan: pl.LazyFrame, rows: pl.Series, names: list[str]) -> pl.DataFrame:
    """Read some rows again, a few columns at a time, since polars unpacks a whole row group of each."""
    span = scan.slice(rows[0], rows[-1] - rows[0] + 1)
    groups = (pl.selectors.by_name(names[at : at + WIDE]) for at in range(0, len(names), WIDE))
    with _reporting(name):
        parts = [
            span.select(group).filter(pl.int_range(pl.len()).is_in((rows - rows[0]).implode())).collect()
            for group in groups
        ]
    return pl.DataFrame([column for part in parts for column in part])


def write(table: pl.DataFrame, file: BinaryIO) -> None:
    table.write_parquet(file)


FORMAT = Format(
    "parquet", _SUFFIXES, lambda file: _is_plainly_named(file) or file.start.startswith(b"PAR1"), _read, write
)
