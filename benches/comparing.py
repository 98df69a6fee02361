"""How well 300 reviews tell two models apart: `comparing.py [DRAWS [CORPUS...]]`.

`sample` and `evaluate` find each pair's differences once, and must give the true gain from all of them. Each
draw then runs their code on arrays. glide-py needs Python 3.12, and its columns are empty without it.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec

from common import SHARED, heading, row, unleash_numpy

unleash_numpy()

import nludiv
import numpy as np
import polars as pl
from guessed_logs import TRAINING_ROWS, guessed
from nludiv.sampling.estimates import Change, Proportion, of_all_traffic, variance
from nludiv.sampling.ranking import Ranking
from nludiv.sampling.sequential import Reviews
from sampling import SIZE, designs, first_of, ranked, risks_of

ASKED = 0.3
"""The part of a log that a model is asked in two stages. These logs are smaller than the default."""


@dataclass(frozen=True)
class Pair:
    """Two models on the rows of one log."""

    name: str
    gains: np.ndarray
    differs: np.ndarray
    risks: np.ndarray | None = None
    confidences: tuple[np.ndarray, np.ndarray] | None = None


def of_corpus(name: str) -> Iterator[Pair]:
    new = guessed(name, "minilm", is_retrained=True)
    log = guessed(name, "minilm").join(new, "id", "semi")
    columns = ["id", "text", "intent", "slots"]
    for title, candidate in (("retrained", new), ("linear", guessed(name, "linear").join(new, "id", "semi"))):
        tests = nludiv.sample(log[columns], against=candidate[columns], size=log.height, mask=False).tests
        gains = candidate["error"].is_null().to_numpy() * 1.0 - log["error"].is_null().to_numpy()
        truth = log.select("id", intent="true_intent", slots="true_slots")
        reviewed = tests.drop("intent", "slots").join(truth, "id").with_columns(review=pl.lit("ok"))
        assert np.isclose(nludiv.evaluate(reviewed).summary["difference"], gains.mean(), atol=2e-4)
        differs = log["id"].is_in(tests["id"].implode()).to_numpy()
        confidences = log["confidence"].to_numpy(), candidate["confidence"].to_numpy()
        yield Pair(
            f"{name}, {title}",
            gains * differs,
            differs,
            risks_of(log[[*columns, "confidence"]])[1],
            confidences,
        )


def of_bfcl() -> Iterator[Pair]:
    folder = SHARED / "data" / "calls" / "bfcl"
    log = folder / "120b-main.jsonl.gz"
    tests = nludiv.select(
        folder / "reviewed.jsonl.gz", fraction=1, method="random", checked=True, mask=False
    ).tests
    before = nludiv.evaluate(tests, log).results["error"].is_null().to_numpy()
    for run in ("120b-v0.10.2", "120b-harmony-fixes", "20b-main"):
        new = folder / f"{run}.jsonl.gz"
        drawn = nludiv.sample(log, against=new, size=10_000, mask=False).tests
        differs = tests["dialogue_id"].is_in(drawn["dialogue_id"].implode()).to_numpy()
        gains = nludiv.evaluate(tests, new).results["error"].is_null().to_numpy() * 1.0 - before
        yield Pair(f"BFCL, {run}", gains * differs, differs)


def drawn(pair: Pair, counts: np.ndarray, seed: int, is_asked: bool) -> tuple[Ranking, np.ndarray]:
    """A comparison, and its rows in the log."""
    keys = np.arange(len(counts), dtype=np.uint64)
    if not is_asked:
        ranking, rows = ranked(keys[pair.differs], counts[pair.differs], None, seed)
        share = counts[pair.differs].sum() / counts.sum()
        whole = replace(ranking.population, traffic=int(counts.sum()), differing=share)
        return Ranking(ranking.rows, whole), np.flatnonzero(pair.differs)[rows]
    ranking, rows = ranked(keys, counts, None, seed, int(ASKED * len(keys)))
    share = Proportion(ranking.first(len(rows)), pair.differs[rows] * 1.0, np.ones(len(rows)))
    found = ranking.rows.filter(pair.differs[rows])
    cutoff = found["priority"][SIZE] if found.height > SIZE else ranking.population.cutoff
    error = variance(share.design, share.influences) ** 0.5
    whole = replace(ranking.population, cutoff=cutoff, differing=share.value, differing_error=error)
    return Ranking(found.head(SIZE), whole), rows[pair.differs[rows]][:SIZE]


def worth(estimates: np.ndarray, pair: Pair, counts: np.ndarray) -> float:
    """The size of a plain random sample that is as precise."""
    true = np.average(pair.gains, weights=counts)
    return np.average((pair.gains - true) ** 2, weights=counts) / max(1e-30, ((estimates - true) ** 2).mean())


def spelled(size: float) -> str:
    return "exact" if size > 1e12 else f"{size:,.0f}"


def judged(pair: Pair, counts: np.ndarray, draws: int, is_asked: bool) -> tuple[float, float, float]:
    """The bias in standard errors of one estimate, the coverage and the worth."""
    found, true = [], np.average(pair.gains, weights=counts)
    for seed in range(draws):
        ranking, rows = drawn(pair, counts, seed, is_asked)
        change = Change.of(first_of(ranking, rows, len(rows)), pair.gains[rows], np.ones(len(rows)), True)
        found.append(
            of_all_traffic(
                change.estimate(), ranking.population.differing, ranking.population.differing_error or 0
            )
        )
    estimates, lows, highs = np.array(found).T
    coverage = ((lows - 1e-12 <= true) & (true <= highs + 1e-12)).mean()
    return (estimates.mean() - true) / max(estimates.std(), 1e-9), coverage, worth(estimates, pair, counts)


def decisions(pair: Pair, counts: np.ndarray, draws: int) -> np.ndarray:
    """For each draw, the reviews until the answer is clear, or infinity. They are negative if it is wrong."""
    found = []
    for seed in range(draws):
        ranking, rows = drawn(pair, counts, seed, False)
        evidence = Reviews(counts[rows] / ranking.drawn_from, pair.gains[rows]).evidence()
        clear = np.flatnonzero(np.abs(evidence) >= 20)
        is_right = len(clear) and np.sign(evidence[clear[0]]) == np.sign(round(counts @ pair.gains, 6))
        found.append((clear[0] + 1) * (1 if is_right else -1) if len(clear) else np.inf)
    return np.array(found)


def equalled(pair: Pair, counts: np.ndarray) -> tuple[Pair, np.ndarray]:
    """Two models that are exactly as good, since each row comes again the other way round."""
    return Pair("", np.append(pair.gains, -pair.gains), np.tile(pair.differs, 2)), np.tile(counts, 2)


def rivals(pair: Pair, counts: np.ndarray, draws: int) -> list[str]:
    """The worth of a plain `sample`, and of glide-py's active inference by confidences and by differences."""
    if pair.risks is None or pair.confidences is None:
        return [""] * 3
    keys = np.arange(len(counts), dtype=np.uint64)
    found = [
        np.array([one.shares @ pair.gains[one.rows] for one in designs(keys, counts, pair.risks, draws)])
    ]
    if find_spec("glide") and counts.max() == 1:
        from glide.estimators import ASIMeanEstimator

        old, new = pair.confidences
        for doubts in (np.sqrt(old * (1 - old) + new * (1 - new)) + 0.01, pair.differs + 1e-3):
            # Its own sampler takes minutes to find these chances for one log.
            chances, estimates = np.minimum(1, SIZE * doubts / doubts.sum()), []
            for seed in range(draws):
                known = np.where(np.random.default_rng(seed).random(len(keys)) < chances, pair.gains, np.nan)
                proxy = (new - old) * pair.differs
                try:
                    estimate = ASIMeanEstimator().estimate(known, proxy, chances).mean
                except ValueError:
                    estimate = np.nan
                # It fails where no review met a difference, and then gets the plain weighted mean.
                estimates.append(np.nansum(known / chances) / len(keys) if np.isnan(estimate) else estimate)
            found.append(np.array(estimates))
    return [*(spelled(worth(estimates, pair, counts)) for estimates in found), "", ""][:3]


if __name__ == "__main__":
    draws, names = int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:] or [*TRAINING_ROWS, "bfcl"]
    columns = [
        "Pair",
        "Counts",
        "Gain",
        "Differ",
        "270 / d",
        "Worth",
        "Plain sample",
        "glide-py",
        "glide-py, told",
    ]
    columns += [
        "Bias",
        "Coverage",
        "Two stages: bias",
        "Coverage",
        "Median to clear",
        "Wrongly clear if equal",
    ]
    heading("300 reviews of the requests on which two models differ", columns)
    for pair in (pair for name in names for pair in (of_bfcl() if name == "bfcl" else of_corpus(name))):
        ranks = 1 + np.random.default_rng(0).permutation(len(pair.gains))
        for traffic, counts in (
            ("flat", np.ones_like(ranks)),
            ("Zipf", np.ceil(1e5 / ranks).astype(np.int64)),
        ):
            gain, share = (np.average(values, weights=counts) for values in (pair.gains, pair.differs))
            (bias, coverage, worthy), (two_bias, two_coverage, _) = (
                judged(pair, counts, draws, asked) for asked in (False, True)
            )
            row(
                *(pair.name, traffic, f"{100 * gain:+.2f}", f"{share:.1%}", f"{270 / share:,.0f}"),
                spelled(worthy),
                *rivals(pair, counts, draws),
                *(f"{bias:+.2f}", f"{coverage:.1%}", f"{two_bias:+.2f}", f"{two_coverage:.1%}"),
                f"{np.median(np.abs(decisions(pair, counts, draws))):.0f}",
                f"{np.isfinite(decisions(*equalled(pair, counts), draws)).mean():.1%}",
            )
