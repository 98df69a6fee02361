"""A prediction for each test, from a file, a table or a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.evaluation import answers
from nludiv.evaluation.columns import LABEL_ROLES, ROW, Origin, PredictionReader
from nludiv.evaluation.endpoint import Endpoint
from nludiv.evaluation.models import Model, ask
from nludiv.formats.sources import Source, paths, write_table
from nludiv.remote.client import is_url
from nludiv.tables.files import PathLike
from nludiv.tables.options import DEFAULT_GAP, Reading

_NAME_THE_COLUMN = Option("prediction_columns", {"intent": "NAME"})


@dataclass(frozen=True)
class Tests:
    """The tests that need a prediction, and where they came from."""

    table: pl.DataFrame
    source: Source
    reading: Reading
    columns: Mapping[str, str]
    """The column of the source that played each role."""
    threshold: float | None
    """The confidence under which a prediction will count as no intent."""


@dataclass(frozen=True)
class Predictions:
    """What one model says about each test."""

    table: pl.DataFrame
    """In the order of the tests, with the columns that `PredictionReader` gives. See `answers.of`."""
    has_slots: bool
    """Whether the model predicts slots at all."""
    columns: Mapping[str, str]
    """The column of the source that played each role. A function has none."""
    is_the_truth: bool
    """Whether they are the very column that holds the tests' labels."""


def for_tests(
    tests: Tests,
    source: Source | Model | Endpoint | None,
    columns: Mapping[str, str | int] | None,
    is_baseline: bool,
    save: PathLike | None = None,
) -> Predictions:
    """The predictions of a source or a model. With neither, they are in the tests' own file.

    A model's are written to the table `save`.
    """
    source = Endpoint(str(source)) if is_url(source) else source
    origin, name = _origin(tests, source), "baseline's " * is_baseline + "predictions"
    reading = Reading(columns=columns, skip_bad=None, encoding=tests.reading.get("encoding"))
    reading |= {"gap": tests.reading.get("gap", DEFAULT_GAP), "date_order": tests.reading.get("date_order")}
    if origin in ("alone", "same file"):
        shared = (tests.reading.get("columns") or {}).items()
        roles = PredictionReader.usual_names.keys() - {*LABEL_ROLES}
        reading["columns"] = {role: column for role, column in shared if role in roles} | dict(columns or {})
        reading |= {"sheet": tests.reading.get("sheet"), "skip_bad": tests.reading.get("skip_bad") or None}
    reader = PredictionReader(reading, tests.table, tests.columns, origin, is_baseline)
    if save and origin != "model":
        raise InputError(Option("save_predictions"), " is for a model's answers; these are in a file already")
    if isinstance(source, Endpoint):
        table = _call(source, tests.table, reader, save)
    elif callable(source):
        table = ask(source, tests.table, reader)
        if save:
            _save(tests.table, table, reader, save)
    elif origin == "alone":
        table = _beside_the_tests(tests, reader)
    else:
        table = answers.of(tests.table, reader.table(source), name, tests.threshold)
    if tests.table["intent"].count() and not (
        reader.used.keys() & {"intent", "action"} or table["intent"].count()
    ):
        raise InputError(f"no column of the {name} holds an intent; name one with ", _NAME_THE_COLUMN)
    first = next((role for role in ("intent", "action", "slots", "annotated") if role in reader.used), None)
    is_the_truth = origin == "same file" and (first is None or reader.used[first] == tests.columns.get(first))
    if is_the_truth and not is_baseline:
        runtime.notice("the tests and the predictions are the same column of one file, so they cannot differ")
    return Predictions(
        table, _has_slots(table, reader), {} if origin == "model" else reader.used, is_the_truth
    )


def _has_slots(table: pl.DataFrame, reader: PredictionReader) -> bool:
    return bool(reader.used.keys() & {"slots", "annotated"}) or (
        not reader.has_true_labels and table["slots"].list.len().sum() > 0
    )


def _call(
    endpoint: Endpoint, tests: pl.DataFrame, reader: PredictionReader, save: PathLike | None
) -> pl.DataFrame:
    """An endpoint's predictions. Those that it gave are saved even if the run then fails or is stopped."""
    rows, table = {}, pl.DataFrame()
    try:
        for at, row in endpoint.predictions(tests):
            rows[at] = row
    finally:
        if answered := sorted(rows):
            table = reader.table([rows[at] for at in answered])
            if save:
                _save(tests[answered], table, reader, save)
    return table


def _save(tests: pl.DataFrame, predicted: pl.DataFrame, reader: PredictionReader, path: PathLike) -> None:
    """Write predictions with all that joins them to their tests again."""
    intent = pl.coalesce(name for name in ("retrieval_intent", "intent") if name in predicted)
    more = ["domain", "confidence", *["slots", "slot_roles"] * _has_slots(predicted, reader)]
    labels = predicted.select(
        intent.alias("intent"), *(name for name in more if name in predicted and predicted[name].count())
    )
    write_table(
        tests.select(name for name in ("id", "text", "context") if name in tests).hstack(labels), path
    )


def _origin(tests: Tests, source: Source | Model | None) -> Origin:
    if source is None or callable(source) or isinstance(source, Endpoint):
        return "alone" if source is None else "model"
    ours, theirs = ({path.resolve() for path in paths(side)} for side in (tests.source, source))
    return "same file" if source is tests.source or (ours and ours == theirs) else "file"


def _beside_the_tests(tests: Tests, reader: PredictionReader) -> pl.DataFrame:
    table = reader.table(tests.source)
    found = {role: reader.used[role] for role in LABEL_ROLES if role in reader.used}
    if not found or ("intent" in tests.columns and found.get("intent") == tests.columns["intent"]):
        raise InputError(
            "the tests have no column of predictions beside their labels; give the predictions or a model,"
            " or name the column with ",
            _NAME_THE_COLUMN,
        )
    if lost := tests.table.join(table, ROW, "anti")["text"].head(1).to_list():
        raise InputError(f"the prediction for {lost[0]!r} cannot be read, and no test may go without one")
    return tests.table.select(ROW).join(table, ROW, "left", maintain_order="left")
