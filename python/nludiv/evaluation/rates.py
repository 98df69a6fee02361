"""The error rates of a table of outcomes."""

import polars as pl

RATES = ("intent_accuracy", "ser", "semer", "irer")


def counts(with_slots: bool, prefix: str = "") -> dict[str, pl.Expr]:
    """What each test adds to the rates. The `prefix` "baseline_" gives the baseline's errors."""
    return {
        "tests": pl.repeat(1, pl.len(), dtype=pl.UInt32),
        "intents": pl.col("intent").is_not_null().cast(pl.UInt32),
        "slots": pl.col("slots").list.len() * (1 if with_slots else 0),
        "wrong_intents": pl.col(f"{prefix}wrong_intent").cast(pl.UInt32),
        "wrong_slots": pl.col(f"{prefix}slot_errors").list.len(),
        "failures": pl.col(f"{prefix}error").is_not_null().cast(pl.UInt32),
    }


def fractions(
    tests: pl.Expr,
    intents: pl.Expr,
    slots: pl.Expr,
    wrong_intents: pl.Expr,
    wrong_slots: pl.Expr,
    failures: pl.Expr,
) -> dict[str, tuple[pl.Expr, pl.Expr]]:
    """Each rate as errors over trials, from the `counts`. Intent accuracy is 1 less its fraction."""
    return {
        "intent_accuracy": (wrong_intents, intents),
        "ser": (wrong_slots, slots),
        "semer": (wrong_intents + wrong_slots, intents + slots),
        "irer": (failures, tests),
    }


def rates(with_slots: bool, prefix: str = "") -> list[pl.Expr]:
    """Counts are summed by each row's `weight` and then divided. A rate with nothing to divide by is null."""
    each = counts(with_slots, prefix)
    sums = {name: (count * pl.col("weight")).sum() for name, count in each.items()}
    found = {
        "failures": pl.when(pl.len() > 0).then((each["failures"] * pl.col("is_first")).sum().cast(pl.Int64))
    }
    for name, (errors, trials) in fractions(**sums).items():
        found[name] = pl.when(trials > 0).then(
            1 - errors / trials if name == "intent_accuracy" else errors / trials
        )
    return [rate.alias(prefix + name) for name, rate in found.items()]
