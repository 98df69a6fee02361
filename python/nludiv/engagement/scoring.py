"""The engagement of a whole log."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.dialogues.reading import Reading, as_text, load
from nludiv.dialogues.rows import making_room
from nludiv.dialogues.statuses import A, F, N
from nludiv.dialogues.turns import Dialogues
from nludiv.engagement import feedback, labelling, long_replies, page, verdict
from nludiv.engagement.calibration import Calibration, Verdicts
from nludiv.engagement.formula import RATES, check_alpha
from nludiv.engagement.grouping import first_values, named_columns
from nludiv.engagement.means import check_period, means
from nludiv.formats.sources import Source
from nludiv.masking import Masking
from nludiv.report.result import Page, Result

LOW_QUALITY = 0.2
"""A dialogue that scores under this is of low quality, as Meng et al. (2021) define it."""
UNSEEN = "A labeller misses the wrong replies that users let pass, so the true score may be lower."
WITHHELD = f"There is no UE score, because {long_replies.CAUSE}."


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    """The result of `score`. Each table is made when it is first asked for."""

    _log: Dialogues
    _statuses: pl.DataFrame
    alpha: float
    by: tuple[str, ...] = ()
    every: str | None = None
    _masking: Masking = field(default_factory=Masking)
    _verdicts: Verdicts | None = None
    _is_withheld: bool = False
    """Whether the labeller's rates are not given. See `long_replies`."""

    @cached_property
    def _ids(self) -> pl.Series:
        """Each dialogue's id, as all tables but `turns` have it."""
        return self._masking.ids(self._log.turns["dialogue_id"].gather(self._log.offsets[:-1]))

    @cached_property
    def _is_unscored(self) -> NDArray[np.bool_]:
        """The dialogues with an unlabelled turn. Their other turns alone would give a wrong score."""
        status = self._statuses["status"]
        return self._log.holding(status.is_null().to_numpy()) if status.has_nulls() else np.zeros(0, bool)

    @cached_property
    def _codes(self) -> NDArray[np.uint8]:
        """The statuses that are scored. Every turn of an unscored dialogue is N."""
        codes = self._statuses["status"].to_physical().fill_null(N).to_numpy()
        return (
            np.where(self._is_unscored[self._log.numbers], np.uint8(N), codes)
            if self._is_unscored.any()
            else codes
        )

    @cached_property
    def _labellers_tallies(self) -> pl.DataFrame:
        tallies = _core.engagement.tally(self._codes, self._log.offsets, self.alpha, runtime.job())
        is_low = (pl.col("score") < LOW_QUALITY) | (pl.col("successes") == 0) & (pl.col("tasks") > 0)
        return tallies.with_columns(low_quality=is_low.fill_null(False))

    @cached_property
    def _tallies(self) -> pl.DataFrame:
        """Each dialogue's rates and counts, as the tables show them."""
        tallies = self._labellers_tallies
        return long_replies.without_rates(tallies) if self._is_withheld else tallies

    @cached_property
    def _counts(self) -> pl.DataFrame:
        return long_replies.counts(self._log, self._statuses)

    def _means(self, keys: Sequence[pl.Series] = ()) -> pl.DataFrame:
        """`means`, but none for a group that is mostly unscored, since the rest would not stand for it."""
        tallies = self._labellers_tallies.with_columns(self._tallies["low_quality"])
        if long_replies.may_withhold(self._log, self._statuses):
            tallies = tallies.hstack(self._counts)
        if self._is_unscored.any():
            named = [key.alias(f"key {at}") for at, key in enumerate(keys)]
            has_enough = pl.col("score").count() >= pl.col("unscored").sum()
            has_enough = has_enough.over([key.name for key in named]) if keys else has_enough
            tallies = tallies.with_columns(named, unscored=self._is_unscored)
            tallies = tallies.with_columns(pl.when(has_enough).then(pl.col(RATES)))
        calibration = Calibration(self._labellers_tallies, self._verdicts) if self._verdicts else None
        return means(tallies, keys, calibration)

    def _page(self) -> Page:
        trend = page.trend(
            self.dialogues["time"].drop_nulls(),
            self.every,
            bool(self.by),
            lambda every: replace(self, by=self.by[:1], every=every).groups,
        )
        turns = self.turns.with_columns(self._ids.gather(self._log.numbers))
        return "scores.html", page.context(turns, self.low_quality, self._masking) | {
            "about": {"Log": self._log.name, "Statuses from": verdict.origins(self.summary["labels"])},
            "chart": page.first_chart(self.summary, replace(self, every=None).groups),
            "figures": verdict.figures(self.summary, details=True),
            "trend": trend,
        }

    @property
    def verdict(self) -> list[str]:
        """The score and what limits it, in a few plain sentences."""
        return verdict.sentences(self.summary)

    @property
    def score(self) -> float | None:
        """The mean over the dialogues that hold a request.

        It is None if most of those have an unlabelled turn, or if it would rest on what the built-in labeller
        makes of long replies. The summary then has a `trouble_rate`: the share of requests that are R or A.
        """
        return self.summary["score"]  # type: ignore[no-any-return]

    @property
    def bad_rows(self) -> pl.DataFrame:
        """The rows that `skip_bad` passed over: `file`, `line`, `cause` and `row`."""
        return self._log.bad_rows

    @cached_property
    def summary(self) -> dict[str, Any]:  # type: ignore[override]
        """The means over dialogues, the score's 95% interval, counts, and where the statuses came from."""
        overall = self._means().row(0, named=True)
        scored, low = self._labellers_tallies["score"].count(), overall.pop("low_quality")
        del overall["dialogues"]
        origins, unscored = self._statuses["status_from"], int(self._is_unscored.sum())
        labels = dict.fromkeys(labelling.ORIGINS, 0) | dict(origins.drop_nulls().value_counts().rows())
        if unscored:
            overall |= {"unlabelled_turns": origins.null_count(), "unscored_dialogues": unscored}
        is_guessed = any(count for name, count in labels.items() if name not in ("log", feedback.ORIGIN))
        note = WITHHELD if self._is_withheld else UNSEEN
        return (
            overall
            | {
                "dialogues": scored,
                "low_quality": low,
                "without_request": len(self._log) - scored - unscored,
                "tasks": self._tallies["tasks"].sum(),
                "turns": self._statuses.height,
                "labels": labels,
                "bad_rows": self.bad_rows.height,
                "alpha": self.alpha,
            }
            | ({"note": note} if is_guessed and not self._verdicts else {})
        )

    @cached_property
    def turns(self) -> pl.DataFrame:
        """The turns of `read_dialogues`, with their `status`, its `status_from`, and a `reason`.

        This is a copy of the log, so it is never masked.
        """
        turns = making_room(self._log.turns, self._statuses.columns).hstack(self._statuses)
        return as_text(turns, ["label", *self._statuses.columns])

    @cached_property
    def dialogues(self) -> pl.DataFrame:
        """A row per dialogue: its rates (null if it has no score), counts, first `time` and `by` columns.

        `wrong_turn` is its first R or A, or else the last request of a task that was left open.
        """
        return self._unmasked_dialogues.with_columns(self._ids)

    @cached_property
    def _unmasked_dialogues(self) -> pl.DataFrame:
        turns, tallies, firsts = self._log.turns, self._tallies, pl.Series(self._log.offsets[:-1])
        table = tallies.select(
            turns["dialogue_id"].gather(firsts),
            *RATES,
            pl.Series("turns", np.diff(self._log.offsets)),
            *("requests", "reformulations", "tasks", "successes", "low_quality"),
            turns["turn"].gather(tallies["wrong_row"]).alias("wrong_turn"),
            turns["time"].gather(firsts),
        )
        return table.hstack(making_room(pl.DataFrame(self._keys), table.columns))

    @cached_property
    def low_quality(self) -> pl.DataFrame:
        """The low-quality dialogues, worst first, each with the turn where it went wrong.

        Where long replies leave a log with no score, they are all those with a sign of trouble.
        """
        return self._worst()

    def _worst(self, count: int | None = None) -> pl.DataFrame:
        """The first rows of `low_quality`. Only those are masked, which a large log makes worth while."""
        is_low = self._tallies["low_quality"]
        rows = self._tallies["wrong_row"].filter(is_low)
        wrong = self._log.turns.select("user", "system")[rows].hstack(
            self._statuses.drop("status_from")[rows]
        )
        table = making_room(self._unmasked_dialogues.filter(is_low).drop("low_quality"), wrong.columns)
        goodness = -self._counts["_troubled"].filter(is_low) if self._is_withheld else table["score"]
        worst = table.hstack(as_text(wrong, ["status", "reason"])).sort(goodness, "dialogue_id")[:count]
        return worst.with_columns(*self._masking.table(worst.select("dialogue_id", "user", "system")))

    @cached_property
    def tasks(self) -> pl.DataFrame:
        """A row per task: its turns, first request and last status, and its score as if it stood alone."""
        rows = np.flatnonzero(self._codes != N)
        codes, dialogue = self._codes[rows], self._log.numbers[rows]
        is_last = (codes == F) | (codes == A) | (np.diff(dialogue, append=len(self._log)) != 0)
        offsets = np.concatenate([[0], np.flatnonzero(is_last) + 1]).astype(np.uint32)
        tallies = _core.engagement.tally(codes, offsets, self.alpha, runtime.job())
        tallies = long_replies.without_rates(tallies) if self._is_withheld else tallies
        turns, first, last = self._log.turns, rows[offsets[:-1]], rows[is_last]
        dialogue = dialogue[is_last]
        return tallies.select(
            self._ids.gather(dialogue),
            pl.Series("task", np.arange(len(dialogue)) - np.searchsorted(dialogue, dialogue)),
            turns["turn"].gather(first).alias("first_turn"),
            turns["turn"].gather(last).alias("last_turn"),
            self._masking.texts(turns["user"].gather(first)).alias("request"),
            self._statuses["status"].gather(last).cast(pl.String),
            (pl.col("successes") > 0).alias("success"),
            *("score", "reform_rate", "fatigue", "efficiency_rate", "requests", "reformulations"),
        )

    @cached_property
    def groups(self) -> pl.DataFrame | None:
        """The means for each value of the `by` columns and each `period`, if either was asked for."""
        keys = list(self._keys)
        if self.every:
            starts = self._log.turns["time"].gather(self._log.offsets[:-1])
            keys.append(starts.dt.truncate(self.every).alias("period"))
        return self._means(keys) if keys else None

    @cached_property
    def _keys(self) -> list[pl.Series]:
        """Each dialogue's first value in each `by` column."""
        return list(map(self._masking.ids, first_values(self._log, self.by)))


def score(
    source: Source,
    model: labelling.Model = None,
    *,
    alpha: float = 1,
    by: str | Sequence[str] = (),
    every: str | None = None,
    calibrate: Source | None = None,
    fallbacks: Sequence[str] = (),
    mask: bool = True,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> Scores:
    """Score user engagement (Meng et al. 2021) per task, per dialogue and overall.

    Each turn's status is the log's own label, else by the user's feedback, else the `model`'s, else the
    built-in labeller's. A dialogue with a turn that stays unlabelled has no score. Where most statuses are
    the built-in labeller's and most replies are long, only `calibrate` gives a score.

    Args:
        source: Anything that `read_dialogues` takes; `reading` holds its options.
        model: A labeller such as a fitted `StatusClassifier`, or the path of a saved one.
        alpha: The number of turns that a task may take before it tires the user.
        by: Columns to split the score by, in `.groups`.
        every: A period to split it by, such as "1h", "1d", "1w" or "1mo", counted in UTC.
        calibrate: A table from `sample` in which people gave every turn a `label`. It corrects the means.
        fallbacks: What this assistant says when it does not understand, for the built-in labeller.
        mask: Replace identifiers in the result's texts and ids. The statuses are found without that.
        threads: Use at most this many.

    >>> scores = score([{"dialogue_id": "a", "label": status} for status in "RCFFFRA"])
    >>> round(scores.score, 3), scores.tasks["status"].to_list()
    (0.661, ['F', 'F', 'F', 'A'])
    """
    alpha = check_alpha(alpha)
    if every is not None:
        check_period(every)
    with runtime.using(threads):
        labeller = labelling.choose(model, fallbacks)
        log = load(source, **reading)
        by = named_columns(log, by)
        verdicts = None if calibrate is None else Verdicts.read(calibrate, log, alpha)
        if every and len(log) and log.turns["time"].null_count() == log.turns.height:
            raise InputError(
                "the log has no times to split by; name their column with ",
                Option("columns", {"time": "NAME"}),
            )
        statuses = labelling.decide(log, labeller)
        is_withheld = long_replies.withholds_score(log, statuses)
        scores = Scores(log, statuses, alpha, by, every, Masking(mask), verdicts, is_withheld)
        _ = scores._tallies
        if not verdicts:
            labelling.tell_of_unlabelled(statuses["status"], statuses["reason"])
    return scores
