"""`merge`: one test set from several, or from several reviewers' copies of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Unpack, cast

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.forks import fork_safe
from nludiv.base.messages import Option
from nludiv.formats.labels import calls_in
from nludiv.formats.sources import Source, paths, tests_of, write_table
from nludiv.sampling import design
from nludiv.tables import guard
from nludiv.tables.files import PathLike
from nludiv.tables.options import Reading
from nludiv.testsets import calls, guesses, saving, states, training
from nludiv.testsets.labels import respelled
from nludiv.testsets.reading import read_tests
from nludiv.testsets.writing import writers
from nludiv.utterances.candidates import ID, ids, with_identity
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import LABELS, of_texts, stack

_WORKING = ("_file", "_test", "_state", "_decision")


@dataclass(frozen=True, repr=False)
class Merged:
    """Tests from several files, each once."""

    tests: pl.DataFrame
    disputed: pl.DataFrame
    """The `id` and `text` of the tests that people decided differently, and their `decisions`."""
    summary: dict[str, Any]
    """Counts of the tests. `agreement` is the share of the `decided_twice` tests on which all agree."""
    _kept: guard.Kept = field(default_factory=guard.Kept)

    @fork_safe
    def write(
        self, path: PathLike, *, format: str | None = None, skip_bad: bool = False, force: bool = False
    ) -> int:
        """Write the tests, and count those written. Only with `force` do they replace a person's file."""
        write = writers(path, format, skip_bad)
        with guard.claiming():
            saving.claim(path, self._kept, force)
            return write_table(self.tests, path, write)

    def __repr__(self) -> str:
        return f"Merged({', '.join(f'{name}={value!r}' for name, value in self.summary.items())})"


def merge(
    files: Source | Sequence[Source],
    *,
    only_checked: bool = False,
    exclude: Source | None = None,
    tools: PathLike | Sequence[Mapping[str, Any]] | None = None,
    force: bool = False,
    **reading: Unpack[Reading],
) -> Merged:
    """Join test sets, or several reviewers' copies of one.

    A test that is in several files appears once, with the reviewer's decision. If reviewers disagree, it goes
    back to `to check`, and its `review_note` lists their decisions. `only_checked` gives training data: just
    the texts and labels of the checked tests. Using a sample as training data, or mixing it with other tests,
    needs `force`, because a model that is trained on a sample looks perfect on it. For the same reason, give
    such a sample as `exclude`, which leaves out the tests that share its texts or its dialogues. `tools`
    are added to the requests that have none.

    >>> copies = [[{"text": "stop", "intent": intent, "review": "ok"}] for intent in ("stop", "pause")]
    >>> merge(copies).tests["review", "review_note"].row(0)
    ('to check', 'decided as stop, and as pause')
    """
    with runtime.using(None):
        tables = [read_tests(source, UtteranceReader("tests", reading)) for source in _sources(files)]
        if not any(table.height for table in tables):
            raise InputError("there are no tests to merge")
        for name, given in (("exclude", exclude), ("tools", tools)):
            if given is not None and not only_checked:
                raise InputError(
                    Option(name), " is for training data, so it needs ", Option("only_checked", True)
                )
        tables = _with_or_without_design(tables, only_checked, force)
        every = stack([_described(table, number) for number, table in enumerate(tables)])
        every = every.with_columns(_decisions(every))
        decided = (
            every.drop_nulls("_decision")
            .group_by("_test", maintain_order=True)
            .agg(times=pl.col("_file").n_unique(), decisions=pl.col("_decision").unique(maintain_order=True))
        )
        is_disputed = pl.col("decisions").list.len() > 1
        tests = _sent_back(_once(every), decided.filter(is_disputed))

        twice = decided.filter((pl.col("times") > 1) | is_disputed)
        counts = tests["_state"].value_counts()
        summary: dict[str, Any] = {"files": len(tables), "tests": tests.height} | {
            name: int(counts.filter(pl.col("_state").is_in(own))["count"].sum())
            for name, own in (
                ("checked", states.CHECKED),
                ("to_check", [states.TO_CHECK]),
                ("rejected", [states.REJECTED]),
            )
        }
        if twice.height:
            summary |= {
                "decided_twice": twice.height,
                "agreement": twice.select(~is_disputed).to_series().mean(),
            }
            summary["disputed"] = twice.filter(is_disputed).height
        disputed = tests.join(decided.filter(is_disputed), "_test").select("id", "text", "decisions")
        kept = guard.Kept(reviews=guard.words_for(tests["id"].filter(tests["_state"] != states.TO_CHECK)))
        if not only_checked:
            return Merged(tests.drop(_WORKING), disputed, summary, kept)
        is_excluded = training.are_excluded(tests, [] if exclude is None else exclude, reading)
        data = training.for_training(tests.drop(_WORKING), is_excluded)
        if exclude is not None:
            summary["excluded"] = summary["checked"] - data.height
        if tools is not None:
            data = training.with_tools(data, tools)
        return Merged(data, disputed, summary | {"tests": data.height}, kept)


def _sources(files: Source | Sequence[Source]) -> list[Source]:
    """Each file or table by itself."""
    is_one_table = not isinstance(files, list | tuple) or any(isinstance(row, dict) for row in files[:1])
    sources = [cast(Source, files)] if is_one_table else cast(Sequence[Source], files)
    given = [tests_of(one) for one in sources]
    found: list[Source] = []
    for one in given:
        if its_files := paths(one):
            found.extend(its_files)
        else:
            found.append(one)
    return found


def _with_or_without_design(
    tables: list[pl.DataFrame], only_checked: bool, force: bool
) -> list[pl.DataFrame]:
    """Keep the sample's design columns only when merging copies of one sample.

    Mixed with other tests, a sample's rows no longer represent the traffic, so that needs `force`.
    """
    names = {
        calls.column(table, "draw").str.extract(r"\((\w+)\)").max() if design.has_draws(table) else None
        for table in tables
    }
    if names == {None} or (len(names) == 1 and not only_checked):
        return tables
    if not force and not only_checked and None not in names:
        raise InputError(
            "these are different samples, and their union does not represent the traffic. "
            "To carry reviews into a new sample, draw it with ",
            Option("keep"),
            "; to make ordinary tests of them, give ",
            Option("force", True),
        )
    if not force:
        use = "go into training data" if only_checked else "be merged with other tests"
        raise InputError(
            f"a sample must not {use}: a model that was trained on its tests looks perfect on it. If"
            " you will not measure with this sample again, give ",
            Option("force", True),
        )
    return [table.drop(design.own_columns(table)) for table in tables]


def _described(tests: pl.DataFrame, number: int) -> pl.DataFrame:
    """A file's tests, each with its `_state` and a key `_test` that identifies it across files."""
    own = calls.column(tests, "id")
    of_words = ids(with_identity(tests.select(LABELS))["key"].fill_null(0))
    # Other ids may be the numbers of rows, which two files share by chance.
    known_as = own.zip_with(own.str.contains(ID).fill_null(False), of_words)
    state = states.of(tests)
    return tests.with_columns(
        id=own.fill_null(of_words),
        _file=number,
        _test=known_as + calls.histories(tests).cast(pl.String),
        _state=state,
    )


def _decisions(tests: pl.DataFrame) -> pl.Series:
    """What was decided of each test, in words that are equal if the decisions are."""
    slots = states.spelled_slots(tests).replace(states.NO_SLOTS, None).str.to_lowercase()
    labels = pl.concat_str(respelled(tests["intent"])[0], "(" + slots + ")", separator=" ", ignore_nulls=True)
    labels = pl.coalesce(calls_in(calls.column(tests, "calls"))["bare_calls"], labels)
    rejected = pl.when(pl.col("_state") == states.REJECTED).then(pl.lit(states.REJECTED))
    words = (
        rejected.when(states.says(tests, states.BOTH))
        .then(pl.lit("both right"))
        .when(pl.col("_state") != states.TO_CHECK)
        .then(labels)
    )
    return tests.select(_decision=words).to_series()


def _once(every: pl.DataFrame) -> pl.DataFrame:
    """One row for each test, in order of first appearance, with the notes of all its copies.

    A decided copy is preferred, then one marked unsure, and then one with `also_right` answers.
    """
    has_note = calls.column(every, states.NOTE).is_not_null()
    rows = every.with_row_index("_row").with_columns(_first=pl.col("_row").min().over("_test"))
    if has_note.any():
        notes = pl.lit(calls.column(every, states.NOTE))
        rows = rows.with_columns(notes.alias(states.NOTE))
        rows = rows.with_columns(
            pl.col(states.NOTE)
            .drop_nulls()
            .unique(maintain_order=True)
            .str.join("; ")
            .over("_test")
            .replace("", None)
        )
    ranked = rows.sort(
        pl.col("_decision").is_null(),
        ~states.says(every, states.UNSURE),
        calls.column(every, "also_right").is_null(),
        "_row",
    )
    tests = ranked.unique("_test", keep="first").sort("_first").drop("_row", "_first")
    # Two tests may have had one id in their own files, such as a "yes" after different questions.
    fresh = ids(with_identity(of_texts(tests["_test"]))["key"])
    return tests.with_columns(tests["id"].zip_with(tests["id"].is_first_distinct(), fresh))


def _sent_back(tests: pl.DataFrame, disputed: pl.DataFrame) -> pl.DataFrame:
    """Mark the disputed tests as to check, and reset their labels to their guesses."""
    if disputed.is_empty():
        return tests
    said = tests.select("_test").join(disputed, "_test", "left", maintain_order="left")["decisions"]
    is_open, is_reset = said.is_not_null(), said.is_not_null() & guesses.are_carried(tests)
    guessed = guesses.labels(tests, guesses.GUESSED).drop("text")
    note = pl.concat_str(
        "decided as " + said.list.join(", and as "),
        calls.column(tests, states.NOTE),
        separator="; ",
        ignore_nulls=True,
    )
    return tests.with_columns(
        *(own.zip_with(is_reset, tests[own.name]) for own in guessed),
        *(tests[name].set(is_open, states.TO_CHECK) for name in ("review", "_state")),
        note.replace("", None).alias(states.NOTE),
    )
