"""The commands on long chats with an LLM: `chats.py [TURNS [SEED]]`.

The logs are synthetic. A dialogue has 50 turns of about 2 kB, whose words are drawn from TOPv2.
"""

import json
import random
import sys
from functools import cache
from pathlib import Path

import common
import inputs
import nludiv
from common import WORK, command, duration, heading, row

LENGTH = 50
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": {key: {"type": "string"}}}},
    }
    for name, key in {"call": "contact", "weather": "place", "play": "song", "remind": "task"}.items()
]


@cache
def sentences() -> list[str]:
    return nludiv.read_utterances(inputs.TOPV2)["text"].unique().sort().to_list()


def turn(rng: random.Random, with_tools: bool) -> list[dict]:
    """A request and a long reply. With tools, a third of the turns have a call and its result between."""
    request = rng.choice(sentences())
    messages = [{"role": "user", "content": request}]
    if with_tools and rng.random() < 1 / 3:
        tool, id = rng.choice(TOOLS)["function"], f"call_{rng.getrandbits(32):x}"
        arguments = dict.fromkeys(tool["parameters"]["properties"], request.split()[-1])
        called = {"name": tool["name"], "arguments": json.dumps(arguments)}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": called}]},
            {"role": "tool", "tool_call_id": id, "content": json.dumps({"result": rng.choice(sentences())})},
        ]
    return [*messages, {"role": "assistant", "content": ". ".join(rng.choices(sentences(), k=40))}]


def chats(turns: int, with_tools: bool, seed: int) -> Path:
    def write(path: Path) -> None:
        rng = random.Random(seed)
        with path.open("w", encoding="utf-8") as file:
            for id in range(turns // LENGTH):
                messages = [message for _ in range(LENGTH) for message in turn(rng, with_tools)]
                print(
                    json.dumps({"id": id, "messages": messages} | ({"tools": TOOLS} if with_tools else {})),
                    file=file,
                )

    return inputs.cached(f"chats-{turns}-{'tools' if with_tools else 'plain'}-{seed}.jsonl", write)


def report(work: str, cost: common.Cost, risk: common.Cost) -> None:
    ratios = f"{cost.cpu / risk.cpu:.2f}×", f"{cost.resident / risk.resident:.2f}×"
    row(work, duration(cost.seconds), duration(cost.cpu), f"{cost.resident:.2f} GB", *ratios)


if __name__ == "__main__":
    turns, seed = (int(sys.argv[at]) if sys.argv[at:] else usual for at, usual in ((1, 100_000), (2, 0)))
    tests = WORK / "chat-tests.jsonl"
    out = "--size=300", "-o", tests, "--force"
    for with_tools in (True, False):
        log, large = chats(turns, with_tools, seed), chats(3 * turns, with_tools, seed)
        title = (
            f"{turns:,} turns {'with' if with_tools else 'without'} tools, {log.stat().st_size / 1e6:.0f} MB"
        )
        heading(title, ["Work", "Time", "CPU", "Memory", "CPU beside risk", "Memory beside risk"])
        risk = command("select", log, "--method=risk", *out, repeats=3)
        report("`select --method risk`", risk, risk)
        report("`sample`", command("sample", log, *out, repeats=3), risk)
        if with_tools:
            report(
                "`select --mask-slot`", command("select", log, "--mask-slot=contact", *out, repeats=3), risk
            )
            command("select", large, "--checked", *out)
            report("`evaluate` against three times the turns", command("evaluate", tests, large), risk)
