import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nludiv import InputError
from nludiv.base import runtime
from nludiv.masking import Masking
from nludiv.utterances.reading import UtteranceReader


@pytest.mark.parametrize("name", ["select", "score"])
def test_a_missing_extra_names_its_install_command(name):
    script = f"import sys, nludiv; sys.modules['pyspark'] = None; nludiv.spark.{name}(None)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[spark]"' in done.stderr.splitlines()[-1]


@given(
    runs=st.lists(st.integers(1, 9), max_size=8),
    nulls=st.integers(0, 9),
    batch=st.integers(1, 6),
    size=st.integers(1, 8),
)
def test_gathering_keeps_every_row_and_parts_no_run(runs, nulls, batch, size):
    bridge = pytest.importorskip("nludiv.spark.bridge")
    keys = [None] * nulls + [key for key, length in enumerate(runs) for _ in range(length)]
    table = pl.DataFrame({"key": keys}, {"key": pl.Int64}).with_row_index()
    parts = list(bridge.gathered(table.iter_slices(batch), "key", size))
    assert [row for part in parts for row in part.rows()] == table.rows()
    assert sum(part["key"].drop_nulls().n_unique() for part in parts) == len(runs)
    assert all(part.height <= size + 2 * batch + max(runs, default=0) for part in parts)


@pytest.mark.parametrize(
    ("master", "settings", "megabytes", "setting"),
    [
        ("local-cluster[3,2,2048]", {}, 512, "memory"),
        ("spark://a", {"executor.memory": "8G", "executor.cores": "4"}, 2048, "memory"),
        ("spark://a", {"executor.memory": "8gb", "executor.cores": "4", "task.cpus": "2"}, 4096, "memory"),
        ("yarn", {"executor.memory": "2g"}, 384, "memoryOverhead"),
        ("yarn", {"executor.memory": "20g"}, 2048, "memoryOverhead"),
        ("yarn", {"executor.memoryOverhead": "3000", "executor.cores": "2"}, 1500, "memoryOverhead"),
        (
            "yarn",
            {"executor.minMemoryOverhead": "1g", "kubernetes.memoryOverheadFactor": "2"},
            1024,
            "memoryOverhead",
        ),
        ("k8s://a", {"executor.memory": "10g"}, 1024, "memoryOverhead"),
        (
            "k8s://a",
            {"executor.memory": "10g", "kubernetes.memoryOverheadFactor": "0.4"},
            4096,
            "memoryOverhead",
        ),
        (
            "k8s://a",
            {"executor.memoryOverheadFactor": "2", "kubernetes.memoryOverheadFactor": "1"},
            2048,
            "memoryOverhead",
        ),
    ],
)
def test_a_task_has_its_share_of_the_memory_that_python_may_use(master, settings, megabytes, setting):
    executors = pytest.importorskip("nludiv.spark.executors")
    named = {f"spark.{name}": value for name, value in (settings | {"master": master}).items()}
    assert executors.room(named) == (megabytes << 20, [f"spark.executor.{setting}", "spark.task.cpus"])


@pytest.mark.parametrize(
    ("master", "tasks"), [("local[4]", 4), ("local[4,2]", 4), ("local[*]", runtime.cores())]
)
def test_local_tasks_share_the_machine(master, tasks):
    executors = pytest.importorskip("nludiv.spark.executors")
    alone, _ = executors.room({"spark.master": "local"})
    shared = executors.room({"spark.master": master, "spark.executor.cores": "1"})
    assert shared == (alone // tasks, ["spark.task.cpus"])


def test_largest_group_overrules_the_settings_and_spares_groups_with_no_new_test():
    executors = pytest.importorskip("nludiv.spark.executors")
    planned = pl.DataFrame(
        {
            "domain": None,
            "intent": ["play", "stop"],
            "frame": None,
            "candidates": [1001, 5000],
            "added": [3, 0],
        }
    )
    settings = {"spark.master": "local", "spark.executor.memory": "1m"}
    executors.check_groups(settings, planned, 100, 1001)
    message = "the tail of 'play' has 1,001 candidates, and a task can take 1,000.*raise largest_group"
    with pytest.raises(InputError, match=message):
        executors.check_groups(settings, planned, 100, 1000)


def test_the_last_row_of_a_partition_is_not_taken_for_a_total():
    tasks = pytest.importorskip("nludiv.spark.tasks")
    rows = pl.DataFrame({"text": ["balance", "total"], "count": [5, 5]})
    (read,) = tasks.Read(
        tasks.LogSchema.of(rows.clear(), UtteranceReader(), False), {}, None, Masking(mask=False)
    )([rows])
    assert read["text"].to_list() == ["balance", "total"]
