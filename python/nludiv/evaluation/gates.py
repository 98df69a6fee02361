"""Holding an evaluation's figures to thresholds."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from nludiv.base.errors import InputError, check_choice
from nludiv.base.messages import Option, some_of
from nludiv.evaluation.classes import SCORES
from nludiv.evaluation.figures import TITLES

Limit = float | Mapping[str, float] | None

ITSELF = "a column with itself"
"""What the summary says was `compared`, if one file gave the same column as truth and as prediction."""

_AT_LEAST = (
    "intent_accuracy",
    "macro_f1",
    "weighted_f1",
    "in_scope_accuracy",
    "out_of_scope_recall",
    *SCORES,
)
_COUNTS = {
    "failures": "the number of failures",
    "broken": "the number of broken tests",
    "still_failing": "the number of tests that still fail",
}
_AT_MOST = ("ser", "semer", "irer", *_COUNTS)
_ON_THE_DIFFERENCE = ("fail_if_worse", "min_difference")
SIGNIFICANT = 0.05


def missed(
    figures: Mapping[str, Any],
    production: pl.DataFrame | None,
    intents: pl.DataFrame,
    limits: Mapping[str, Limit],
) -> list[str]:
    """A sentence for each limit that a figure misses. A limit on a figure that is undefined is an error."""
    sentences = []
    for name, given in limits.items():
        if given is None or given is False:
            continue
        check_choice("threshold", name, (*_AT_LEAST, *_AT_MOST, *_ON_THE_DIFFERENCE))
        if figures.get("compared") == ITSELF:
            raise InputError(
                "the tests are their own predictions, so no threshold could be missed; give checked tests and"
                " a model's predictions, or name the column that holds those with ",
                Option("prediction_columns", {"intent": "NAME"}),
            )
        if figures["failures"] is None:
            raise InputError(
                "no test is checked, so a threshold cannot be checked; review the tests (put ok"
                " under `review`, or correct the label), or if people labelled them already, give ",
                Option("checked", True),
            )
        if name not in _COUNTS and (cause := figures.get("no_production_figure")):
            raise InputError(f"{name} cannot be checked, since the sample gives no estimate: {cause}")
        if name in _ON_THE_DIFFERENCE:
            sentences += _on_the_difference(name, given, figures)
            continue
        if name not in _COUNTS and figures.get("differing_share"):
            cures = Option("fail_if_worse", True), " or ", Option("min_difference", -0.01)
            raise InputError(
                f"a comparison gives only the difference of two models, and no {name}; use ", *cures
            )
        for title, value, limit in _held(name, given, figures, intents):
            if production is not None and name not in _COUNTS:
                title += " in production"
            is_least = name in _AT_LEAST
            if not (0 <= limit <= 1 if is_least or name == "irer" else limit >= 0):
                raise InputError(f"the threshold {limit} for {name} is out of range; write 90% as 0.9")
            if round(value, 12) < limit if is_least else round(value, 12) > limit:
                wanted = f"{'at least' if is_least else 'at most'} {limit:g}"
                sentences.append(f"{title} is {value:.4g}, but it must be {wanted}")
            elif production is not None and name not in _COUNTS and figures["reviews_counted"]:
                _check_reach(name, limit, production)
    return sentences


def _check_reach(name: str, limit: float, production: pl.DataFrame) -> None:
    """Refuse to pass a threshold on a review that is not done, unless the whole interval meets it."""
    limits = production.filter(rate=name).select("low", "high").rows()
    if not limits or limits[0][0] < limit < limits[0][1]:
        raise InputError(f"{name} cannot be checked against {limit:g} yet; review more of the sample's tests")


def _on_the_difference(name: str, limit: Limit, figures: Mapping[str, Any]) -> list[str]:
    """The sentence for a gate that allows for noise, if it is missed."""
    if figures.get("difference") is None:
        raise InputError(Option(name), " needs a baseline to compare the model with")
    gain, low, high = (100 * figures[f"difference{end}"] for end in ("", "_low", "_high"))
    measured = f"the difference is {gain:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    if name == "fail_if_worse":
        is_worse = gain < 0 and figures["p_value"] < SIGNIFICANT
        return [f"the model is significantly worse than the baseline: {measured}"] if is_worse else []
    if not isinstance(limit, int | float) or not -1 <= limit <= 1:
        raise InputError(Option(name, limit), " is out of range; write 2 points as 0.02")
    return (
        []
        if round(low - 100 * limit, 10) >= 0
        else [f"{measured}, and the whole interval must be at {100 * limit:+g} or above"]
    )


def _held(
    name: str, given: float | Mapping[str, float], figures: Mapping[str, Any], intents: pl.DataFrame
) -> Iterator[tuple[str, float, float]]:
    """The title, the value and the limit of each figure that one threshold is about."""
    if name not in SCORES:
        if isinstance(given, Mapping):
            raise InputError(f"{name} takes one number; single intents have {', '.join(SCORES)}")
        if figures.get(name) is None:
            needs = "a baseline" if name in ("broken", "still_failing") else "labels to compare"
            parts = (
                ["checked tests of that kind, and ", Option("out_of_scope")] if "scope" in name else [needs]
            )
            raise InputError(f"the threshold for {name} cannot be checked; it needs ", *parts)
        yield (TITLES | _COUNTS)[name], figures[name], given
        return
    values = dict(intents.filter(pl.col("tests") > 0).select("name", name).rows())
    if not values:
        raise InputError(f"the threshold for {name} cannot be checked; it needs tests with an intent")
    spellings = {intent.lower(): intent for intent in values}
    named = dict(given) if isinstance(given, Mapping) else {"*": given}
    limits = dict.fromkeys(values, named.pop("*")) if "*" in named else {}
    for intent, limit in named.items():
        if (key := str(intent).lower()) not in spellings:
            raise InputError(
                f"no checked test has the intent {intent!r}; they have {some_of(sorted(values))}"
            )
        limits[spellings[key]] = limit
    yield from ((f"{name} of {intent}", values[intent], limit) for intent, limit in limits.items())
