"""Comparing each test with its prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.evaluation import calls, masked
from nludiv.formats.messages import NO_CALL
from nludiv.tables import cells
from nludiv.testsets.labels import respelled
from nludiv.utterances.schema import LABELS

CHANGED = pl.any_horizontal(
    pl.col("predicted_intent").ne_missing(pl.col("baseline_intent")),
    pl.col("error").ne_missing(pl.col("baseline_error")),
    pl.col("slot_errors").ne_missing(pl.col("baseline_slot_errors")),
)
"""Whether the model and the baseline answer a test differently."""

SPANS_ONLY = "spans_only"
"""A column that marks the predictions of a model which finds spans, and does not say what they stand for."""


@dataclass(frozen=True)
class Criteria:
    """How an evaluation compares."""

    with_slots: bool
    threshold: float | None
    """A prediction with a lower confidence counts as no intent."""
    out_of_scope: Sequence[str]
    """The names of the intent for requests that the assistant should not serve. No intent is that one too."""


def _with_roles(table: pl.DataFrame) -> pl.DataFrame:
    """Slots that are named with Rasa's role and group, as in `city.from`."""
    if "slot_roles" not in table or not table["slot_roles"].count():
        return table

    def named(slots: list[dict[str, str]], cell: str) -> list[dict[str, str]]:
        roles = cell.split(";")
        # If a person added or removed a slot, the roles no longer say which slot they belong to.
        roles = roles if len(roles) == len(slots) else [""] * len(slots)
        return [
            {**slot, "name": f"{slot['name']}.{role}"} if role else slot
            for slot, role in zip(slots, roles, strict=True)
        ]

    roles = cells.trimmed(table["slot_roles"])
    rows = roles.is_not_null().arg_true()
    renamed = pl.Series(map(named, table["slots"][rows].to_list(), roles[rows]), dtype=table.schema["slots"])
    order = pl.int_range(table.height, eager=True).scatter(
        rows, table.height + pl.int_range(len(rows), eager=True)
    )
    return table.with_columns(pl.concat([table["slots"], renamed]).gather(order))


def aligned(tests: pl.DataFrame, predictions: list[pl.DataFrame], criteria: Criteria) -> list[pl.DataFrame]:
    """The tests and each model's predictions, with labels that are equal wherever they mean the same.

    A prediction's `top_intent` is its intent before the threshold.
    """
    sides = [tests, *(_retrieved(side, tests["intent"]) for side in predictions)]
    if "slot_roles" in tests and tests["slot_roles"].count():
        sides = list(map(_with_roles, sides))
    # Two annotators may have marked one span.
    is_new = pl.element().is_first_distinct() | pl.element().struct["start"].is_null()
    sides[0] = sides[0].with_columns(pl.col("slots").list.filter(is_new))
    *intents, outside = respelled(
        *(side["intent"] for side in sides), pl.Series(criteria.out_of_scope, dtype=pl.String)
    )
    if len(outside) and not any(side.is_in(outside.implode()).any() for side in intents):
        runtime.notice(f"no test and no prediction has the intent {outside[0]!r} of ", Option("out_of_scope"))
    if len(outside) > 1:
        intents = [side.replace(dict.fromkeys(outside[1:], outside[0])) for side in intents]
    domains = respelled(*(side["domain"] for side in sides))
    tests, *predictions = (
        side.with_columns(intent=intent, domain=domain)
        for side, intent, domain in zip(sides, intents, domains, strict=True)
    )
    fallback = outside[0] if len(outside) else None
    if fallback is None and (tests["intent"] == NO_CALL).any():
        predictions = [side.with_columns(pl.col("intent").fill_null(NO_CALL)) for side in predictions]
    if "calls" in tests and criteria.with_slots:
        predictions = [
            _with_calls(side, given, tests) for side, given in zip(predictions, sides[1:], strict=True)
        ]
        tests = tests.with_columns(sides[0]["intent"].zip_with(tests["calls"].is_not_null(), tests["intent"]))
    tests = tests.with_columns(is_outside=pl.col("intent").eq_missing(fallback) & (fallback is not None))
    return [
        tests,
        *(_decided(side, criteria.threshold, fallback, at > 0) for at, side in enumerate(predictions)),
    ]


def _with_calls(predicted: pl.DataFrame, given: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    """Predictions with `calls` where their test has calls. Their tools are named as they were `given`."""
    own = calls.predicted_calls(given).set(tests["calls"].is_null(), None)
    names = given["intent"].fill_null(NO_CALL).zip_with(own.is_not_null(), predicted["intent"])
    return predicted.with_columns(own, names)


def _retrieved(predicted: pl.DataFrame, expected: pl.Series) -> pl.DataFrame:
    """A retrieval intent counts in full, as in `faq/hours`, unless the tests name only its first part."""
    if "retrieval_intent" not in predicted:
        return predicted
    is_short = pl.col("intent").str.to_lowercase().is_in(expected.unique().str.to_lowercase().implode())
    is_short &= ~expected.str.contains("/", literal=True).fill_null(False)
    return predicted.with_columns(intent=pl.coalesce(pl.when(~is_short).then("retrieval_intent"), "intent"))


def _decided(
    predicted: pl.DataFrame, threshold: float | None, fallback: str | None, is_baseline: bool
) -> pl.DataFrame:
    confidence = predicted.get_column("confidence", default=predicted["intent"].clear(predicted.height))
    confidence = confidence.cast(pl.Float64)
    top = intent = predicted["intent"] if fallback is None else predicted["intent"].fill_null(fallback)
    if threshold is not None:
        if missing := int(
            (confidence.is_null() & predicted["intent"].is_not_null() & top.ne_missing(fallback)).sum()
        ):
            whose = "baseline's predictions" if is_baseline else "predictions"
            if not confidence.count() and not is_baseline:
                advice = Option("prediction_columns", {"confidence": "NAME"})
                raise InputError(
                    Option("threshold"), f" needs a confidence in the {whose}; name it with ", advice
                )
            runtime.notice(
                f"{whose} that stand whatever the threshold, as they have no confidence", count=missing
            )
        if threshold > 1 and confidence.count() and not (confidence > 1).any():
            raise InputError(Option("threshold", threshold), " is above every confidence; write 20% as 0.2")
        known = confidence.drop_nulls()
        if 0 < threshold < 1 and known.is_between(0, 100).all() and (known > 1).sum() > len(known) / 2:
            raise InputError(
                Option("threshold", threshold),
                f" is on another scale than the confidences, which go up to {known.max()!s}; write 30% as 30",
            )
        intent = top.set((confidence < threshold).fill_null(False), fallback)
    return predicted.with_columns(intent=intent, top_intent=top, confidence=confidence)


def compare(tests: pl.DataFrame, predicted: pl.DataFrame, with_slots: bool) -> pl.DataFrame:
    """For each test: the prediction, `wrong_intent`, `slot_errors`, and the kinds of `error` in words.

    Where a test's `slots_unknown` is true, nobody has marked its slots, so any predicted ones pass. Where
    both sides have calls, those decide. A test `is_undecided` if masking keeps it from being judged.
    """
    expected, given = (side.select(LABELS)[: None if with_slots else 0] for side in (tests, predicted))
    found = _core.slot_errors(expected, given, SPANS_ONLY in predicted, runtime.job())
    found = found.filter(~tests["slots_unknown"].gather(found["row"]))
    kind = (
        pl.when(pl.col("predicted").is_null())
        .then(pl.lit("missed "))
        .when(pl.col("expected").is_null())
        .then(pl.lit("extra "))
    )
    per_test = found.group_by("row").agg(
        slot_errors=pl.struct("name", "expected", "predicted"),
        kinds=(kind.otherwise(pl.lit("wrong ")) + pl.col("name")),
    )
    per_test = per_test.with_columns(pl.col("kinds").list.unique().list.sort().list.join(", "))

    wrong_intent = pl.col("intent").is_not_null() & pl.col("intent").ne_missing(pl.col("predicted_intent"))
    wrong_domain = (pl.col("domain") != pl.col("predicted_domain")) & ~pl.col("wrong_intent")
    words = pl.concat_str(
        pl.when("wrong_intent").then("intent " + pl.col("predicted_intent").fill_null("(none)")),
        pl.when(wrong_domain).then("domain " + pl.col("predicted_domain")),
        "kinds",
        separator=", ",
        ignore_nulls=True,
    )
    labels = pl.col("domain", "intent", "slots").name.prefix("predicted_")
    outcomes = (
        tests.select("domain", "intent")
        .hstack(predicted.select(labels, "top_intent", "confidence"))
        .with_row_index("row")
        .join(per_test, on="row", how="left", maintain_order="left")
        .with_columns(pl.col("slot_errors").fill_null([]), wrong_intent=wrong_intent)
        .with_columns(error=words.replace("", None))
        .drop("row", "domain", "intent", "kinds")
    )
    if with_slots and "calls" in tests:
        outcomes = _of_calls(tests, predicted, outcomes)
    # An answer that the test carries was masked with it.
    is_undecided = False if "is_carried" in predicted else masked.undecided(tests, predicted, outcomes)
    return outcomes.with_columns(is_undecided=is_undecided)


def _of_calls(tests: pl.DataFrame, predicted: pl.DataFrame, outcomes: pl.DataFrame) -> pl.DataFrame:
    """The same, with the verdicts on calls in place of those on intents and slots."""
    # Calls under the threshold of confidence are not made.
    made = predicted["calls"].set(predicted["intent"].ne_missing(predicted["top_intent"]), calls.NO_CALLS)
    found = calls.errors(tests, made.to_frame()).with_columns(is_judged=True)
    found = (
        pl.int_range(tests.height, dtype=pl.UInt32, eager=True)
        .to_frame("row")
        .join(found, "row", "left", maintain_order="left")
    )
    is_judged = found["is_judged"].fill_null(False)
    # An answer that is also right may have other tools, so it is not counted as a confusion.
    has_passed = is_judged & found["error"].is_null()
    return outcomes.with_columns(
        *(found[name].zip_with(is_judged, outcomes[name]) for name in ("error", "slot_errors")),
        *(
            tests["intent"].zip_with(has_passed, outcomes[name]).alias(name)
            for name in ("predicted_intent", "top_intent")
        ),
        pl.col("wrong_intent") & ~has_passed,
        predicted_calls=made,
    )
