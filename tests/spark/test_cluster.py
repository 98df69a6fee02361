"""Spark on executor processes against one machine. These tests share a session, and the last one stops it."""

import json
import os
import random
import runpy
import signal
import sys
import threading
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import nludiv
import numpy as np
import polars as pl
import pytest
from nludiv import InputError, engagement
from nludiv.base import runtime
from nludiv.encoders import train_encoder, training
from nludiv.testsets import states
from polars.testing import assert_frame_equal

pyspark = pytest.importorskip("pyspark")
# The executors cannot import this file.
pytest.importorskip("pyspark.cloudpickle").register_pickle_by_value(sys.modules[__name__])

SECRET = "zyxwqv"
WORDS = f"jazz rock blues soul folk über café 東京 naïve red blue slow fast late early {SECRET}".split()


def synthetic_log(rows=1500, seed=0, words=2):
    """Repeats, other spellings, conflicting labels, missing labels, rows with no words, and other columns."""
    rng = random.Random(seed)

    def row():
        value = " ".join(rng.choices(WORDS, k=rng.randint(1, words)))
        intent, text = rng.choice(
            [
                ("play", f"play [song : {value}]"),
                ("play", f"play [song : {value}]"),
                ("play", f"Play [album : {value}]!"),
                ("play", f"put on {value}"),
                ("weather", f"is it {rng.choice(WORDS)} in [city : {value}]"),
                ("stop", rng.choice(["stop", "Stop.", "STOP", f"stop {value}"])),
                (None, f"{value} please"),
                ("cancel", rng.choice(["stop", "...", "", None])),
            ]
        )
        return {
            "domain": rng.choice(["home", "home", "home", None]),
            "intent": intent,
            "text": text,
            "count": rng.choice([0, 1, 1, 1, 2, 30]),
            "locale": rng.choice(["en", "de", "Én", None]),
            "risk": rng.choice([0.0, 0.25, 1.5, None]),
        }

    return pl.DataFrame([row() for _ in range(rows)])


LOG = synthetic_log()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """An encoder that nludiv trained and saved."""
    path = tmp_path_factory.mktemp("saved") / "model.bin"
    train_encoder(LOG["text"].drop_nulls()).save(path)
    return path


@pytest.fixture(scope="module")
def turns():
    dialogues = runpy.run_path(str(Path(__file__).parents[2] / "examples/make_dialogues.py"))["dialogues"]
    names = ["dialogue_id", "turn", "time", "version", "user", "system", "intent", "label"]
    table = pl.DataFrame(list(dialogues(200)), names, orient="row")
    return table.with_columns(pl.col("user").str.replace("jazz", SECRET))


@pytest.fixture(scope="module")
def model(turns):
    return engagement.StatusClassifier("logistic").fit(turns)


@pytest.fixture
def uncoalesced(spark):
    """Each shuffle keeps its three partitions."""
    spark.conf.set("spark.sql.adaptive.coalescePartitions.enabled", "false")
    yield
    spark.conf.unset("spark.sql.adaptive.coalescePartitions.enabled")


def frame(spark, table, partitions=3):
    return spark.createDataFrame(table.to_arrow()).repartition(partitions)


def local(dataframe):
    return pl.DataFrame(dataframe.toArrow())


def same_tests(dataframe, table, **options):
    tests = local(nludiv.spark.select(dataframe, **options))
    assert_frame_equal(tests, nludiv.select(table, **options).tests, check_exact=True)
    return tests


def same_scores(dataframe, table, model=None, **options):
    scores = local(nludiv.spark.score(dataframe, model, **options)).sort("dialogue_id")
    expected = engagement.score(table, model, **options).dialogues.sort("dialogue_id")
    widened = expected.with_columns(pl.selectors.unsigned_integer().cast(pl.Int64))
    assert_frame_equal(scores, widened, check_exact=True)
    return scores


def same_notices(caplog):
    """Spark's notices came first. One machine must have given the same."""
    messages = [record.getMessage() for record in caplog.records if record.name == "nludiv"]
    assert messages
    assert sorted(messages[: len(messages) // 2]) == sorted(messages[len(messages) // 2 :])


def end_executor_once(marker):
    """From a task, end its executor: the parent of the daemon that forked this worker."""
    executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
    assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
    try:
        with marker.open("x") as file:
            file.write(str(executor))
    except FileExistsError:
        return
    os.kill(executor, signal.SIGKILL)
    os._exit(1)


class Letters:
    """An encoder that counts letters, and on an executor calls `hook` first."""

    def __init__(self, hook=None):
        self.hook = hook

    def encode(self, texts):
        if self.hook and pyspark.TaskContext.get():
            self.hook()
        return np.array([[text.count(letter) for letter in "aeiou lrstz"] for text in texts], np.float32)


class Diary:
    """Writes down each time that a worker loads it or calls it."""

    def __init__(self, path):
        self.path = path

    def __setstate__(self, state):
        self.path = state["path"]
        self("loaded")

    def __call__(self, event="used"):
        threads = [runtime.job().threads, pl.thread_pool_size(), int(os.environ["OMP_NUM_THREADS"])]
        task = pyspark.TaskContext.get().taskAttemptId()
        with self.path.open("a") as file:
            file.write(
                json.dumps({"event": event, "pid": os.getpid(), "task": task, "threads": threads}) + "\n"
            )

    def check(self):
        events = pl.read_ndjson(self.path)
        loads, uses = (events.filter(event=event) for event in ("loaded", "used"))
        assert sorted(loads["pid"]) == sorted(set(uses["pid"]))
        assert uses["task"].n_unique() > loads.height
        assert set(events["threads"].explode()) == {1}


def hooked(model, hook):
    """A stand-in for a status model that on an executor calls `hook` at each use."""

    class Hooked(engagement.StatusClassifier):
        def __getattribute__(self, name):
            if name == "__reduce_ex__":
                return lambda _: (hooked, (model, hook))
            if pyspark.TaskContext.get():
                hook()
            return getattr(model, name)

    return Hooked()


def test_a_sample_is_that_of_one_machine(spark):
    dataframe, keep = spark.createDataFrame(LOG.to_arrow()), nludiv.sample(LOG, size=9, seed=1).tests
    tests = local(nludiv.spark.sample(dataframe, size=60, keep=keep))
    # Only one machine records how the other columns vary among a test's rows.
    drawn = pl.col("design").str.replace(r',"varies":.*', "}")
    sides = (side.with_columns(drawn) for side in (tests, nludiv.sample(LOG, size=60, keep=keep).tests))
    assert_frame_equal(*sides, check_exact=True)
    assert tests["share"].sum() == pytest.approx(1)


def test_the_defaults_give_the_tests_and_notices_of_one_machine(spark, caplog, monkeypatch):
    # Less than the log, so that the encoder depends on drawing the same sample.
    monkeypatch.setattr(training, "MOST_TEXTS", 200)
    tests = same_tests(frame(spark, LOG), LOG)
    same_notices(caplog)
    assert set(tests["group"]) == {"pattern", "tail"}
    assert nludiv.select(LOG, method="random").conflicts.height > 20


@pytest.mark.parametrize(
    ("partitioned", "options"),
    [
        (lambda log: log.coalesce(1), {"method": "psa", "fraction": 0.2, "pooling": "ngram"}),
        (lambda log: log.repartition(7), {"method": "kmeans", "size": 60, "seed": 3}),
        (lambda log: log.repartition(9, "intent"), {"metric": "euclidean", "size": 41, "tail": False}),
        (lambda log: log.orderBy("risk"), {"method": "hybrid", "weight": "risk", "fraction": 0.1, "top": 2}),
        (lambda log: log.repartition("text"), {"method": "random", "size": 50, "seed": 2**62, "top": 0}),
        (lambda log: log, {"method": "popularity", "fraction": 1, "top": 10**12, "min_count": 100}),
        (lambda log: log.repartition(5), {"method": "risk", "size": 30, "columns": {"confidence": "risk"}}),
    ],
    ids=["psa", "kmeans", "euclidean", "hybrid", "random", "every-candidate", "risk"],
)
def test_any_method_and_partitioning_gives_the_tests_of_one_machine(spark, saved, partitioned, options):
    same_tests(partitioned(frame(spark, LOG)), LOG, encoder=saved, **options)


@pytest.mark.parametrize(
    "options", [{"size": 20}, {"method": "risk", "fraction": 0.05}], ids=["maxsum", "risk"]
)
def test_topics_are_those_of_one_machine(spark, saved, options):
    log = synthetic_log(words=3).select("text", "count")
    assert same_tests(frame(spark, log), log, encoder=saved, top=2, **options)["topic"].n_unique() > 5


def test_fasttext_files_of_the_same_name_are_told_apart(spark, tmp_path):
    import fasttext

    (tmp_path / "text").write_text("\n".join(WORDS[:-1] * 3), "utf-8")
    picks = []
    for dim in (4, 9):
        path = tmp_path / f"a folder {dim}" / "model.bin"
        path.parent.mkdir()
        settings = {"dim": dim, "bucket": 500, "minCount": 1, "thread": 1, "verbose": 0}
        fasttext.train_unsupervised(str(tmp_path / "text"), **settings).save_model(str(path))
        picks.append(same_tests(frame(spark, LOG), LOG, encoder=path, size=40)["id"].to_list())
    assert picks[0] != picks[1]


def test_keep_and_exclude_give_the_tests_of_one_machine(spark, saved, caplog):
    old = nludiv.select(synthetic_log(300, seed=1), encoder=saved, size=20).tests
    keep = old.with_columns(risk=pl.lit("high"), locale=None, note=pl.int_range(pl.len(), dtype=pl.UInt8))
    exclude = LOG.select("text").drop_nulls().head(200)
    options = {"encoder": saved, "size": 70, "keep": keep}
    caplog.clear()
    tests = local(nludiv.spark.select(frame(spark, LOG), exclude=frame(spark, exclude), **options))
    expected = nludiv.select(LOG, exclude=exclude, **options).tests
    assert_frame_equal(tests, expected.cast({"note": pl.Int64}), check_exact=True)
    assert tests["id"].head(20).to_list() == old["id"].to_list()
    same_notices(caplog)


def test_other_columns_of_any_name_and_type_come_from_the_same_row(spark):
    rng, start = random.Random(0), datetime(2025, 1, 1)
    kinds = {
        "id": [1, 2, 10],
        "meta.tags": [["b"], ["a", None], ["a"], []],
        "key": [{"x": 1, "y": None}, {"x": None, "y": "a"}, {"x": 1, "y": "b"}],
        "score `raw`": [float("nan"), -1.0, float("inf")],
        "Group": [True, False],
        "group": ["beta", "tail"],
        "frame": [b"\xff", b"a"],
        "seen": [start.replace(tzinfo=UTC), start.replace(hour=5, tzinfo=UTC)],
        "day": [date(2025, 1, 2), date(1960, 1, 1)],
        "price": [Decimal("1.50"), Decimal("-2.25")],
        "took": [timedelta(seconds=1), timedelta(days=2)],
        "column_7": ["filled"],
    }
    texts = ["stop", "Stop", 'fly to [Oslo]{"entity": "city", "role": "to"}', *(f"play {w}" for w in WORDS)]
    table = pl.DataFrame(
        {"Query": rng.choices(texts, k=60)}
        | {name: rng.choices([*values, None], k=60) for name, values in kinds.items()}
    ).with_columns(column_8=pl.lit(None, pl.String), nothing=None)
    tests = same_tests(frame(spark, table, 5), table, method="random", fraction=1, columns={"text": "Query"})
    assert {"slot_roles", "source_group", "column_7"} < set(tests.columns)
    assert "column_8" not in tests.columns


def test_a_test_set_can_be_the_log(spark):
    tests = nludiv.select(LOG, method="random", size=100).tests
    columns = same_tests(frame(spark, tests), tests, method="popularity", size=10).columns
    assert set(columns) == {*tests.columns, *(f"source_{name}" for name in states.COLUMNS)}


def test_an_encoder_is_loaded_once_per_worker_and_keeps_to_the_cores_of_the_task(spark, tmp_path):
    diary = Diary(tmp_path / "diary")
    same_tests(frame(spark, LOG), LOG, encoder=Letters(diary), fraction=0.3, min_count=1)
    diary.check()


def one_pattern(spark):
    """More rows than a batch, and more bytes than this session lets its driver collect."""
    log = spark.range(160_000, numPartitions=1)
    # Words of letters, since a whole hash would be masked.
    words = (
        "regexp_replace(translate(sha1(string(id % 140000)), '0123456789', 'ghijklmnop'), '(.{10})', '$1 ')"
    )
    return log.selectExpr(f"concat('play [song : ', {words}, id % 7, ']') as text")


def test_a_log_too_large_for_the_driver_is_selected_from(spark, saved):
    log = one_pattern(spark)
    with pytest.raises(Exception, match="maxResultSize"):
        log.toArrow()
    table = pl.concat(local(log.offset(first).limit(40_000)) for first in range(0, 160_000, 40_000))
    assert same_tests(log, table, encoder=saved, size=300).height == 300


def test_too_large_a_group_is_refused_and_nothing_stays_cached(spark):
    class Wide:
        def encode(self, texts):
            assert not pyspark.TaskContext.get()
            return np.ones((len(texts), 4096), np.float32)

    message = r"'play <song>' has 140,000 candidates, and a task can take .* raise spark\.executor\.memory "
    with pytest.raises(InputError, match=message):
        nludiv.spark.select(one_pattern(spark), encoder=Wide())
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_bad_rows_stop_select_or_are_skipped_and_counted(spark, caplog):
    bad = pl.DataFrame({"text": [f"play {SECRET} {at}" for at in range(5)], "count": -1})
    table = pl.concat([LOG, bad], how="diagonal_relaxed")
    with pytest.raises(
        InputError, match=f"^the DataFrame: the count '-1' is not .*play {SECRET}.*skip_bad=True"
    ):
        nludiv.spark.select(frame(spark, table))
    same_tests(frame(spark, table), table, method="random", skip_bad=True)
    assert "bad rows skipped: 5; the first is the DataFrame: the count '-1'" in caplog.text


def test_rows_that_spark_lets_through_broken_are_bad_rows(spark):
    rows = "(cast(x'6869ff' as string), null, 'a'), ('hello', null, 'b'), (null, '{', 'c')"
    log = spark.sql(f"select * from values {rows} as (text, _corrupt_record, Group)")
    for part, cause in (("a", "not valid UTF-8"), ("c", "could not parse")):
        with pytest.raises(InputError, match=cause):
            nludiv.spark.select(log.where(f"Group = '{part}'"))
    assert [(row.text, row.source_Group) for row in nludiv.spark.select(log, skip_bad=True).collect()] == [
        ("hello", "b")
    ]


def test_an_encoder_that_fails_on_an_executor_gives_an_input_error(spark):
    class Broken:
        def encode(self, texts):
            return np.array([[np.nan if SECRET in text else 1.0] for text in texts])

    with pytest.raises(InputError, match=r"^the encoder gave NaN"):
        nludiv.spark.select(frame(spark, LOG), encoder=Broken(), size=30)


def test_what_cannot_be_worked_on_is_named(spark, turns, model):
    log = frame(spark, LOG)
    for call, message in [
        (lambda: nludiv.spark.select(LOG), "takes a Spark DataFrame, not a polars"),
        (lambda: nludiv.spark.select(log.drop("text")), "no column holds the text"),
        (lambda: nludiv.spark.select(log.select("text", "text")), "2 columns named 'text'"),
        (lambda: nludiv.spark.select(log.limit(0)), "the log is empty"),
        (lambda: nludiv.spark.select(log.selectExpr("*", "interval 1 year as age")), "cannot hold 'age'"),
        (lambda: nludiv.spark.select(log, keep=[spark.readStream.format("rate").load()]), "is a stream"),
        (lambda: nludiv.spark.select(log, largest_group=0), "largest_group must be"),
        (lambda: nludiv.spark.select(spark.readStream.format("rate").load()), "is a stream"),
        (lambda: nludiv.spark.score(frame(spark, turns).drop("dialogue_id")), "tells the dialogues apart"),
        (lambda: nludiv.spark.score(frame(spark, turns), by="country"), "cannot split by 'country'"),
        (lambda: nludiv.spark.score(frame(spark, turns), hooked(model, threading.Lock())), "picklable"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("partitions", [1, 7])
def test_scores_are_those_of_one_machine(spark, turns, partitions):
    is_odd = pl.int_range(pl.len()) % 2 == 1
    table = turns.with_columns(
        label=pl.when(pl.col("version") == "1.9").then("label"),
        dialogue_id=pl.when(is_odd).then("\u00a0" + pl.col("dialogue_id") + " ").otherwise("dialogue_id"),
    )
    options = {"alpha": 2, "by": "version", "fallbacks": ["In which room"]}
    assert same_scores(frame(spark, table, partitions), table, **options).height == 200


def test_a_saved_status_model_gives_the_scores_of_one_machine(spark, turns, model, tmp_path):
    model.save(tmp_path / "status.model")
    table = turns.drop("label")
    scores = same_scores(frame(spark, table), table, tmp_path / "status.model")
    assert scores["score"].to_list() != engagement.score(table).dialogues["score"].to_list()


def test_a_status_model_is_loaded_once_per_worker(spark, turns, model, tmp_path, uncoalesced):
    diary, table = Diary(tmp_path / "diary"), turns.drop("label")
    same_scores(frame(spark, table), table, hooked(model, diary))
    diary.check()


def test_one_date_settles_the_order_of_day_and_month_for_all_partitions(spark):
    times = [f"0{1 + at % 3}/02/2025 10:{at:02}" for at in range(40)] + ["13/02/2025 10:00"]
    table = pl.DataFrame(
        {"user_id": [at % 8 for at in range(41)], "time": times, "label": list("RF" * 20 + "A")}
    )
    assert set(same_scores(frame(spark, table), table, gap="1h")["time"].dt.month()) == {2}
    mixed = pl.concat([table, table.head(1).with_columns(time=pl.lit("02/13/2025 10:00"))])
    with pytest.raises(InputError, match="some dates have the day first and some the month"):
        nludiv.spark.score(frame(spark, mixed))


def test_messages_with_no_numbers_or_times_keep_the_order_of_the_dataframe(spark, turns):
    table = (
        turns.with_row_index()
        .unpivot(["user", "system"], index=["index", "turn", "dialogue_id"], variable_name="speaker")
        .sort("turn", "index", maintain_order=True)
        .select(pl.col("dialogue_id").alias("chat.id"), "speaker", text="value")
    )
    same_scores(spark.createDataFrame(table.to_arrow()), table)


def test_nested_messages_are_scored_if_they_have_ids(spark, turns):
    message = [
        pl.struct(role=pl.lit(role), content=name) for role, name in [("user",) * 2, ("bot", "system")]
    ]
    table = turns.group_by(id="dialogue_id").agg(messages=pl.concat_list(message).explode())
    same_scores(frame(spark, table), table)
    with pytest.raises(InputError, match="no column holds the dialogue's id"):
        nludiv.spark.score(frame(spark, table.drop("id")))


def test_bad_rows_stop_score_or_are_skipped_and_counted(spark, turns, caplog):
    table = turns.with_columns(
        pl.when(pl.int_range(pl.len()) >= 2).then("dialogue_id"),
        label=pl.when(pl.col("user").str.contains(SECRET)).then(pl.lit(SECRET)).otherwise("label"),
    )
    with pytest.raises(InputError, match=r"^the DataFrame: .*, in the row .*skip_bad=True"):
        nludiv.spark.score(frame(spark, table))
    same_scores(frame(spark, table), table, skip_bad=True)
    bad = engagement.score(table, skip_bad=True).bad_rows.height
    assert bad > 3
    assert f"bad rows skipped: {bad}; the first is " in caplog.text


def test_a_result_that_is_computed_again_from_a_spoiled_log_fails(spark, turns, tmp_path):
    table = turns.select("dialogue_id", "turn", "label")
    table.write_csv(tmp_path / "log.csv")
    scores = nludiv.spark.score(spark.read.csv(str(tmp_path / "log.csv"), header=True))
    table.with_columns(label=pl.lit("X")).write_csv(tmp_path / "log.csv")
    assert scores.count() == 200
    with pytest.raises(Exception, match="has changed since the call"):
        scores.unpersist(blocking=True).toArrow()


def test_what_only_the_whole_log_shows_holds_in_every_partition(spark):
    """One bot makes every agent a person, and one 5 makes every 1 a bad rating."""
    rows = [("a", "user", "play jazz", None), ("a", "bot", "Playing jazz.", 5)]
    rows += [row for name in "bcd" for row in [(name, "user", "pay", None), (name, "agent", "Paid.", None)]]
    rows += [row for name in "efg" for row in [(name, "user", "stop", None), (name, "bot", "Stopped.", 1)]]
    table = pl.DataFrame(rows, ["chat_id", "speaker", "text", "rating"], orient="row")
    found = pl.DataFrame(nludiv.spark.score(spark.createDataFrame(table.to_arrow())).toArrow())
    scores = dict(found.select("dialogue_id", "score").rows())
    assert scores == dict(engagement.score(table).dialogues.select("dialogue_id", "score").rows())
    assert (sorted(scores), scores["e"] < scores["a"]) == (["a", "e", "f", "g"], True)


def test_no_identifier_leaves_spark(spark):
    rows = [(f"mail ann{at}@mail.org tune {at}", "mail", f"+44 20 7946 {1000 + at}") for at in range(20)]
    table = pl.DataFrame(rows, ["text", "intent", "phone"], orient="row")
    turns = table.select(dialogue_id="phone", user="text", system=pl.lit("Sent."))
    results = (
        same_tests(frame(spark, table), table, method="random", size=5),
        same_scores(frame(spark, turns), turns),
    )
    written = "".join(result.write_ndjson() for result in results)
    assert ("mail.org" in written, "7946 10" in written, "example.com" in written) == (False, False, True)


def test_select_survives_the_end_of_an_executor(spark, tmp_path):
    marker = tmp_path / "ended"
    same_tests(frame(spark, LOG, 6), LOG, encoder=Letters(lambda: end_executor_once(marker)), fraction=0.2)
    assert not Path("/proc", marker.read_text()).exists()


def in_any_order(batches):
    """Another order of rows at each run, as a shuffle gives."""
    return (batch.take(np.random.default_rng().permutation(len(batch))) for batch in batches)


def test_score_survives_the_end_of_an_executor(spark, turns, model, tmp_path, uncoalesced):
    def hook():
        # By the third task of two executors one has finished, and Spark cannot take its result back.
        if pyspark.TaskContext.get().partitionId() == 2:
            end_executor_once(marker)

    marker, table = tmp_path / "ended", turns.drop("label")
    log = frame(spark, table, 6)
    same_scores(log.mapInArrow(in_any_order, log.schema), table, hooked(model, hook))
    assert not Path("/proc", marker.read_text()).exists()


def test_nothing_of_a_log_stays_on_disk_after_the_session_stops(cluster, saved, tmp_path):
    def holding(word):
        files = (Path(folder, name) for folder, _, names in os.walk(cluster.folder) for name in names)
        return [path for path in files if holds(path, word)]

    def holds(path, word):
        try:
            return word.encode() in path.read_bytes()
        except FileNotFoundError:
            return False

    # The executors that were killed could not tidy up. Their files go with the worker, which is in the JVM.
    fresh, encoder = SECRET[::-1], tmp_path / "model.bin"
    encoder.write_bytes(saved.read_bytes().replace(SECRET.encode(), fresh.encode()))
    log = LOG.with_columns(pl.col("text").str.replace_all(SECRET, fresh))
    nludiv.spark.select(frame(cluster.session, log), encoder=encoder, size=30)
    assert holding(fresh)
    stale = frame(cluster.session, log)
    cluster.session.stop()
    assert holding(fresh) == []
    with pytest.raises(InputError, match="has stopped"):
        nludiv.spark.select(stale)
    cluster.end()
    assert holding(SECRET) == []
