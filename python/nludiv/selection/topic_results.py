"""`topics`, and its result."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.base import runtime
from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option, some_of
from nludiv.base.settings import taking
from nludiv.encoders import Untrained
from nludiv.formats.sources import Source
from nludiv.report.result import Page, Result
from nludiv.report.wording import counted
from nludiv.selection.options import TOPIC_SETTINGS, Options, TopicOptions
from nludiv.selection.picking import Group, Numbers, Picker
from nludiv.selection.pipeline import Pipeline
from nludiv.selection.topics.model import MOST_TEXTS, TopicModel
from nludiv.utterances.candidates import Pool

MOST_TOPICS = 2000


@dataclass(frozen=True, repr=False)
class Topics(Result):
    """What a log's requests are about."""

    topics: pl.DataFrame
    """`topic`, from 1 for the busiest, its `rows`, their `share`, telling `terms` and `examples`."""
    members: pl.DataFrame
    """`text`, `topic` and `count` of each distinct utterance, by topic and then the commonest first."""
    bad_rows: pl.DataFrame
    """With `skip_bad`, the rows that could not be read."""
    summary: dict[str, Any]
    _log: str

    @property
    def verdict(self) -> list[str]:
        """How many topics there are, and which is the busiest."""
        requests = counted(self.summary["traffic"], "request")
        of_intent = f" of the intent {self.summary['intent']}" if "intent" in self.summary else ""
        busiest = self.topics.row(0, named=True)
        name = f" ({', '.join(busiest['terms'][:3])})" if busiest["terms"] else ""
        return [
            f"Found {counted(self.topics.height, 'topic')} in {requests}{of_intent}.",
            f"The busiest topic{name} has {busiest['share']:.1%} of them.",
        ]

    def _page(self) -> Page:
        names = self.topics.with_columns(
            name=pl.col("terms").list.head(3).list.join(", "),
            terms=pl.col("terms").list.join(", "),
            examples=pl.col("examples").list.join(" · "),
        )
        return "topics.html", {
            "about": {"Log": self._log},
            "table": names,
            "busiest": names.head(12).select("name", "share").rows(),
        }


@taking(TOPIC_SETTINGS.values())
def topics(
    source: Source,
    *,
    count: int | None = None,
    intent: str | None = None,
    threads: int | None = None,
    **options: Unpack[TopicOptions],
) -> Topics:
    """Cluster a log's utterances, or those of one `intent`, into up to `count` topics.

    By default there are √(utterances / 2) of them, and at most 100. The topics of a fallback intent are what
    people ask for and the assistant lacks. The other options are those of `select`.

    >>> log = [{"text": text} for text in ("play jazz", "play jazz now", "play some jazz", "rain today")]
    >>> topics(log, count=2, encoder="subwords").topics["share"].to_list()
    [0.75, 0.25]
    """
    if count is not None:
        check_whole("count", count, 1, MOST_TOPICS)
    with runtime.using(threads):
        pipeline = Pipeline(Options.of(options))
        pool = pipeline.read(source, keep_others=False)
        numbers = _members(pool, intent)
        count = count or min(100, math.ceil(math.sqrt(len(numbers) / 2)))
        model, found = _clustered(pipeline, pool, numbers, count)
    members = pl.DataFrame({"number": numbers, "topic": found, "count": pool.candidates.counts()[numbers]})
    traffic = int(members["count"].sum())
    table = (
        members.group_by("topic")
        .agg(rows=pl.sum("count"), share=pl.sum("count") / max(1, traffic))
        .join(model.table, on="topic", how="left")
        .sort("rows", "topic", descending=[True, False])
        .with_columns(pl.col("terms", "examples").fill_null([]))
    )
    by_traffic = pl.col("topic").replace_strict(table["topic"], np.arange(1, table.height + 1))
    summary = {"rows": pool.rows, "traffic": traffic, "candidates": len(numbers), "topics": table.height}
    return Topics(
        table.with_columns(by_traffic),
        _with_texts(members.with_columns(by_traffic), pool),
        pipeline.reader.bad.table(),
        summary | ({} if intent is None else {"intent": intent}) | pipeline.masking.summary(),
        pipeline.log_name,
    )


def _clustered(
    pipeline: Pipeline, pool: Pool, numbers: Numbers, count: int
) -> tuple[TopicModel, NDArray[np.uint64]]:
    """The topics of some candidates, and the topic of each."""
    encoder = cache(lambda: pipeline.trained(pipeline.encoder, pool))
    picker = Picker(pool.candidates, [Group(numbers, 0)], encoder, isinstance(pipeline.encoder, Untrained))
    embedding = picker.embedding(picker.groups)
    # Candidates are in order of a hash, so the first are a fair sample.
    sample = pl.Series(picker.texts(numbers[:MOST_TEXTS]))
    model = TopicModel.learn(sample, encoder(), count, pipeline.options.seed)
    if embedding:
        return model, model.of_vectors(embedding)
    return model, model.assign(pool.candidates.texts(numbers, runtime.job())["text"])


def _with_texts(members: pl.DataFrame, pool: Pool) -> pl.DataFrame:
    members = members.sort("topic", "count", descending=[False, True], maintain_order=True)
    texts = pool.candidates.texts(members["number"].to_numpy(), runtime.job())
    return texts.hstack(members.drop("number"))


def _members(pool: Pool, intent: str | None) -> Numbers:
    """The candidates of an intent, which may be written in any case and be in several domains."""
    intents = chosen = pool.intents().sort("rows", "intent", descending=[True, False])
    if intent is not None:
        chosen = intents.filter(pl.col("intent").str.to_lowercase() == intent.strip().lower())
        if chosen.is_empty():
            names = intents["intent"].drop_nulls().unique(maintain_order=True).to_list()
            there = f"its intents are {some_of(names, 15)}" if names else "it has no intents"
            raise InputError(Option("intent", intent), f" matches no row of the log; {there}")
    numbers = np.sort(np.concatenate(pool.members(chosen["intent_key"].to_list())))
    if not len(numbers):
        raise InputError("every utterance is among the excluded ones, so there is nothing to cluster")
    return numbers
