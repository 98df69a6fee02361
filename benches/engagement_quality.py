"""How well statuses are predicted: python benches/engagement_quality.py [TABLE...]

Redoes the four tables of Meng et al. (2021), a cross-corpus one, and the figures of the default classifier
and the built-in labeller. Every model is trained on the development dialogues and tested on those kept
aside. Predictions are cached in benches/work/engagement, so a run can be stopped and taken up again.
Delete its .npy files after a change to the code.
"""

import argparse
import zlib
from functools import cache
from pathlib import Path

import common
import nludiv
import numpy as np
import polars as pl
from nludiv import engagement
from nludiv.base import runtime
from nludiv.dialogues.reading import load
from nludiv.dialogues.statuses import A, R
from nludiv.engagement import phrases
from nludiv.engagement.choices import FEATURES
from nludiv.engagement.labellers import rules
from nludiv.engagement.labelling import choose
from nludiv.engagement.validation import compare
from sklearn.metrics import f1_score, roc_auc_score

WORK = common.WORK / "engagement"
SPOKEN, WINDOWS = ("dstc2", "dstc3"), ("CUR_UTT", "CUR", "PREV", "NEXT", "ALL")
GROUPS = tuple(group for group in FEATURES if group not in ("history", "signals"))
"""The feature groups of Meng et al."""
PLAIN = "basic,action,lexical,phrasal"
SELECTED = 1000
RATINGS = ["satisfaction", "overall_satisfaction", "dialogue_rating", "helpfulness"]
EVERY_NTH_PERSON = {"recllm": 3, "mathconverse": 2}
"""The corpora with users' verdicts on each reply, and whose dialogues are kept aside."""


@cache
def corpus(name):
    path = given.data / name / f"{name}.jsonl.gz"
    # People's ratings are what is to be predicted, so none may be read as feedback.
    roles = {"dstc2": {"time": "user_start"}, "crsarena": {"label": "proxy_label"}}.get(name, {})
    turns = engagement.read_dialogues(
        pl.read_ndjson(path, infer_schema_length=None).drop(RATINGS, strict=False), columns=roles
    )
    if name in EVERY_NTH_PERSON:
        return turns.with_columns(aside=pl.col("person") % EVERY_NTH_PERSON[name] == 0)
    turns = turns.with_columns(failed=pl.col("label").is_in(["R", "A"]))
    # CRSArena is small, so half of it is kept aside, and of the others three tenths.
    share = 5 if name == "crsarena" else 3
    return turns.with_columns(
        aside=pl.Series([zlib.crc32(id.encode()) % 10 < share for id in turns["dialogue_id"]])
    )


@cache
def part(name, aside, with_times=False):
    """The text alone. The corpora's acts and reasons would give the labels away."""
    return load(
        corpus(name)
        .filter(aside=aside)
        .select("dialogue_id", "turn", "user", "system", "label", *["time"] * with_times)
    )


class Remembering:
    """A pretrained encoder that embeds each text once for all the tables."""

    def __init__(self):
        self.vectors = {}

    def encode(self, texts):
        if new := [text for text in texts if text not in self.vectors]:
            self.vectors.update(zip(new, nludiv.load_encoder(given.encoder).encode(new), strict=True))
        return np.array([self.vectors[text] for text in texts])


SENTENCES = Remembering()


@cache
def fitted(name, model, **options):
    features = options.get("features", "")
    encoder = SENTENCES if "sentences" in features else None
    return engagement.StatusClassifier(model, encoder=encoder, **options).fit(
        part(name, False, "time" in features)
    )


def predictions(name, model, tested=None, **options):
    tested = tested or name
    path = WORK / "-".join([name, tested, model, *map(str, sorted(options.items())), ".npy"]).translate(
        str.maketrans("", "", "(' )")
    )
    if not path.exists():
        classifier = None if model == "built-in" else fitted(name, model, **options)
        np.save(
            path, choose(classifier).label(part(tested, True, "time" in options.get("features", ""))).statuses
        )
    return np.load(path)


def figures(name, model, tested=None, **options):
    return compare(part(tested or name, True), {"": predictions(name, model, tested, **options)}).table.row(
        0, named=True
    )


def f1(*arguments, **options):
    return f"{figures(*arguments, **options)['macro_f1']:.3f}"


def one_group(group, **options):
    """The options of a row of Meng et al.'s tables: logistic regression over some features, or a CNN."""
    if group.startswith("cnn"):
        return {"model": group, "window": options.get("window", "NEXT")}
    return {"model": "logistic", "features": group, "window": "NEXT", "similarity": True} | options


def headline():
    yield "Macro-F1 on dialogues kept aside (95% interval)", "DSTC2", "DSTC3"
    for model in ("stacked", "built-in"):
        found = [figures(name, model) for name in SPOKEN]
        yield (
            model,
            *("{macro_f1:.3f} ({macro_f1_low:.3f} to {macro_f1_high:.3f})".format(**row) for row in found),
        )


def as_labelled(turns, **options):
    """The scores of the built-in labeller's statuses, which nludiv withholds where replies are long."""
    return engagement.score(engagement.label(turns), columns={"label": "predicted"}, **options)


def people():
    yield "AUC against people's judgement", "dialogues", "UE (95% interval)", "fewer turns"
    for name, column, good in (
        ("dstc2", "success", "true"),
        ("crsarena", "user_sentiment", "satisfied"),
        ("recllm", "dialogue_good", "true"),
    ):
        turns = corpus(name).select(
            "dialogue_id", "turn", "user", "system", "aside", good=pl.col(column).cast(pl.String) == good
        )
        scored = as_labelled(turns, by=["aside", "good"]).dialogues.drop_nulls("score")
        for title, table in (("kept aside", scored.filter("aside")), ("all", scored)):
            is_good, scores = table["good"].to_numpy(), table["score"].to_numpy()
            draws = np.random.default_rng(0).integers(table.height, size=(300, table.height))
            low, high = np.quantile(
                [roc_auc_score(is_good[rows], scores[rows]) for rows in draws], [0.025, 0.975]
            )
            control = roc_auc_score(is_good, -table["turns"].cast(pl.Int64))
            yield (
                f"{name} `{column}`, {title}",
                f"{table.height:,}",
                f"{roc_auc_score(is_good, scores):.3f} ({low:.2f} to {high:.2f})",
                f"{control:.3f}",
            )


def against(failed, flagged, risk):
    """Flagged share, precision, F1 and AUC, over the turns with a verdict."""
    known = failed.is_not_null().to_numpy()
    failed, flagged = failed.drop_nulls().to_numpy(), np.asarray(flagged)[known]
    return (
        flagged.mean(),
        failed[flagged].mean(),
        f1_score(failed, flagged),
        roc_auc_score(failed, np.asarray(risk)[known]),
    )


def by_verdicts(turns):
    """Statuses by rule from the users' verdicts: a failed reply is R, or A at the end, and any other F."""
    is_last = pl.col("dialogue_id").is_last_distinct()
    failed = pl.when(is_last).then(pl.lit("A")).otherwise(pl.lit("R"))
    status = pl.when("failed").then(failed).when(~pl.col("failed")).then(pl.lit("F"))
    return turns.select("dialogue_id", "turn", "user", "system", label=status)


@cache
def of_verdicts(name):
    return engagement.StatusClassifier().fit(by_verdicts(corpus(name).filter(aside=False)))


def scores():
    yield "Corpus", "Dialogues", "From the verdicts", "Default classifier", "With its threshold for finding"
    for name in EVERY_NTH_PERSON:
        for title, turns in (("all", corpus(name)), ("kept aside", corpus(name).filter("aside"))):
            truth = by_verdicts(turns)
            finding = engagement.label(truth.drop("label"), of_verdicts(name))
            found = (
                engagement.score(truth.with_columns(pl.col("label").fill_null("N"))),
                engagement.score(truth.drop("label"), of_verdicts(name)),
                engagement.score(finding, columns={"label": "predicted"}),
            )
            yield name, title, *(f"{one.score:.3f}" for one in found)


def verdicts():
    yield "Corpus", "Labeller", "Flagged", "Precision", "F1", "AUC"
    for name in EVERY_NTH_PERSON:
        trained = of_verdicts(name)
        for title, aside, model in (
            ("built-in, tuned on", False, None),
            ("built-in", True, None),
            ("trained", True, trained),
        ):
            found, failed = (
                engagement.label(part(name, aside), model),
                corpus(name).filter(aside=aside)["failed"],
            )
            risk = 1 - found["p_response_success"].fill_null(1)
            flagged = found["predicted"].is_in(["R", "A"]).fill_null(False)
            yield name, title, *(f"{value:.3f}" for value in against(failed, flagged, risk))
        shortness = -found["system"].str.len_chars().fill_null(0).cast(pl.Int64)
        yield (
            name,
            "flag all; shortest reply first",
            *(f"{value:.3f}" for value in against(failed, np.ones(len(failed), bool), shortness)),
        )


def assistants():
    yield "recllm", "LLM", "Dialogues", "Called very useful", "Replies failed", "UE score (95% interval)"
    for aside in (True, False):
        turns = corpus("recllm").filter(aside=aside)
        good = pl.col("dialogue_good").filter(pl.col("turn") == 0).mean()
        users = turns.group_by("system_name").agg(good, pl.col("failed").mean())
        scores = as_labelled(
            turns.select("dialogue_id", "turn", "user", "system", "system_name"), by="system_name"
        )
        for row in scores.groups.join(users, "system_name").sort("failed").iter_rows(named=True):
            cells = "{system_name}|{dialogues}|{dialogue_good:.0%}|{failed:.0%}|"
            cells += "{score:.3f} ({score_low:.2f} to {score_high:.2f})"
            yield "kept aside" if aside else "tuned on", *cells.format(**row).split("|")


def signals():
    """For each signal: the share of its turns that failed, their number, and the AUC that it adds."""
    names = (*SPOKEN, "crsarena", *EVERY_NTH_PERSON)
    yield "Signal", "Weight", *names
    phrasebook = phrases.compiled(phrases.read())
    found = [
        rules.verdicts(part(name, True), phrasebook)
        .with_columns(corpus(name).filter("aside")["failed"])
        .drop_nulls("failed")
        for name in names
    ]
    yield "all turns", "", *(f"{table['failed'].mean():.0%} of {table.height:,}" for table in found)
    for bit, signal in enumerate(rules.SIGNAL_NAMES):
        weight, cells = rules.SIGNALS[signal][0], []
        for table in found:
            has, failed = table["signals"].to_numpy() >> bit & 1 > 0, table["failed"].to_numpy()
            odds = table["log_odds"].to_numpy().clip(-99).astype(float)
            gain = roc_auc_score(failed, odds.round(3)) - roc_auc_score(
                failed, (odds - weight * has).round(3)
            )
            cells.append(f"{failed[has].mean():.0%} of {has.sum():,}, {gain:+.3f}" if has.any() else "")
        yield f"`{signal}`", weight, *cells


def false_alarms():
    yield "Corpus with no live system", "turns that the built-in labeller calls R or A"
    yield "uss", f"{np.isin(choose(None).label(part('uss', True)).statuses, [R, A]).mean():.1%}"


def models():
    yield "Model", "DSTC2 accuracy", "DSTC2 macro-F1", "DSTC3 accuracy", "DSTC3 macro-F1"
    for model in ("majority", "random", "svm", "logistic", "forest", "cnn-rand", "cnn-multich"):
        found = [figures(name, model, window="NEXT") for name in SPOKEN]
        yield model, *(f"{row[figure]:.3f}" for row in found for figure in ("accuracy", "macro_f1"))


def groups():
    yield "Features", "all terms", f"{SELECTED:,} terms by chi-squared"
    for group in (*GROUPS, PLAIN, *(f"{PLAIN},{extra}" for extra in ("topics", "words")), ",".join(GROUPS)):
        has_terms = any(name in group for name in ("lexical", "phrasal", "syntactic"))
        selected = f1("dstc2", **one_group(group, select=SELECTED)) if has_terms else "-"
        yield (
            "all ten" if group == ",".join(GROUPS) else group.replace(",", " + "),
            f1("dstc2", **one_group(group)),
            selected,
        )


def windows():
    yield "Features or model", *WINDOWS
    for group in (*(group for group in GROUPS if group != "time"), "cnn-rand", "cnn-multich"):
        yield group, *(f1("dstc2", **one_group(group, window=window, similarity=False)) for window in WINDOWS)


def similarity():
    yield "Features", "without similarity", "with", "p"
    for group in (group for group in GROUPS if group != "time"):
        both = {str(on): predictions("dstc2", **one_group(group, similarity=on)) for on in (False, True)}
        found = compare(part("dstc2", True), both)
        yield (
            group,
            *(f"{value:.3f}" for value in found.table["macro_f1"]),
            f"{found.pairs['p_value'][0]:.4f}",
        )


def across():
    names = (*SPOKEN, "crsarena")
    yield "Trained on, tested on", *names
    for name in names:
        yield name, *(f1(name, "stacked", tested) for tested in names)
    yield "built-in labeller", *(f1(tested, "built-in") for tested in names)


TABLES = {
    table.__name__: table
    for table in (
        headline,
        verdicts,
        scores,
        assistants,
        people,
        signals,
        false_alarms,
        models,
        groups,
        windows,
        similarity,
        across,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--data", type=Path, default=common.SHARED / "data/dialogues")
    parser.add_argument("--encoder", default="hf:Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    with runtime.using(given.threads):
        for table in given.tables:
            rows = TABLES[table]()
            common.heading(table, next(rows))
            for row in rows:
                common.row(*row)
