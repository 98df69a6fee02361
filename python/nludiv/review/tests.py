"""A test set under review: which cells a decision changes, whatever columns the file has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import polars as pl

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.formats.sources import Source
from nludiv.review import calls, comparison, failures, surroundings
from nludiv.review.editors.editor import Cells, flat
from nludiv.review.items import Changes, facts
from nludiv.review.slots import spellings
from nludiv.review.suggestions import Suggestions
from nludiv.sampling import design, progress
from nludiv.tables import cells
from nludiv.tables.sheet import Sheet
from nludiv.tables.totals import Totals
from nludiv.tables.vocabulary import CALL_COLUMNS
from nludiv.testsets import guesses, states
from nludiv.testsets.calls import labels_of
from nludiv.testsets.reading import with_review
from nludiv.testsets.states import CORRECTED, OK, REJECTED, TO_CHECK
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import SCHEMA, stack

Test = dict[str, Any]
"""A row of the table of utterances. Each of its slots also has its `role`, which may be empty."""

PRESUMED = "presumed ok"
"""The word written for undecided tests when a `review` column is added to a file that had none.

Those tests still count as checked, but the page shows them as still to review.
"""
_SHOWN = (
    "text",
    "intent",
    "slots",
    "slot_roles",
    "suggested_intent",
    "frame",
    "_sheet",
    "_offset",
    "_row",
    "_answer",
)


class ReviewedTests:
    kind = "tests"

    def __init__(
        self,
        sheets: Sequence[Sheet],
        reader: UtteranceReader,
        known: pl.DataFrame | None,
        failed: Source | None = None,
    ) -> None:
        """`known` has further labels to offer. Given the tests that `failed`, only those are shown."""
        self._sheets, self._reader = sheets, reader
        parts, first = [pl.DataFrame(schema={**SCHEMA, "review": pl.String})], 0
        for number, sheet in enumerate(sheets):
            batch, causes = self._converted(sheet) if sheet.cells.width else (parts[0], {})
            reader.bad.add(sheet, sheet.faults + (sheet.faults_at(causes) if causes else []))
            reader.types.note(sheet)
            if "review" not in self._roles(sheet):
                batch = batch.with_columns(review=pl.lit(PRESUMED))
            batch = batch.with_row_index("_offset").with_columns(
                _sheet=number, _row=pl.col("_offset") + first
            )
            no_tests = [*causes, *Totals().rows(batch)]
            parts.append(batch.filter(pl.col("text") != "", ~pl.col("_offset").is_in(no_tests)))
            first += sheet.cells.height
        reader.bad.report()
        self._every = table = stack(parts)
        self._table = _in_order(table) if failed is None else failures.among(table, failed)
        self._is_candidate_first = progress.is_candidate_first(self._table) if failed is None else None
        self._first_states = [
            TO_CHECK if word == PRESUMED else states.of_word(word) or OK for word in self._table["review"]
        ]
        self.states = self._first_states if failed is None else [TO_CHECK] * self._table.height
        self._cells: dict[int, Cells] = {}
        """The cells that decisions have changed, for each test."""
        self._verdicts = [] if self._is_candidate_first is None else comparison.verdicts(self._table)
        """In a comparison, which of each test's answers are right."""
        self._added: set[tuple[int, str]] = set()
        """The sheets and the names of the columns that decisions have added."""
        labels = [part.select(*SCHEMA) for part in (table, known) if part is not None]
        if "suggested_intent" in table.columns:
            suggested = cells.trimmed(table["suggested_intent"]).drop_nulls().unique().to_frame("intent")
            labels.append(suggested)
        if self._is_candidate_first is not None:
            labels.append(guesses.labels(table, guesses.OTHER).drop("calls", strict=False))
        self._suggestions = Suggestions(stack(labels), None if known is None else known["intent"])
        if table.height and not any("review" in self._roles(sheet) for sheet in sheets):
            runtime.notice(
                "the tests have no column `review`, so they count as checked; the first decision adds one,"
                f" with {PRESUMED!r} beside the others"
            )

    def _roles(self, sheet: Sheet) -> Mapping[str, str]:
        return self._reader.plan(sheet).roles if sheet.cells.width else {}

    def _converted(self, sheet: Sheet) -> tuple[pl.DataFrame, dict[int, str]]:
        done = self._reader.convert(sheet)
        return with_review(done), done.causes

    def text(self, at: int) -> str:
        return str(self._table["text"][at])

    def conclusion(self) -> str | None:
        return (
            None if self._is_candidate_first is None else comparison.conclusion(self._table, self._verdicts)
        )

    def view(self, at: int) -> dict[str, Any]:
        row = self._row(at)
        test = _with_roles(row.row(0, named=True))
        suggested = flat(test.get("suggested_intent")).strip() or None
        before, after = surroundings.of(test)
        hidden = [
            *_SHOWN,
            *states.COLUMNS,
            *surroundings.COLUMNS,
            *design.own_columns(row),
            states.NOTE,
        ]
        hidden += CALL_COLUMNS if "calls" in test else ()
        if "_error" in test:
            test = {"failed": test.pop("_error")} | test
        item = {name: test[name] for name in ("text", "intent", "slots")} | {
            "suggested": suggested,
            "suggestions": self._suggestions.for_test(test["text"], test["intent"], suggested),
            "before": before,
            "after": after,
            "facts": facts(test, hidden),
            "note": flat(test.get(states.NOTE)),
            "is_unsure": states.says(row, states.UNSURE)[0],
        }
        if calls.are_tested(row):
            item |= calls.view(test, before)
            item["suggestions"] = [name for name in self._suggestions.intents if "+" not in name]
        if self._is_candidate_first is not None:
            # The log's reply and its other columns would show which answer is its own.
            item |= {
                "answers": comparison.answers(row),
                "chosen": comparison.chosen(row),
                "after": [],
                "facts": [],
            }
        return {
            "item": item,
            "intents": self._suggestions.intents,
            "slot_names": self._suggestions.slot_names,
        }

    def decided(self, at: int, decision: Mapping[str, Any]) -> tuple[Self, Changes]:
        first = _with_roles(self._table.row(at, named=True))
        roles = self._roles(self._sheets[first["_sheet"]])
        review = roles.get("review", "review")
        changed: Cells = {review: states.UNSURE if decision.get("unsure") else REJECTED}
        if "choice" in decision and self._is_candidate_first is not None:
            decision = comparison.as_labels(self._row(at), decision)
        if not (decision.get("reject") or decision.get("unsure")):
            if "calls" in decision and calls.are_tested(row := self._row(at)):
                column = roles.get("calls") or roles["intent"]
                changed = calls.decided(row.row(0, named=True), decision, column)
                labels = labels_of(row["text"], pl.Series([decision["calls"]])).row(0, named=True)
                # The intent and the slots follow the calls, and stay as they are if those do.
                wanted = _with_roles(first | labels) if column in changed else self._read(at, {})
            else:
                changed, wanted = {}, first | _labels(decision, first["text"])
            changed, test = self._relabelled(at, first | wanted, roles, changed)
            # If the file has guessed labels, a test is corrected when it differs from them. Otherwise it is
            # corrected when it differs from the labels that it had at the start, or already was.
            guess = roles.get("guessed_slots")
            has_guesses = guess and self._sheets[first["_sheet"]].cells[guess][first["_offset"]]
            was_wrong = not _has_labels(test, first) or self._first_states[at] == CORRECTED
            is_corrected = test["review"] == CORRECTED or (was_wrong and not has_guesses)
            word = states.BOTH if decision.get("choice") == states.BOTH else OK
            changed = {**changed, review: CORRECTED if is_corrected else word}
            self._suggestions.learn(first["intent"], test["intent"], (slot["name"] for slot in test["slots"]))
        if (note := _note(decision)) not in (None, flat(self._row(at).row(0, named=True).get(states.NOTE))):
            changed = {**changed, states.NOTE: note or None}
        version = copy(self)
        version.states = [
            *self.states[:at],
            str(states.of_word(str(changed[review]))),
            *self.states[at + 1 :],
        ]
        version._cells = self._cells | {at: {**self._cells.get(at, {}), **changed}}
        version._added = set(self._added)
        if self._is_candidate_first is not None:
            version._verdicts = [
                *self._verdicts[:at],
                *comparison.verdicts(version._row(at)),
                *self._verdicts[at + 1 :],
            ]
        return version, version._filled(first["_sheet"], changed, review) | {first["_row"]: changed}

    def _filled(self, sheet: int, changed: Cells, review: str) -> dict[int, Cells]:
        """For a column that is new to a sheet, the cells that keep its other tests as they were."""
        there, place = self._sheets[sheet].cells.columns, self._sheets[sheet].where(0)
        new = [n for n in (review, "intent", "text") if n in changed and n not in there]
        new = [name for name in new if (sheet, name) not in self._added]
        # A long file comes as several sheets, and a worksheet as one.
        same = [number for number, other in enumerate(self._sheets) if other.where(0) == place]
        self._added |= {(number, name) for number in same for name in new}
        others = (
            self._every.filter(pl.col("_sheet").is_in(same)).select("_row", *new) if new else pl.DataFrame()
        )
        return {row.pop("_row"): row for row in others.to_dicts()}

    def _relabelled(
        self, at: int, wanted: Test, roles: Mapping[str, str], first: Cells
    ) -> tuple[Cells, Test]:
        """The cells to change so that a test has the `wanted` labels, and the test after that change.

        The cells in `first` are part of the change.
        """
        changed: dict[str, Any] = {**first, roles.get("review", "review"): OK}
        now = self._read(at, changed)
        if _has_labels(now, wanted):
            return changed, now
        if wanted["intent"] != now["intent"] or "intent" not in roles:
            changed[roles.get("intent", "intent")] = wanted["intent"]
            if "action" in roles:
                changed[roles["action"]] = None
            domain = self._suggestions.domains.get(wanted["intent"], now["domain"])
            if "domain" in roles and domain != now["domain"]:
                changed[roles["domain"]] = domain
        sheet, own = self._sheets[wanted["_sheet"]], self._sheet(at, {}).cells.row(0, named=True)
        for spelling in spellings(wanted, own, sheet, roles):
            if _has_labels(test := self._read(at, {**changed, **spelling}), wanted):
                return {**changed, **spelling}, test
        raise InputError("this file's columns cannot hold these labels as they are")

    def _sheet(self, at: int, changed: Cells) -> Sheet:
        """A sheet of one test, as the file would have it with some more cells changed."""
        sheet, offset = self._sheets[int(self._table["_sheet"][at])], self._table["_offset"][at]
        new = {**self._cells.get(at, {}), **changed}
        row = sheet.cells[offset].with_columns(
            pl.Series(name, [flat(value) or None], pl.String) for name, value in new.items()
        )
        return replace(sheet, cells=row, lines=sheet.lines[offset : offset + 1])

    def _row(self, at: int) -> pl.DataFrame:
        """A test as it is now, with any failure of it."""
        row = self._table[at]
        if at not in self._cells:
            return row
        failure = row.select(pl.selectors.by_name("_error", "_answer", require_all=False))
        return self._converted(self._sheet(at, {}))[0].hstack(failure)

    def _read(self, at: int, changed: Cells) -> Test:
        batch, causes = self._converted(self._sheet(at, changed))
        return _with_roles(batch.row(0, named=True) | ({"text": None, "slots": []} if causes else {}))


def _in_order(tests: pl.DataFrame) -> pl.DataFrame:
    """A sample in its order of drawing, however the file is sorted, and the picks of `risk` by their risk."""
    if design.RANKED in design.own_columns(tests):
        place = cells.as_text(tests["draw"]).str.extract(r"^\s*(\d{1,9}) ").cast(pl.Int64)
        return tests.sort(place, nulls_last=True, maintain_order=True)
    if {"risk", "frame"} <= {*tests.columns} and not design.is_sample(tests):
        return tests.sort(cells.numbers(tests["risk"]), descending=True, nulls_last=True, maintain_order=True)
    return tests


def _note(decision: Mapping[str, Any]) -> str | None:
    note = decision.get("note")
    return note.encode(errors="replace").decode().strip() if isinstance(note, str) else None


def _with_roles(test: Test) -> Test:
    slots, roles = test["slots"] or [], flat(test.get("slot_roles")).split(";")
    pairs = zip(slots, roles if len(roles) == len(slots) else [""] * len(slots), strict=True)
    return test | {"slots": [{**slot, "role": role} for slot, role in pairs]}


def _has_labels(test: Test, wanted: Test) -> bool:
    """Whether a test has the `wanted` text, intent and slots.

    A wanted slot without a span matches any span, since reading a file adds one if the value is in the text.
    """
    unplaced = {slot["value"] for slot in wanted["slots"] if slot["start"] is None}

    def labels(of: Test) -> object:
        slots = Counter(
            (
                slot["name"],
                slot["value"],
                slot["role"],
                slot["value"] in unplaced or (slot["start"], slot["end"]),
            )
            for slot in of["slots"]
        )
        return of["text"], of["intent"], slots

    return labels(test) == labels(wanted)


def _labels(decision: Mapping[str, Any], text: str) -> Test:
    """The intent and slots that the page sent."""
    try:
        intent, slots = decision["intent"], [{"role": "", **slot} for slot in decision["slots"]]
        words = [intent or "", *(slot[key] for slot in slots for key in ("name", "value", "role"))]
        "".join(words).encode()
        if all(
            slot["start"] is slot["end"] is None or 0 <= slot["start"] <= slot["end"] <= len(text)
            for slot in slots
        ):
            return {"intent": intent, "slots": slots}
    except (KeyError, TypeError, UnicodeError):
        pass
    raise InputError("a decision needs an intent and slots that lie within the text")
