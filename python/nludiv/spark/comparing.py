"""The rows of a log whose answer differs from the one in a DataFrame of predictions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.masking import Masking
from nludiv.samples import comparing
from nludiv.selection.pipeline import Pipeline
from nludiv.spark import bridge
from nludiv.spark.bridge import Tables, collected, gathered, refuse, sheet
from nludiv.spark.jobs import Call
from nludiv.tables.columns import EVERY_ROLE, Columns
from nludiv.tables.options import Reading
from nludiv.tables.sheet import BadRows
from nludiv.tables.vocabulary import LABEL_ROLES
from nludiv.utterances.candidates import with_identity
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import LABELS

_THEIRS = "candidate:"
"""What the names of the predictions' columns start with, beside those of the log."""


@dataclass(frozen=True)
class Compare:
    """Turns joined rows into the log's rows, with `__traffic__`, `differs` and the candidate's answer."""

    reading: Reading
    columns: Columns
    masking: Masking
    excluded: pl.Series
    with_slots: bool = True

    def __call__(self, tables: Tables) -> Iterator[pl.DataFrame]:
        return map(self.compared, gathered(tables))

    def sides(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """Three tables in the same row order: the log's raw columns, its utterances, and the predictions."""
        theirs = rows.select(pl.selectors.starts_with(_THEIRS)).rename(
            lambda name: name.removeprefix(_THEIRS)
        )
        own = rows.drop(pl.selectors.starts_with(_THEIRS))
        logged = UtteranceReader("log", self.reading).convert(sheet(own))
        answers = UtteranceReader(self.columns, self.reading).convert(sheet(theirs))
        bad = BadRows(skip=True)
        bad.add(answers.sheet, answers.sheet.without(answers.causes).faults)
        refuse(bad.table(), skip_bad=False)
        is_bad = pl.int_range(pl.len()).is_in(list(logged.causes))
        return own, logged.table.with_columns(count=pl.when(is_bad).then(0).otherwise("count")), answers.table

    def compared(self, rows: pl.DataFrame) -> pl.DataFrame:
        own, logged, answers = self.sides(rows)
        for text in (
            logged["text"].filter((answers["text"] != "") & (answers["text"] != logged["text"])).head(1)
        ):
            raise InputError(f"the prediction with the id of {text!r} is for another text")
        found = comparing.differing(logged, answers, self.with_slots)
        keys = with_identity(self.masking(logged.select(LABELS)))["key"]
        traffic = logged["count"] * (
            keys.is_not_null() & ~keys.is_in(self.excluded.implode()).fill_null(True)
        )
        blank = {name: pl.lit(None, pl.String) for name in comparing.COLUMNS if name not in found}
        return own.hstack(found).with_columns(**blank, __traffic__=traffic.cast(pl.Int64))


def differing(
    call: Call,
    log: DataFrame,
    predictions: DataFrame,
    pipeline: Pipeline,
    chosen: Mapping[str, str | int] | None,
) -> tuple[DataFrame, Callable[[pl.DataFrame], pl.DataFrame], int]:
    """The rows that differ with the candidate's answers, how to merge them, and the whole log's traffic."""
    if not isinstance(predictions, DataFrame):
        raise InputError("on Spark, ", Option("against"), " must be a DataFrame of predictions")
    bridge.check(predictions)
    shared = {role: name for role, name in pipeline.reader.columns.chosen.items() if role not in LABEL_ROLES}
    columns = Columns.of("predictions", chosen, "prediction_columns")
    columns = replace(
        columns, chosen=shared | dict(columns.chosen), optional=EVERY_ROLE - columns.chosen.keys()
    )
    ours = pipeline.reader.plan(sheet(bridge.empty(log))).roles
    theirs = UtteranceReader(columns, pipeline.options.reading).plan(sheet(bridge.empty(predictions))).roles
    pairs = [("source_id", "source_id"), ("source_id", "id"), ("id", "id"), ("text", "text")]
    keys = next(((ours[one], theirs[other]) for one, other in pairs if one in ours and other in theirs), None)
    if keys is None:
        raise InputError("on Spark, the log and the predictions must share a column `id` or a column `text`")

    # Spark ignores case in a name, and trips over dots.
    names = list(dict.fromkeys(theirs.values()))
    answers = bridge.numbered(predictions).select(
        *(sf.col(f"c{predictions.columns.index(name)}").alias(f"p{at}") for at, name in enumerate(names))
    )
    left, right = sf.col(f"c{log.columns.index(keys[0])}"), sf.col(f"p{names.index(keys[1])}")
    labels = [
        f"p{names.index(name)}" for role, name in theirs.items() if role in LABEL_ROLES or name == keys[1]
    ]
    answers = call.stored(answers.dropDuplicates(list(set(labels))))
    for key, _ in collected(answers.groupBy(right).count().where("count > 1").limit(1)).rows():
        raise InputError(f"the predictions disagree about {key!r}, which they have more than once")
    joined = bridge.numbered(log).join(answers, left.cast("string") == right.cast("string"), "left")
    for (key,) in collected(joined.where(right.isNull() & left.isNotNull()).select(left).limit(1)).rows():
        raise InputError(f"some of the log's rows are not in the predictions, such as {key!r}")
    joined = joined.toDF(*log.columns, *(_THEIRS + name for name in names))

    masking = Masking(pipeline.masking.mask, pipeline.masking.mask_slots)
    step = Compare(pipeline.options.reading, columns, masking, pl.Series(pipeline.refresh.excluded))
    _, logged, given = step.sides(pl.DataFrame(joined.limit(10_000).toArrow()))
    have_slots = [bool(side["slots"].list.len().sum()) for side in (logged, given)]
    if have_slots[0] and not have_slots[1]:
        raise InputError(
            "the log has slots and the predictions none; drop the log's, to compare only intents"
        )
    if have_slots[1] and not have_slots[0]:
        runtime.notice(comparing.INTENTS_ONLY)
        step = replace(step, with_slots=False)
    compared = call.stored(call.mapped(joined, step, step.compared(bridge.empty(joined))))
    sums = collected(compared.agg(sf.sum("__traffic__"), sf.count_if("differs"))).row(0)
    if not sums[1]:
        raise InputError(comparing.NEVER)
    unused = [] if "calls" in logged else [comparing.COLUMNS[-1]]
    rows = compared.where("differs").drop("differs", "__traffic__", *unused)
    return rows, partial(comparing.by_both_answers, masking=masking), int(sums[0])
