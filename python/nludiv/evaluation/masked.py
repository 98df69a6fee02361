"""Raw predictions beside masked tests, and outcomes that are fit to be passed around."""

import numpy as np
import polars as pl

from nludiv.masking import Masking, pseudonyms, slots
from nludiv.testsets import calls
from nludiv.utterances.candidates import Pool, ids, with_identity
from nludiv.utterances.schema import SCHEMA

ID_COLUMNS = ("id", "source_id")


def masking_of(tests: pl.DataFrame) -> Masking:
    """The masking that turns a raw row into one of these tests, as far as they show it."""
    return Masking(mask_slots=slots.hidden_in(tests))


def is_pseudonym(ids: pl.Series) -> pl.Series:
    """Whether each id is one that masking made."""
    return ids.str.starts_with(pseudonyms.PREFIX).fill_null(False)


def with_ids_of(tests: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """Predictions whose ids are masked, if those of the tests are."""
    if not any(is_pseudonym(tests[name]).any() for name in ID_COLUMNS if name in tests):
        return predictions
    return predictions.with_columns(
        Masking().ids(predictions[name]) for name in ID_COLUMNS if name in predictions
    )


def rows_behind(tests: pl.DataFrame, predictions: pl.DataFrame) -> pl.Series:
    """For each test, a row of the predictions that has its words, raw or masked.

    Where the model answers such rows differently, the answer counts that `select` would take: the commonest.
    """
    raw = predictions.select(*SCHEMA).with_row_index("row")
    masked = masking_of(tests)(raw)
    # Tests that were picked with no masking have the raw words.
    rows = with_identity(pl.concat([masked, raw.filter(raw["text"] != masked["text"])])).join(
        tests, "key", "semi"
    )
    pool = Pool.of([rows.select(*SCHEMA)])
    commonest = pool.rows_of(np.arange(len(pool.candidates), dtype=np.uint32))
    values = pl.col("slots").list.eval(pl.element().struct["value"].str.to_lowercase())
    rows = (
        rows.join(commonest.select("key", "pattern_key", wanted=values), ["key", "pattern_key"])
        .with_columns(
            raw=pl.lit(predictions["text"]).gather("row"),
            calls=pl.lit(calls.column(predictions, "calls")).gather("row"),
        )
        .sort(values != pl.col("wanted"), "raw", "calls", "row")
        .unique("key", keep="first")
    )
    return tests.select("key").join(rows, "key", "left", maintain_order="left")["row"]


def like_the_tests(tests: pl.DataFrame, predictions: pl.DataFrame) -> pl.DataFrame:
    """Joined predictions, masked wherever they are for the raw text of a masked test."""
    intents = Masking().labels(predictions["intent"])
    is_same = intents.eq_missing(tests["intent"])
    predictions = predictions.with_columns(intents.zip_with(is_same, predictions["intent"]))
    if not (differs := tests["text"] != predictions["text"]).any():
        return predictions
    masked = masking_of(tests)(predictions.select("text", "slots"))
    if masked["slots"].equals(predictions["slots"]) and masked["text"].equals(predictions["text"]):
        return predictions
    is_due = differs & (Masking().texts(tests["text"]) == tests["text"])
    return predictions.with_columns(cells.zip_with(is_due, predictions[cells.name]) for cells in masked)


def calls_like_the_tests(tests: pl.DataFrame, predicted: pl.Series) -> pl.Series:
    """Predicted calls, masked wherever their test is."""
    parts = [calls.column(tests, name) for name in ("text", "request", "calls")]
    is_masked = pl.select(
        pl.all_horizontal(Masking().texts(part).eq_missing(part) for part in parts)
    ).to_series()
    return Masking().texts(predicted).zip_with(is_masked, predicted)


def shown(outcomes: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Outcomes with no identifier, even if the tests were stored with theirs."""
    if not masking.mask:
        return outcomes
    tests = masking(outcomes.select("text", "domain", "intent", "slots"))
    predicted = masking(outcomes.select("text", slots="predicted_slots"))["slots"]
    is_changed = tests["text"] != outcomes["text"]
    if is_changed.any():
        keys = with_identity(tests)
        # An id of ours is a hash of the raw text, from which a short identifier could be worked out.
        is_hash = is_changed & outcomes["id"].eq_missing(ids(with_identity(outcomes)["key"]))
        outcomes = outcomes.with_columns(
            keys["frame"],
            ids(keys["key"]).zip_with(is_hash, outcomes["id"]),
            _errors(outcomes, tests["text"]),
        )
    others = masking.table(outcomes.select("id", "slot_errors", pl.selectors.ends_with("calls")))
    return labelled(outcomes, masking).with_columns(*tests, *others, predicted_slots=predicted)


def labelled(outcomes: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Outcomes with masked intents and domains, also where the words of an `error` repeat them."""
    raw = outcomes.select(pl.selectors.matches("(intent|domain)$") & pl.selectors.string())
    new = raw.select(map(masking.labels, raw))
    if new.equals(raw) and "calls" not in outcomes:
        return outcomes
    is_changed = pl.any_horizontal(new[name].ne_missing(raw[name]) for name in raw.columns)
    # The errors of calls quote their values.
    is_changed |= "calls" in outcomes
    errors = outcomes.select(pl.selectors.ends_with("error"))
    return outcomes.with_columns(
        *new, *(pl.when(is_changed).then(masking.texts(own)).otherwise(own) for own in errors)
    )


def _errors(outcomes: pl.DataFrame, masked: pl.Series) -> pl.Series:
    """`slot_errors` without the values that masking took out of the text, such as half a phone number."""
    rows = outcomes.select("text", "slot_errors", masked=masked).with_row_index("row")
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
