"""Messages that a log has more than once: in streamed pieces, edited, or generated again."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from nludiv.formats.messages import ASSISTANT, USER
from nludiv.tables import cells

COLUMNS = ("_message", "_parent", "_sequence", "_piece")
"""The columns that `marks` returns, and `_piece`: a message's text before its spaces are trimmed."""


def marks(given: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    """Each row's `_message`, its `_parent`, and its `_sequence` where the ids are numbers."""
    names = {"message_id": "_message", "parent_id": "_parent"}
    found = {name: cells.trimmed(given[role]) for role, name in names.items() if role in given}
    for role in ("message_id", "id"):
        if role in given and "turn" not in given:
            numbers = cells.as_text(given[role]).cast(pl.Int64, strict=False)
            found |= {} if numbers.has_nulls() else {"_sequence": numbers}
    return found


def descends(rows: pl.DataFrame, key: str) -> bool:
    """Whether the newest message comes first: within dialogues, at least 90% of id changes are decreases."""
    # Only the first rows are checked.
    rows, step = rows.head(10_000), pl.col("_sequence").diff().over(key)
    is_back = step < 0
    if "time" in rows:
        is_back &= (pl.col("time").to_physical().diff().over(key) <= 0).fill_null(True)
    return bool(rows.select(is_back.filter(step != 0).mean() >= 0.9).item())


def latest(rows: pl.DataFrame, is_apart: pl.Expr, left_out: Counter[str]) -> pl.DataFrame:
    """Ordered rows with one text for each message. `is_apart` marks the first row of each dialogue."""
    kind = pl.col("_kind") if "_kind" in rows else pl.lit(None, pl.UInt8)
    if "_message" in rows:
        same = pl.struct(is_apart.cum_sum(), "_message", kind.alias("kind"))
        rows = rows.with_columns(
            _same=pl.when(pl.col("_message").is_not_null() & same.is_duplicated()).then(same.hash())
        )
        if rows["_same"].count():
            rows, replaced = _last_messages(rows, kind) if "_piece" in rows else _last_turns(rows)
            left_out["earlier versions of a message"] += replaced
        rows = rows.drop("_same")
    if "_parent" in rows and "_kind" in rows:
        # Two replies to the same message are two tries, and the user saw the later one last.
        is_reply = (kind == ASSISTANT) & pl.col("system").is_not_null() & pl.col("_parent").is_not_null()
        tries = pl.struct((is_apart | (kind == USER)).cum_sum(), "_parent", is_reply.alias("is_reply"))
        is_replaced = rows.select(is_reply & ~tries.is_last_distinct()).to_series().fill_null(False)
        left_out["replies that were generated again"] += int(is_replaced.sum())
        rows = rows.with_columns(rows["system"].set(is_replaced, None))
    return rows


def _last_messages(rows: pl.DataFrame, kind: pl.Expr) -> tuple[pl.DataFrame, int]:
    """Merge the rows with the same message id (`_same`), and count the versions that were replaced.

    The first such row gets the text of the last version. Streamed pieces of that version are joined.
    """
    same, is_repeated = pl.col("_same"), pl.col("_same").is_not_null()
    piece = pl.col("_piece")
    before = piece.shift().forward_fill().over(same)
    opening = piece.first(ignore_nulls=True).over(same)
    first_word = piece.str.extract(r"^\s*(\S+\s)")
    # A piece is a new version, and does not continue a stream, if it repeats the start of the text or begins
    # a sentence with no space before it. Only the assistant's messages are streamed.
    starts_again = (
        (kind != ASSISTANT)
        | (piece.str.starts_with(before) & piece.str.starts_with(opening) & (before.str.len_chars() > 1))
        | before.str.starts_with(first_word)
        | (before.str.contains(r"[.!?…]$") & piece.str.contains(r"^\p{Lu}\S*\s"))
    ).fill_null(False) & piece.is_not_null()
    rows = rows.with_columns(_again=starts_again).with_columns(_version=pl.col("_again").cum_sum().over(same))
    is_last = pl.col("_version") == pl.col("_version").max()
    whole = piece.filter(is_last).str.join("").str.strip_chars().replace("", None).over(same)
    replaced = rows.select((pl.col("_again") & is_repeated & ~same.is_first_distinct()).sum()).item()
    texts = {
        name: pl.when(is_repeated).then(pl.when(same.is_first_distinct(), is_own).then(whole)).otherwise(name)
        for name, is_own in (("user", kind == USER), ("system", kind != USER))
    }
    rows = rows.with_columns(**texts).drop("_again", "_version")
    rows = rows.filter(~is_repeated | same.is_first_distinct() | (kind != USER))
    return rows, replaced


def _last_turns(rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Of the turns with the same message id, keep the last in the first one's place. Count the others."""
    same, is_repeated = pl.col("_same"), pl.col("_same").is_not_null()
    places = rows.select("_same", at=pl.int_range(pl.len())).filter(~is_repeated | same.is_first_distinct())
    lasts = rows.select("_same", last=pl.int_range(pl.len())).drop_nulls().unique("_same", keep="last")
    places = places.join(lasts, "_same", "left", maintain_order="left")
    replaced = rows.height - places.height
    rows = rows[places["last"].fill_null(places["at"])].with_columns(rows["_start"].gather(places["at"]))
    return rows, replaced
