"""A test set against a model's predictions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_strings
from nludiv.base.messages import Option, Place, some_of
from nludiv.evaluation import (
    calls,
    carried,
    caveats,
    classes,
    comparable,
    gates,
    grouping,
    naming,
    noise,
    production,
    truth,
)
from nludiv.evaluation.answers import TEST, lined_up
from nludiv.evaluation.endpoint import Endpoint
from nludiv.evaluation.models import Model, can_answer_steps
from nludiv.evaluation.outcomes import CHANGED, Criteria, aligned, compare
from nludiv.evaluation.predictions import Predictions, as_model, for_tests, is_a_source, is_listed
from nludiv.evaluation.rates import RATES, rates
from nludiv.evaluation.results import Evaluation
from nludiv.evaluation.truth import LOGGED
from nludiv.formats.sources import Source, format_to_write, paths, tests_of
from nludiv.masking import Masking
from nludiv.remote.journal import Journal
from nludiv.sampling import design, progress
from nludiv.tables import files
from nludiv.tables.options import Reading
from nludiv.testsets import states
from nludiv.testsets.calls import step_numbers
from nludiv.utterances.candidates import ids, with_identity
from nludiv.utterances.schema import LABELS

_FIGURES = (
    *RATES,
    "macro_f1",
    "weighted_f1",
    "in_scope_accuracy",
    "out_of_scope_recall",
    "p_value",
    "agreement",
)
"""The figures of the summary that are attributes too."""
_GUESSED = pl.selectors.by_name("guessed_intent", require_all=False)


def evaluate(
    tests: Source,
    predictions: Source | Model | Endpoint | None = None,
    *,
    baseline: Source | Model | Endpoint | None = None,
    checked: bool = False,
    intent_only: bool = False,
    threshold: float | None = None,
    out_of_scope: str | Sequence[str] | None = None,
    by: str | Sequence[str] = (),
    prediction_columns: Mapping[str, str | int] | None = None,
    mask: bool = True,
    save_predictions: files.PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> Evaluation:
    """Compare a model's predictions with a test set, and perhaps with those of a `baseline`.

    Args:
        tests: The tests. Only those that a person has checked count in the rates.
        predictions: A table or file, which is joined to the tests by id or text. It may also be a Series, an
            array or a list with a label for each test, in their order. A function gets a list of texts, and
            returns intents, dicts with `intent` and `slots`, or replies with tool calls. An `Endpoint` or a
            URL names a server. Leave this out to score the answers that the tests' own file holds.
        baseline: An earlier model, in any of those forms.
        checked: Count every test as checked, because people labelled them.
        intent_only: Ignore slots.
        threshold: Treat a prediction with a lower confidence as a fallback.
        out_of_scope: The intent, or intents, for which a fallback is the right answer.
        by: Columns to give the rates for, value by value.
        prediction_columns: Like `columns`, but for the predictions.
        mask: Show no identifier in the result.
        save_predictions: Write the model's answers to this table. With `force`, it may replace any file.

    >>> tests = [{"text": "play [artist : Nina]", "intent": "play"}, {"text": "stop", "intent": "stop"}]
    >>> result = evaluate(tests, lambda texts: [{"intent": "play", "slots": {}} for text in texts])
    >>> result.intent_accuracy, result.ser, result.failures["error"].to_list()
    (0.5, 1.0, ['missed artist', 'intent play'])
    """
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold < math.inf):
        raise InputError(Option("threshold"), f" must be a number from 0, not {threshold!r}")
    if isinstance(out_of_scope, str | int):
        out_of_scope = [out_of_scope]
    by = check_strings("by", by)
    with runtime.using(threads):
        source = tests_of(tests)
        given = truth.read(source, reading, is_a_source(predictions) and not is_listed(predictions))
        predictions, baseline = (as_model(side, given.table) for side in (predictions, baseline))
        everything = calls.as_judged(_reviewed(given.table, checked))
        is_carried = (
            predictions is None and not prediction_columns and carried.are_wanted(everything, given.header)
        )
        everything, unasked = _without_unasked(everything, [predictions, baseline], is_carried)
        table = with_identity(everything.filter(pl.col("review") != states.REJECTED))
        comparable.check_labels(table, everything.height, intent_only, given.header)
        ask = partial(for_tests, replace(given, table=table), chosen=prediction_columns, threshold=threshold)
        is_comparison = progress.is_candidate_first(everything) is not None
        if checked and is_comparison:
            raise InputError(Option("checked"), " cannot hold for a comparison, whose labels start at random")
        own = carried.predictions(table) if is_carried or is_comparison else []
        with _saving(save_predictions, [source, baseline], force) as journal:
            answers = (
                own[:1]
                if is_carried and not save_predictions
                else [ask(predictions, is_baseline=False, journal=journal, save=save_predictions)]
            )
            answers += own[1:] if baseline is None else [ask(baseline, is_baseline=True, journal=journal)]
        with_slots = not intent_only and comparable.compares_slots(
            table, [answer.has_slots for answer in answers]
        )
        if with_slots:
            comparable.check_values(table, [answer.has_values for answer in answers])
        criteria = Criteria(with_slots, threshold, [str(name) for name in out_of_scope or ()])
        # A guess has no roles for its slots.
        table = table.drop("slot_roles" if is_carried else (), strict=False)
        table, predicted, parts = lined_up(
            table, [answer.table for answer in [*answers, *([] if is_carried else own)]]
        )
        table, *predicted = aligned(table, predicted, criteria)
        table = table if checked else _without_echoes(table, predicted)
        outcomes = _outcomes(table, predicted[:2], with_slots, is_comparison).hstack(parts)
        table, outcomes = (side.with_columns(_shown_domains(table)) for side in (table, outcomes))
        outcomes = outcomes.with_columns(grouping.columns(table, by, Masking(mask)))
        objection = (
            _objection(outcomes, _outcomes(table, predicted[2:], with_slots, True)) if predicted[2:] else None
        )
        objection = carried.damage(everything) or objection
        estimated = production.estimate(everything, outcomes, with_slots, by, objection)
        every = outcomes.with_columns(
            traffic=estimated.traffic, weight=estimated.weights, is_first=parts[TEST].is_first_distinct()
        )
        table, outcomes, *predicted = (side.filter(every["is_first"]) for side in (table, every, *predicted))

        summary = _sizes(outcomes, everything.height, unasked, is_comparison) | _figures(
            every.filter("is_scored"), criteria
        )
        if design.is_sample(everything):
            # Only a sample's weights can give these.
            summary |= dict.fromkeys(
                {"difference", "difference_low", "difference_high", "p_value"} & summary.keys()
            )
        summary |= _agreement(outcomes.filter(review=states.TO_CHECK))
        summary |= estimated.figures
        if cause := summary.get("no_production_figure"):
            runtime.notice(f"there is no figure for production: {cause}")
        if not with_slots and table["slots"].list.len().sum():
            summary["compared"] = "intents only"
        if answers[0].is_the_truth:
            summary["compared"] = gates.ITSELF
        summary["columns"] = _columns(given.roles, answers)
        others = [side["top_intent"] for side in predicted] + table.select(_GUESSED).get_columns()
        if typos := caveats.typos(table["intent"].filter(outcomes["is_scored"]), others):
            summary["likely_typos"] = typos
            named = some_of([f"{name!r} for {known!r}" for name, known in typos.items()])
            runtime.notice(f"likely typos, each in one test and no prediction: {named}")
        earlier = predicted[1]["top_intent"] if len(answers) > 1 else None
        return Evaluation(
            **{name: summary.get(name) for name in _FIGURES},
            production=estimated.table,
            unchecked=summary.get("unchecked", 0),
            undecided=summary.get("undecided", 0),
            caveats=caveats.about(table, outcomes["is_scored"], earlier),
            summary=summary,
            _outcomes=outcomes,
            _every=every,
            _by=by,
            _estimated_groups=estimated.groups,
            _is_sample=design.is_sample(everything),
            _criteria=criteria,
            _masking=Masking(mask),
            _sources=naming.sources(source, predictions, baseline, summary),
        )


@contextmanager
def _saving(path: files.PathLike | None, inputs: list[Any], force: bool) -> Iterator[Journal]:
    """Claims the file for the predictions, and keeps servers' answers beside it until all have come."""
    if path is None:
        yield Journal(None)
        return
    format_to_write(path)
    if files.resolved(path) in {read.resolve() for side in inputs for read in paths(side)}:
        raise InputError(Place(files.shown(path)), ": this run also reads that file; choose another name")
    journal = Journal(Path(f"{files.resolved(path)}.unfinished"))
    with files.guarded(path, force):
        try:
            yield journal
        except BaseException:
            if count := len(journal.read()):
                runtime.notice(
                    f"the same command resumes from the {count:,} answers in {files.shown(path)}.unfinished"
                )
            else:
                journal.clear()
            raise
    journal.clear()


def _reviewed(tests: pl.DataFrame, checked: bool) -> pl.DataFrame:
    """The tests with one of the four states under `review`, and only the labels that a person vouches for."""
    review = states.of(tests)
    return tests.with_columns(
        review.replace(states.TO_CHECK, states.OK) if checked else review,
        states.domains(tests),
        written_domain="domain",
        is_unsure=states.says(tests, states.UNSURE),
        are_both_right=states.says(tests, states.BOTH),
        slots_unknown=states.slots_unknown(tests),
    )


def _without_unasked(tests: pl.DataFrame, sides: list[Any], is_carried: bool) -> tuple[pl.DataFrame, int]:
    """Set aside the tests that a model can have no answer for, and count them."""
    is_unasked = (step_numbers(tests) > 1) & (not all(map(can_answer_steps, sides)))
    cause = (
        "they follow a tool's result, which the model does not get (give the function a parameter"
        " `request`, or"
        " the template {{request}})"
    )
    if is_carried and not is_unasked.any():
        is_unasked, cause = ~carried.has_guess(tests), "they carry no guess"
    is_unasked &= tests["review"] != states.REJECTED
    if not is_unasked.any():
        return tests, 0
    runtime.notice(f"tests left out because {cause}", count=int(is_unasked.sum()))
    return tests.with_columns(tests["review"].set(is_unasked, states.REJECTED)), int(is_unasked.sum())


def _without_echoes(tests: pl.DataFrame, predicted: list[pl.DataFrame]) -> pl.DataFrame:
    """The tests, with a raw log's rows unchecked if the model or the baseline repeats all their intents.

    If neither does, the file may be a copy of the log that a person has corrected.
    """
    if LOGGED not in tests or not (is_logged := tests[LOGGED] & tests["intent"].is_not_null()).any():
        return tests
    if any(tests["intent"].eq_missing(side["top_intent"]).filter(is_logged).all() for side in predicted):
        return tests.with_columns(tests["review"].set(tests[LOGGED], states.TO_CHECK))
    runtime.notice(
        "the tests' intents have a confidence, as a log's do; the rates hold only if people checked them"
    )
    return tests


def _outcomes(
    tests: pl.DataFrame, predicted: list[pl.DataFrame], with_slots: bool, is_comparison: bool
) -> pl.DataFrame:
    """A row for each test, with what the model made of it and, under `baseline_`, what the baseline did."""
    # Where a reviewer found both answers of a comparison right, each is as good as the label.
    is_right = tests["are_both_right"] & is_comparison
    # In a set that has only slots, a test without any says that there are none.
    has_label = pl.col("intent").is_not_null() | (pl.col("intent").count() == 0)
    if with_slots:
        has_label |= pl.col("slots").list.len() > 0
    outcomes = tests.select(
        *LABELS,
        *("count", "frame", "pattern_key", "review", "is_outside"),
        pl.selectors.by_name("calls", "request", "context", require_all=False),
        id="id" if "id" in tests.columns else ids(tests["key"]),
        has_label=has_label,
        is_scored=has_label & pl.col("review").is_in(states.CHECKED),
    ).hstack(_passed(compare(tests, predicted[0], with_slots), is_right))
    for side in predicted[1:]:
        before = _passed(compare(tests, side, with_slots), is_right)
        shown = before.select("error", "wrong_intent", "slot_errors", intent="predicted_intent")
        outcomes = outcomes.hstack(shown.select(pl.all().name.prefix("baseline_")))
        outcomes = outcomes.with_columns(pl.col("is_undecided") | before["is_undecided"])
    is_undecided = pl.col("is_scored") & pl.col("is_undecided")
    return outcomes.with_columns(
        is_scored=pl.col("is_scored") & ~is_undecided,
        has_label=pl.col("has_label") & ~pl.col("is_undecided"),
        is_undecided=is_undecided,
    )


def _shown_domains(tests: pl.DataFrame) -> pl.Series:
    """For the tables. A corrected intent whose domain was left alone is in the domain of its other tests."""
    usual = states.usual_domain_of(tests["intent"], tests)
    written = tests["written_domain"]
    return tests["domain"].fill_null(usual.set(written.is_null(), None)).fill_null(written)


def _passed(outcomes: pl.DataFrame, is_right: pl.Series) -> pl.DataFrame:
    errors = pl.when(~is_right).then(pl.col("error", "slot_errors"))
    outcomes = outcomes.with_columns(errors, pl.col("wrong_intent", "is_undecided") & ~is_right)
    return outcomes.with_columns(pl.col("slot_errors").fill_null([]))


def _objection(given: pl.DataFrame, own: pl.DataFrame) -> str | None:
    """Why a comparison says nothing of the models that were given, if those are not its own two."""
    verdicts = [side.select(pl.col("error", "baseline_error").is_null()) for side in (given, own)]
    if verdicts[0].equals(verdicts[1]):
        return None
    return (
        "this sample has only the requests on which its own two models differ; evaluate it with no"
        " predictions"
    )


def _sizes(outcomes: pl.DataFrame, rows: int, unasked: int, is_comparison: bool) -> dict[str, int]:
    """How many tests there are and, unless all count, how many are of each kind."""
    scored, unchecked = int(outcomes["is_scored"].sum()), int((outcomes["review"] == states.TO_CHECK).sum())
    undecided = outcomes.filter("is_undecided")
    left_out = {
        "unchecked": unchecked,
        "undecided": undecided.height,
        "unlabelled": outcomes.height - scored - unchecked - undecided.height,
        "rejected": rows - outcomes.height - unasked,
        "not_asked": unasked,
    }
    if unchecked and not is_comparison:
        runtime.notice(
            f"unchecked tests that the rates leave out: {unchecked:,}. Their labels are still the log's"
            " guesses. Review them or, if people labelled the log, give ",
            Option("checked", True),
        )
    if undecided.height:
        runtime.notice(
            "undecided tests, which are in no rate because their answer has a masked value that the model's"
            " request does not show",
            count=undecided.height,
            first=[repr(undecided["text"][0][:80])],
        )
    if left_out["unlabelled"]:
        runtime.notice("tests left out of the rates because they have no label", count=left_out["unlabelled"])
    sizes = {"tests": outcomes.height} | ({"checked": scored} if scored < outcomes.height else {})
    return sizes | {name: count for name, count in left_out.items() if count}


def _figures(scored: pl.DataFrame, criteria: Criteria) -> dict[str, Any]:
    """The figures that rest on checked tests."""
    figures: dict[str, Any] = {}
    for prefix in ("", "baseline_") if "baseline_error" in scored else ("",):
        pairs = classes.pairs(scored, prefix)
        scores = classes.intent_scores(pairs)
        more = {f"{kind}_f1": classes.mean(scores, kind, "f1") for kind in classes.MEANS}
        more |= classes.scope(pairs) if criteria.out_of_scope else {}
        figures |= scored.select(rates(criteria.with_slots, prefix)).row(0, named=True)
        figures |= {prefix + name: value for name, value in more.items()}
    scored = scored.filter("is_first")
    if "baseline_error" in scored:
        failed, fails = scored["baseline_error"].is_not_null(), scored["error"].is_not_null()
        broken, fixed = int((fails & ~failed).sum()), int((failed & ~fails).sum())
        changes = {"broken": broken, "fixed": fixed, "still_failing": (failed & fails).sum()}
        if scored.height:
            figures |= changes | noise.difference(broken, fixed, scored.height)
            figures["p_value"] = noise.mcnemar(broken, fixed)
        else:
            figures |= dict.fromkeys([*changes, "p_value"])
    return figures | ({} if criteria.threshold is None else {"threshold": criteria.threshold})


def _agreement(unchecked: pl.DataFrame) -> dict[str, Any]:
    """What can be said of the tests that nobody has checked."""
    if unchecked.is_empty():
        return {}
    figures: dict[str, Any] = {"agreement": unchecked.filter("has_label")["error"].is_null().mean()}
    return figures | ({"changed": unchecked.filter(CHANGED).height} if "baseline_error" in unchecked else {})


def _columns(of_tests: Mapping[str, str], answers: list[Predictions]) -> dict[str, dict[str, str]]:
    """The columns that the labels came from, for the tests and for each file of predictions."""
    sides = zip(("tests", "predictions", "baseline"), [of_tests, *(a.columns for a in answers)], strict=False)
    roles = ("domain", "intent", "action", "slots", "annotated", "confidence")
    return {side: {role: used[role] for role in roles if role in used} for side, used in sides if used}
