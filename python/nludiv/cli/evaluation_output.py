"""What `nludiv evaluate` prints."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from nludiv.cli import options, output

if TYPE_CHECKING:
    import polars as pl

    from nludiv.evaluation.results import Evaluation

_STYLES = dict.fromkeys(("intent_accuracy", "irer"), ".1%")
_ROWS, _ROWS_IN_JSON = 15, 1000
_COUNTS = ("tests", "checked", "unchecked", "undecided", "unlabelled", "rejected", "not_asked")


def show_json(result: "Evaluation", missed: list[str]) -> None:
    """The summary and the tables. A figure that is an attribute in Python is always there."""
    figures = (
        "unchecked",
        "undecided",
        "agreement",
        "p_value",
        "in_scope_accuracy",
        "out_of_scope_recall",
        "caveats",
        "verdict",
    )
    tables = ("production", "groups", "by_intent", "intents", "slots", "means", "thresholds")
    output.show_json(
        result.summary
        | {"missed": missed}
        | {name: getattr(result, name) for name in (*figures, *tables)}
        | {name: getattr(result, name).head(_ROWS_IN_JSON) for name in ("confusions", "failure_groups")}
    )


def show(result: "Evaluation", details: bool) -> None:
    """The verdict, the main figures and the first failures. With `details`, every figure and table."""
    output.show_verdict([*result.verdict, *result.caveats])
    figures: dict[str, Any] = {figure.title: figure.spelled for figure in result._figures(details)}
    counts = [
        f"{result.summary[name]:,} {name.replace('_', ' ')}" for name in _COUNTS[1:] if name in result.summary
    ]
    figures["tests"] = f"{result.summary['tests']:,}" + (f" ({', '.join(counts)})" if counts else "")
    if details:
        figures |= _more_figures(result.summary)
    output.show_figures(figures)
    if result.groups is not None:
        output.show_table(result._by_group(), "By group", most=10 * _ROWS if details else _ROWS)
    tables = _tables(result) | (_more_tables(result) if details else {})
    for title, table in tables.items():
        if table.height:
            output.show_table(table, title, _STYLES, _ROWS if details else output.FEW, details)
            if not details:
                break


def _tables(result: "Evaluation") -> dict[str, "pl.DataFrame"]:
    """What there is to act on, the most pressing first."""
    names = {"explanation": "error", "count": "traffic"}
    earlier = "the log's model" if result.summary.get("differing_share") else "the baseline"
    tables = {
        f"Broken since {earlier}": result.broken.select("count", "text", "explanation").rename(names),
        "Failures, by traffic": result.failure_groups.select(
            "traffic", "tests", "example", error="explanation"
        ),
    }
    if "changed" in result.summary:
        changed = result.changed.select("count", "text", "baseline_intent", "predicted_intent")
        tables["Unchecked tests whose answer changed"] = changed.rename(names, strict=False)
    elif result.unchecked:
        departures = result.disagreements.select(traffic="count", text="text", difference="explanation")
        tables["Unchecked tests where the model differs from the log"] = departures
    return tables


def _more_tables(result: "Evaluation") -> dict[str, "pl.DataFrame"]:
    by_intent = result.by_intent if result.production is not None else result.by_intent.drop("traffic")
    return {
        "Intents, the worst first": result.intents,
        "Slots, the worst first": result.slots,
        "Means": result.means,
        "Error rates by intent": by_intent if result._has_slots else by_intent.clear(),
        "Most confused": result.confusions,
    }


def _more_figures(summary: dict[str, Any]) -> dict[str, Any]:
    figures = {name: summary[name] for name in ("failures", "still_failing", "compared") if summary.get(name)}
    if summary.get("p_value") is not None:
        figures["p value"] = f"{summary['p_value']:.2g}"
    if summary.get("reviews_to_halve"):
        figures["tests to halve the intervals"] = f"about {summary['reviews_to_halve']:,}"
    for side, used in summary["columns"].items():
        figures[f"columns of the {side}"] = ", ".join(f"{role}={name}" for role, name in used.items())
    return figures


def show_next(result: "Evaluation", tests: str, failures: Path | None, details: bool) -> None:
    """The command that takes the work on from here."""
    name = options.quoted(tests)
    if result.unchecked:
        output.show_next(f"Next, check the {result.unchecked:,} tests that are left:", f"review {name}")
    elif failures and result.summary["failures"]:
        output.show_next(
            "Next, look through the failures:", f"review {name} --failures {options.quoted(failures)}"
        )
    elif not details:
        print("\nFor more, add --details or --report FILE.html. To list every failure, add -o FILE.csv.")
