"""Raw predictions beside masked tests, and outcomes that are fit to be passed around."""

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.dialogues.requests import TURN, Requests
from nludiv.dialogues.steps import STEP
from nludiv.masking import Masking, slots
from nludiv.tables import cells
from nludiv.testsets import calls
from nludiv.utterances.candidates import ids, with_identity

_GIVEN = ("given_text", "given_request")
"""The columns of what a model was given, if that may not have been its test as it stands."""
_SIDES = ("text", "request")
_SHAPED = r"@|example-|a0a0|^900+[1-9]$|(\d\W{0,2}){7}"
"""What a stand-in has, unless it is a word that any answer might hold."""


def _before(table: pl.DataFrame) -> pl.Series:
    """Each row's whole request or, if it has none, its context."""
    return calls.requests_of(table).fill_null(calls.column(table, "context"))


def like_the_tests(tests: pl.DataFrame, predicted: pl.DataFrame, log: Requests | None) -> pl.DataFrame:
    """Joined predictions, with their tests' stand-ins in place of the raw values that those stand for."""
    intents = Masking().labels(predicted["intent"])
    predicted = predicted.with_columns(
        intents.zip_with(intents.eq_missing(tests["intent"]), predicted["intent"])
    )
    ours = pl.DataFrame({"masked_text": tests["text"], "masked_request": _before(tests)})
    whole = predicted
    if log and ours["masked_request"].count():
        whole = log.completed(predicted.select(pl.selectors.by_name(TURN, STEP, require_all=False)))
    is_replayed = predicted["is_replayed"]
    # A step's request and a context cannot be compared with each other.
    theirs = calls.column(whole, "context").zip_with(
        calls.column(tests, "request").is_null(), calls.requests_of(whole)
    )
    given = ours.with_columns(
        text=ours["masked_text"].zip_with(is_replayed & (predicted["text"] == ""), predicted["text"]),
        request=ours["masked_request"].zip_with(is_replayed, theirs),
    )
    predicted = predicted.with_columns(
        given[side].alias(name) for side, name in zip(_SIDES, _GIVEN, strict=True)
    )
    is_raw = (given["text"] != given["masked_text"]) | (
        given["request"] != given["masked_request"]
    ).fill_null(False)
    if not is_raw.any():
        return predicted
    raw = given.with_columns(predicted["slots"], calls.column(predicted, "calls")).filter(is_raw)
    new = _core.masking.masked_alike(raw, slots.hidden_in(tests), runtime.job())
    own = predicted.select(name for name in new.columns if name in predicted)
    places = pl.int_range(own.height, eager=True).scatter(
        is_raw.arg_true(), own.height + pl.int_range(new.height, eager=True)
    )
    return predicted.with_columns(pl.concat([own, new.select(own.columns)])[places])


def undecided(tests: pl.DataFrame, predicted: pl.DataFrame, outcomes: pl.DataFrame) -> pl.Series:
    """Whether each verdict hangs on a stand-in whose raw value the model's request does not show.

    A model that gave another value may be right, and one that gave the stand-in has only guessed it.
    """

    def is_unknown(rows: pl.Series, values: pl.Series, **more: pl.Series) -> pl.Series:
        some = rows.unique()
        sides = tests[some].select(row=some, masked_text="text", masked_request=_before(tests[some]))
        for side, name in zip(_SIDES, _GIVEN, strict=True):
            sides = sides.with_columns(
                (predicted[name][some] if name in predicted else sides[f"masked_{side}"]).alias(side)
            )
        table = pl.DataFrame({"row": rows, "value": values, **more}).join(sides, "row", maintain_order="left")
        return _core.masking.unknown_values(table, runtime.job())["is_unknown"]

    outcomes = outcomes.with_row_index("row")
    passed, failed = outcomes.filter(pl.col("error").is_null()), outcomes.drop_nulls("error")
    given = _exploded(passed, "predicted_slots").filter(pl.col("value").str.contains(_SHAPED))
    guessed = given["row"].filter(is_unknown(given["row"], given["value"]))

    errors = _exploded(failed.filter(~pl.col("wrong_intent")), "slot_errors")
    errors = errors.with_columns(
        in_key=is_unknown(errors["row"], errors["name"].set(errors["expected"].is_null(), None)),
        in_value=is_unknown(errors["row"], errors["expected"], answer=errors["predicted"])
        & errors["predicted"].is_not_null(),
    )
    # Where a key is unknown, the model's own key shows as one more error.
    is_excused = (
        pl.col("in_key") | pl.col("in_value") | (pl.col("expected").is_null() & pl.col("in_key").any())
    )
    excused = errors.group_by("row").agg(is_open=is_excused.all()).filter("is_open")["row"]

    others = failed.select(
        "row", value=cells.as_json(calls.column(tests, "also_right")[failed["row"]])
    ).drop_nulls()
    rows = pl.concat([guessed, excused, others["row"].filter(is_unknown(others["row"], others["value"]))])
    return pl.repeat(False, tests.height, eager=True).scatter(rows.unique(), True)


def _exploded(outcomes: pl.DataFrame, name: str) -> pl.DataFrame:
    return outcomes.select("row", name).explode(name, empty_as_null=False, keep_nulls=False).unnest(name)


def shown(outcomes: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Outcomes with no identifier, even if the tests were stored with theirs. Each has one mapping."""
    if not masking.mask:
        return outcomes
    names = pl.selectors.by_name("request", "context", require_all=False) | pl.selectors.ends_with(
        "calls", "error"
    )
    own = outcomes.select("id", "text", "slots", names, "slot_errors", "predicted_slots")
    # Half of a number is found only by its span in the text.
    by_spans = masking(outcomes.select("text", slots="predicted_slots"))
    is_moved = by_spans["text"] != outcomes["text"]
    masked = masking.table(
        own.with_columns(predicted_slots=by_spans["slots"].zip_with(is_moved, own["predicted_slots"]))
    )
    new = labelled(outcomes, masking).with_columns(masked.drop("slot_errors"))
    new = new.with_columns(_errors(outcomes["text"], masked))
    is_changed = masked["text"] != outcomes["text"]
    if not is_changed.any():
        return new
    keys = with_identity(new)
    # An id of ours is a hash of the raw text, from which a short identifier could be worked out.
    is_hash = is_changed & outcomes["id"].eq_missing(ids(with_identity(outcomes)["key"]))
    return new.with_columns(keys["frame"], ids(keys["key"]).zip_with(is_hash, new["id"]))


def labelled(outcomes: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Outcomes with masked intents and domains, also where the words of an `error` repeat them."""
    raw = outcomes.select(pl.selectors.matches("(intent|domain)$") & pl.selectors.string())
    new = raw.select(map(masking.labels, raw))
    if new.equals(raw):
        return outcomes
    is_changed = pl.any_horizontal(new[name].ne_missing(raw[name]) for name in raw.columns)
    errors = outcomes.select(pl.selectors.ends_with("error"))
    return outcomes.with_columns(
        *new, *(pl.when(is_changed).then(masking.texts(own)).otherwise(own) for own in errors)
    )


def _errors(texts: pl.Series, masked: pl.DataFrame) -> pl.Series:
    """`slot_errors` without the values that masking took out of the text, such as half a phone number."""
    rows = masked.select("slot_errors", masked="text", text=texts).with_row_index("row")
    errors = rows.explode("slot_errors", empty_as_null=False).unnest("slot_errors")

    def cleaned(name: str) -> pl.Expr:
        is_gone = pl.col("text").str.contains(pl.col(name), literal=True) & ~pl.col("masked").str.contains(
            pl.col(name), literal=True
        )
        return pl.when(is_gone).then(pl.lit("(masked)")).otherwise(name).alias(name)

    lists = errors.group_by("row").agg(
        slot_errors=pl.struct("name", cleaned("expected"), cleaned("predicted"))
    )
    return rows.select("row").join(lists, "row", "left", maintain_order="left")["slot_errors"].fill_null([])
