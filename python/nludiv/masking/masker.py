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


@dataclass(frozen=True)
class Masking:
    """Replaces identifiers with made-up ones. With `mask=False`, each method gives back what it got."""

    mask: bool = setting(
        True, "Replace email addresses, phone numbers and other identifiers with made-up ones.", panel=_PANEL
    )
    mask_slots: Sequence[str] = setting(
        (),
        "Replace this slot's values too: names and addresses are not found by their shape.",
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
        for name in ("mask_slots", "drop_columns"):
            given = getattr(self, name) or ()
            names = [given] if isinstance(given, str) or not isinstance(given, Collection) else given
            object.__setattr__(self, name, tuple(map(str, names)))
        if self.mask_slots and not self.mask:
            raise InputError(Option("mask_slots"), " has no effect with ", Option("mask", False))

    @property
    def needs_others(self) -> bool:
        """A named slot's values are taken out of its row's other columns, while they are still known."""
        return bool(self.mask_slots)

    def texts(self, texts: "pl.Series") -> "pl.Series":
        """A column of free text."""
        from nludiv.masking import columns

        return columns.texts(texts, self.counts) if self.mask else texts

    def labels(self, labels: "pl.Series") -> "pl.Series":
        """A column of intents or the like. A label that is one name, such as a UUID, stays."""
        from nludiv.masking import columns

        return columns.texts(labels, self.counts, are_labels=True) if self.mask else labels

    def ids(self, ids: "pl.Series") -> "pl.Series":
        """A column by which rows are matched or grouped. Ids stay equal or apart, as they were."""
        from nludiv.masking import columns

        return columns.ids(ids, self.counts) if self.mask else ids

    def table(
        self, table: "pl.DataFrame", ids: Collection[str] = (), but: Collection[str] = ()
    ) -> "pl.DataFrame":
        """Every column of any table, of any type, except those in `but`.

        `text` and `slots` are masked together. `id`, `source_id`, `dialogue_id` and those in `ids` are ids.
        """
        from nludiv.masking import columns

        if not self.mask:
            return table
        own = [name for name in ("text", "slots", "domain", "intent") if name in table.columns]
        if "slots" in own and "text" in own and not {*own} & {*but} and columns.holds_slots(table["slots"]):
            table, but = self(table), [*but, *own]
        return table.with_columns(
            self.ids(cells)
            if cells.name in (*ids, *columns.ROW_IDS)
            else columns.any_column(cells, self.counts)
            for cells in table
            if cells.name not in but
        )

    def __call__(self, batch: "pl.DataFrame") -> "pl.DataFrame":
        """The `text`, `slots`, `domain` and `intent` of a table of utterances."""
        from nludiv.masking import slots

        if not self.mask:
            return batch
        if self.mask_slots:
            self._slot_names.update(slots.names_in(batch))
        batch = slots.masked(batch, slots.stand_ins(self._slot_names, self.mask_slots), self.counts)
        return batch.with_columns(self.labels(batch[name]) for name in ("domain", "intent") if name in batch)

    def others(self, table: "pl.DataFrame") -> "pl.DataFrame":
        """The columns that tests carry over from the log, without `drop_columns`."""
        dropped = []
        for name in self.drop_columns:
            # A column with a name that nludiv uses has `source_` before it by now.
            spellings = (name.strip().lower(), f"source_{name.strip().lower()}")
            if not (found := [own for own in table.columns if own.lower() in spellings]):
                cause = f": the tests carry no column {name!r}; they have {_listed(table.columns)}"
                raise InputError(Option("drop_columns"), cause)
            dropped += found
        self._carried[:] = [name for name in table.columns if name not in dropped]
        return self.table(table.drop({*dropped}))

    def summary(self) -> dict[str, Any]:
        """The counts by kind, and the carried columns.

        A slot that the log never had is refused here: it may be a typo for one whose values would leak.
        """
        met = {name.lower() for name in self._slot_names}
        for name in self.mask_slots:
            if name.strip().lower() not in met:
                cause = f": the log has no slot {name!r}; it has {_listed(sorted(self._slot_names))}"
                raise InputError(Option("mask_slots"), cause)
        carried = {"carried_columns": self._carried} if self._carried else {}
        return {"masked": dict(sorted((+self.counts).items())) if self.mask else None} | carried


def _listed(names: Sequence[str]) -> str:
    return some_of([repr(name) for name in names]) if names else "none"
