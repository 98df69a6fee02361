"""Times and durations as logs, people and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.tables import cells
from nludiv.tables.sheet import Cause

TIME = pl.Datetime("us", "UTC")
DATE_ORDERS = ("dmy", "mdy")

_CLOCK = (
    r"(?i)T?(?<h>\d{1,2}):(?<m>\d\d)(?::(?<s>\d\d(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\b\.?)?"
    r"\s*(?:z\b|utc|gmt)?\s*(?:(?<sign>[+-])(?<zh>\d\d):?(?<zm>\d\d)?\b)?"
)
_WORKBOOK_START = "1899-12-3[01] "
"""A workbook gives a time of day the date on which its calendar starts."""
_YEAR_LAST = r"^\D*(\d{1,2})[/-](\d{1,2})[/-]\d{2}"
_DATE_LAYOUTS = {
    None: ("%Y %m %d", "%Y %b %d", "%b %Y %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"),
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
}
"""Date layouts by date order. Those under None are unambiguous, so they are always tried."""
_IDLE_WORDS = r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=\d)(?:st|nd|rd|th)\b|[年月日]"
_SPREADSHEET_1970, _SPREADSHEET_DAYS = 25_569, (40_000, 55_000)
"""The years 2009 to 2050."""
_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def duration(option: str, value: str | timedelta) -> timedelta:
    """An option such as `90s`, `30m`, `1.5h`, `1d` or `2w`."""
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|m|min|h|d|w)", str(value).strip())
    length = timedelta(seconds=float(found[1]) * _UNITS[found[2]]) if found else value
    if not isinstance(length, timedelta) or length <= timedelta(0):
        raise InputError(
            Option(option), f" must be a length of time such as 90s, 30m, 2h or 1d, not {value!r}"
        )
    return length


def date_order(columns: Iterable[pl.Series]) -> str | None:
    """The order "dmy" or "mdy", if a date such as 31/01/2024 shows it and none contradicts it. Else None."""
    shown = set()
    for column in columns:
        if column.dtype == pl.String and (matching := column.filter(column.str.contains(_YEAR_LAST))).len():
            parts = matching.str.extract_groups(_YEAR_LAST).struct.unnest().cast(pl.Int32, strict=False)
            shown |= {order for order, part in zip(DATE_ORDERS, parts, strict=True) if (part > 12).any()}
    return shown.pop() if len(shown) == 1 else None


def is_clock(column: pl.Series) -> bool:
    """Whether a column has times of day with no date."""
    return column.dtype == pl.Time or _matches(column, f"^({_WORKBOOK_START})?{_CLOCK}$")


def is_date(column: pl.Series) -> bool:
    """Whether a column has dates with no time of day."""
    return column.dtype == pl.Date or _matches(column, r"^\d{1,4}[-./]\d\d?[-./]\d{2,4}( 00:00:00)?$")


def _matches(column: pl.Series, pattern: str) -> bool:
    """Whether the first filled cell of a text column matches a pattern."""
    return column.dtype == pl.String and bool(column.drop_nulls().head(1).str.contains(pattern).any())


def with_dates(times: pl.Series, dates: pl.Series) -> pl.Series:
    """Join times of day to the dates in another column. A cell that is not just a time of day is kept."""
    clocks = cells.trimmed(times).str.replace(f"^{_WORKBOOK_START}", "")
    joined = cells.trimmed(dates).str.replace(r" 00:00:00[.0]*$", "") + " " + clocks
    return joined.zip_with(clocks.str.contains(f"^{_CLOCK}$").fill_null(False), clocks)


def parse(column: pl.Series, order: str | None, is_typed: bool = True) -> tuple[pl.Series, dict[int, str]]:
    """Times in UTC, and an error message for each cell that cannot be read. The default zone is UTC.

    A column that is not typed may come from a spreadsheet, which counts days from 1900.
    """
    if column.dtype in (pl.Datetime, pl.Date):
        return column.cast(TIME), {}
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().cast(TIME), {}
    text = column if column.dtype.is_numeric() else cells.trimmed(column)
    values = text.cast(pl.Float64, strict=False)
    if not is_typed and values.count() and values.is_between(*_SPREADSHEET_DAYS).all():
        values = ((values - _SPREADSHEET_1970) * 86_400).round()
    times, causes = _from_numbers(values), dict[str, str]()

    def left() -> pl.Series:
        return (times.is_null() & text.is_not_null()).arg_true()

    if text.dtype == pl.String:
        for layout in ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z"):
            if (rows := left()).len() and re.match(r"\d{4}-", text[rows[0]]):
                read = text[rows].str.to_datetime(layout, time_unit="us", strict=False, cache=False)
                is_whole_year = read.dt.year() >= 1000
                times.scatter(rows, read.cast(TIME).set(~is_whole_year.fill_null(False), None))
        if (rows := left()).len():
            times.scatter(rows, _from_words(text[rows], order, causes))
        if (rows := left()).len():
            is_number = text[rows].str.contains(r"^\d{1,3}([.,'’\s]\d{3})*([.,]\d+)?$|^\d+,\d+$")
            times.scatter(rows, _from_numbers(cells.numbers(text[rows].set(~is_number, None))))
    advice = "is not a time; write it as 2024-01-31 14:05:00 or as seconds since 1970"
    bad = ((row, text[row]) for row in left())
    return times, {row: causes.get(cell) or f"{cell!r} {advice}" for row, cell in bad if cell == cell}


def _from_numbers(values: pl.Series) -> pl.Series:
    """Read numbers as Unix times, or as packed dates such as 20240131 and 20240131140500.

    The size of a Unix time shows whether it is in seconds, milliseconds, microseconds or nanoseconds.
    """
    number = pl.first()
    scale = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1.0)
    micros = pl.when(number.is_between(0, 1e19)).then(
        (number * scale.otherwise(1e-3)).round().cast(pl.Int64, strict=False)
    )
    times = values.to_frame().select(micros.cast(TIME)).to_series()
    for layout, unit in (("%Y%m%d", 1e4), ("%Y%m%d%H%M%S", 1e10)):
        if (rows := values.is_between(1990 * unit, 2100 * unit).arg_true()).len():
            packed = cells.as_text(values[rows]).str.to_datetime(layout, time_unit="us", strict=False)
            times.scatter(rows, packed.cast(TIME).fill_null(times[rows]))
    return times


def _from_words(text: pl.Series, order: str | None, causes: dict[str, str]) -> pl.Series:
    """Read free-form times such as "3 Jan 2024, 2:05 pm". Python parses each distinct date once."""
    table = (
        text.str.extract_groups(_CLOCK)
        .struct.unnest()
        .with_columns(text=text, day=text.str.replace(_CLOCK, " "))
    )
    days, ambiguous = {}, []
    for day in table["day"].unique():
        readings = _dates(day, order)
        days[day] = (readings.pop() - date(1970, 1, 1)).days if len(readings) == 1 else None
        ambiguous += [day] if readings else []
    either = (Option("date_order", "dmy"), " or ", Option("date_order", "mdy"))
    for cell in text.filter(table["day"].is_in(ambiguous)):
        causes[cell] = Cause(f"{cell!r} may have the day or the month first; say which with ", *either)
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).str.replace(",", ".").fill_null("0").cast(pl.Float64, strict=False)
        for name in ("h", "m", "s", "zh", "zm")
    )
    half = pl.col("half").str.to_lowercase()
    is_valid = (hour <= pl.when(half.is_null()).then(23).otherwise(12)) & (minute < 60) & (second < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    zone = (zone_hour * 60 + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    clock = (((hour * 60 + minute - zone) * 60 + second) * 1e6).round().cast(pl.Int64)
    day = pl.col("day").replace_strict(days, return_dtype=pl.Int64)
    return table.select(pl.when(is_valid).then(day * 86_400_000_000 + clock).cast(TIME)).to_series()


def _dates(text: str, order: str | None) -> set[date]:
    """Each date that a text may mean. A clock with no date counts from the start of 1970, as seconds do."""
    if not text.strip():
        return {date(1970, 1, 1)}
    # Numbers, and the first three letters of a month's name.
    words = re.findall(r"[0-9]+|(?<![^\W0-9])[^\W0-9]{1,3}", re.sub(_IDLE_WORDS, " ", text.lower()))
    # Those who write dates with dots put the day first.
    orders = [order or "dmy"] if order or re.search(r"\d\. ?\d", text) else DATE_ORDERS
    # Only the layouts of the right shape are tried, since each try is slow.
    shape = ["%b" if word.isalpha() else "%Y" if len(word) == 4 else "%d" for word in words]
    found = set()
    for layout in (layout for key in (None, *orders) for layout in _DATE_LAYOUTS[key]):
        if re.sub("%[my]", "%d", layout).split() == shape:
            with suppress(ValueError):
                found.add(datetime.strptime(" ".join(words), layout).date())
    return found
