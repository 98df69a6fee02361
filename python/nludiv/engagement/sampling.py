"""Drawing dialogues for people to label, so that a score can be calibrated."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option
from nludiv.dialogues.reading import Reading, as_text, load
from nludiv.dialogues.rows import making_room
from nludiv.engagement import calibration, labelling
from nludiv.engagement.defaults import SAMPLE_SIZE
from nludiv.engagement.grouping import first_values, named_columns
from nludiv.formats.sources import Source
from nludiv.masking import Masking
from nludiv.sampling import design


def sample(
    source: Source,
    model: labelling.Model = None,
    *,
    size: int = SAMPLE_SIZE,
    by: str | Sequence[str] = (),
    seed: int = 0,
    mask: bool = True,
    fallbacks: Sequence[str] = (),
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """The turns of `size` dialogues drawn at random, for people to fill in `label`.

    `predicted` is the labeller's guess. With `by`, each value of those columns gets about as many dialogues,
    so that small groups are measured too. Give the labelled table to `score` as `calibrate`.

    >>> log = [{"dialogue_id": at, "user": "play jazz", "system": "Playing jazz."} for at in range(50)]
    >>> sample(log, size=5).select("label", "predicted", "chance").row(0)
    (None, 'F', 0.1)
    """
    size, seed = check_whole("size", size, 2), check_whole("seed", seed, 0)
    with runtime.using(threads):
        labeller, log = labelling.choose(model, fallbacks), load(source, **reading)
        if not len(log):
            raise InputError("the log has no dialogue, so there is nothing to draw")
        ranked, keys = calibration.by_id(log), first_values(log, named_columns(log, by))
        drawn = _drawn(ranked.height, [key.gather(ranked["number"]) for key in keys], size, seed)
        places = drawn[calibration.PLACE]
        drawn = drawn.select(
            *design.columns(
                calibration.names(ranked, places), pl.ones(len(places), eager=True), drawn["chance"]
            ),
            places,
            ranked["number"].gather(places),
        )
        chosen = log.only(np.isin(np.arange(len(log)), drawn["number"]))
        guesses = as_text(labelling.decide(chosen, labeller), ["status", "reason"])
        turns = chosen.turns.select(
            "dialogue_id",
            "turn",
            "user",
            "system",
            label=pl.lit(None, pl.String),
            predicted=guesses["status"],
            reason=guesses["reason"],
        )
        own = drawn.sort("number")[chosen.numbers].drop("number")
        groups = chosen.turns.select(key.name for key in keys if key.name not in turns.columns)
        turns = turns.hstack(making_room(groups, [*turns.columns, *own.columns]))
        return Masking(mask).table(turns).hstack(own).sort(calibration.PLACE, maintain_order=True)


def _drawn(count: int, keys: list[pl.Series], size: int, seed: int) -> pl.DataFrame:
    """The `place` and `chance` of each drawn dialogue, group by group and within a group in random order."""
    groups = [f"key {at}" for at in range(len(keys))] or ["key"]
    table = pl.DataFrame(dict(zip(groups, keys or [pl.zeros(count, eager=True)], strict=True)))
    table = table.with_row_index(calibration.PLACE).with_columns(
        lot=_core.draws(np.arange(count, dtype=np.uint64), seed)
    )
    quotas = table.group_by(groups).len("dialogues").sort("dialogues", *groups)
    if min(count, size) < (least := int(quotas["dialogues"].clip(upper_bound=2).sum())):
        raise InputError(
            f"each of the {quotas.height:,} groups needs two dialogues; give ", Option("size", least)
        )
    # The smallest groups come first, so that any quota that they cannot fill goes to the larger ones.
    taken: list[int] = []
    for at, dialogues in enumerate(quotas["dialogues"]):
        taken.append(min(dialogues, size // (quotas.height - at)))
        size -= taken[-1]
    return (
        table.join(quotas.with_columns(taken=pl.Series(taken)), groups, nulls_equal=True)
        .filter(pl.col("lot").rank("ordinal").over(groups) <= pl.col("taken"))
        .sort(*groups, "lot")
        .select(calibration.PLACE, chance=pl.col("taken") / pl.col("dialogues"))
    )
