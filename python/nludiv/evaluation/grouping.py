"""The groups of `by`: which part of each test belongs to each value of a column."""

import json
from collections.abc import Sequence

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.masking import Masking
from nludiv.sampling import design
from nludiv.testsets.calls import column

PREFIX = "by:"
"""What the names of the outcomes' columns of groups start with."""

_MOST_GROUPS = 200
_PARTS = pl.List(pl.Struct({"value": pl.String, "part": pl.Float64}))


def columns(tests: pl.DataFrame, by: Sequence[str], masking: Masking) -> list[pl.Series]:
    """For each name, each test's list of `value` and `part`. Only a sample's test can have several."""
    spellings, found = {name.lower(): name for name in tests.columns}, []
    for name in by:
        if name.lower() not in spellings:
            raise InputError(Option("by", name), ": the tests have no such column")
        own = spellings[name.lower()]
        if (count := tests[own].n_unique()) > _MOST_GROUPS:
            raise InputError(
                Option("by", name), f" has {count:,} values, and at most {_MOST_GROUPS} are allowed"
            )
        rows = []
        for shown, varies in zip(masking.ids(column(tests, own)), _varying(tests), strict=True):
            parts = varies.get(own, {shown: 1.0})
            if parts is None:
                raise InputError(
                    Option("by", name),
                    ": a test stands for several requests, and the sample does not record their"
                    " values in this column. Draw a sample from the rows of each value instead",
                )
            rows.append([{"value": value or None, "part": part} for value, part in parts.items()])
        found.append(pl.Series(PREFIX + name, rows, _PARTS))
    return found


def _varying(tests: pl.DataFrame) -> list[dict[str, dict[str, float] | None]]:
    """For each test, what `samples.varying` recorded."""
    if design.RANKED not in design.own_columns(tests):
        return [{}] * tests.height
    spelled = column(tests, design.RANKED).str.json_path_match("$.varies")
    return [json.loads(cell) for cell in spelled.fill_null("{}")]


def spread(outcomes: pl.DataFrame, name: str) -> pl.DataFrame:
    """A row for each value that an outcome has, with that `value` and its `part`."""
    return outcomes.explode(PREFIX + name, empty_as_null=False).unnest(PREFIX + name)


def part_in(name: str, value: str | None) -> pl.Expr:
    """The part of each outcome that has a value."""
    fields = pl.element().struct
    return pl.col(PREFIX + name).list.eval(fields["part"] * fields["value"].eq_missing(value)).list.sum()
