"""A prediction for each test, from a file, a table or a model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from typing import Any, TypeGuard

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option, some_of
from nludiv.dialogues.requests import TURN, Requests
from nludiv.dialogues.steps import STEP
from nludiv.evaluation import answers, calls
from nludiv.evaluation.endpoint import Endpoint
from nludiv.evaluation.joining import Wanted
from nludiv.evaluation.models import Model, ask
from nludiv.evaluation.outcomes import SPANS_ONLY
from nludiv.evaluation.truth import ROW, Tests
from nludiv.formats import memory
from nludiv.formats.sources import Source, are_file_names, paths, write_table
from nludiv.remote.client import is_url
from nludiv.remote.journal import Journal
from nludiv.roles.plan import KnownTests
from nludiv.tables import cells, files
from nludiv.tables.columns import EVERY_ROLE, Columns
from nludiv.tables.files import PathLike
from nludiv.tables.options import Reading
from nludiv.tables.vocabulary import LABEL_ROLES
from nludiv.testsets.calls import requests_of
from nludiv.testsets.labels import tidy
from nludiv.utterances.conversion import Converted
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import CONFIDENCE, OWN, SCHEMA, stack

_OPTION = "prediction_columns"
_NAME_THE_COLUMN = Option(_OPTION, {"intent": "NAME"})
_A_VALUE = r"""["']value["']\s*:|^\s*\{| = """
"""In a cell of slots: the key `value`, an object of names and values, or `name = value`."""
_FOR_JOINING = ("context", "dialogue_id", "turn", "step")


@dataclass(frozen=True)
class Predictions:
    """What one model says about each test."""

    table: pl.DataFrame
    """In the order of the tests: see `answers.of`. Beside the labels it may have `confidence`, `slot_roles`,
    `calls`, and `retrieval_intent` where that is longer than `intent`."""
    has_slots: bool
    """Whether the model predicts slots at all."""
    columns: Mapping[str, str]
    """The column of the source that played each role. A function has none."""
    is_the_truth: bool = False
    """Whether they are the very column that holds the tests' labels."""
    log: Requests | None = None
    """The dialogues that they are from, if any."""
    has_values: bool = True
    """Whether the slots say their values, and are not spans alone."""

    def marked(self) -> "Predictions":
        """The same, with the column `SPANS_ONLY` if the slots have no values."""
        return self if self.has_values else replace(self, table=self.table.with_columns(**{SPANS_ONLY: True}))


@dataclass(frozen=True)
class Listed:
    """Predictions that were given in the order of the tests, by each test's `ROW`."""

    answers: Mapping[int, Any]


def is_listed(predictions: object) -> bool:
    """Whether predictions are bare labels, as in a Series, an array or a list, and not a table or files."""
    if not isinstance(predictions, list | tuple):
        return memory.is_column(predictions)
    are_labels = all(isinstance(item, str | Real | None) for item in predictions)
    return len(predictions) > 1 and are_labels and not are_file_names(predictions)


def as_model(given: Any, tests: pl.DataFrame) -> Any:
    """An argument of `evaluate`, with a URL turned into an `Endpoint` and bare labels into `Listed`."""
    if is_url(given):
        return Endpoint(given)
    if not is_listed(given):
        return given
    labels = given if isinstance(given, list | tuple) else memory.as_column(given).to_list()
    if len(labels) != tests.height:
        raise InputError(
            f"expected a prediction for each of the {tests.height:,} tests, but got {len(labels):,}. A"
            " Series, an array or a list must have them in the order of the tests"
        )
    return Listed(dict(zip(tests[ROW], labels, strict=True)))


def is_a_source(predictions: object) -> TypeGuard[Source]:
    """Whether predictions are in a file or a table, and do not come from a model that must be asked."""
    return not (
        predictions is None
        or callable(predictions)
        or isinstance(predictions, Endpoint | Listed)
        or is_url(predictions)
    )


def for_tests(
    tests: Tests,
    source: Source | Model | Endpoint | Listed | None,
    chosen: Mapping[str, str | int] | None,
    threshold: float | None,
    is_baseline: bool,
    journal: Journal,
    save: PathLike | None = None,
) -> Predictions:
    """The predictions of a source or a model. With neither, they are in the tests' own file.

    A model's are written to the table `save`. A confidence under `threshold` will count as a fallback.
    """
    name, columns = (
        "baseline's predictions" if is_baseline else "predictions",
        Columns.of("predictions", chosen, _OPTION),
    )
    columns = replace(columns, optional=EVERY_ROLE) if is_baseline else columns
    if isinstance(source, Endpoint):
        found = _of_server(source, tests.table, columns, save, journal)
    elif callable(source) or isinstance(source, Listed):
        if isinstance(source, Listed):
            rows = [
                {"text": text, "intent": source.answers[row]} for text, row in tests.table["text", ROW].rows()
            ]
        else:
            rows = ask(source, tests.table)
        found = _of_answers(rows, columns)
        if save:
            _save(tests.table, found, save)
    elif save:
        raise InputError(Option("save_predictions"), " is for a model's answers; these are in a file already")
    elif source is None or _is_same(tests.source, source):
        found = _beside_the_tests(tests, _shared(tests, columns), may_be_the_truth=source is not None)
        if found.is_the_truth and not is_baseline:
            runtime.notice(
                "the tests and the predictions are the same column of one file, so they cannot differ"
            )
    else:
        found = _read(source, _shared(tests, columns), tests.reading, _known(tests), Wanted(tests.table))
        found = replace(found, table=answers.of(tests.table, found.table, name, threshold, found.log))
    if source is None or is_a_source(source):
        _check_answers(tests.table, found.table, name)
    if tests.table["intent"].count() and not (
        found.columns.keys() & {"intent", "action", "calls"} or found.table["intent"].count()
    ):
        raise InputError(f"no column of the {name} holds an intent; name one with ", _NAME_THE_COLUMN)
    if "calls" in tests.table and calls.predicted_calls(found.table).eq_missing(calls.NO_CALLS).all():
        # A model that calls nothing has no arguments to show that it predicts them.
        found = replace(found, has_slots=True)
    return (found if source is None or is_a_source(source) else replace(found, columns={})).marked()


def for_log(
    log: pl.DataFrame, source: Source, chosen: Mapping[str, str | int] | None, reader: UtteranceReader
) -> Predictions:
    """The predictions of a source for every raw row of a log, which `reader` has read."""
    known = KnownTests(_known_intents(log), frozenset([*log.columns, "guessed_intent"]))
    general = Tests(log, source, reader.reading, {}, dict(reader.columns.chosen), [])
    found = _read(source, _shared(general, Columns.of("predictions", chosen, _OPTION)), reader.reading, known)
    if not (found.columns.keys() & {"intent", "action", "calls"} or found.table["intent"].count()):
        raise InputError("no column of the predictions holds an intent; name one with ", _NAME_THE_COLUMN)
    table = answers.for_log(log, found.table, reader.requests, found.log)
    _check_answers(log, table, "predictions")
    return replace(found, table=table).marked()


def _check_answers(tests: pl.DataFrame, predicted: pl.DataFrame, name: str) -> None:
    """Refuse a failed call for a test that has a label, since it is neither right nor wrong."""
    if "has_failed" not in predicted:
        return
    tests = tests[predicted[answers.TEST]] if answers.TEST in predicted else tests
    texts = tests["text"].filter(predicted["has_failed"].fill_null(False) & tests["intent"].is_not_null())
    if len(texts):
        named = some_of([repr(text[:60]) for text in texts], 5)
        raise InputError(
            f"in the {name}, the answer to {len(texts):,} of the tests is missing, or was cut short or"
            f" blocked: {named}. Ask the model again, or reject those tests"
        )


def _shared(tests: Tests, columns: Columns) -> Columns:
    """The choices for the predictions, with those for the whole command that are not for the true labels.

    A choice that the tests had no column for must fit the predictions.
    """
    general = Columns.of("tests", tests.reading.get("columns")).chosen
    unused = {role: name for role, name in general.items() if role not in tests.choices}
    shared = {
        role: name for role, name in general.items() if role not in LABEL_ROLES and not name.isdecimal()
    }
    optional = columns.optional or EVERY_ROLE - unused.keys() - columns.chosen.keys()
    return replace(columns, chosen={**shared, **unused, **columns.chosen}, optional=optional)


def _known(tests: Tests) -> KnownTests:
    have_requests = not requests_of(tests.table).has_nulls()
    return KnownTests(
        _known_intents(tests.table), frozenset(tests.table.columns), have_requests=have_requests
    )


def _known_intents(table: pl.DataFrame) -> frozenset[str]:
    return frozenset((tidy(name) or "").lower() for name in table["intent"].unique().drop_nulls())


def _read(
    source: Source,
    columns: Columns,
    reading: Reading,
    tests: KnownTests | None = None,
    wanted: Wanted | None = None,
) -> Predictions:
    """The rows of a source of predictions in their own order: all, or those that are `wanted`."""
    roles: dict[str, str] = {}
    rows, has_values = 0, False

    def finish(done: Converted) -> pl.DataFrame:
        nonlocal rows, has_values
        has_values = has_values or _has_values(done)
        roles.update(done.plan.roles)
        for role in ("slots", "confidence"):
            if role in done.answers and done.answers[role].count():
                roles.setdefault(role, roles.get("intent") or roles["calls"])
        first, rows = rows, rows + done.table.height
        return _predicted(done).with_columns(pl.int_range(first, rows).alias(ROW))

    reader = UtteranceReader(columns, reading, tests=tests)
    kept, has_slots = [], False
    for batch in chain([pl.DataFrame(schema=SCHEMA)], runtime.ahead(reader.batches(source, finish))):
        has_slots |= batch["slots"].list.len().sum() > 0
        if wanted:
            batch = wanted.with_keys(batch)
            # A step may also be found by its place in the file.
            batch = batch if STEP in batch else wanted.among(batch)
        kept.append(batch)
    has_slots |= bool(roles.keys() & {"slots", "annotated"})
    return Predictions(
        reader.typed(stack(kept)), has_slots, roles, log=reader.requests, has_values=has_values
    )


def _has_values(done: Converted) -> bool:
    """Whether any slot of a sheet says its value. Markup, tags and bare offsets are spans alone."""
    given = (
        done.given("slots") if "slots" in done.plan.roles else done.answers.get_column("slots", default=None)
    )
    return given is not None and bool(cells.as_text(given).str.contains(_A_VALUE).any())


def _of_answers(rows: list[dict[str, Any]], columns: Columns) -> Predictions:
    """A model's answers, each beside the text of its test. Brackets in that text are not predicted slots."""
    if not any("annotated" in row for row in rows):
        columns = replace(columns, chosen={"annotated": "", **columns.chosen})
    return _read(rows, columns, Reading(skip_bad=None))


def _predicted(done: Converted) -> pl.DataFrame:
    """The columns of one sheet that an evaluation needs."""
    given = done.sheet.cells
    # Beside true labels, a column of roles belongs to the true slots.
    has_own_roles = not (done.plan.text_from and "slot_roles" in given)
    names = [*OWN, CONFIDENCE, TURN, STEP, *(["slot_roles"] if has_own_roles else [])]
    table = done.table.select(name for name in names if name in done.table)
    table = table.with_columns(cells.trimmed(given[name]) for name in _FOR_JOINING if name in given)
    if "calls" in table:
        was_asked = pl.col(STEP).is_not_null() if STEP in table else True
        table = table.with_columns(
            has_failed=pl.col("calls").is_null() & pl.col("intent").is_null() & was_asked
        )
    full = done.answers.get_column("full_name", default=table["intent"].clear(table.height))
    if "response_selector" in given:
        full = full.fill_null(_retrieval_intents(table["intent"], cells.as_text(given["response_selector"])))
    table = table.with_columns(retrieval_intent=full) if full.count() else table
    return table.rename({CONFIDENCE: "confidence"}, strict=False)


def _retrieval_intents(intents: pl.Series, selectors: pl.Series) -> pl.Series:
    """Rasa's intents, each with its response key if `response_selector` has one, as in `faq/hours`."""
    keys = selectors.str.extract_all(r'"intent_response_key"\s*:\s*"[^"]+"').list.eval(
        pl.element().str.extract(r'"([^"]+)"$')
    )
    offers = pl.DataFrame({"intent": intents, "key": keys}).with_row_index().explode("key")
    own = offers.filter(pl.col("key").str.starts_with(pl.col("intent") + "/"))
    return intents.clone().scatter(own["index"], own["key"])


def _of_server(
    endpoint: Endpoint, tests: pl.DataFrame, columns: Columns, save: PathLike | None, journal: Journal
) -> Predictions:
    """An endpoint's predictions. If the run fails, they are saved only where no earlier file is."""
    rows = {}
    try:
        for at, row in endpoint.predictions(tests, journal):
            rows[at] = row
    finally:
        found = _of_answers([rows[at] for at in sorted(rows)], columns)
        if save and rows and (len(rows) == tests.height or not files.resolved(save).exists()):
            _save(tests[sorted(rows)], found, save)
    return found


def _save(tests: pl.DataFrame, found: Predictions, path: PathLike) -> None:
    """Write predictions with all that joins them to their tests again."""
    predicted = found.table
    intent = pl.coalesce(name for name in ("retrieval_intent", "intent") if name in predicted)
    more = ["domain", "confidence", *(["slots", "slot_roles", "calls"] if found.has_slots else [])]
    if "calls" in predicted:
        # In a file, no answer beside calls would be a call that failed.
        predicted = predicted.with_columns(calls.predicted_calls(predicted))
    labels = predicted.select(
        intent.alias("intent"), *(name for name in more if name in predicted and predicted[name].count())
    )
    if "slots" in labels and not found.has_values:
        labels = labels.with_columns(_as_spans(labels["slots"], tests["text"]))
    write_table(
        tests.select(name for name in ("id", "text", "context") if name in tests).hstack(labels), path
    )


def _as_spans(slots: pl.Series, texts: pl.Series) -> pl.Series:
    """Slots as JSON, without the values that only repeat the words under their spans."""

    def bare(slot: dict[str, Any], text: str) -> dict[str, Any]:
        is_words = slot["start"] is not None and text[slot["start"] : slot["end"]] == slot["value"]
        return {key: part for key, part in slot.items() if key != "value"} if is_words else slot

    rows = ([bare(slot, text) for slot in own] for own, text in zip(slots.to_list(), texts, strict=True))
    return pl.Series("slots", [json.dumps(row, ensure_ascii=False) for row in rows], pl.String)


def _is_same(first: Source, second: Source) -> bool:
    ours, theirs = ({path.resolve() for path in paths(side)} for side in (first, second))
    return first is second or (bool(ours) and ours == theirs)


def _beside_the_tests(tests: Tests, columns: Columns, may_be_the_truth: bool) -> Predictions:
    """The predictions in the tests' own file. A file that was named twice may be compared with itself."""
    positions = {role: name for role, name in tests.choices.items() if role not in LABEL_ROLES}
    columns = replace(columns, chosen={**positions, **columns.chosen})
    found = _read(tests.source, columns, tests.reading, replace(_known(tests), truth=tests.roles))
    labels = {role: name for role, name in found.columns.items() if role in LABEL_ROLES}
    if not labels or ("intent" in labels and labels["intent"] == tests.roles.get("intent")):
        if may_be_the_truth:
            has_slots = tests.table["slots"].list.len().sum() > 0
            return Predictions(
                tests.table.select(*SCHEMA, pl.selectors.by_name("calls", require_all=False)),
                has_slots,
                tests.roles,
                is_the_truth=True,
            )
        raise InputError(
            "the tests have no column of predictions beside their labels; give the predictions or a model,"
            " or name the column with ",
            _NAME_THE_COLUMN,
        )
    if lost := tests.table.join(found.table, ROW, "anti")["text"].head(1).to_list():
        raise InputError(f"the prediction for {lost[0]!r} cannot be read, and no test may go without one")
    return replace(found, table=tests.table.select(ROW).join(found.table, ROW, "left", maintain_order="left"))
