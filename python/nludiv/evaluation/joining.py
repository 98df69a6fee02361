"""Finding each test's rows in a table of predictions.

A test is looked for by one key after another, until one finds it: see `_KEYS`. Whatever the key, a row
that has other words is never joined.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from nludiv.base.errors import InputError
from nludiv.dialogues.requests import TURN, Requests
from nludiv.dialogues.steps import STEP
from nludiv.evaluation import step_joining, words
from nludiv.evaluation.truth import ROW as ROW_IN_SOURCE
from nludiv.evaluation.words import ROW, TEST
from nludiv.masking import Masking, pseudonyms, slots
from nludiv.sampling import design
from nludiv.testsets import calls
from nludiv.utterances.candidates import ID, ids

_ID_COLUMNS = ("id", "source_id", "dialogue_id")
_ANY_ID = pl.selectors.matches(f"^(masked_)?({'|'.join(_ID_COLUMNS)})$")
_MOST_NAMED = 5
_ABOUT_STEPS = (
    ". A step that follows a tool's result needs a prediction with the test's id, or a log in which the model"
    " got as far"
)


class Wanted:
    """The ids and the keys of words by which some tests' predictions are found."""

    def __init__(self, tests: pl.DataFrame) -> None:
        self.hidden = slots.hidden_in(tests)
        """The slots whose values the tests hide."""
        self._tests = tests
        self._keys = words.of_tests(tests.with_row_index(TEST))["key"].implode()
        every = pl.concat([calls.column(tests, name) for name in _ID_COLUMNS]).drop_nulls()
        self._ids, self._has_pseudonyms = every.implode(), every.str.starts_with(pseudonyms.PREFIX).any()

    def with_keys(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """Predictions with the keys of their words and, if the tests have pseudonyms, those of their ids."""
        names = [name for name in _ID_COLUMNS if name in predictions and self._has_pseudonyms]
        masked = [Masking().ids(predictions[name]).alias(f"masked_{name}") for name in names]
        return words.with_keys(predictions, self.hidden).with_columns(masked)

    def among(self, predictions: pl.DataFrame) -> pl.DataFrame:
        """The rows of `with_keys` that could match a test, with repeats merged. This saves much memory."""
        rows = predictions.filter(
            pl.any_horizontal(pl.col(words.KEYS).is_in(self._keys), _ANY_ID.is_in(self._ids))
        )
        rows = rows if TURN in rows else _without_repeats(rows, self._tests)
        # A copy, since a filtered text still holds on to all the texts of its batch.
        return pl.read_ipc_stream(rows.write_ipc_stream(None).getvalue())


@dataclass(frozen=True)
class _Sides:
    """The tests that no key has found yet, and all predictions."""

    tests: pl.DataFrame
    predictions: pl.DataFrame
    log: Requests | None

    def sharing(self, ours: str, theirs: str, *more: str) -> pl.DataFrame:
        """The pairs that have the same id, raw or as a pseudonym, and are equal in some `more` columns."""
        left = self.tests.select(TEST, *more, on=calls.column(self.tests, ours))
        right = pl.concat(
            self.predictions.select(ROW, *more, on=calls.column(self.predictions, name))
            for name in (theirs, f"masked_{theirs}")
        )
        paired = left.join(right.drop_nulls(), ["on", *more]).select(TEST, ROW).unique()
        return words.agreeing(paired, self.tests, self.predictions)

    def openings(self) -> "_Sides":
        """The tests and predictions that may be matched by words alone.

        Only first steps qualify, since the later steps of a turn have the same words as its first.
        """
        is_open = pl.col("step") == 1
        # Against a log of steps, a test that has a request must be matched by that request.
        has_request = calls.requests_of(self.tests).is_not_null() if STEP in self.predictions else False
        return _Sides(
            self.tests.filter(is_open, ~pl.lit(has_request)), self.predictions.filter(is_open), self.log
        )


def _by_id(sides: _Sides) -> pl.DataFrame:
    return sides.sharing("id", "id")


def _by_traffic(sides: _Sides) -> pl.DataFrame:
    """Match a test in a sample of release 0.2 to all rows with its words, unless it has earlier turns."""
    has_its_words = (ids(sides.tests["key"]) == calls.column(sides.tests, "id")).fill_null(True)
    tests = sides.tests.filter(pl.col("is_sampled") & pl.col("key").is_unique(), has_its_words)
    return _by_words(_Sides(tests, sides.predictions, sides.log))


def _by_source_id(sides: _Sides) -> pl.DataFrame:
    """The id that a test's row had in the log. The steps of a turn share it."""
    names = [("source_id", "source_id"), ("source_id", "id"), ("id", "source_id")]
    return pl.concat(sides.sharing(*pair, "step") for pair in names).unique()


def _by_turn(sides: _Sides) -> pl.DataFrame:
    return sides.sharing("dialogue_id", "dialogue_id", "turn", "step")


def _by_request(sides: _Sides) -> pl.DataFrame:
    if not (sides.log and STEP in sides.predictions):
        return _NO_PAIRS
    return step_joining.pairs(sides.tests, sides.predictions, sides.log)


def _by_context(sides: _Sides) -> pl.DataFrame:
    """Match by the words and the earlier turns, ignoring white space in their JSON."""
    if "context" not in sides.tests or not (sides.log or "context" in sides.predictions):
        return _NO_PAIRS

    def spelled(table: pl.DataFrame) -> pl.Series:
        return calls.column(table, "context").str.replace_all(r"\s+", "").fill_null("")

    paired = _by_words(sides)
    rows = sides.predictions.join(paired, ROW, "semi")
    rows = sides.log.completed(rows.select(ROW, "text", "slots", TURN)) if sides.log else rows
    rows = rows.select(ROW, "text", "slots", context=calls.column(rows, "context"))
    masked = Masking(mask_slots=slots.hidden_in(sides.tests)).table(rows, but=[ROW])
    theirs = pl.concat(one.select(ROW, spelled(one)) for one in (rows, masked))
    ours = sides.tests.select(TEST, spelled(sides.tests))
    return paired.join(ours, TEST).join(theirs, [ROW, "context"], "semi").select(TEST, ROW)


def _by_text(sides: _Sides) -> pl.DataFrame:
    """Match by exact text. This tells apart tests that are different spellings of one request."""
    own = sides.openings()
    tests = own.tests.filter(~pl.col("stands_for_rows"))
    return tests.select(TEST, "text").join(own.predictions.select(ROW, "text"), "text").drop("text")


def _by_words(sides: _Sides) -> pl.DataFrame:
    own = sides.openings()
    return words.pairs(own.tests, own.predictions)


_NO_PAIRS = pl.DataFrame(schema={TEST: pl.UInt32, ROW: pl.UInt32})
_KEYS: dict[str, Callable[[_Sides], pl.DataFrame]] = {
    "id": _by_id,
    "traffic": _by_traffic,
    "source id": _by_source_id,
    "turn": _by_turn,
    "request": _by_request,
    "context": _by_context,
    "text": _by_text,
    "words": _by_words,
}
_OF_MANY_ROWS = ["traffic", "context", "words"]
"""The keys by which a test that was picked from a log finds all the rows that it stands for."""


def join(tests: pl.DataFrame, predictions: pl.DataFrame, name: str, log: Requests | None) -> pl.DataFrame:
    """The predictions for each `TEST`, in their order. A test with none is an error.

    `may_differ` says whether a test's rows may give different answers, and `is_replayed` whether the model
    was given the test itself. `name` is what messages call the predictions, and `log` has their dialogues.
    """
    predictions = _placed(_with_test_ids(predictions, tests))
    predictions = (predictions if log else _without_repeats(predictions, tests)).with_row_index(ROW)
    every = left = (
        _placed(tests)
        .with_row_index(TEST)
        .with_columns(
            is_sampled=design.is_sample(tests) and design.RANKED not in tests,
            stands_for_rows=(tests["key"].is_unique() & ({"frame", "group"} <= {*tests.columns}))
            | design.is_sample(tests),
            has_our_id=calls.column(tests, "id").str.contains(ID).fill_null(False),
        )
    )
    found = []
    for key, find in _KEYS.items():
        if left.height:
            found.append(find(_Sides(left, predictions, log)).with_columns(by=pl.lit(key)))
            left = left.join(found[-1], TEST, "anti", maintain_order="left")
        if key == "id" and found[0].height:
            # Where the predictions go by the tests' ids, a test whose id they lack was not asked.
            _check_found(
                left.filter(
                    ~calls.column(left, "id").is_in(predictions["id"].implode()) & pl.col("has_our_id")
                ),
                name,
            )
    _check_found(left, name)
    paired = pl.concat(found).join(every.select(TEST, "stands_for_rows", "has_our_id"), TEST).sort(TEST, ROW)
    facts = paired.select(
        TEST,
        may_differ=pl.col("by").is_in(_OF_MANY_ROWS) & pl.col("stands_for_rows")
        | (pl.col("by") == "traffic"),
        is_replayed=(pl.col("by") == "id") & pl.col("has_our_id"),
    )
    # Polars gathers lists many times faster from one chunk.
    return predictions.drop(ROW, *words.KEYS).rechunk()[paired[ROW]].hstack(facts)


def _without_repeats(predictions: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    """Merge equal predictions and add up their `count`, except for rows that a test names by id.

    A common request has very many rows, and each would otherwise be paired with each of its tests.
    """
    if not predictions["text"].is_duplicated().any():
        return predictions
    named = pl.concat([calls.column(tests, name) for name in _ID_COLUMNS]).drop_nulls().implode()
    has_id = pl.any_horizontal(pl.lit(False), _ANY_ID.is_in(named)).fill_null(False)
    alike = predictions.select(
        pl.struct(
            pl.selectors.all()
            - _ANY_ID
            - pl.selectors.by_name("count", "turn", ROW_IN_SOURCE, require_all=False)
        ).hash()
    )
    rows = predictions.with_columns(alike=alike.to_series(), has_id=has_id)
    merged = (
        rows.filter(~pl.col("has_id"))
        .with_columns(pl.col("count").sum().over("alike"))
        .unique("alike", keep="first", maintain_order=True)
    )
    return pl.concat([rows.filter("has_id"), merged]).drop("alike", "has_id")


def _placed(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(calls.column(table, "turn"), calls.step_numbers(table))


def _check_found(missing: pl.DataFrame, name: str) -> None:
    if missing.is_empty():
        return
    rows = missing.select(calls.column(missing, "id"), "text").head(_MOST_NAMED).rows()
    named = ", ".join(f"{id} ({text!r})" if id else repr(text) for id, text in rows)
    more = f" and {missing.height - len(rows):,} more" if missing.height > len(rows) else ""
    advice = _ABOUT_STEPS if (missing["step"] > 1).any() else ""
    raise InputError(
        f"{missing.height:,} of the tests are not in the {name}, by id or text: {named}{more}{advice}"
    )


def _with_test_ids(predictions: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    """Give test ids to a log of replayed tests, in which each dialogue is named after a test.

    The dialogue's last turn is the one that answers the test.
    """
    if "id" in predictions or not calls.column(predictions, "dialogue_id").str.contains(ID).any():
        return predictions
    is_own = pl.col("dialogue_id").is_last_distinct()
    if STEP in predictions and "id" in tests:
        steps = dict(zip(tests["id"], calls.step_numbers(tests), strict=True))
        is_own = pl.col("turn") == pl.col("turn").last().over("dialogue_id")
        is_own &= pl.col("dialogue_id").replace_strict(steps, default=1) == calls.step_numbers(predictions)
    return predictions.with_columns(id=pl.when(is_own).then("dialogue_id"))
