"""What an evaluation found, in a few plain sentences. The terminal and the report lead with them."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from nludiv.evaluation.gates import ITSELF, SIGNIFICANT
from nludiv.report.wording import counted, points


def sentences(summary: Mapping[str, Any], production: pl.DataFrame | None) -> list[str]:
    """The verdict, and then what limits it."""
    if production is not None:
        return _of_sample(summary, production)
    if cause := summary.get("no_production_figure"):
        return [f"The sample gives no figure for production: {cause}."]
    if summary.get("compared") == ITSELF:
        return ["The tests were compared with their own labels, so these figures say nothing about a model."]
    if summary["failures"] is not None:
        found = _of_tests(summary)
    elif summary.get("undecided"):
        found = ["Masking leaves every checked test undecided, so there are no rates."]
    else:
        found = ["No test is checked yet, so there are no rates."]
    if summary.get("agreement") is not None:
        unchecked = counted(summary["unchecked"], "unchecked test")
        found.append(f"The model repeats the log's guess on {summary['agreement']:.1%} of the {unchecked}.")
    if "changed" in summary:
        found.append(f"It answers {summary['changed']:,} of them differently from the baseline.")
    return found


def _of_tests(summary: Mapping[str, Any]) -> list[str]:
    tests = summary.get("checked", summary["tests"])
    passed, kind = tests - summary["failures"], "checked test" if "checked" in summary else "test"
    passes = f"The model passes {passed:,} of the {counted(tests, kind)} ({passed / tests:.1%})."
    if summary.get("difference") is None:
        return [passes]
    return [_difference(summary, "The model", "the baseline", "the tests"), f"{passes} {_changes(summary)}"]


def _changes(summary: Mapping[str, Any]) -> str:
    fixed = summary["fixed"]
    return (
        f"{counted(summary['broken'], 'test')} broke, and {fixed:,} {'was' if fixed == 1 else 'were'} fixed."
    )


def _of_sample(summary: Mapping[str, Any], production: pl.DataFrame) -> list[str]:
    """What a sample says, and which traffic that holds for."""
    log = summary["log"] or "the log that the sample was drawn from"
    traffic = f"the {summary['traffic']:,} requests of {log}"
    found = []
    if summary["differing_share"]:
        found.append(_difference(summary, "The new model", "the log's model", "the traffic"))
        found.append(f"The two models differ on {summary['differing_share']:.1%} of {traffic}.")
    else:
        wrong = production.filter(rate="irer").row(0, named=True)
        interval = f"95% interval {1 - wrong['high']:.1%} to {1 - wrong['low']:.1%}"
        found.append(f"The model gets {1 - wrong['estimate']:.1%} of {traffic} right ({interval}).")
        if "difference" in summary:
            found.append(f"{_difference(summary, 'It', 'the baseline', 'the traffic')} {_changes(summary)}")
    if reviewed := summary["reviews_counted"]:
        found.append(f"The review is not done, so this rests on the sample's first {reviewed:,} tests.")
    if share := summary["rejected_share"]:
        found.append(f"Rejected tests stand for {share:.1%} of the traffic, which is left out.")
    if share := summary["open_share"]:
        found.append(f"Tests with no verdict stand for {share:.1%} of the traffic, and widen the intervals.")
    return found


def _difference(summary: Mapping[str, Any], subject: str, other: str, whole: str) -> str:
    gain, low, high = (summary[f"difference{end}"] for end in ("", "_low", "_high"))
    if summary["p_value"] >= SIGNIFICANT:
        change, least, most = points(gain, low, high, "+")
        interval = f"95% interval {least} to {most}"
        return f"It is not clear which model is better: the difference is {change} points ({interval})."
    verdict, way = ("better", "more") if gain > 0 else ("worse", "less")
    change, least, most = points(gain, low, high) if gain > 0 else points(-gain, -high, -low)
    return (
        f"{subject} is {verdict} than {other}: it gets {change} points {way} of {whole} right"
        f" (95% interval {least} to {most})."
    )
