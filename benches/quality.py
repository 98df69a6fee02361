"""Failures found, and diversity, beside random selection: `quality.py [failures paper] [--splits N]`."""

import argparse
from dataclasses import dataclass
from functools import cache

import inputs
import nludiv
import numpy as np
import polars as pl
from common import UTTERANCES, heading, row
from nlu_models import MODELS, predict
from nludiv.base.runtime import job
from nludiv.masking import Masking
from nludiv.utterances.candidates import PATTERN, Pool, ids, with_identity
from nludiv.utterances.reading import UtteranceReader

RANDOM_SEEDS = 10


@dataclass(frozen=True)
class Setting:
    """A corpus, how much of it trains the models, and how tests are picked from the rest."""

    name: str
    corpus: str
    training_rows: int
    only_with_slots: bool
    options: dict


SETTINGS = [
    Setting(
        "TOPv2, 5% of the 400 busiest patterns with slots",
        "topv2",
        12_000,
        True,
        {"fraction": 0.05, "tail": False},
    ),
    Setting("TOPv2, 300 tests in all", "topv2", 12_000, False, {"size": 300}),
    Setting("SNIPS, 5% of each group", "snips", 2_000, False, {"fraction": 0.05}),
]


@cache
def corpus(name: str) -> pl.DataFrame:
    # One SNIPS file is not valid UTF-8.
    files = [
        path for path in sorted((UTTERANCES / name).glob("*_*")) if path.name != "train_PlayMusic_full.json"
    ]
    return with_identity(nludiv.read_utterances(files)).drop_nulls("key")


@cache
def split(setting_corpus: str, training_rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that no model was trained on, and their candidates with each model's error and doubt."""
    rows = corpus(setting_corpus)
    rows = rows[np.random.default_rng(seed).permutation(rows.height)]
    train, log = rows[:training_rows], rows[training_rows:].select("text", "domain", "intent", "slots", "key")

    def judge(path: object) -> None:
        pool = Pool.read(log.drop("key"), UtteranceReader(), Masking(mask=False))
        found = pool.candidates.rows(np.arange(len(pool.candidates), dtype=np.uint32), job())
        table = found.select(ids(found["key"]), "key", "text", *PATTERN, "slots", "count")
        for name in MODELS:
            predictions = predict(name, train, table["text"].to_list()).with_columns(table["id"])
            errors = nludiv.evaluate(table.select("id", "text", "intent", "slots"), predictions).results[
                "error"
            ]
            table = table.with_columns(
                errors.alias(name), predictions["uncertainty"].alias(f"doubt of {name}")
            )
        table.drop("slots").write_parquet(path)

    return log, pl.read_parquet(inputs.cached(f"errors-{setting_corpus}-{seed}.parquet", judge))


@cache
def judged(name: str) -> tuple[dict[int, int], np.ndarray]:
    """MiniLM's unit vector for each distinct utterance of a corpus."""
    rows = corpus(name).sort("key", "text").unique("key", keep="first", maintain_order=True)
    path = inputs.cached(
        f"minilm-{name}.npy",
        lambda path: np.save(path, nludiv.load_encoder(inputs.MINILM).encode(rows["text"])),
    )
    vectors = np.load(path)
    return {key: at for at, key in enumerate(rows["key"])}, vectors / np.linalg.norm(
        vectors, axis=1, keepdims=True
    )


class Trial:
    """One split of one setting."""

    def __init__(self, setting: Setting, seed: int) -> None:
        self.setting = setting
        log, self.candidates = split(setting.corpus, setting.training_rows, seed)
        log = log.filter(pl.col("slots").list.len() > 0) if setting.only_with_slots else log
        self.log = log.join(self.candidates.select("key", pl.col("^doubt.*$")), on="key").drop("key")
        # Every candidate of every group, to measure how far the traffic is from the tests.
        chosen = self.select(method="popularity")
        frames = chosen.groups.drop_nulls("frame").select(*PATTERN, is_pattern=True)
        everything = nludiv.select(self.log, method="popularity", fraction=1, top=0).tests
        members = everything.join(frames, on=PATTERN, how="left", nulls_equal=True).filter(
            pl.col("is_pattern") | setting.options.get("tail", True)
        )
        members = members.with_columns(frame=pl.when("is_pattern").then("frame")).join(
            self.candidates.select("id", "key", *MODELS), on="id"
        )
        self.members = members.join(
            chosen.groups.select(*PATTERN, "tests"), on=PATTERN, nulls_equal=True
        ).sort("id")
        self.random = [
            self.measure(self.select(method="random", seed=at).tests["id"]) for at in range(RANDOM_SEEDS)
        ]

    def select(self, **options: object) -> nludiv.Selection:
        return nludiv.select(self.log, **self.setting.options, **options)

    def longest(self) -> pl.Series:
        place = pl.col("text").str.len_chars().rank("ordinal", descending=True).over(PATTERN)
        return self.members.filter(place <= pl.col("tests"))["id"]

    def measure(self, picked: pl.Series) -> dict[str, float]:
        places, vectors = judged(self.setting.corpus)
        members = self.members.with_columns(
            picked=pl.col("id").is_in(picked.implode()), at=pl.col("key").replace_strict(places)
        )
        weds, distance = [], 0.0
        for at, is_picked, counts in (
            members.group_by(PATTERN).agg("at", "picked", "count").select("at", "picked", "count").rows()
        ):
            if len(tests := vectors[at][np.array(is_picked)]):
                distance += (1 - (vectors[at] @ tests.T).max(axis=1)) @ counts
            if len(tests) > 1:
                weds.append(nludiv.wed(tests))
        figures, tests = {"wed": float(np.mean(weds)), "distance": distance}, members.filter("picked")
        for name in MODELS:
            figures[f"failures, {name}"] = tests[name].count() / tests.height
            figures[f"kinds, {name}"] = tests.drop_nulls(name).n_unique(["intent", name]) / tests.height
        return figures

    def gain(self, picked: pl.Series) -> dict[str, float]:
        return {
            name: value / np.mean([r[name] for r in self.random])
            for name, value in self.measure(picked).items()
        }

    def gains(self) -> dict[str, dict[str, float]]:
        """Each way of picking, as a multiple of random."""
        default = self.select()
        gains = {"maxsum": self.gain(default.tests["id"])}
        for method in ("hybrid", "psa", "kmeans", "popularity"):
            gains[method] = self.gain(self.select(method=method, encoder=default.encoder).tests["id"])
        doubts = {
            name: self.gain(
                self.select(method="hybrid", weight=f"doubt of {name}", encoder=default.encoder).tests["id"]
            )
            for name in MODELS
        }
        own = {
            key: value for name, gain in doubts.items() for key, value in gain.items() if key.endswith(name)
        }
        gains["hybrid on uncertainty"] = {
            key: np.mean([gain[key] for gain in doubts.values()]) for key in ("wed", "distance")
        } | own
        return gains | {"longest first": self.gain(self.longest())}


def paper_table() -> None:
    """`nludiv compare --no-tail --fraction 0.05` on TOPv2, and WED again by another judge."""
    options = {"tail": False, "fraction": 0.05}
    own = nludiv.compare(inputs.TOPV2, **options)
    other = nludiv.compare(inputs.TOPV2, judge=inputs.MINILM, **options)
    heading(f"TOPv2: {own.summary}", [*own.table.columns, "WED by MiniLM"])
    for (method, *changes, seconds), wed in zip(own.table.rows(), other.table["wed"], strict=True):
        row(method, *(f"{change:+.1f}" for change in changes), f"{seconds:.2f}", f"{wed:+.1f}")
    print("\nThe largest p of MaxSum against another method:", own.t_tests.filter(first="maxsum")["p"].max())


def failures(splits: int) -> None:
    counted = [f"{what}, {name}" for what in ("failures", "kinds") for name in MODELS]
    for setting in SETTINGS:
        trials = [Trial(setting, seed) for seed in range(splits)]
        results = [trial.gains() for trial in trials]
        heading(setting.name, ["Selection", *counted, "WED", "Distance"])
        for method in results[0]:
            values = {key: [result[method][key] for result in results] for key in results[0][method]}
            cells = [
                f"{np.mean(values[key]):.2f}×"
                + (f" ({min(values[key]):.2f}–{max(values[key]):.2f})" if key.startswith("f") else "")
                for key in counted
            ]
            row(method, *cells, *(f"{np.mean(values[key]) - 1:+.0%}" for key in ("wed", "distance")))
        rates = [
            f"{np.mean([r[key] for trial in trials for r in trial.random]):.3f} a test" for key in counted
        ]
        row("random", *rates, "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=["failures", "paper"])
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    for name in options.only:
        {"failures": lambda: failures(options.splits), "paper": paper_table}[name]()


if __name__ == "__main__":
    main()
