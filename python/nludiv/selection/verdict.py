"""What a selection or a sample holds, in a few plain sentences."""

from collections.abc import Mapping
from typing import Any

from nludiv.report.wording import counted


def sentences(summary: Mapping[str, Any]) -> list[str]:
    """How the tests were chosen, and how many of them are new."""
    found = _of_sample(summary) if summary["method"] == "sample" else _of_picks(summary)
    if "kept" in summary:
        found.append(
            f"Of the tests, {summary['kept']:,} were kept from before and {summary['added']:,} are new."
        )
    return found


def _of_sample(summary: Mapping[str, Any]) -> list[str]:
    tests, traffic = counted(summary["tests"], "test"), counted(summary["traffic"], "request")
    if "differing_share" in summary:
        return [
            f"The two models answer {summary['differing_share']:.1%} of the {traffic} differently.",
            f"Drew {tests} from those. A review of them will show which model is better.",
        ]
    return [
        f"Drew {tests} from {traffic}. A review of them will show how much of the traffic is answered"
        " correctly."
    ]


def _of_picks(summary: Mapping[str, Any]) -> list[str]:
    tests, rows = counted(summary["tests"], "test"), counted(summary["rows"], "row")
    if "failed_turns" in summary:
        failed = f"{summary['failed_turns']:,} of the {counted(summary['turns'], 'turn')}"
        return [f"In {failed}, the user seems to repeat a request or give up.", f"Picked {tests} from those."]
    if summary["method"] == "risk":
        return [f"Picked {tests} from {rows}, where the log's labels are most likely to be wrong."]
    found = [f"Picked {tests} from {rows}, which hold {counted(summary['candidates'], 'different text')}."]
    if summary["patterns"]:
        patterns = counted(summary["patterns"], "high-traffic pattern")
        found.append(f"The log has {patterns}, with {summary['coverage']:.1%} of the traffic.")
    return found
