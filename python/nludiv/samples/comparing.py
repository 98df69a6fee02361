"""Finding the requests that a candidate model answers differently from the log.

Until a comparison is `blinded`, a test's label is the log's answer, and its columns `other_...` have the
candidate's.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Option
from nludiv.evaluation import predictions, truth
from nludiv.evaluation.endpoint import Endpoint
from nludiv.evaluation.models import Model, can_answer_steps
from nludiv.evaluation.outcomes import Criteria, aligned, compare
from nludiv.formats.sources import Source
from nludiv.masking import Masking
from nludiv.masking.masker import RAW
from nludiv.remote.client import is_url
from nludiv.remote.journal import Journal
from nludiv.sampling.estimates import Proportion, variance
from nludiv.sampling.ranking import Population, Ranking
from nludiv.selection.pipeline import Pipeline
from nludiv.testsets import calls, guesses, states
from nludiv.testsets.guesses import GUESSED, OTHER
from nludiv.utterances import annotation
from nludiv.utterances.candidates import Batches, Units, by_answer, with_identity
from nludiv.utterances.schema import LABELS, free_name, stack

COLUMNS = tuple(OTHER + name for name in ("intent", "slots", "calls"))
NEVER = "the candidate answers every request as the log does, so there is nothing to review"
INTENTS_ONLY = "only one of the two models has slots, so only their intents are compared"

_AT_ONCE = 2000
_WORDS = pl.element().struct["name"] + "=" + pl.element().struct["value"]


def may_differ(logged: pl.DataFrame, answers: pl.DataFrame) -> pl.Series:
    """Whether each row's two answers are spelled differently. This quick test rules out most rows."""
    slots = [side["slots"].list.eval(_WORDS).list.join("\0") for side in (logged, answers)]
    is_other = logged["intent"].ne_missing(answers["intent"]) | slots[0].ne_missing(slots[1])
    if "retrieval_intent" in answers:
        is_other |= answers["retrieval_intent"].is_not_null()
    return is_other | calls.column(logged, "calls").ne_missing(calls.column(answers, "calls"))


def _compares_slots(logged: pl.DataFrame, found: predictions.Predictions) -> bool:
    """Whether both models have slots. A notice says so if only one has."""
    with_slots = found.has_slots and logged["slots"].list.len().sum() > 0
    if not with_slots and (found.table["slots"].list.len().sum() or logged["slots"].list.len().sum()):
        runtime.notice(INTENTS_ONLY)
    return with_slots


def differing(logged: pl.DataFrame, answers: pl.DataFrame, with_slots: bool) -> pl.DataFrame:
    """For each row: whether the candidate's answer `differs` from the log's, and that answer's `COLUMNS`.

    The slots are JSON with their names as keys, so that masking can go by those.
    """
    tests = logged.with_columns(domain=pl.lit(None, pl.String), slots_unknown=False)
    tests, given = aligned(tests, [answers], Criteria(with_slots, None, ()))
    outcomes = compare(tests, given, with_slots)
    differs = outcomes["error"].is_not_null() | (tests["intent"].is_null() & given["intent"].is_not_null())
    pair = (
        pl.element()
        .struct.json_encode()
        .str.replace(r'^\{"name":(".*?"),"value":(.*),"start":.*$', "{$1:$2}")
    )
    slots = "[" + given["slots"].list.eval(pair).list.join(",") + "]"
    own = [given["intent"], slots if with_slots else pl.repeat("[]", given.height, eager=True)]
    own += [given["calls"]] if "calls" in given and "calls" in logged else []
    return differs.to_frame("differs").with_columns(
        cells.alias(name) for cells, name in zip(own, COLUMNS, strict=False)
    )


def beside(rows: pl.DataFrame, found: pl.DataFrame, with_slots: bool) -> pl.DataFrame:
    """The rows that differ, with the candidate's answers."""
    rows = rows.rename({name: free_name(name, rows.columns) for name in COLUMNS if name in rows})
    rows = rows if with_slots else rows.with_columns(pl.col("slots").list.head(0))
    return rows.hstack(found).filter("differs").drop("differs")


def by_both_answers(batch: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Masked rows that are merged only if the candidate's answers are equal too."""
    texts = batch[RAW[0]].fill_null(batch["text"]) if RAW[0] in batch else batch["text"]
    other = masking.table(
        batch.select(texts.alias("text"), pl.selectors.by_name(COLUMNS, require_all=False))
    ).drop("text")
    return by_answer(batch, other.select(pl.concat_str(pl.all().fill_null(""), separator="\0")).to_series())


class Differences:
    """A table of predictions beside the log that is being read."""

    def __init__(self, source: Source, pipeline: Pipeline, columns: Mapping[str, str | int] | None) -> None:
        self._source, self._pipeline, self._columns = source, pipeline, columns
        self.rows, self._traffic = 0, 0
        masking = Masking(pipeline.masking.mask, pipeline.masking.mask_slots)
        self.units = Units(self._chosen, lambda batch: by_both_answers(batch, masking))

    def population(self, differing: Population) -> Population:
        """What the sample was drawn from, given the traffic of the rows that differ."""
        return replace(differing, traffic=self._traffic, differing=differing.traffic / self._traffic)

    def _chosen(self, batches: Batches) -> Iterator[pl.DataFrame]:
        log, reader = stack(list(batches)), self._pipeline.reader
        found = predictions.for_log(log, self._source, self._columns, reader)
        with_slots = _compares_slots(log, found)
        is_counted = log["text"].str.contains(r"\S")
        if len(excluded := self._pipeline.refresh.excluded):
            masked = self._pipeline.refresh.masking(log.select(LABELS))
            is_counted &= ~with_identity(masked)["key"].is_in(pl.Series(excluded).implode()).fill_null(True)
        self.rows, self._traffic = log.height, int(log["count"].filter(is_counted).sum())
        doubtful, total = (may_differ(log, found.table) & is_counted).arg_true(), 0
        # Requests are long, so few are completed at once.
        step = _AT_ONCE if reader.requests else max(1, len(doubtful))
        for start in range(0, len(doubtful), step):
            rows, answers = (side[doubtful[start : start + step]] for side in (log, found.table))
            whole = reader.requests.completed(rows) if reader.requests else rows
            rows = beside(rows, differing(whole, answers, with_slots), with_slots)
            total += rows.height
            yield rows
        if not total:
            raise InputError(NEVER)


def asked(
    tests: pl.DataFrame,
    ranking: Ranking,
    model: Model | Endpoint | str,
    size: int,
    columns: Mapping[str, str | int] | None,
) -> tuple[pl.DataFrame, pl.DataFrame, Population]:
    """Ask the candidate model about a first sample of the log.

    Returns the first `size` tests that it answers differently, their rows of the ranking, and the population.
    """
    model = Endpoint(model) if isinstance(model, str) and is_url(model) else model
    if (calls.step_numbers(tests) > 1).any() and not can_answer_steps(model):
        raise InputError(
            "some requests follow a tool's result, which the model of ",
            Option("against"),
            " does not get; give the function a parameter `request`, or the template {{request}}",
        )
    found = predictions.for_tests(
        truth.Tests(tests, tests, {}, {}, {}, []), model, columns, None, False, Journal(None)
    )
    with_slots = _compares_slots(tests, found)
    answers = differing(tests, found.table, with_slots)
    if not answers["differs"].any():
        raise InputError(
            f"the candidate answers all {tests.height:,} requests that it was asked as the log does,"
            " so there is nothing to review"
        )

    share = Proportion(
        ranking.first(tests.height), answers["differs"].to_numpy() * 1.0, np.ones(tests.height)
    )
    rows = ranking.rows.filter(answers["differs"])
    population = replace(
        ranking.population,
        cutoff=rows["priority"][size] if rows.height > size else ranking.population.cutoff,
        differing=share.value,
        differing_error=variance(share.design, share.influences) ** 0.5,
    )
    return beside(tests, answers, with_slots).head(size), rows.head(size), population


def blinded(tests: pl.DataFrame, is_swapped: pl.Series) -> pl.DataFrame:
    """Hide which model gave which answer.

    Where `is_swapped`, the label and the guess are the candidate's answer, and `other_...` has the log's.
    Elsewhere it is the other way round.
    """
    listed = tests[OTHER + "slots"].str.replace_all(
        r'\{("(?:[^"\\]|\\.)*"):("(?:[^"\\]|\\.)*"|null)\}', '{"name":$1,"value":$2}'
    )
    slots = annotation.parse({"text": tests["text"], "slots": listed}, "plain", is_labelled=True)["slots"]
    logged = tests.select("text", "intent", "slots", pl.selectors.by_name("calls", require_all=False))
    candidate = logged.with_columns(intent=tests[OTHER + "intent"], slots=slots)
    if "calls" in tests:
        candidate = calls.relabelled(candidate.with_columns(calls=calls.column(tests, OTHER + "calls")))
    first, second = (
        pl.DataFrame([one[name].zip_with(is_swapped, other[name]) for name in logged.columns])
        for one, other in ((candidate, logged), (logged, candidate))
    )
    # Drop or rewrite the other columns that would reveal which answer is the log's.
    domains = states.usual_domain_of(first["intent"], tests)
    domains = domains.fill_null(tests["domain"])
    tests = tests.drop("reply", "group", strict=False).with_columns(
        *first, domain=domains, guessed_domain=domains
    )
    tests = tests.with_columns(*guesses.columns(first, GUESSED), *guesses.columns(second, OTHER))
    return tests.with_columns(with_identity(tests)["frame"])
