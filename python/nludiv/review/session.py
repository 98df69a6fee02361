"""One review of one file: where the reviewer is, and getting each decision safely into the file."""

import os
import secrets
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Place, some_of
from nludiv.formats import sources
from nludiv.formats.file import File
from nludiv.review import turns
from nludiv.review.editors import EDITORS
from nludiv.review.editors.editor import Editor
from nludiv.review.items import Items
from nludiv.review.tests import ReviewedTests
from nludiv.tables import files
from nludiv.tables.columns import EVERY_ROLE, Columns
from nludiv.tables.options import Reading
from nludiv.testsets.states import CORRECTED, OK, REJECTED, TO_CHECK
from nludiv.utterances.reading import UtteranceReader
from nludiv.utterances.schema import SCHEMA

MOST_UNDOS = 100
_VERBS = {OK: "Accepted", CORRECTED: "Corrected", REJECTED: "Rejected", TO_CHECK: "Marked as unsure"}


class StaleError(InputError):
    """The page is out of date, and has to be loaded again."""


@dataclass(frozen=True)
class _Version:
    items: Items
    editor: Editor


class Session:
    """The file is the only state that lasts: each decision is in it before `act` returns."""

    def __init__(
        self,
        path: files.PathLike,
        reading: Reading,
        labels: sources.Source | None = None,
        failures: sources.Source | None = None,
    ) -> None:
        """If `labels` is given, only its intents are offered. Its slot names are offered with the file's.

        Given the `failures` of an evaluation, only those tests are shown.
        """
        found = sources.paths(path)
        if len(found) != 1 or not found[0].is_file():
            raise InputError(Place(files.shown(path)), ": a review takes one file")
        self.path, self._reading, self._failures = found[0], reading, failures
        self._place = Place(files.shown(self.path))
        # The choices of columns may be for the file or for `labels`.
        optional = frozenset() if labels is None else EVERY_ROLE
        self._columns = replace(Columns.of("tests", reading.get("columns")), optional=optional)
        known = UtteranceReader(replace(self._columns, purpose="log"), reading)
        self._known = None if labels is None else known.table(labels, lambda done: done.table.select(*SCHEMA))
        self._tab: str | None = None
        self._load()
        with files.locked(self.path):
            files.remove_drafts(self.path)
        for lock in (f"~${self.path.name}", f".~lock.{self.path.name}#"):
            if self.path.with_name(lock).exists():
                advice = "close it there without saving, since a later save would replace this review"
                runtime.notice(self._place, f" seems to be open in a spreadsheet; {advice}")

    def _load(self) -> None:
        saved = files.read_bytes(self.path)
        if not os.access(self.path, os.W_OK) or not self.path.stat().st_mode & 0o222:
            raise InputError(self._place, ": is read-only, so no decision could be saved")
        file = partial(File, self.path, reading=self._reading, content=saved)
        columns = (
            replace(self._columns, purpose="turns") if turns.are_in(file(self._columns)) else self._columns
        )
        format = sources.format_of(file(columns))
        sheets = list(sources.read(file(columns), format))
        reader = UtteranceReader(columns, self._reading)
        items: Items = (
            turns.ReviewedTurns(sheets, columns, reader.bad)
            if columns.purpose == "turns"
            else ReviewedTests(sheets, reader, self._known, self._failures)
        )
        if not items.states:
            raise InputError(self._place, ": has nothing to review")
        try:
            if format.name not in EDITORS:
                raise InputError(f"it is in the format {format.name!r}, not in {some_of(list(EDITORS))}")
            editor = EDITORS[format.name](file(columns), sheets)
        except InputError as error:
            advice = ". Write the tests as CSV or xlsx first, as nludiv.write_tests does"
            raise InputError(self._place, ": cannot hold a review: ", *error.args, advice) from None
        self._saved, self._now = saved, _Version(items, editor)
        self._earlier: deque[tuple[_Version, int]] = deque(maxlen=MOST_UNDOS)
        # Resume after the last decided item. Skipped items come at the end, as in an unbroken review.
        last = max((at for at, state in enumerate(items.states) if state != TO_CHECK), default=-1)
        self._at = self._unchecked_after(last)
        if self._at == len(items.states):
            self._at = self._unchecked_after(self._at)

    @property
    def kind(self) -> str:
        """Whether the file holds "tests" or "turns"."""
        return self._now.items.kind

    @property
    def progress(self) -> dict[str, int]:
        """How many items have each review state."""
        counts = Counter(self._now.items.states)
        return {state: counts[state] for state in (OK, CORRECTED, REJECTED, TO_CHECK)}

    def act(self, action: str, asked: Any) -> dict[str, Any]:
        """Do what the page asks, and say what it should show next."""
        last = None
        if action == "open":
            if not self._is_unchanged():
                self._load()
            self._tab = secrets.token_hex(8)
        elif not isinstance(asked, Mapping) or self._tab is None or asked.get("tab") != self._tab:
            raise StaleError("This review was opened in another tab, so nothing was saved from this one.")
        elif asked.get("at") != self._at:
            raise StaleError("This page missed an answer from nludiv, so its last key was not saved.")
        elif action == "move":
            self._move(asked.get("to"))
        elif action == "decide" and self._at < len(self._now.items.states):
            last = self._decide(asked)
        elif action == "undo":
            last = self._undo()
        else:
            raise InputError(f"cannot {action} here")
        items, at = self._now.items, self._at
        return {
            **{"tab": self._tab, "name": files.shown(self.path.name), "kind": items.kind, "last": last},
            **{
                "at": at,
                "total": len(items.states),
                "progress": self.progress,
                "conclusion": items.conclusion(),
            },
            **({"state": items.states[at], **items.view(at)} if at < len(items.states) else {"item": None}),
        }

    def _unchecked_after(self, at: int) -> int:
        """The next item to check, or else the end. From the end, the search starts again."""
        states = self._now.items.states
        start = 0 if at == len(states) else at + 1
        return next((place for place in range(start, len(states)) if states[place] == TO_CHECK), len(states))

    def _move(self, to: object) -> None:
        if to == "unchecked":
            self._at = self._unchecked_after(self._at)
        else:
            self._at = min(max(self._at + (-1 if to == "previous" else 1), 0), len(self._now.items.states))

    def _decide(self, decision: Mapping[str, Any]) -> dict[str, str]:
        before, at = self._now, self._at
        items, changes = before.items.decided(at, decision)
        self._save(_Version(items, before.editor.edited(changes)))
        self._earlier.append((before, at))
        self._move("unchecked" if before.items.states[at] == TO_CHECK else "next")
        verb = "Chosen" if "choice" in decision else _VERBS[items.states[at]]
        return {"verb": f"{verb} and saved", "text": items.text(at)}

    def _undo(self) -> dict[str, str]:
        if not self._earlier:
            return {"verb": "Nothing to undo", "text": "PgUp goes back to any earlier item"}
        self._save(self._earlier[-1][0])
        self._at = self._earlier.pop()[1]
        return {"verb": "Undone", "text": self._now.items.text(self._at)}

    def _is_unchanged(self) -> bool:
        return self.path.exists() and files.read_bytes(self.path) == self._saved

    def _save(self, version: _Version) -> None:
        content = version.editor.content()
        with files.locked(self.path), files.replacing(self.path) as file:
            file.write(content)
            # Checked last, to leave the least time for another program to write before the replacement.
            if not self._is_unchanged():
                raise StaleError(
                    self._place,
                    " was changed by something else, so this was not saved. Going on reads it again.",
                )
        _flush(self.path.resolve().parent)
        self._saved, self._now = content, version


def _flush(folder: Path) -> None:
    """Make a renamed file outlast a power cut. Windows and some network drives cannot, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
