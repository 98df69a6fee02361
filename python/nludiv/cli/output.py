"""Results on standard output, and progress on standard error."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from nludiv.base.runtime import Advance
from nludiv.tables import summary

if TYPE_CHECKING:
    import polars as pl


FEW = 5
"""The rows of a table in a result that must fit one screen."""
_SHORT_CELL, _LONG_CELL = 60, 300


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


def show_verdict(sentences: Iterable[str]) -> None:
    """Print the sentences that a result starts with."""
    print(*map(printable, sentences), sep="\n", end="\n\n")


def show_figures(figures: Mapping[str, Any], styles: Mapping[str, str] | None = None) -> None:
    """Print named figures, one a line, and then what was read. `styles` has a format for some of them."""
    lines = [
        (name.replace("_", " "), _cell(value, (styles or {}).get(name))) for name, value in figures.items()
    ]
    lines += [(name, printable(text)) for record in _newly_read() for name, text in record.lines()]
    width = max((len(name) for name, _ in lines), default=0)
    for name, text in lines:
        print(f"{name:<{width}}  {text}")


def show_next(purpose: str, *commands: str) -> None:
    """Print what to do next, with the arguments of the commands that do it."""
    print(f"\n{purpose}", *(f"  nludiv {printable(command)}" for command in commands), sep="\n")


def show_table(
    table: "pl.DataFrame",
    title: str = "",
    styles: Mapping[str, str] | None = None,
    most: int | None = None,
    details: bool = False,
) -> None:
    """Print a table, or its first `most` rows. `styles` holds a format specification for some columns.

    A long cell is cut short, but with `details` only if it is very long.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    longest, shown = _LONG_CELL if details else _SHORT_CELL, table[:most]
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name, dtype in table.schema.items():
        header = Text(printable(name.replace("_", " ")))
        drawn.add_column(header, justify="right" if dtype.is_numeric() else "left", overflow="fold")
    for row in shown.iter_rows(named=True):
        cells = (_cell(value, (styles or {}).get(name)) for name, value in row.items())
        drawn.add_row(*(Text(cell if len(cell) <= longest else cell[: longest - 1] + "…") for cell in cells))
    if shown.height < table.height:
        title += f" (the first {shown.height:,} of {table.height:,})"
    if title:
        print(f"\n{title}")
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(drawn)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")


@contextmanager
def progress_bar(name: str, total: int | None) -> Iterator[Advance]:
    """A bar that goes away when its stage ends."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(name, total=total)
        yield lambda amount: progress.advance(task, amount)
