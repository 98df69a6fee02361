"""Masking beside Presidio: what each finds, what it changes in ordinary requests, and what it costs.

`masking.py [found] [changed] [speed] [awkward] [run]`. `--tuned` takes the locales that the rules were
written with, and `--show` prints the corpora's rows that change.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cache

import identifiers
import inputs
import nludiv
import polars as pl
from common import UTTERANCES, WORK, command, duration, heading, row
from nludiv.masking import Masking

EACH, FOR_PRESIDIO = 50, 200


@cache
def presidio() -> tuple[Callable[[str], str], Callable[[str], object]]:
    """Masking with all that Presidio's patterns find at any score, and its recognisers without spaCy."""
    import en_core_web_sm  # noqa: F401  (without it, Presidio would try to download it)
    import tldextract
    from presidio_analyzer import AnalyzerEngine
    from presidio_analyzer.nlp_engine import SpacyNlpEngine

    # Its check of email addresses would fetch the list of public suffixes. The packaged copy will do.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    analyzer = AnalyzerEngine(
        nlp_engine=SpacyNlpEngine([{"lang_code": "en", "model_name": "en_core_web_sm"}])
    )
    for name in ("SpacyRecognizer", "DateRecognizer"):
        analyzer.registry.remove_recognizer(name)

    def masked(text: str) -> str:
        for found in analyzer.analyze(text, "en"):
            text = text[: found.start] + "#" * (found.end - found.start) + text[found.end :]
        return text

    def patterns(text: str) -> object:
        return [own.analyze(text, own.supported_entities, None) for own in analyzer.registry.recognizers]

    return masked, patterns


def is_gone(text: str, secret: str, start: int, masked: str) -> bool:
    """Whether the secret has changed, and no five of its letters and digits in a row are left in its place.

    Zeros, the words of an address and `example.com` do not count, as a stand-in has them by chance. Nor does
    the key in a query, which stays.
    """

    def core(part: str) -> str:
        for digit, word in enumerate(identifiers.WORDS):
            part = re.sub(rf"\b{word}\b", str(digit), part)
        part = re.sub(r"\d", lambda digit: str(int(digit[0])), part)
        return re.sub(r"\b(at|dot|com|example)\b|&code=|[\W_0]", "", part)

    old, new = core(secret), core(masked[start : len(masked) - (len(text) - start - len(secret))])
    return old != new and SequenceMatcher(None, old, new, autojunk=False).find_longest_match().size < 5


@cache
def sentences() -> pl.DataFrame:
    name, locales = (
        ("tuned", identifiers.TUNED) if "--tuned" in sys.argv else ("held-out", identifiers.HELD_OUT)
    )
    path = inputs.cached(
        f"identifiers-{name}.parquet", lambda to: identifiers.sentences(locales, EACH).write_parquet(to)
    )
    return pl.read_parquet(path)


def found() -> None:
    def share(table: pl.DataFrame, masked: list[str]) -> str:
        cases = zip(table["text", "secret", "start"].rows(), masked, strict=True)
        return f"{sum(is_gone(*case, new) for case, new in cases) / table.height:.1%}"

    locales = sentences()["locale"].n_unique()
    heading(
        f"Identifiers masked, {locales} locales",
        ["Kind", "Sentences", "nludiv", f"Presidio, on {FOR_PRESIDIO}"],
    )
    for (kind,), table in sentences().group_by("kind", maintain_order=True):
        some = table.sample(FOR_PRESIDIO, seed=0)
        theirs = share(some, list(map(presidio()[0], some["text"])))
        row(kind, f"{table.height:,}", share(table, nludiv.mask(table["text"])), theirs)


@cache
def corpora() -> dict[str, pl.Series]:
    clinc = json.loads((UTTERANCES / "clinc150" / "data_full.json").read_text("utf-8"))
    # One SNIPS file is not valid UTF-8.
    snips = [json.loads(path.read_text("utf-8", "replace")) for path in (UTTERANCES / "snips").glob("*.json")]
    parts = [request["data"] for file in snips for requests in file.values() for request in requests]
    return {
        "TOPv2": nludiv.read_utterances(inputs.TOPV2)["text"],
        "MASSIVE": nludiv.read_utterances(UTTERANCES / "massive" / "en-US.jsonl")["text"],
        "SNIPS": pl.Series(["".join(part["text"] for part in request) for request in parts]),
        "CLINC150": pl.Series([text for split in clinc.values() for text, _ in split]),
    }


def changed() -> None:
    heading("Rows of ordinary corpora that change", ["Corpus", "Rows", "Changed", "Share", "Kinds"])
    for name, texts in (corpora() | {"All": pl.concat(corpora().values())}).items():
        masking = Masking()
        differs = masking.texts(texts) != texts
        row(name, f"{len(texts):,}", differs.sum(), f"{differs.mean():.3%}", masking.summary()["masked"])
    if "--show" in sys.argv:
        print(*texts.filter(differs), sep="\n")


def cpu_time(work: Callable[..., object], *arguments: object, runs: int = 2) -> float:
    seconds = []
    for _ in range(runs):
        started = time.process_time()
        work(*arguments)
        seconds.append(time.process_time() - started)
    return min(seconds)


def speed() -> None:
    heading("CPU time for one text", ["Texts", "nludiv", "Presidio", "Ratio", "Without spaCy", "Ratio"])
    ordinary = pl.Series(pl.concat(corpora().values()).shuffle(0).to_list())
    for name, texts in (("Ordinary", ordinary), ("An identifier in each", sentences()["text"].shuffle(0))):
        ours, some = cpu_time(Masking().texts, texts) / len(texts), texts[:100]
        theirs = [cpu_time(lambda way, some: [*map(way, some)], way, some) / len(some) for way in presidio()]
        row(name, f"{ours * 1e6:.2f} µs", *(c for t in theirs for c in (duration(t), f"{t / ours:,.0f}")))


def awkward() -> None:
    heading("CPU time for one awkward text", ["Repeated", "100 kB", "1 MB", "Ratio"])
    units = [
        "1",
        "1 ",
        "1.",
        "1-2 ",
        "a1",
        "a@",
        "a.",
        "a.bc/",
        "://",
        "a at ",
        "a dot ",
        "a at b dot ",
        "a ",
        "one ",
    ]
    units += [
        "1 one ",
        "pin ",
        "key is ",
        "key=",
        "ab12 ",
        "a:1",
        "é1",
        "\\u00",
        "jo@acme.org ",
        "me at a dot bc ",
    ]
    for unit in units:
        seconds = []
        for size in (100_000, 1_000_000):
            # The ending has the signs that make every rule run.
            text = unit * (size // len(unit)) + " pin @ / a1 23456 one two six ten nine dot"
            seconds.append(cpu_time(nludiv.mask, [text], runs=1))
        row(f"`{unit}`", *map(duration, seconds), f"{seconds[1] / seconds[0]:.0f}")


def run() -> None:
    heading("`nludiv select` on 5M rows", ["`--no-mask`", "Default", "Added"])
    select = ["select", inputs.traffic(), "-o", WORK / "masked.jsonl", "--force"]
    pairs = [(command(*select, "--no-mask").seconds, command(*select).seconds) for _ in range(3)]
    plain, masked = map(min, zip(*pairs, strict=True))
    row(duration(plain), duration(masked), f"{masked / plain - 1:.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (found, changed, speed, awkward, run)}
    for name in [name for name in sys.argv[1:] if not name.startswith("--")] or parts:
        parts[name]()
