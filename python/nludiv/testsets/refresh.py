"""Keeping a test set fresh: the tests that stay, and the utterances that stay out."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import some_of
from nludiv.formats.sources import Source, paths
from nludiv.masking import Masking
from nludiv.tables import guard, receipts
from nludiv.tables.columns import Columns
from nludiv.tables.options import Reading
from nludiv.testsets import calls, states
from nludiv.testsets.reading import read_tests
from nludiv.utterances.candidates import ID, ids, keys_of, with_identity
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import SCHEMA

LOGGED = ["key", "count", "domain", "intent"]


@dataclass(frozen=True)
class Refresh:
    """What the options `keep` and `exclude` name."""

    kept: pl.DataFrame
    """The kept tests as utterances, with their `id`, and the keys and `logged_text` after masking."""
    rejected: pl.DataFrame
    """The tests that a person rejected, with the columns of `kept`. They stay only as a record."""
    others: pl.DataFrame
    """The other columns of the kept tests, and then those of the rejected ones."""
    excluded: NDArray[np.uint64]
    """The keys of the utterances never to pick."""
    origin: guard.Kept
    """Where the kept tests came from, for the guard on outputs."""
    masking: Masking
    """Masks copies of these tests, so that they match the masked rows of the log."""

    @classmethod
    def read(
        cls, keep: Source | None, exclude: Source | None, reading: Reading, masking: Masking
    ) -> "Refresh":
        """Read the files of `keep` and `exclude`.

        The column choices for the log also apply to a file with the same layout. `skip_bad` does not apply to
        kept tests.
        """
        columns = Columns.of("log", reading.get("columns"))
        excluded = read_excluded(exclude, reading, masking)["key"].drop_nulls()
        keep = [] if keep is None else keep
        origin = guard.Kept.of(paths(keep))
        table = read_tests(keep, UtteranceReader(columns.lent("tests"), reading | Reading(skip_bad=None)))
        kept = with_identity(table.select(*SCHEMA)).with_columns(pl.col("key").fill_null(0))
        given = table["id"].fill_null(ids(kept["key"])) if "id" in table.columns else ids(kept["key"])
        review = states.of(table)
        kept = kept.with_columns(
            id=given, is_rejected=review == states.REJECTED, sure_domain=states.domains(table)
        )
        answers = table.select(pl.selectors.by_name("calls", "also_right", require_all=False))
        once = _once(kept, review == states.TO_CHECK, answers)
        kept, table = kept.filter(once), table.filter(once)
        _check_agreement(kept, table)
        # A file that nludiv wrote without using any review, and that nobody has edited, holds no person's
        # work. That is so even if its tests count as checked.
        is_untouched = origin.files and all(
            path.is_file() and receipts.find(path) == set() for path in origin.files
        )
        reviewed = kept["id"].filter((review.filter(once) != states.TO_CHECK) & (not is_untouched))
        origin = replace(origin, reviews=guard.words_for(reviewed))
        as_logged = with_identity(masking(kept.select(*SCHEMA)))
        if raw := (as_logged["text"] != kept["text"]).sum():
            runtime.notice("kept tests that hold personal data, and stay as they are", count=int(raw))
        kept = kept.with_columns(
            _keys(as_logged, table), as_logged["pattern_key"], logged_text=as_logged["text"]
        )
        others = table.drop("id", *SCHEMA, strict=False)
        others = pl.concat([others.filter(~kept["is_rejected"]), others.filter(kept["is_rejected"])])
        kept, rejected = kept.filter(~pl.col("is_rejected")), kept.filter("is_rejected")
        if inside := kept["key"].is_in(excluded.implode()).sum():
            runtime.notice(
                "tests that are kept although they are among the excluded utterances", count=int(inside)
            )
        return cls(kept, rejected, others, excluded.to_numpy(), origin, masking)

    @property
    def taken(self) -> NDArray[np.uint64]:
        """The keys of the kept and the rejected tests.

        One whose text was corrected still stands for the text that its id came from.
        """
        both = pl.concat([self.kept, self.rejected])
        return np.array(both["key"].to_list() + keys_of(both["id"]), np.uint64)

    def recounted(self, logged: pl.DataFrame, intents: pl.DataFrame) -> pl.DataFrame:
        """The kept tests with their counts in the new log. One that is not in it keeps its count.

        `logged` has the `LOGGED` columns of their candidates. A test that lacks a domain or an intent is
        grouped as the log has it, or else in the busiest domain of its intent.
        """
        busiest = intents.sort("rows", "domain", descending=[True, False]).unique("intent", keep="first")
        met = self.kept.with_columns(domain="sure_domain").join(
            logged.select(LOGGED).unique("key"), "key", "left", maintain_order="left"
        )
        is_as_logged = pl.col("intent").eq_missing(pl.col("intent_right"))
        grouped = (
            met.with_columns(intent=pl.coalesce("intent", "intent_right"))
            .join(busiest.select("intent", usual="domain"), "intent", "left", maintain_order="left")
            .with_columns(domain=pl.coalesce("domain", pl.when(is_as_logged).then("domain_right"), "usual"))
        )
        keys = with_identity(self.masking(grouped.select(*SCHEMA))).select("pattern_key", "intent_key")
        return self.kept.with_columns(*keys, count=met["count_right"].fill_null(met["count"]))


def read_excluded(exclude: Source | None, reading: Reading, masking: Masking) -> pl.DataFrame:
    """The `key` of each masked text in the files of `exclude`, and its `dialogue_id` if it has one."""
    columns = Columns.of("log", reading.get("columns")).lent("exclusions")
    found = [pl.DataFrame(schema={"key": pl.UInt64, "dialogue_id": pl.String})]
    for batch in UtteranceReader(columns, reading).batches([] if exclude is None else exclude):
        found.append(with_identity(masking(batch)).select("key", calls.column(batch, "dialogue_id")))
    return pl.concat(found)


def _keys(as_logged: pl.DataFrame, table: pl.DataFrame) -> pl.Series:
    """The keys that tests have in a log.

    A step's key also depends on its tools, so it is read from its id.
    """
    keys = as_logged["key"].fill_null(0)
    if not {"id", "step", "calls"} <= {*table.columns}:
        return keys
    # If masking changes a test's text, its id came from the unmasked text and cannot be used.
    steps = (
        table["step"].is_not_null() & table["id"].str.contains(ID) & (as_logged["text"] == table["text"])
    ).arg_true()
    return keys.scatter(steps, pl.Series(keys_of(table["id"][steps]), dtype=pl.UInt64))


def _once(tests: pl.DataFrame, is_unchecked: pl.Series, answers: pl.DataFrame) -> pl.Series:
    """Which rows to keep: a repeated test once, and its checked version over an unchecked one."""
    checked = tests["id"].filter(~is_unchecked)
    is_wanted = ~(is_unchecked & tests["id"].is_in(checked.implode()))
    labels = tests.select("id", "text", "domain", "intent", "slots", "is_rejected")
    labels = labels.with_columns(*answers, is_wanted=is_wanted)
    return is_wanted & labels.to_struct().is_first_distinct()


def _check_agreement(kept: pl.DataFrame, table: pl.DataFrame) -> None:
    own_ids = table.get_column("id", default=pl.Series([], dtype=pl.String)).drop_nulls()
    for id in own_ids.filter(own_ids.is_duplicated()).head(1):
        text = kept.filter(id=id)["text"][0]
        raise InputError(f"the kept tests have two versions of {id} ({text!r}); keep only the right one")
    # After other turns, one text may well have other labels.
    context = table.get_column("request" if "calls" in table else "context", default=None)
    live = kept.with_columns(context=context).filter(~pl.col("is_rejected"))
    disputed = live.filter(pl.struct("intent", "frame").n_unique().over("key", "context") > 1).unique(
        "key", maintain_order=True
    )
    if disputed.height:
        runtime.notice(
            "kept tests that have one text and different labels, so that not all can pass:"
            f" {some_of([repr(text) for text in disputed['text']])}"
        )
