"""Logs of a model's guesses, with people's labels beside them: `guessed_logs.py` makes them all.

Each model under test learns from a small part of a corpus and labels the rest, which becomes the log.
"""

import json
from functools import cache
from pathlib import Path

from common import UTTERANCES, unleash_numpy

unleash_numpy()

import inputs
import nludiv
import numpy as np
import polars as pl
from nlu_models import by_crf, features, tags_of, words_of
from nludiv import _core
from nludiv.utterances.candidates import ids, with_identity
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

TRAINING_ROWS = {"clinc150": 7500, "massive": 4000, "snips": 1200, "topv2": 2700}
MODELS = ("linear", "minilm")
MOST_ROWS = 32_000
"""Only TOPv2 has more. MiniLM would take a quarter of an hour over all of it."""


def _read(name: str) -> pl.DataFrame:
    if name == "clinc150":
        splits = json.loads((UTTERANCES / "clinc150" / "data_full.json").read_text("utf-8"))
        rows = [row for split in splits.values() for row in split]
        return nludiv.read_utterances(pl.DataFrame(rows, ["text", "intent"], orient="row"))
    if name == "snips":
        # One file is not valid UTF-8.
        paths = sorted((UTTERANCES / name).glob("*_*"))
        return nludiv.read_utterances([path for path in paths if path.name != "train_PlayMusic_full.json"])
    return nludiv.read_utterances(inputs.TOPV2 if name == "topv2" else UTTERANCES / name / "en-US.jsonl")


@cache
def corpus(name: str) -> pl.DataFrame:
    """`id`, `text`, `intent` and `slots` of the distinct utterances, in order of id, which is random."""

    def write(path: Path) -> None:
        rows = with_identity(_read(name)).drop_nulls("key").unique("key", keep="first").sort("key")
        rows.select(ids(rows["key"]), "text", "intent", "slots").head(MOST_ROWS).write_parquet(path)

    return pl.read_parquet(inputs.cached(f"corpus-{name}.parquet", write))


def minilm_vectors(name: str) -> np.ndarray:
    """A unit vector for each row of `corpus`."""

    def write(path: Path) -> None:
        vectors = nludiv.load_encoder(inputs.MINILM).encode(corpus(name)["text"])
        np.save(path, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    return np.load(inputs.cached(f"corpus-{name}-minilm.npy", write))


def _slots(text: str, tags: list[str]) -> list[dict]:
    slots: list[dict] = []
    for (start, end), tag, before in zip(_core.token_spans(text), tags, ["O", *tags], strict=False):
        if tag.startswith("I-") and before[2:] == tag[2:]:
            start = slots.pop()["start"]
        if tag != "O":
            slots.append({"name": tag[2:], "value": text[start:end], "start": start, "end": end})
    return slots


def _guess(name: str, model: str, known: int) -> pl.DataFrame:
    rows = corpus(name)
    train, truth = rows[:known], rows[known:]
    if model == "minilm":
        vectors = minilm_vectors(name)
    else:
        vectors = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        vectors = vectors.fit(train["text"]).transform(rows["text"])
    classifier = LogisticRegression(C=20, max_iter=200).fit(vectors[:known], train["intent"])
    odds = classifier.predict_proba(vectors[known:])
    intents, texts = classifier.classes_[odds.argmax(axis=1)].tolist(), truth["text"].to_list()
    slots, sure = [[]] * len(texts), np.ones(len(texts))
    if train["slots"].list.len().sum():
        seen = [features(words_of(text), intent) for text, intent in train.select("text", "intent").rows()]
        unseen = (features(words_of(text), intent) for text, intent in zip(texts, intents, strict=True))
        known_tags = [tags_of(*row) for row in train.select("text", "slots").rows()]
        tags, sure = zip(*by_crf(seen, known_tags, unseen), strict=True)
        slots = list(map(_slots, texts, tags))
    guesses = truth.select("id", "text").with_columns(
        intent=pl.Series(intents), slots=pl.Series(slots, dtype=truth.schema["slots"])
    )
    return guesses.with_columns(
        confidence=(odds.max(axis=1) * np.array(sure)).clip(0, 1),
        intent_confidence=odds.max(axis=1),
        true_intent=truth["intent"],
        true_slots=truth["slots"],
        error=nludiv.evaluate(truth, guesses).results["error"],
    )


@cache
def guessed(name: str, model: str, is_retrained: bool = False) -> pl.DataFrame:
    """The rows of a corpus that a model did not learn from. One that `is_retrained` had a quarter more.

    `intent`, `slots` and `confidence`, which covers both, are the model's, and `intent_confidence` is its
    classifier's alone. `true_intent` and `true_slots` are people's. `error` is null where the model is right.
    """
    known = TRAINING_ROWS[name] * (5 if is_retrained else 4) // 4
    path = inputs.cached(
        f"guessed-{name}-{model}-{known}.parquet", lambda path: _guess(name, model, known).write_parquet(path)
    )
    return pl.read_parquet(path)


if __name__ == "__main__":
    for model in MODELS:
        for name in TRAINING_ROWS:
            log = guessed(name, model)
            print(
                f"{name}, {model}: {log.height:,} rows, {log['error'].count() / log.height:.1%} wrong",
                flush=True,
            )
