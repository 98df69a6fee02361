"""The options of masking, and one object that applies them and counts what it replaces."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, some_of
from nludiv.base.settings import setting

if TYPE_CHECKING:
    import polars as pl

# `--help` reads the settings here, so each method imports the modules that need polars.

_PANEL = "Personal data"

RAW = ("__raw_text__", "__raw_slots__")
"""The columns of a row's own text and slots, where `Masking.to_merge` has changed those."""


@dataclass(frozen=True)
class Masking:
    """Replaces identifiers with made-up ones. With `mask=False`, each method gives back what it got."""

    mask: bool = setting(
        True, "Keep email addresses, phone numbers and other identifiers as they are.", panel=_PANEL
    )
    mask_slots: Sequence[str] = setting(
        (),
        "Also mask the values of this slot, such as a contact's name.",
        typed=list[str],
        metavar="NAME",
        panel=_PANEL,
    )
    unmasked_columns: Sequence[str] = setting(
        (),
        "Do not mask this column of the log, such as the path of a recording.",
        typed=list[str],
        metavar="NAME",
        panel=_PANEL,
    )
    drop_columns: Sequence[str] = setting(
        (), "Leave this column of the log out of the tests.", typed=list[str], metavar="NAME", panel=_PANEL
    )
    counts: Counter[str] = field(default_factory=Counter, init=False, compare=False)
    """How many identifiers of each kind were replaced so far."""
    _slot_names: set[str] = field(default_factory=set, init=False, compare=False)
    _carried: list[str] = field(default_factory=list, init=False, compare=False)

    def __post_init__(self) -> None:
        for name in ("mask_slots", "unmasked_columns", "drop_columns"):
            given = getattr(self, name) or ()
            names = [given] if isinstance(given, str) or not isinstance(given, Collection) else given
            object.__setattr__(self, name, tuple(map(str, names)))
        for name in ("mask_slots", "unmasked_columns"):
            if getattr(self, name) and not self.mask:
                raise InputError(Option(name), " has no effect with ", Option("mask", False))

    def texts(self, texts: "pl.Series") -> "pl.Series":
        """A column of free text, each cell by itself."""
        from nludiv.masking import columns

        return columns.texts(texts, self.counts) if self.mask else texts

    def labels(self, labels: "pl.Series") -> "pl.Series":
        """A column of intents or the like. A label that is one name, such as a UUID, stays."""
        from nludiv.masking import columns

        return columns.texts(labels, self.counts, are_labels=True) if self.mask else labels

    def ids(self, ids: "pl.Series") -> "pl.Series":
        """A column by which rows are matched or grouped. Different ids get different pseudonyms."""
        from nludiv.masking import columns

        return columns.ids(ids, self.counts) if self.mask else ids

    def table(
        self, table: "pl.DataFrame", ids: Collection[str] = (), but: Collection[str] = ()
    ) -> "pl.DataFrame":
        """Every column of any table, of any type, except those in `but`. Each row has one mapping.

        `id`, `source_id`, `dialogue_id` and those in `ids` are ids.
        """
        from nludiv.masking import columns, rows

        if not self.mask:
            return table
        own = table.drop(but, strict=False)
        named = [name for name in own.columns if name in (*ids, *columns.ROW_IDS)]
        if own.width > len(named):
            table = table.with_columns(rows.masked(own.drop(named), self.mask_slots, self.counts))
        return table.with_columns(self.ids(own[name]) for name in named)

    def __call__(self, batch: "pl.DataFrame") -> "pl.DataFrame":
        """The `text`, `slots`, `domain` and `intent` of a table of utterances."""
        return self.to_merge(batch, with_raw=False)

    def to_merge(self, batch: "pl.DataFrame", with_raw: bool) -> "pl.DataFrame":
        """Mask a table of utterances. `with_raw` keeps what changed in the columns `RAW`, for `tests`."""
        import polars as pl

        from nludiv.masking import rows

        if not self.mask:
            return batch
        self.meet(batch)
        if (new := rows.utterances(batch, self.mask_slots, self.counts)) is not None:
            names = dict(zip(RAW, ("text", "slots"), strict=True)) if with_raw else {}
            # `gather` copies only the changed rows. A plain `when` would keep every row's slots in memory.
            changed = pl.when(new["is_changed"]).then(pl.int_range(pl.len()))
            raw = {name: pl.col(own).gather(changed) for name, own in names.items()}
            batch = batch.with_columns(new["text"], new["slots"], **raw)
        return batch.with_columns(self.labels(batch[name]) for name in ("domain", "intent") if name in batch)

    def meet(self, utterances: "pl.DataFrame") -> None:
        """Take note of the slots that a log has, for `summary`."""
        from nludiv.masking import slots

        if self.mask_slots:
            self._slot_names.update(slots.names_in(utterances))

    def tests(self, picked: "pl.DataFrame", others: "pl.DataFrame") -> tuple["pl.DataFrame", "pl.DataFrame"]:
        """The `text` and `slots` of some picks, and the columns that they carry over from the log.

        Each test is masked once more as a whole, from its raw row, so that all its parts have one mapping.
        """
        import polars as pl

        from nludiv.masking import rows

        own = picked.select("text", "slots")
        for name, raw in zip(own.columns, RAW, strict=True):
            if raw in others:
                own = own.with_columns(others[raw].zip_with(others[raw].is_not_null(), own[name]).alias(name))
        lessons = others.select(pl.selectors.by_name(rows.LESSONS, require_all=False))
        others = others.drop(*RAW, rows.LESSONS, strict=False)
        others = others.drop(self._named("drop_columns", others.columns))
        self._carried[:] = others.columns
        spared = self._named("unmasked_columns", others.columns)
        if not (self.mask and others.width):
            return picked.select("text", "slots"), others
        # What the text and the slots hold was counted as the log was read.
        counted = Counter[str]()
        own = own.with_columns(lessons)
        rows.utterances(own.hstack(others.drop(spared)), self.mask_slots, counted)
        self.counts.subtract(counted)
        whole = self.table(own.hstack(others), but=spared)
        return whole.select("text", "slots"), whole.select(others.columns)

    def _named(self, option: str, carried: list[str]) -> set[str]:
        """The carried columns that an option names."""
        named = set()
        for name in getattr(self, option):
            # A column with a name that nludiv uses has `source_` before it by now.
            spellings = (name.strip().lower(), f"source_{name.strip().lower()}")
            if not (found := {own for own in carried if own.lower() in spellings}):
                raise InputError(
                    Option(option), f": the tests carry no column {name!r}; they have {_listed(carried)}"
                )
            named |= found
        return named

    def summary(self) -> dict[str, Any]:
        """The counts by kind, and the carried columns.

        A slot that the log never had is refused here: it may be a typo for one whose values would leak.
        """
        # An argument of one of several tools has that tool's name before its own.
        met = {part for name in self._slot_names for part in (name.lower(), name.lower().rpartition(".")[2])}
        for name in self.mask_slots:
            if name.strip().lower() not in met:
                cause = f": the log has no slot {name!r}; it has {_listed(sorted(self._slot_names))}"
                raise InputError(Option("mask_slots"), cause)
        carried = {"carried_columns": self._carried} if self._carried else {}
        return {"masked": dict(sorted((+self.counts).items())) if self.mask else None} | carried


def _listed(names: Sequence[str]) -> str:
    return some_of([repr(name) for name in names], 12) if names else "none"
