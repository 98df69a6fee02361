"""Finding a spreadsheet's rows of totals, which are not requests."""

import polars as pl

_NAME = (
    r"(?i)^(((grand|sub) ?-?)?totals?|all|sum|summe|gesamt(ergebnis)?|total général|合计|总计|合計|総計)"
    r"( \(.*\))?:?$"
)


def is_named(names: pl.Series) -> pl.Series:
    """Whether each cell is a name for a row of totals."""
    return names.str.contains(_NAME).fill_null(False)


def is_unlabelled(utterances: pl.DataFrame) -> pl.Series:
    """Whether each row lacks an intent, and so may be a total. All are false unless some count is above 1."""
    if not utterances.height or utterances["count"].max() in (0, 1):
        return pl.repeat(False, utterances.height, eager=True)
    intents = utterances["intent"]
    return intents.is_null() | intents.is_in(["-", "–", "—"]) | is_named(intents)


class Totals:
    """Finds the rows of totals in one file or worksheet, and keeps a running sum from batch to batch."""

    def __init__(self) -> None:
        self._all = self._at_last_total = self._unlabelled = 0

    def rows(self, utterances: pl.DataFrame, edges: tuple[bool, bool] = (False, False)) -> list[int]:
        """The positions of the rows of totals.

        Such a row has no intent, its text is empty or a word such as "Total", and its count is the sum of the
        rows above it, of those since the last total, or of all rows.

        `edges` says whether this batch starts the log, and whether it ends it. A first or last row such as
        `Average` is returned too, if it is the only kind of row without an intent.
        """
        lacks_intent, counts = is_unlabelled(utterances), utterances["count"]
        found: list[int] = []
        if not lacks_intent.any():
            self._all += int(counts.sum())
            return found
        is_suspect = lacks_intent & (counts > 1) & (is_named(utterances["text"]) | (utterances["text"] == ""))
        above = counts.set(is_suspect, 0).cum_sum() + self._all
        self._all = above[-1]
        for row in is_suspect.arg_true():
            if counts[row] in (above[row], above[row] - self._at_last_total, self._all):
                found.append(row)
                self._at_last_total = above[row]
        if edges[1] and found and 0 < above[found[-1]] == counts[found[-1]]:
            # This total shows that all rows above it are requests. Any below it with no count are a footer.
            below = range(found[-1] + 1, utterances.height)
            if (lacks_intent & (counts <= 1))[below.start :].all():
                return [*found, *below]
        return sorted({*found, *self._at_edges(utterances, is_suspect, edges)})

    def _at_edges(
        self, utterances: pl.DataFrame, is_suspect: pl.Series, edges: tuple[bool, bool]
    ) -> list[int]:
        """Rows such as a title or a footer, which are found by their position and not by their count."""
        rest = (~is_suspect).arg_true()
        ends = [at for at, is_edge in zip((0, -1), edges, strict=True) if is_edge and len(rest)]
        outer = {rest[at] for at in ends if utterances["intent"][rest[at]] is None}
        self._unlabelled += utterances["intent"].gather(rest).null_count() - len(outer)
        if ends and not self._unlabelled and len(rest) - len(outer) > 1:
            return [*is_suspect.arg_true(), *outer]
        # A table of the commonest requests may have the total of all of them.
        is_larger = is_suspect & (utterances["count"] > self._all)
        return [at % utterances.height for at in ends if len(rest) > 2 and is_larger[at]]
