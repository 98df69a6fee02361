"""Mean scores with their confidence intervals, overall and by group."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.engagement import long_replies
from nludiv.engagement.calibration import Calibration
from nludiv.engagement.formula import RATES

Numbers = NDArray[np.float64]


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

    If the dialogues have the counts of `long_replies`, a group whose score is withheld has a `trouble_rate`.
    """
    groups = [f"key {at}" for at in range(len(keys))]
    table = _sums(dialogues, dict(zip(groups, keys, strict=True)), calibration)
    if calibration:
        table = calibration.corrected(table)
    count = _numbers(table, "sampled" if calibration else "dialogues")
    with np.errstate(all="ignore"):
        added = {} if calibration else _interval(table, count)
        if keys:
            added |= _changes(table, count, groups[:-1])
    table = table.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in added.items())
    changes = ["change", "p_value"] if keys else []
    order = ["dialogues", "score", "score_low", "score_high", *changes, *RATES[1:], "trouble_rate"]
    order += ["low_quality", "sampled", "uncalibrated"]
    shown = table.select(name for name in order if name in table)
    names = [f"source_{key.name}" if key.name in shown else key.name for key in keys]
    return pl.DataFrame(
        [*(table[group].alias(name) for group, name in zip(groups, names, strict=True)), *shown]
    )


def _sums(
    dialogues: pl.DataFrame, keys: dict[str, pl.Series], calibration: Calibration | None
) -> pl.DataFrame:
    """Each group's mean rates, its counts, and the variance of its mean score."""
    unscored = pl.col("unscored") if "unscored" in dialogues and not calibration else pl.lit(False)
    counts = [name for name in long_replies.COUNTS if name in dialogues]
    table = dialogues.select(*RATES, "low_quality", *counts, unscored=unscored, **keys)
    figures = [
        pl.col("score").count().alias("dialogues"),
        pl.col(RATES).mean(),
        pl.col("low_quality", "unscored").sum(),
        (pl.col("score").var() / pl.col("score").count()).alias("variance"),
    ]
    if counts:
        figures += [long_replies.TROUBLE_RATE, long_replies.WITHHOLDS_SCORE.alias("is_withheld")]
    if calibration:
        table, figures = table.with_columns(calibration.columns()), figures + calibration.SUMS
    elif keys:
        table = table.filter(pl.col("score").count().over(*keys) > 0)
    sums = table.group_by(*keys).agg(figures).sort(*keys, nulls_last=True) if keys else table.select(figures)
    if not counts:
        return sums
    # If the whole log's score is withheld, so is the score of each group.
    is_withheld = sums["is_withheld"] | dialogues.select(long_replies.WITHHOLDS_SCORE).item()
    if not is_withheld.any():
        return sums.drop("trouble_rate")
    return sums.with_columns(pl.when(~is_withheld).then(pl.col(*RATES, "variance")))


def _numbers(table: pl.DataFrame, name: str) -> Numbers:
    return table[name].cast(pl.Float64).to_numpy()


def _unscored_share(table: pl.DataFrame) -> Numbers:
    unscored = _numbers(table, "unscored")
    return np.nan_to_num(unscored / (unscored + _numbers(table, "dialogues")))


def _interval(table: pl.DataFrame, count: Numbers) -> dict[str, Numbers]:
    from scipy.special import stdtrit  # scipy.stats would add most of a second to every run

    score, unscored = _numbers(table, "score"), _unscored_share(table)
    margin = stdtrit(count - 1, 0.975) * np.sqrt(_numbers(table, "variance"))
    # If all scores happen to be equal, the variance is 0 and the interval would have no width. So allow for
    # the largest share of dialogues that could have been missed, with any score.
    unseen = 1 - 0.025 ** (1 / count)
    low = (score - np.maximum(margin, unseen * score)).clip(0, 1)
    high = (score + np.maximum(margin, unseen * (1 - score))).clip(0, 1)
    return {"score_low": low * (1 - unscored), "score_high": high * (1 - unscored) + unscored}


def _changes(table: pl.DataFrame, count: Numbers, outer_keys: list[str]) -> dict[str, Numbers]:
    """Each row's difference from the row above, if both have the same `outer_keys`, and Welch's test."""
    from scipy.special import stdtr

    change, variance = np.diff(_numbers(table, "score"), prepend=np.nan), _numbers(table, "variance")
    if outer_keys:
        change[table.select(pl.struct(outer_keys).is_first_distinct()).to_series().to_numpy()] = np.nan
    both, spread = variance + np.roll(variance, 1), variance**2 / (count - 1)
    freedom = both**2 / (spread + np.roll(spread, 1))
    # Only the part of the change that the unscored dialogues could not explain is tested.
    unscored = _unscored_share(table)
    sure = np.maximum(0, np.abs(change) - unscored - np.roll(unscored, 1))
    return {"change": change, "p_value": 2 * stdtr(freedom, -sure / np.sqrt(both))}
