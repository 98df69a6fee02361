"""Tests of tool calls on BFCL's runs, beside peers and simple rivals: `calls.py [verdicts gates risk speed]`.

The chances of the signs of risk were set on half of the sets of tools. The other half is "held out".
"""

import argparse
import gzip
import json
import logging
import random
import zlib
from functools import cache
from itertools import permutations
from statistics import mean
from typing import Any

import nludiv
import polars as pl
from common import SHARED, best_of, duration, heading, row
from nludiv import _core
from nludiv.base import runtime

BFCL = SHARED / "data" / "calls" / "bfcl"
Row = dict[str, Any]


@cache
def lines(name: str) -> list[Row]:
    with gzip.open(BFCL / f"{name}.jsonl.gz") as file:
        return list(map(json.loads, file))


RIGHT = {one["session_id"]: one["right"] for one in lines("verdicts")}
RUNS = sorted(next(iter(RIGHT.values())))


@cache
def tests() -> pl.DataFrame:
    return nludiv.select(BFCL / "reviewed.jsonl.gz", fraction=1, checked=True).tests


def answers(name: str) -> list[Row]:
    """A run's message for each test."""
    messages = {one["session_id"]: one["response"]["choices"][0]["message"] for one in lines(name)}
    return [messages[id] for id in tests()["dialogue_id"]]


def by_agentevals(right: list[Row], given: list[Row]) -> list[bool]:
    """Its check of tool calls in any order, with its default of exact arguments."""
    from agentevals.trajectory.match import create_trajectory_match_evaluator

    check = create_trajectory_match_evaluator(trajectory_match_mode="unordered")

    def passes(wanted: Row, own: Row) -> bool:
        try:
            return bool(check(outputs=[dict(own)], reference_outputs=[dict(wanted)])["score"])
        except ValueError:
            return False

    return list(map(passes, right, given))


def verdicts() -> None:
    heading("Verdicts that differ from BFCL's", ["Run", "nludiv", "As intents and slots", "agentevals"])
    flat = tests().drop("calls", "request", "step")
    for run in RUNS:
        official = pl.Series([RIGHT[id][run] for id in tests()["dialogue_id"]])
        results = (nludiv.evaluate(some, BFCL / f"{run}.jsonl.gz").results for some in (tests(), flat))
        passed = [table["error"].is_null() for table in results]
        passed.append(pl.Series(by_agentevals(answers("reviewed"), answers(run))))
        row(run, *(f"{(own != official).mean():.1%}" for own in passed))


def spoiled(run: str, seed: int) -> list[Row]:
    """A run in which a random tenth of the answers get one more call."""
    extra = {"id": "x", "type": "function", "function": {"name": "spoiled", "arguments": "{}"}}
    log = json.loads(json.dumps(lines(run)))
    for one in random.Random(seed).sample(log, len(log) // 10):
        message = one["response"]["choices"][0]["message"]
        message["tool_calls"] = [*(message.get("tool_calls") or []), extra]
    return log


def gates() -> None:
    heading("How often a gate fires", ["Pairs of runs", "Pairs", "--fail-if-worse", "--max-broken 0"])
    same = [(lines(a), lines(b)) for a, b in permutations(RUNS, 2) if a.split("-")[0] == b.split("-")[0]]
    worse = [(spoiled(run, seed), lines(run)) for seed, run in enumerate(RUNS)]
    for title, pairs in {"Of one size": same, "With a tenth spoiled": worse}.items():
        results = [nludiv.evaluate(tests(), new, baseline=old) for new, old in pairs]
        fired = (
            sum(bool(one.missed(**gate)) for one in results)
            for gate in ({"fail_if_worse": True}, {"broken": 0})
        )
        row(title, len(pairs), *fired)


def is_held_out(session: str) -> bool:
    """By category and set of tools, as in `live_multiple_397-139-1`, so that the halves share few tools."""
    return zlib.crc32((session.split("_")[1] + session.split("-")[1]).encode()) % 2 == 1


def risk() -> None:
    heading(
        "Failures among the picks, as a mean of the runs",
        [
            "Log",
            "Picks",
            "Random",
            "Longest",
            "Most arguments",
            "The stand-in alone",
            "Risk",
            "Its worst run",
        ],
    )
    for title, sizes in {"All": (100, 200), "Held out": (52, 104)}.items():
        for size in sizes:
            shares = []
            for run in RUNS:
                log = [one for one in lines(run) if title == "All" or is_held_out(one["session_id"])]
                steps = nludiv.read_utterances(log)
                picks = [
                    steps,
                    steps.top_k(size, by=[pl.col("text").str.len_chars(), "dialogue_id"]),
                    steps.top_k(size, by=[pl.col("slots").list.len(), "dialogue_id"]),
                    nludiv.select(
                        steps["text", "intent", "slots", "dialogue_id"], method="risk", size=size
                    ).tests,
                    nludiv.select(log, method="risk", size=size).tests,
                ]
                shares.append([mean(not RIGHT[id][run] for id in some["dialogue_id"]) for some in picks])
            figures = [*map(mean, zip(*shares, strict=True)), min(own[-1] for own in shares)]
            row(title, size, *(f"{share:.0%}" for share in figures))


def speed() -> None:
    heading("Comparing the calls of one run", ["nludiv's kernel", "agentevals", "Ratio"])
    right, given = answers("reviewed"), answers(RUNS[0])
    table = tests().select(
        "text",
        "request",
        "calls",
        also_right=pl.lit(None, pl.String),
        predicted=pl.Series([json.dumps(message.get("tool_calls") or []) for message in given]),
    )
    ours = best_of(lambda: _core.call_errors(table, runtime.job()))
    theirs = best_of(lambda: by_agentevals(right, given))
    row(duration(ours), duration(theirs), f"{theirs / ours:.0f}×")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {part.__name__: part for part in (verdicts, gates, risk, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()
