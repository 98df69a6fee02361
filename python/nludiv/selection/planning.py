"""Which groups a log has, and how many tests each gets."""

import heapq
import math
from fractions import Fraction

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option, some_of
from nludiv.selection.options import Options
from nludiv.utterances.candidates import PATTERN


def plan(patterns: pl.DataFrame, intents: pl.DataFrame, options: Options, kept: pl.DataFrame) -> pl.DataFrame:
    """The groups, by intent and then by traffic, each with its `kept` tests and those to be `added`.

    `candidates` counts only those that can still be picked. A tail has no `frame`.
    """
    groups = patterns.select(*PATTERN, "intent_key", "rows", "candidates", key="pattern_key")
    if options.tail:
        taken = patterns.group_by("intent_key").agg(pl.col("rows", "candidates", "patterns").sum())
        rest = {
            name: pl.col(name) - pl.col(f"{name}_right").fill_null(0)
            for name in ("rows", "candidates", "patterns")
        }
        tails = (
            intents.join(taken, on="intent_key", how="left")
            .with_columns(**rest)
            .filter(pl.col("patterns") > 0)
        )
        tails = tails.with_columns(frame=pl.lit(None, pl.String), key="intent_key")
        groups = pl.concat([groups, tails.select(groups.columns)])
    if groups.is_empty():
        raise InputError(
            f"no pattern is among the top {options.patterns} with at least {options.min_count} rows, and"
            " tails are off; lower ",
            Option("min_count"),
            " or give ",
            Option("tail", True),
        )
    is_in_pattern = pl.col("pattern_key").is_in(patterns["pattern_key"].implode())
    key = pl.when(is_in_pattern).then("pattern_key").otherwise("intent_key")
    old_tests = kept.group_by(key=key).agg(kept_texts=pl.col("logged_text").sort())
    groups = (
        groups.join(old_tests, on="key", how="left")
        .with_columns(pl.col("kept_texts").fill_null([]), traffic=pl.col("rows").sum().over("intent_key"))
        .with_columns(kept=pl.col("kept_texts").list.len().cast(pl.Int64))
        .sort("rows", *PATTERN, "key", descending=[True, False, False, False, False], nulls_last=True)
    )
    if options.size is None:
        share = Fraction(str(options.fraction))
        sizes = groups.select("candidates", "kept").rows()
        added = [max(0, math.ceil(share * (free + old)) - old) for free, old in sizes]
    else:
        added = _share_out(groups, options.size, kept, follows_plan=options.method != "risk")
    if not any(added) and kept.is_empty():
        raise InputError("every candidate is among the excluded utterances, so there is nothing to select")
    groups = groups.with_columns(added=pl.Series(added, dtype=pl.Int64))
    return groups.sort(
        "traffic", "domain", "intent", descending=[True, False, False], maintain_order=True
    ).drop("traffic")


def _share_out(groups: pl.DataFrame, size: int, kept: pl.DataFrame, follows_plan: bool) -> list[int]:
    """One test for each intent, then for each other group, then the rest in proportion to the candidates.

    A method that `follows_plan` takes these numbers for each group, and any other only their total.
    """
    free, old = groups["candidates"].to_list(), groups["kept"].to_list()
    added, left = [0] * groups.height, size - kept.height
    if left < 0:
        runtime.notice(f"the {size - left:,} kept tests are more than the size of {size:,}; all are kept")
    elif left > sum(free):
        runtime.notice(
            f"{size:,} tests were asked for, but there are no more than {size - left + sum(free):,}"
            " different utterances to choose from"
        )
    left = max(0, min(left, sum(free)))

    untested = groups.with_row_index().filter(pl.col("kept") == 0, pl.col("candidates") > 0)
    firsts = (
        untested.filter(~pl.col("intent_key").is_in(kept["intent_key"].implode()))
        .unique("intent_key", keep="first", maintain_order=True)
        .sort("traffic", "domain", "intent", descending=[True, False, False])
    )
    if firsts.height > left and follows_plan:
        names = [
            intent or domain or "(none)" for domain, intent in firsts[left:].select("domain", "intent").rows()
        ]
        runtime.notice(f"the size leaves {len(names):,} of the intents without a test: {some_of(names)}")
    for at in list(dict.fromkeys([*firsts["index"], *untested["index"]]))[:left]:
        added[at], left = 1, left - 1

    # The Sainte-Laguë method, as for seats in a parliament. It can start from the tests that a group has.
    def claim(at: int) -> tuple[float, int]:
        return -(free[at] + old[at]) / max(1, 2 * (added[at] + old[at]) - 1), at

    claims = sorted(claim(at) for at in range(groups.height) if added[at] < free[at])
    for _ in range(left):
        at = heapq.heappop(claims)[1]
        added[at] += 1
        if added[at] < free[at]:
            heapq.heappush(claims, claim(at))
    return added
