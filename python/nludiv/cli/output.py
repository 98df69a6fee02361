"""Results on standard output, and progress on standard error."""

import json
import math
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from nludiv.base.runtime import Advance
from nludiv.tables import summary

if TYPE_CHECKING:
    import polars as pl


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def show_json(result: Mapping[str, Any]) -> None:
    """Print a result as one JSON object. Tables become lists of rows, and NaN becomes null."""
    result = {**result, "read": [record.as_json() for record in _newly_read()]}
    print(json.dumps(_plain(result), indent=2, default=str))


def _newly_read() -> list[summary.ReadSummary]:
    """What the command has read since it last said so."""
    records = summary.published.get() or []
    found, records[:] = records[:], []
    return found


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dicts"):
        value = value.to_dicts()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cell(value: Any, style: str | None) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if style:
        return format(value, style)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
    if isinstance(value, Mapping):
        value = [f"{name.replace('_', ' ')} {_cell(count, None)}" for name, count in value.items()]
    return printable(", ".join(map(str, value)) if isinstance(value, list) else str(value))


def show_figures(figures: Mapping[str, Any], styles: Mapping[str, str] | None = None) -> None:
    """Print what was read, then named figures, one a line. `styles` has a format for some of them."""
    read = [line for record in _newly_read() for line in record.lines()]
    width = max(map(len, [*figures, *dict(read)]))
    for name, text in read:
        print(f"{name:<{width}}  {printable(text)}")
    for name, value in figures.items():
        print(f"{name.replace('_', ' '):<{width}}  {_cell(value, (styles or {}).get(name))}")


def show_table(
    table: "pl.DataFrame", title: str = "", styles: Mapping[str, str] | None = None, most: int | None = None
) -> None:
    """Print a table, or its first `most` rows. `styles` holds a format specification for some columns."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name, dtype in table.schema.items():
        drawn.add_column(
            Text(printable(name)), justify="right" if dtype.is_numeric() else "left", overflow="fold"
        )
    for row in table[:most].iter_rows(named=True):
        drawn.add_row(*(Text(_cell(value, (styles or {}).get(name))) for name, value in row.items()))
    if title:
        print(f"\n{title}")
    Console(width=None if sys.stdout.isatty() else 10_000).print(drawn)
    if drawn.row_count < table.height:
        print(f"... and {table.height - drawn.row_count:,} more")


@contextmanager
def progress_bar(name: str, total: int | None) -> Iterator[Advance]:
    """A bar that goes away when its stage ends."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(name, total=total)
        yield lambda amount: progress.advance(task, amount)
