"""What went wrong with a test, in words that say what was expected and what came."""

import polars as pl


def _quoted(value: pl.Expr) -> pl.Expr:
    return ('"' + value + '"').fill_null("nothing")


def explanation(outcomes: pl.DataFrame) -> pl.Expr:
    """The column `explanation`, as in `expected play, got stop; genre: expected "jazz", got nothing`."""
    is_other_intent = pl.col("intent").is_not_null() & pl.col("intent").ne_missing(pl.col("predicted_intent"))
    intent = "expected " + pl.col("intent") + ", got " + pl.col("predicted_intent").fill_null("no intent")
    domain = "expected the domain " + pl.col("domain") + ", got " + pl.col("predicted_domain")
    slot = pl.element().struct
    each = slot["name"] + ": expected " + _quoted(slot["expected"]) + ", got " + _quoted(slot["predicted"])
    words = pl.concat_str(
        pl.when(is_other_intent).then(intent).when(pl.col("error").str.starts_with("domain ")).then(domain),
        pl.col("slot_errors").list.eval(each).list.join("; ").replace("", None),
        separator="; ",
        ignore_nulls=True,
    )
    if "predicted_calls" in outcomes:
        # With the right tools, the error of a call already says which argument differs, and how.
        has_right_tools = pl.col("predicted_calls").is_not_null() & ~is_other_intent
        words = (
            pl.when(has_right_tools)
            .then("error")
            .when(pl.col("predicted_calls").is_not_null())
            .then(intent)
            .otherwise(words)
        )
    return (
        pl.when(pl.col("error").is_not_null())
        .then(words.replace("", None).fill_null(pl.col("error")))
        .alias("explanation")
    )
