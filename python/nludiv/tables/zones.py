"""Times that a log gives by the local clock, which skips an hour in spring and repeats one in autumn."""

from itertools import pairwise

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.tables.sheet import POLARS_ERRORS, Cause
from nludiv.tables.times import TIME

_HALF_HOUR = 1_800_000_000
_USUAL_ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Athens"),
    *("America/New_York", "Australia/Sydney", "Pacific/Auckland"),
)
"""Between them, these put their clocks back at the times when most zones do."""


def check(zone: str) -> None:
    """Raise an error for an unknown time zone."""
    try:
        _in_utc(pl.Series([0], dtype=TIME), zone, "earliest")
    except (*POLARS_ERRORS, TypeError):
        raise InputError(Option("timezone"), f" must be a name such as Europe/Berlin, not {zone!r}") from None


def _in_utc(clocks: pl.Series, zone: str, repeated: str) -> pl.Series:
    """Microseconds since 1970. `repeated` says how to read a time in the hour that comes twice."""
    local = clocks.dt.replace_time_zone(zone, ambiguous=pl.Series([repeated]), non_existent="null")
    return local.to_physical()


def _is_local(cells: pl.Series, clocks: pl.Series) -> pl.Series:
    """Whether each cell is a local time: it has a date, names no zone, and is not a Unix time."""
    if cells.dtype != pl.String:
        is_naive = cells.dtype == pl.Date or (
            isinstance(cells.dtype, pl.Datetime) and not cells.dtype.time_zone
        )
        return clocks.is_not_null() & is_naive
    is_fixed = cells.str.contains(
        r"(?i):\d\d[\d.,\s]*([ap]m\s*)?(z|utc|gmt|[+-]\d\d)|^\s*(\d{9,13}|\d{15,})([.,]\d+)?\s*$"
    )
    return (~is_fixed & (clocks.dt.year() > 1970)).fill_null(False)


def in_zone(
    cells: pl.Series, clocks: pl.Series, dialogues: pl.Series, zone: str
) -> tuple[pl.Series, dict[int, str]]:
    """Local times as UTC, and an error message for each time that the clocks skipped in spring.

    `clocks` is what `times.parse` made of the cells.

    In the hour that comes twice, a dialogue's rows get the times that keep them closest together.
    """
    is_local = _is_local(cells, clocks)
    early, late = (
        _in_utc(clocks, zone, way).zip_with(is_local, clocks.to_physical()) for way in ("earliest", "latest")
    )
    never = (is_local & early.is_null()).arg_true()
    rows = pl.DataFrame({"dialogue": dialogues, "early": early, "late": late}).with_row_index().drop_nulls()
    rows = rows.filter((pl.col("early") != pl.col("late")).any().over("dialogue"))
    for own in rows.partition_by("dialogue"):
        readings = [_followed(own["early", "late"].rows(), own[start][0]) for start in ("early", "late")]
        early.scatter(
            own["index"], min(readings, key=lambda times: sum(abs(a - b) for a, b in pairwise(times)))
        )
    return early.cast(TIME), {row: f"the clocks in {zone} skipped the time {cells[row]}" for row in never}


def _followed(choices: list[tuple[int, int]], first: int) -> list[int]:
    """For each row in turn, the one of its two times that is nearer to the time before."""
    times = [first]
    for both in choices[1:]:
        times.append(min(both, key=lambda time: abs(time - times[-1])))
    return times


def steps_back(cells: pl.Series, clocks: pl.Series, dialogues: pl.Series) -> dict[int, str]:
    """An error message for each row whose order is in doubt because the clocks may have been put back.

    This is for logs that are read without the option `timezone`.
    """
    rows = pl.DataFrame({"dialogue": dialogues, "time": clocks}).with_row_index()
    rows = rows.filter(pl.col("time").dt.weekday() == 7).filter(pl.col("time").dt.hour().is_between(1, 3))
    if rows.height < 2:
        return {}
    is_repeated = pl.any_horizontal(_in_utc(rows["time"], zone, "null").is_null() for zone in _USUAL_ZONES)
    rows = rows.filter(is_repeated & _is_local(cells[rows["index"]], rows["time"]))
    step = pl.col("time").to_physical().diff()
    # With the newest row first, the leap is forwards among steps that go back.
    is_leap = (step.abs() >= _HALF_HOUR) & (step < 0).any()
    is_leap = is_leap.over("dialogue", pl.col("time").dt.truncate("1h"))
    cause = Cause(
        "the time goes back on a night when daylight saving ends, so the order of the turns is in doubt; ",
        "name the log's zone, as in ",
        Option("timezone", "Europe/Berlin"),
        " or ",
        Option("timezone", "UTC"),
    )
    return dict.fromkeys(rows.filter(is_leap)["index"], cause)
