"""Mean scores with their confidence intervals, overall and by group."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.engagement.calibration import Calibration
from nludiv.engagement.formula import RATES


def check_period(every: str) -> None:
    """Refuse anything but a period in polars' notation."""
    if not isinstance(every, str) or not re.fullmatch(r"[1-9]\d{0,3}(s|m|h|d|w|mo|q|y)", every):
        raise InputError(Option("every"), f" must be a period such as 15m, 1h, 1d, 1w or 1mo, not {every!r}")


def means(
    dialogues: pl.DataFrame, keys: Sequence[pl.Series] = (), calibration: Calibration | None = None
) -> pl.DataFrame:
    """A row per group of scored dialogues, with Student's 95% interval for the mean score.

    With keys, `change` is the difference from the row above and `p_value` is Welch's test of it. Where
    there are several keys, only rows that differ in the last are compared. With a `calibration`, the rates
    and the interval are the corrected ones, and rest on the group's `sampled` dialogues. Without one, the
    dialogues that a column `unscored` marks widen the interval by all that they could be.
    """
    from scipy.special import stdtr, stdtrit  # scipy.stats would add most of a second to every run

    groups = [f"key {at}" for at in range(len(keys))]
    figures = [
        pl.col("score").count().alias("dialogues"),
        pl.col(RATES).mean(),
        pl.col("low_quality", "unscored").sum(),
        (pl.col("score").var() / pl.col("score").count()).alias("variance"),
    ]
    unscored = pl.col("unscored") if "unscored" in dialogues and not calibration else pl.lit(False)
    table = dialogues.select(*RATES, "low_quality", unscored=unscored, **dict(zip(groups, keys, strict=True)))
    if calibration:
        table, figures = table.with_columns(calibration.columns()), figures + calibration.SUMS
    elif keys:
        table = table.filter(pl.col("score").count().over(groups) > 0)
    table = (
        table.group_by(groups).agg(figures).sort(groups, nulls_last=True) if keys else table.select(figures)
    )
    if calibration:
        table = calibration.corrected(table)
    score, variance, count = (
        table[name].cast(pl.Float64).to_numpy()
        for name in ("score", "variance", "sampled" if calibration else "dialogues")
    )
    with np.errstate(all="ignore"):
        margin = stdtrit(count - 1, 0.975) * np.sqrt(variance)
        # Dialogues that happen to agree have no variance. This share of others could still score anything.
        unseen = 1 - 0.025 ** (1 / count)
        added = {
            "score_low": (score - np.maximum(margin, unseen * score)).clip(0, 1),
            "score_high": (score + np.maximum(margin, unseen * (1 - score))).clip(0, 1),
        }
        doubt = table.select(pl.col("unscored") / (pl.col("unscored") + pl.col("dialogues"))).to_series()
        open_share = doubt.fill_nan(0).to_numpy()
        added = {
            "score_low": added["score_low"] * (1 - open_share),
            "score_high": added["score_high"] * (1 - open_share) + open_share,
        }
        if calibration:
            added = {name: table[name].to_numpy() for name in added}
        if keys:
            change, both = np.diff(score, prepend=np.nan), variance + np.roll(variance, 1)
            if groups[:-1]:
                change[table.select(pl.struct(groups[:-1]).is_first_distinct()).to_series().to_numpy()] = (
                    np.nan
                )
            share = variance**2 / (count - 1)
            freedom = both**2 / (share + np.roll(share, 1))
            sure = np.maximum(0, np.abs(change) - open_share - np.roll(open_share, 1))
            added |= {"change": change, "p_value": 2 * stdtr(freedom, -sure / np.sqrt(both))}
    table = table.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in added.items())
    shown = table.select(
        "dialogues",
        "score",
        *added,
        *RATES[1:],
        "low_quality",
        *["sampled", "uncalibrated"] * bool(calibration),
    )
    names = [f"source_{key.name}" if key.name in shown else key.name for key in keys]
    return pl.DataFrame(
        [*(table[group].alias(name) for group, name in zip(groups, names, strict=True)), *shown]
    )
