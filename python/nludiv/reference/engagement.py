"""The user engagement score of Meng et al. 2021, and the order of a log's rows."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any


def tasks(statuses: Iterable[str]) -> list[str]:
    """A task ends at F or A, or with its dialogue. N does not count."""
    found = [""]
    for status in statuses:
        if status != "N":
            found[-1] += status
        if status in "FA":
            found.append("")
    return [task for task in found if task]


def ue_score(statuses: Iterable[str], alpha: float = 1) -> dict[str, float] | None:
    """The score of one dialogue and its parts, unless it holds no request."""
    found = tasks(statuses)
    if not found:
        return None
    success_rate = sum(task.endswith("F") for task in found) / len(found)
    reform_rate = sum(task.count("R") for task in found) / sum(len(task) for task in found)
    fatigue = sum(max(1, len(task) - alpha) for task in found) / len(found)
    efficiency_rate = (1 - reform_rate) / fatigue
    return {
        "score": (success_rate + efficiency_rate) / 2,
        "success_rate": success_rate,
        "reform_rate": reform_rate,
        "fatigue": fatigue,
        "efficiency_rate": efficiency_rate,
    }


def dialogues(rows: Iterable[Mapping[str, Any]]) -> dict[str, list[Mapping[str, Any]]]:
    """Each dialogue's turns, sorted by turn number and then by time.

    A field is used only if every row of the dialogue has it. Before that, a row without a time takes the time
    of the row above it, or else of the first row below that has one.

    Ties keep the log's order, or the reverse if the dialogue is logged newest first. A dialogue whose rows
    all tie counts as newest first if at least nine in ten of the others are.
    """
    found: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        found.setdefault(row["dialogue_id"], []).append(row)
    keys, runs_back = {}, {}
    for name, turns in found.items():
        if 0 < len(times := [turn["time"] for turn in turns if turn.get("time") is not None]) < len(turns):
            time = times[0]
            for at, turn in enumerate(turns):
                time = time if turn.get("time") is None else turn["time"]
                turns[at] = {**turn, "time": time}
        fields = [field for field in ("turn", "time") if all(turn.get(field) is not None for turn in turns)]
        if fields:
            keys[name] = itemgetter(*fields)
            if len(set(values := [keys[name](turn) for turn in turns])) > 1:
                runs_back[name] = values == sorted(values, reverse=True)
    log_runs_back = 10 * sum(runs_back.values()) >= 9 * len(runs_back) > 0
    for name, key in keys.items():
        found[name] = sorted(
            found[name][::-1] if runs_back.get(name, log_runs_back) else found[name], key=key
        )
    return found


def score(rows: Iterable[Mapping[str, Any]], alpha: float = 1) -> dict[str, dict[str, float] | None]:
    """The score of each dialogue of a log in which every row has a `label`."""
    return {
        name: ue_score((turn["label"] for turn in turns), alpha) for name, turns in dialogues(rows).items()
    }


def tree_scores(
    roots: Sequence[int],
    splits: Sequence[Sequence[int]],
    thresholds: Sequence[float],
    values: Sequence[Sequence[float]],
    row: Sequence[float],
) -> list[float]:
    """The sum of the leaves that a row reaches. A split is (column, left, right), with left 0 for a leaf."""
    leaves = []
    for node in roots:
        while splits[node][1]:
            column, left, right = splits[node]
            node = left if row[column] <= thresholds[node] else right
        leaves.append(values[node])
    return [sum(scores) for scores in zip(*leaves, strict=True)]
