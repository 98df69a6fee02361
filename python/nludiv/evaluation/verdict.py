"""What an evaluation found, in a few plain sentences. The terminal and the report lead with them."""

from collections.abc import Mapping
from typing import Any

import polars as pl

_SIGNIFICANT = 0.05


def of_sample(summary: Mapping[str, Any], production: pl.DataFrame) -> list[str]:
    """What a sample says, and which traffic that holds for."""
    log = summary["log"] or "the log that the sample was drawn from"
    traffic = f"the {summary['traffic']:,} requests of {log}"
    sentences = []
    if summary["differing_share"]:
        sentences.append(_difference(summary, "The candidate", "the log's model"))
        sentences.append(f"The two models differ on {summary['differing_share']:.1%} of {traffic}.")
    else:
        wrong = production.filter(rate="irer").row(0, named=True)
        interval = f"95% interval {1 - wrong['high']:.1%} to {1 - wrong['low']:.1%}"
        sentences.append(f"The model gets {1 - wrong['estimate']:.1%} of {traffic} right ({interval}).")
        sentences += [_difference(summary, "It", "the baseline")] if "difference" in summary else []
    if counted := summary["reviews_counted"]:
        sentences.append(f"The review is not done, so this rests on the sample's first {counted:,} tests.")
    if summary["rejected_share"]:
        sentences.append(f"Rejected tests took out {summary['rejected_share']:.1%} of the traffic.")
    if summary["open_share"]:
        sentences.append(
            f"Tests with no verdict stand for {summary['open_share']:.1%} of it, and widen the intervals."
        )
    return sentences


def _difference(summary: Mapping[str, Any], subject: str, other: str) -> str:
    gain, low, high = (100 * summary[f"difference{end}"] for end in ("", "_low", "_high"))
    # An end that is nearly 0 gets enough digits to show its side.
    ends = (
        f"{end:+.2f}" if not 1e-6 < abs(end) < 0.005 else f"{end:+.6f}".rstrip("0") for end in (low, high)
    )
    interval = f"95% interval {' to '.join(ends)}"
    if summary["p_value"] >= _SIGNIFICANT:
        return f"It is not clear which model is better: the difference is {gain:+.2f} points ({interval})."
    verdict, way = ("better", "more") if gain > 0 else ("worse", "less")
    return (
        f"{subject} is {verdict} than {other}: it gets {abs(gain):.2f} points {way} of the traffic right"
        f" ({interval})."
    )
