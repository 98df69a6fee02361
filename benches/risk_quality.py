"""What `--method risk` and topics find, beside simple rivals: `risk_quality.py [guesses people good topics]`.

The settings were chosen on CLINC150 and MASSIVE. SNIPS and TOPv2 played no part in that.
"""

import argparse
import random
import string
from functools import cache
from pathlib import Path

from common import UTTERANCES, heading, row, unleash_numpy

unleash_numpy()

import inputs
import nludiv
import numpy as np
import polars as pl
from guessed_logs import MODELS, TRAINING_ROWS, corpus, guessed, minilm_vectors
from sklearn.metrics import normalized_mutual_info_score

SIZE = 300
LOGS = [(name, model) for name in TRAINING_ROWS for model in MODELS]
GUESSES = ["text", "intent", "slots"]


def cleanlab_scores(texts: list[str], intents: list[str]) -> np.ndarray:
    """cleanlab's usual recipe: self-confidence, from five folds of logistic regression on TF-IDF."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_predict

    labels = np.unique(intents, return_inverse=True)[1]
    vectors = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)
    folds = KFold(5, shuffle=True, random_state=0)
    odds = cross_val_predict(LogisticRegression(C=20), vectors, labels, cv=folds, method="predict_proba")
    return get_label_quality_scores(labels, odds)


def by_cleanlab(log: pl.DataFrame, name: str) -> pl.Series:
    def write(path: Path) -> None:
        np.save(path, cleanlab_scores(log["text"].to_list(), log["intent"].to_list()))

    return log["text"].gather(np.argsort(np.load(inputs.cached(f"cleanlab-{name}.npy", write)))[:SIZE])


def picks(log: pl.DataFrame, **options: object) -> pl.Series:
    tests = nludiv.select(log, size=SIZE, mask=False, **options).tests
    if options.get("method") == "risk" and "intent" in log:
        assert tests["intent"].n_unique() >= min(log["intent"].n_unique(), SIZE // 2)
    return tests["text"]


def failed(log: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
    return log.filter(pl.col("text").is_in(texts.implode())).drop_nulls("error")


def found(log: pl.DataFrame, texts: pl.Series) -> str:
    """The share of picks that fail, and their kinds. A kind is a true intent, a guess and the errors."""
    failures = failed(log, texts)
    return f"{failures.height / len(texts):.0%} ({failures.n_unique(['true_intent', 'intent', 'error'])})"


def simple_rivals(log: pl.DataFrame) -> list[str]:
    longest = log.sort(pl.col("text").str.len_chars(), "id", descending=True)["text"][:SIZE]
    return [f"{log['error'].count() / log.height:.0%}", found(log, longest)]


def guesses() -> None:
    names = ["Random", "Longest", "MaxSum", "cleanlab", "Risk", "Least confident", "Risk with confidence"]
    heading("Logs of the model's guesses", ["Log", "Model", *names])
    for name, model in LOGS:
        log = guessed(name, model)
        chosen = [
            picks(log[GUESSES]),
            by_cleanlab(log, f"{name}-{model}"),
            picks(log[GUESSES], method="risk"),
            log.sort("confidence", "id")["text"][:SIZE],
            picks(log[*GUESSES, "confidence"], method="risk"),
        ]
        row(name, model, *simple_rivals(log), *(found(log, texts) for texts in chosen))


def people() -> None:
    heading(
        "Logs of people's labels", ["Log", "Model", "Random", "Longest", "cleanlab", "Risk", "With --checked"]
    )
    for name, known in TRAINING_ROWS.items():
        truth = corpus(name)[known:][GUESSES]
        chosen = [by_cleanlab(truth, name), *(picks(truth, method="risk", checked=c) for c in (False, True))]
        for model in MODELS:
            log = guessed(name, model)
            row(name, model, *simple_rivals(log), *(found(log, texts) for texts in chosen))


def junk(count: int) -> list[str]:
    """Synthetic junk of six kinds."""
    rng, prose = random.Random(0), (UTTERANCES / "topv2" / "LICENSE").read_text("utf-8").split()

    def letters(alphabet: str, low: int = 4, high: int = 10) -> str:
        return "".join(rng.choices(alphabet, k=rng.randint(low, high)))

    def mashed(alphabet: str) -> str:
        return " ".join(letters(alphabet) for _ in range(rng.randint(1, 4)))

    kinds = [
        lambda: mashed(string.ascii_lowercase),
        lambda: mashed("asdfghjkl"),
        lambda: " ".join(prose[(start := rng.randrange(len(prose) - 200)) : start + rng.randint(60, 200)]),
        lambda: f"https://example.com/{rng.choice(prose).strip('[]()')}/{letters(string.hexdigits)}",
        lambda: f'<div class="{letters(string.ascii_lowercase)}"><p>{rng.choice(prose)}</p></div>',
        lambda: letters("0123456789abcdef", 16, 32),
    ]
    return [kinds[at % len(kinds)]() for at in range(count)]


def good() -> None:
    """Junk gets the intent of a random row, and the confidence of one among the least confident twentieth."""
    measures = {"SelfBLEU": nludiv.self_bleu, "Jaccard": nludiv.jaccard}
    junky = [f"Junk, {name}" for name in ("least confident", "risk", "with confidence")]
    heading(
        "Good tests", ["Log", *junky, *(f"{name}, {way}" for name in measures for way in ("risk", "random"))]
    )
    for name in TRAINING_ROWS:
        log = guessed(name, "linear")[*GUESSES, "confidence"]
        count = log.height // 100
        added = log[:count].with_columns(
            pl.lit([], log.schema["slots"]).alias("slots"),
            text=pl.Series(junk(count)),
            confidence=log["confidence"].bottom_k(5 * count).sample(count, seed=0),
        )
        spoilt = pl.concat([log, added])
        chosen = [
            spoilt.sort("confidence")["text"][:SIZE],
            *(picks(table, method="risk") for table in (spoilt[GUESSES], spoilt)),
        ]
        shares = [f"{texts.is_in(added['text'].implode()).mean():.1%}" for texts in chosen]
        sets = picks(log[GUESSES], method="risk").to_list(), log["text"][:SIZE].to_list()
        row(name, *shares, *(f"{measure(texts):.3f}" for measure in measures.values() for texts in sets))


class Cached:
    """MiniLM's vectors for a corpus, from the work folder."""

    def __init__(self, name: str) -> None:
        self.vectors, self.rows = (
            minilm_vectors(name),
            {text: at for at, text in enumerate(corpus(name)["text"])},
        )

    def encode(self, texts: list[str]) -> np.ndarray:
        return self.vectors[[self.rows[text] for text in texts]]


@cache
def nmi(name: str, encoder: str) -> str:
    """With as many topics as intents. CLINC150's out-of-scope requests have no topic, and are left out."""
    rows = corpus(name).filter(pl.col("intent") != "oos")
    chosen = Cached(name) if encoder == "minilm" else encoder
    result = nludiv.topics(rows.select("text"), count=rows["intent"].n_unique(), encoder=chosen, mask=False)
    members = result.members.join(rows, on="text")
    return f"{normalized_mutual_info_score(members['intent'], members['topic']):.2f}"


def topics(seeds: int = 3) -> None:
    ways = ("random", "default", "risk")
    names = [f"{what}, {way}" for what in ("Intents covered", "Failures") for way in ways]
    heading("Text alone", ["Log", "Intents", *names, "NMI, default", "NMI, MiniLM"])
    for name in TRAINING_ROWS:
        logs = [guessed(name, model) for model in MODELS]
        texts = logs[0].select("text")
        chosen = [
            [texts["text"].sample(SIZE, seed=seed) for seed in range(100)],
            [picks(texts, seed=seed) for seed in range(seeds)],
            [picks(texts, method="risk")],
        ]
        intents = dict(logs[0]["text", "true_intent"].rows())
        covered = [f"{np.mean([len({intents[t] for t in some}) for some in sets]):.0f}" for sets in chosen]
        rates = [
            " / ".join(f"{np.mean([failed(log, some).height for some in sets]) / SIZE:.0%}" for log in logs)
            for sets in chosen
        ]
        row(name, len(set(intents.values())), *covered, *rates, nmi(name, "fasttext"), nmi(name, "minilm"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (guesses, people, good, topics)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=list(parts))
    for part in parser.parse_args().only:
        parts[part]()
