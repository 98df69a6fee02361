"""What a log's scores say, in words. The terminal and the report show the same."""

from collections.abc import Mapping
from typing import Any

from nludiv.report.wording import counted

_ORIGINS = {
    "log": "the log's own labels",
    "feedback": "the users' feedback",
    "model": "the trained model",
    "built-in": "the built-in labeller",
}
_RATES = {
    "success_rate": "tasks that succeeded",
    "reform_rate": "requests that were repeated",
}
_COUNTS = {
    "dialogues": "dialogues",
    "tasks": "tasks",
    "turns": "turns",
    "without_request": "dialogues with no request",
    "unscored_dialogues": "dialogues with no score",
    "unlabelled_turns": "turns with no status",
    "bad_rows": "bad rows",
}


def sentences(summary: Mapping[str, Any]) -> list[str]:
    """The score or, where it is withheld, the share of requests with a sign of trouble."""
    dialogues, low = counted(summary["dialogues"], "dialogue"), summary["low_quality"]
    if summary["score"] is not None:
        interval = ""
        if summary["score_low"] is not None:
            interval = f" (95% interval {summary['score_low']:.3f} to {summary['score_high']:.3f})"
        found = [
            f"The user engagement (UE) score is {summary['score']:.3f} out of 1{interval}.",
            f"Of the {dialogues}, {low:,} went badly and are worth reading.",
        ]
        if "sampled" in summary:
            found.append(f"The score is calibrated by people's verdicts on {summary['sampled']:,} of them.")
    elif summary.get("trouble_rate") is not None:
        found = [
            f"{summary['trouble_rate']:.1%} of the requests show a sign of trouble, in {low:,} of the"
            f" {dialogues}."
        ]
    elif "unlabelled_turns" in summary:
        return ["There is no score, because most dialogues have a turn with no status."]
    else:
        return ["There is no score, because no dialogue holds a request."]
    return [*found, summary["note"]] if "note" in summary else found


def figures(summary: Mapping[str, Any], details: bool) -> dict[str, str]:
    """The other figures, by their titles."""
    found = {title: f"{summary[name]:.1%}" for name, title in _RATES.items() if summary[name] is not None}
    if details:
        more = {
            "fatigue": "fatigue",
            "efficiency_rate": "efficiency",
            "uncalibrated": "score before calibration",
        }
        found |= {
            title: f"{summary[name]:.3f}" for name, title in more.items() if summary.get(name) is not None
        }
        found["alpha"] = f"{summary['alpha']:g}"
    shown = [name for name in _COUNTS if details or name not in ("dialogues", "tasks")]
    found |= {_COUNTS[name]: f"{summary[name]:,}" for name in shown if summary.get(name)}
    return found | {"statuses from": origins(summary["labels"])}


def origins(labels: Mapping[str, int]) -> str:
    """Where the statuses came from, as in "the built-in labeller (120 turns)"."""
    return ", ".join(
        f"{_ORIGINS.get(name, f'the {name}')} ({counted(count, 'turn')})"
        for name, count in labels.items()
        if count
    )
