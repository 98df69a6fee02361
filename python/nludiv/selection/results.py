"""The result of a selection."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from nludiv.encoders import Encoder
from nludiv.formats.sources import write_table
from nludiv.masking import Masking
from nludiv.report.result import Page, Result
from nludiv.selection import page, verdict
from nludiv.tables import guard
from nludiv.tables.files import PathLike
from nludiv.testsets import saving
from nludiv.testsets.writing import writers


@dataclass(frozen=True, repr=False)
class Selection(Result):
    """A test set, and how it came about."""

    tests: pl.DataFrame
    """`id`, `text`, `domain`, `intent`, `slots`, `frame`, `count`, `group`, `review`, and other columns."""
    groups: pl.DataFrame
    """`domain`, `intent`, `frame` (null for a tail), `rows`, `candidates`, `tests`, `kept` and `added`."""
    conflicts: pl.DataFrame
    """The overruled labellings: `id`, `text`, `domain`, `intent`, `slots` and `count`."""
    new_patterns: pl.DataFrame
    """With `keep`, the high-traffic patterns that no kept test covers."""
    bad_rows: pl.DataFrame
    """With `skip_bad`, the rows that could not be read."""
    summary: dict[str, Any]
    encoder: Encoder | None
    """The encoder, if any group needed vectors."""
    samples: list[page.Sample] = field(default_factory=list)
    """For the largest groups: the row in `groups`, some of the picks, and some other candidates."""
    read: dict[str, Any] = field(default_factory=dict)
    """The log's `files`, `worksheets`, `columns` by role and syntax of `slots`, and what was `left_out`."""
    _kept: guard.Kept = field(default_factory=guard.Kept)
    _log: str = ""
    """What the report calls the log."""

    def write(
        self, path: PathLike, *, format: str | None = None, skip_bad: bool = False, force: bool = False
    ) -> None:
        """Write the tests. Only with `force` do they replace a person's file that `keep` did not name."""
        write = writers(path, format, skip_bad, self.groups["intent"])
        with guard.claiming():
            saving.claim(path, self._kept, force)
            write_table(self.tests, path, write)

    @property
    def verdict(self) -> list[str]:
        """How the tests were chosen, in a few plain sentences."""
        return verdict.sentences(self.summary)

    @property
    def _shown(self) -> pl.DataFrame:
        """The tests as a page or a terminal shows them. Kept ones may have been stored unmasked."""
        has_kept = bool(self.summary.get("kept") or self.summary.get("rejected"))
        return Masking(has_kept and self.summary["masked"] is not None).table(self.tests)

    def _page(self) -> Page:
        context = page.context(self.groups, self.samples, self.encoder, self.summary["traffic"])
        shown = self._shown
        intents = (
            shown["intent"].drop_nulls().value_counts().sort("count", "intent", descending=[True, False])
        )
        return "selection.html", context | {
            "result": replace(self, tests=shown),
            "about": {"Log": self._log},
            "intents": intents.head(10).rows(),
        }
