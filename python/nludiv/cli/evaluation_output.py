"""What `nludiv evaluate` prints."""

from typing import TYPE_CHECKING, Any

from nludiv.cli import output

if TYPE_CHECKING:
    import polars as pl

    from nludiv.evaluation.results import Evaluation

_SHARES = ("intent_accuracy", "in_scope_accuracy", "out_of_scope_recall", "agreement")
_STYLES = {prefix + name: ".1%" for name in _SHARES for prefix in ("", "baseline_")} | {"threshold": "g"}
_SAID_ELSEWHERE = (
    "likely_typos",
    "no_production_figure",
    "reviews_to_halve",
    "reviews_counted",
    "log",
    "traffic",
    "differing_share",
    "rejected_share",
    "open_share",
)
_ESTIMATED = ("intent_accuracy", "ser", "semer", "irer", "difference", "p_value")
"""The figures that a sample shows with their intervals."""
_ROWS, _ROWS_IN_JSON = 15, 1000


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


def show(result: "Evaluation") -> None:
    """The figures, and the head of each table that has rows."""
    if result.production is not None:
        print(*map(output.printable, result.verdict), sep="\n", end="\n\n")
        _show_production(result.production, result.summary["reviews_to_halve"])
    output.show_figures(_figures(result.summary, result.production is not None), _STYLES)
    for sentence in result.caveats:
        print(sentence)
    has_slots = result.ser is not None
    by_intent = result.by_intent if result.production is not None else result.by_intent.drop("traffic")
    if result.groups is not None:
        output.show_table(
            result.groups.select(c for c in result.groups if c.count()), "By group", most=10 * _ROWS
        )
    tables = {
        "Means": result.means,
        "Intents, the worst first": result.intents,
        "Slots, the worst first": result.slots,
        "By intent": by_intent if has_slots else by_intent.clear(),
        "Most confused": result.confusions,
        "Broken": result.broken.select("count", "intent", "error", "text"),
        "Failures, by traffic": result.failure_groups.drop("domain", *["frame"] * (not has_slots)),
    }
    if "changed" in result.summary:
        shown = ("count", "baseline_intent", "predicted_intent", "difference", "text")
        tables["Changed, and unchecked"] = result.changed.select(shown)
    elif result.unchecked:
        tables["Departures from the log's guess"] = result.disagreements.select(
            "count", "intent", "difference", "text"
        )
    for title, table in tables.items():
        if table.height:
            output.show_table(table, title, _STYLES, most=_ROWS)


def _show_production(table: "pl.DataFrame", reviews_to_halve: int | None) -> None:
    lines = {}
    for row in table.iter_rows(named=True):
        style = ".1%" if row["rate"] in _SHARES else ".3f"
        parts = []
        if row["estimate"] is not None:
            parts.append(
                "{:{style}} ({:{style}} to {:{style}})".format(
                    row["estimate"], row["low"], row["high"], style=style
                )
            )
        if "difference" in row:
            change, low, high = (
                format(row[f"difference{end}"], f"+{style}") for end in ("", "_low", "_high")
            )
            against = (
                "the log's model" if row["baseline"] is None else f"the baseline's {row['baseline']:{style}}"
            )
            parts.append(f"{change} ({low} to {high}) against {against}")
        lines[f"  {row['rate']}"] = ", ".join(parts)
    output.show_figures({"for that traffic": "estimates, with 95% intervals", **lines})
    if reviews_to_halve:
        print(f"A sample of about {reviews_to_halve:,} would halve the intervals.")
    print()


def _figures(summary: dict[str, Any], is_estimated: bool) -> dict[str, Any]:
    figures = {
        name: value for name, value in summary.items() if value is not None and name not in _SAID_ELSEWHERE
    }
    if is_estimated:
        figures = {
            name: value
            for name, value in figures.items()
            if not name.removeprefix("baseline_").startswith(_ESTIMATED)
        }
    if "difference" in figures:
        low, high = figures.pop("difference_low"), figures.pop("difference_high")
        figures["difference"] = (
            f"{figures['difference']:+.1%} of tests pass (95% interval {low:+.1%} to {high:+.1%})"
        )
        verdict = "could be noise" if figures["p_value"] >= 0.05 else "unlikely to be noise"
        figures["p_value"] = f"{figures['p_value']:.2g} ({verdict})"
    for side, used in figures.pop("columns").items():
        figures[f"{side} columns"] = ", ".join(f"{role}={name}" for role, name in used.items()) or None
    return figures
