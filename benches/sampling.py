"""How well 300 reviews measure production: `sampling.py [DRAWS [CORPUS...]]`.

The risks of a log are found once. Each draw then runs the code of `sample` and of `evaluate` on arrays, and
the first is checked against those two functions themselves.
"""

import sys
from dataclasses import replace
from functools import cache

from common import heading, row, unleash_numpy

unleash_numpy()

import nludiv
import numpy as np
import polars as pl
from guessed_logs import MODELS, TRAINING_ROWS, guessed
from nludiv.sampling import drawing, ranking
from nludiv.sampling.design import Design
from nludiv.sampling.design import read as read_design
from nludiv.sampling.estimates import Change, Rate
from nludiv.sampling.ranking import Population, Ranking
from nludiv.selection.options import Options
from nludiv.selection.pipeline import Pipeline
from ppi_py import ppi_mean_pointestimate
from scipy.stats import binomtest

SIZE, STOPS = 300, (10, 30, 100)
SHARES = ("intent_accuracy", "irer")
Errors = dict[str, tuple[np.ndarray, np.ndarray]]


def truth(name: str) -> pl.DataFrame:
    return guessed(name, MODELS[0]).select("id", "text", intent="true_intent", slots="true_slots")


@cache
def errors(name: str, model: str) -> Errors:
    """For each rate, each row's errors and trials."""
    found = nludiv.evaluate(truth(name), guessed(name, model).select("id", "text", "intent", "slots")).results
    ones, slots = np.ones(found.height), found["slots"].list.len().to_numpy() * 1.0
    intents = (found["intent"] != found["predicted_intent"]).to_numpy() * 1.0
    wrong_slots = found["slot_errors"].list.len().to_numpy() * 1.0
    rates = {"irer": (found["error"].is_not_null().to_numpy() * 1.0, ones)}
    if slots.any():
        rates["intent_accuracy"] = intents, ones
        rates |= {"ser": (wrong_slots, slots), "semer": (intents + wrong_slots, ones + slots)}
    return rates


def log_of(name: str, model: str, counts: np.ndarray, confidence: bool) -> pl.DataFrame:
    columns = ["id", "text", "intent", "slots", *["confidence"] * confidence]
    return guessed(name, model).select(columns).with_columns(count=counts)


def risks_of(log: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each row's key and risk. The rows are distinct, and in order of key as the candidates are."""
    pipeline = Pipeline(Options.of({"method": "risk", "mask": False}))
    pool = pipeline.read(log)
    return pool.candidates.keys(), pipeline.plan(pool).method.stand_in.risks(pool.candidates)


def first_of(ranking: Ranking, rows: np.ndarray, count: int) -> Design:
    """The design of a sample's beginning, with its `rows` in the log."""
    return replace(ranking.first(count), rows=rows[:count])


def ranked(
    keys: np.ndarray, counts: np.ndarray, risks: np.ndarray | None, seed: int, size: int = SIZE
) -> tuple[Ranking, np.ndarray]:
    """A sample, and its rows in the log. The `keys` are in order."""
    line = drawing.lined_up(keys, counts, risks, seed)
    drawn, cutoff, mean_risk = drawing.draw(line, drawing.level_sums(line), size)
    whole = Population("", int(counts.sum()), cutoff, *((None, 1.0) if risks is None else (mean_risk,)))
    return Ranking(drawn, whole), keys.searchsorted(drawn["key"].to_numpy())


def designs(
    keys: np.ndarray, counts: np.ndarray, risks: np.ndarray, draws: int, count: int = SIZE
) -> list[Design]:
    """The samples of many seeds, each reviewed as far as `count`."""
    return [first_of(*ranked(keys, counts, risks, seed), count) for seed in range(draws)]


def rate(design: Design, name: str, of: Errors) -> Rate:
    return Rate(design, *(values[design.rows] for values in of[name]), name in SHARES)


def true_rate(counts: np.ndarray, name: str, of: Errors) -> float:
    return counts @ of[name][0] / (counts @ of[name][1])


@cache
def wilson_width(failures: int) -> float:
    return float(np.ptp(binomtest(failures, SIZE).proportion_ci(method="wilson")))


def judged(drawn: list[Design], counts: np.ndarray, name: str, of: Errors) -> dict[str, float]:
    """The bias in standard errors of one estimate, the coverage, the width beside Wilson's, and the worth."""
    true = true_rate(counts, name, of)
    estimates, lows, highs = np.array([rate(design, name, of).estimate() for design in drawn]).T
    found = {
        "bias": (estimates.mean() - true) / estimates.std(),
        "coverage": ((lows <= true) & (true <= highs)).mean(),
    }
    if name in SHARES:
        plain = np.random.default_rng(0).binomial(SIZE, true, 20_000).tolist()
        found["width"] = (highs - lows).mean() / np.mean(list(map(wilson_width, plain)))
        found["worth"] = true * (1 - true) / ((estimates - true) ** 2).mean()
    return found


def ppi_worth(counts: np.ndarray, risks: np.ndarray, failed: np.ndarray, draws: int) -> float:
    """PPI++ on a plain random sample, with the same risks as its predictions."""
    rng, shares = np.random.default_rng(0), counts / counts.sum()
    samples = rng.choice(len(counts), (draws, SIZE), p=shares)
    estimates = [ppi_mean_pointestimate(failed[at], risks[at], risks, w_unlabeled=shares) for at in samples]
    true = shares @ failed
    return true * (1 - true) / ((np.ravel(estimates) - true) ** 2).mean()


def check(name: str, model: str, log: pl.DataFrame) -> None:
    """The shortcut must give what a user gets."""
    tests = nludiv.sample(log, mask=False).tests
    reviewed = (
        tests.drop("intent", "slots").join(truth(name).drop("text"), "id").with_columns(review=pl.lit("ok"))
    )
    found = nludiv.evaluate(reviewed, log).production.filter(rate="irer").row(0)[1:]
    rows = tests.select("id").join(log.with_row_index(), "id", maintain_order="left")["index"].to_numpy()
    design = first_of(ranking.read(tests, read_design(tests)), rows, SIZE)
    assert np.allclose(found, rate(design, "irer", errors(name, model)).estimate())


def measured(name: str, model: str, traffic: str, draws: int) -> tuple[list[float], list[dict]]:
    """What 300 reviews are worth under each kind of risk, and how each interval did."""
    rng, own, other = (
        np.random.default_rng(0),
        errors(name, model),
        errors(name, next(m for m in MODELS if m != model)),
    )
    ranks = 1 + rng.permutation(len(own["irer"][0]))
    counts = np.ceil(1e5 / ranks).astype(np.int64) if traffic == "Zipf" else np.ones_like(ranks)
    log = log_of(name, model, counts, True)
    (keys, risks), (_, bare) = risks_of(log), risks_of(log.drop("confidence"))
    kinds = {"confidence": risks, "none": bare, "noise": rng.permutation(risks)}
    drawn = {kind: designs(keys, counts, values, draws) for kind, values in kinds.items()}
    check(name, model, log)

    failed, ones = other["irer"]
    good = {"irer": (failed * (rng.random(len(ones)) < 0.02 / failed.mean()), ones)}
    models = {"the log's": own, "another": other, "2% wrong": good}
    results = [
        {"model": label, "rate": of_rate, **judged(drawn["confidence"], counts, of_rate, of)}
        for label, of in models.items()
        for of_rate in of
    ]
    results += [
        {"model": label, "rate": "irer", **judged(drawn[kind], counts, "irer", own)}
        for kind, label in (("none", "the log's, no confidences"), ("noise", "the log's, risk is noise"))
    ]
    true = true_rate(counts, "irer", other) - true_rate(counts, "irer", own)
    more = other["irer"][0] - own["irer"][0]
    changes = [Change.of(d, more[d.rows], ones[d.rows], True).estimate() for d in drawn["confidence"]]
    for count in STOPS:
        stopped = designs(keys, counts, risks, draws, count)
        results.append(
            {
                "model": f"the log's, stopped at {count}",
                "rate": "irer",
                **judged(stopped, counts, "irer", own),
            }
        )
    covered = np.mean([change.low <= true <= change.high for change in changes])
    worths = [results[at]["worth"] for at in (0, -2 - len(STOPS), -1 - len(STOPS))] + [
        ppi_worth(counts, risks, own["irer"][0], draws)
    ]
    return worths, [*results, {"model": "another less the log's", "rate": "irer", "coverage": covered}]


if __name__ == "__main__":
    draws, every = int(sys.argv[1]) if sys.argv[1:] else 1000, []
    columns = ["With confidences", "Without", "Risk is noise", "ppi-python, with confidences"]
    heading("The random reviews that 300 are worth, for IRER", ["Log", "Model", "Counts", *columns])
    for name in sys.argv[2:] or TRAINING_ROWS:
        for model in MODELS:
            for traffic in ("flat", "Zipf"):
                worths, results = measured(name, model, traffic, draws)
                row(name, model, traffic, *(f"{worth:,.0f}" for worth in worths))
                every += results
    heading(
        "The intervals",
        ["Model", "Rate", "Coverage", "Lowest", "Width over Wilson's, at most", "Bias, at most"],
    )
    worst = (
        pl.mean("coverage"),
        pl.min("coverage").alias("lowest"),
        pl.max("width"),
        pl.col("bias").abs().max(),
    )
    for *labels, mean, lowest, width, bias in (
        pl.DataFrame(every).group_by("model", "rate", maintain_order=True).agg(worst).rows()
    ):
        row(
            *labels, f"{mean:.1%}", f"{lowest:.1%}", *("" if x is None else f"{x:.2f}" for x in (width, bias))
        )
