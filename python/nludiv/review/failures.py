"""The failures of an evaluation, for a review of just those tests."""

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.formats import sources
from nludiv.tables.columns import Columns
from nludiv.testsets.calls import column
from nludiv.utterances.candidates import ids, with_identity


def among(tests: pl.DataFrame, failures: sources.Source) -> pl.DataFrame:
    """The tests that failed, each with its `_error` and, for calls, the model's `_answer`."""
    tables = [sheet.cells for sheet in sources.sheets(failures, Columns(), {})]
    if not all({"id", "error"} <= {*table.columns} for table in tables):
        raise InputError(Option("failures"), " takes the table of failures that evaluate writes")
    names = {"id": "_id", "error": "_error", "predicted_calls": "_answer"}
    failed = [pl.DataFrame({new: column(table, name) for name, new in names.items()}) for table in tables]
    failed.append(pl.DataFrame(schema=dict.fromkeys(names.values(), pl.String)))
    own = tests["id"] if "id" in tests else ids(with_identity(tests)["key"])
    found = tests.with_columns(_id=own).join(pl.concat(failed).unique("_id"), "_id", maintain_order="left")
    if found.is_empty():
        raise InputError(Option("failures"), " holds none of these tests")
    return found.drop("_id")
