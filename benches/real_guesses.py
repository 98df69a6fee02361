"""`risk` and `sample` on the guesses of published models, and what retraining on picks gains.

`real_guesses.py [risk sample retraining]`. No setting of nludiv was chosen on SLURP's recognised speech.
"""

import argparse
import json
import logging
from functools import cache

from common import UTTERANCES, heading, row, unleash_numpy

unleash_numpy()

import calls
import nludiv
import numpy as np
import polars as pl
from guessed_logs import TRAINING_ROWS, corpus, guessed
from risk_quality import SIZE, cleanlab_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

SLURP = UTTERANCES / "slurp"
GUESSES = ["file", "text", "intent", "slots"]


@cache
def hermit() -> pl.DataFrame:
    """A row for each recording: the recognised text, HerMiT's guesses, and what is wrong with them."""
    truth = nludiv.read_utterances(SLURP / "test.jsonl")
    lines = map(json.loads, (SLURP / "test.jsonl").read_text("utf-8").splitlines())
    files = [[recording["file"] for recording in line["recordings"]] for line in lines]
    truth = truth.select("text", "intent", "slots", file=pl.Series(files)).explode("file")
    log = nludiv.read_utterances(SLURP / "asr_hermit_predictions.jsonl").drop_nulls("text").select(GUESSES)
    truth = log.select("file").join(truth, "file", maintain_order="left").rename({"file": "id"})
    values = pl.col("slots").list.eval(pl.element().struct.with_fields(start=None, end=None))
    answers = log.select("intent", values, id="file", text=truth["text"])
    found = nludiv.evaluate(truth, answers, mask=False).results
    return log.with_columns(
        wrong_intent=found["intent"] != found["predicted_intent"], is_wrong=found["error"].is_not_null()
    )


def risk() -> None:
    log = hermit()
    distinct = log.unique("text", keep="first", maintain_order=True)
    doubts = cleanlab_scores(distinct["text"].to_list(), distinct["intent"].to_list())
    picks = {
        "Random": log,
        "Longest": distinct.sort(pl.col("text").str.len_chars(), descending=True)[:SIZE],
        "cleanlab": distinct[np.argsort(doubts)[:SIZE]],
    }
    for name, method in {"MaxSum": "maxsum", "Risk": "risk"}.items():
        files = nludiv.select(log[GUESSES], size=SIZE, method=method, mask=False).tests["file"]
        picks[name] = log.filter(pl.col("file").is_in(files.implode()))
    heading(f"HerMiT on {log.height:,} recordings of SLURP", ["Picks that are wrong", *picks])
    for title, column in {"In intent or slots": "is_wrong", "In intent": "wrong_intent"}.items():
        row(title, *(f"{some[column].mean():.0%}" for some in picks.values()))


def reviewed(tests: pl.DataFrame, is_wrong: pl.Series) -> pl.DataFrame:
    """A sample in which the wrong guesses have another intent. Only the share that is wrong is estimated."""
    if "calls" in tests:
        other = pl.lit('[{"name": "another", "arguments": {}}]')
        tests = tests.with_columns(calls=pl.when(is_wrong).then(other).otherwise("calls"))
    intent = pl.when(is_wrong).then(pl.lit("another")).otherwise("intent")
    return tests.with_columns(intent=intent, review=pl.lit("ok"))


def sample(draws: int = 200) -> None:
    """Each draw runs `sample` and `evaluate` whole, as a user would."""
    heading("Samples of 300", ["Log", "Wrong", "Mean estimate", "Coverage", "Worth"])
    logs = {"SLURP, HerMiT": (hermit()[GUESSES], "file", dict(hermit()["file", "is_wrong"].rows()))}
    for run in ("120b-main", "20b-main"):
        wrong = {id: not verdicts[run] for id, verdicts in calls.RIGHT.items()}
        logs[f"BFCL, {run}"] = calls.BFCL / f"{run}.jsonl.gz", "dialogue_id", wrong
    for name, (log, key, wrong) in logs.items():
        true, found = nludiv.read_utterances(log)[key].replace_strict(wrong).mean(), []
        for seed in range(draws):
            tests = nludiv.sample(log, seed=seed, mask=False).tests
            result = nludiv.evaluate(reviewed(tests, tests[key].replace_strict(wrong)), mask=False)
            found.append(result.production.filter(rate="irer").row(0)[1:4])
        estimates, lows, highs = np.transpose(found)
        covered = ((lows <= true) & (true <= highs)).mean()
        worth = true * (1 - true) / ((estimates - true) ** 2).mean()
        row(name, f"{true:.1%}", f"{estimates.mean():.1%}", f"{covered:.1%}", f"{worth:,.0f}")


def accuracy(train: pl.DataFrame, test: pl.DataFrame) -> float:
    """That of the linear model of `guessed_logs`, on intents."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(train["text"])
    model = LogisticRegression(C=20, max_iter=200).fit(words.transform(train["text"]), train["intent"])
    return model.score(words.transform(test["text"]), test["intent"])


def retraining(splits: int = 3) -> None:
    """Half of the log is picked from, and the other half tests the model before and after."""
    ways = ["Random", "Least confident", "MaxSum", "Risk", "Risk with confidence"]
    heading("Points of intent accuracy that 300 corrected picks gain", ["Log", "Before", *ways])
    for name, known in TRAINING_ROWS.items():
        train, gains = corpus(name)[:known].select("text", "intent"), []
        for seed in range(splits):
            rows = guessed(name, "linear").sample(fraction=1, shuffle=True, seed=seed)
            log, test = rows[::2], rows[1::2].select("text", intent="true_intent")
            guesses = log.select("text", "intent", confidence="intent_confidence")
            picks = [log["text"][:SIZE], guesses.sort("confidence")["text"][:SIZE]]
            for table, method in ((guesses[:, :2], "maxsum"), (guesses[:, :2], "risk"), (guesses, "risk")):
                picks.append(nludiv.select(table, size=SIZE, method=method, mask=False).tests["text"])
            truth, before = log.select("text", intent="true_intent"), accuracy(train, test)
            added = (truth.filter(pl.col("text").is_in(texts.implode())) for texts in picks)
            gains.append([before, *(accuracy(pl.concat([train, more]), test) - before for more in added)])
        before, *rest = 100 * np.mean(gains, axis=0)
        row(name, f"{before:.1f}%", *(f"{gain:+.1f}" for gain in rest))


if __name__ == "__main__":
    logging.getLogger("nludiv").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (risk, sample, retraining)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=list(parts))
    for part in parser.parse_args().only:
        parts[part]()
