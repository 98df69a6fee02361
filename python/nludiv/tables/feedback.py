"""Thumbs and ratings, as logs write them."""

import polars as pl

from nludiv.tables import cells

_GOOD = r"^(thumbs?[ _-]?)?up$|^up[ _-]?vote|^(true|yes|liked?|positive|good|helpful|satisfied)$|👍"
_BAD = (
    r"^(thumbs?[ _-]?)?down$|^down[ _-]?vote|👎"
    r"|^(false|no|disliked?|negative|bad|(un|not[ _-]?)(helpful|satisfied)|dissatisfied)$"
)


def parse(column: pl.Series) -> dict[str, pl.Series]:
    """Words, thumbs and "4/5" as `feedback`, and other numbers as a `_rating` of a scale not yet known."""
    text = cells.trimmed(column).str.normalize("NFKC").str.to_lowercase()
    said = pl.when(text.str.contains(_GOOD)).then(True).when(text.str.contains(_BAD)).then(False)
    ratings = cells.numbers(text.str.replace(r"\s*(/\s*\d+|stars?)$", ""))
    ratings = ratings.set(~ratings.is_finite().fill_null(False), None)
    top = text.str.extract(r"/\s*(\d+)$").cast(pl.Float64)
    has_scale = ((top > 1) & (ratings <= top)).fill_null(False)
    return {
        "feedback": pl.select(
            said.when(has_scale).then(is_good(pl.lit((ratings - 1) / (top - 1))))
        ).to_series(),
        "_rating": ratings.set(has_scale, None),
    }


def is_feedback(column: pl.Series) -> bool:
    """Whether a column has thumbs or ratings, and not only comments or lists."""
    filled = column.drop_nulls().head(1000)
    return not column.dtype.is_nested() and any(found.count() for found in parse(filled).values())


def is_good(share: pl.Expr) -> pl.Expr:
    """A rating is good in the top third of its scale, and bad in the bottom third."""
    return pl.when(share >= 2 / 3).then(True).when(share <= 1 / 3).then(False)
