"""Describing each topic by its terms and examples."""

import polars as pl

from nludiv import _core
from nludiv.base import runtime

_TERMS, _EXAMPLES = 6, 3
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""The scripts that put no spaces between words. nludiv's tokens in them are mostly single characters."""
_ENDING = r"^\p{Hiragana}{1,2}$"
"""In Japanese, a particle or a piece of a verb's ending, which names no topic."""


def described(sample: pl.DataFrame) -> pl.DataFrame:
    """Each topic's most typical texts, and the words that are common in it and rare outside it.

    The sample has each `text` with its `topic`, and its `closeness` to that topic's centre.
    """
    counts = (
        sample.select("topic", size=pl.len().over("topic"), word=_words(sample["text"]).list.unique())
        .explode("word")
        .filter(pl.col("word").str.contains(r"\w"), ~pl.col("word").str.contains(_ENDING))
        .group_by("topic", "size", "word")
        .len()
    )
    inside, anywhere = pl.col("len") / pl.col("size"), pl.col("len").sum().over("word") / sample.height
    # A word of one character is often only a particle, so it has to stand out more.
    weight = pl.when(pl.col("word").str.contains(f"^{_UNSPACED}$")).then(1 / 3).otherwise(1)
    # The rarity keeps out words such as "the", which one topic may use somewhat more than the others do.
    rarity = -anywhere.log()
    terms = (
        counts.with_columns(score=weight * inside * (inside / anywhere).log() * rarity)
        .sort("score", "len", "word", descending=[True, True, False])
        .group_by("topic")
        .agg(terms=pl.col("word").head(_TERMS))
    )
    typical = sample.sort("closeness", "text", descending=[True, False]).group_by("topic")
    examples = typical.agg(examples=pl.col("text").head(_EXAMPLES))
    return examples.join(terms, on="topic", how="left").select(
        "topic", pl.col("terms").fill_null([]), "examples"
    )


def _words(texts: pl.Series) -> pl.Series:
    """The words of each text: its tokens, and in a script without spaces those that a dictionary finds."""
    spaced = texts.str.replace_all(f"{_UNSPACED}+", " ").to_frame("text")
    tokens = _core.tokenise(spaced, runtime.job())["tokens"].str.split(" ")
    runs = texts.str.extract_all(f"{_UNSPACED}+").list.join(" ")
    found = pl.Series(_core.dictionary_words(runs.to_list()), dtype=pl.List(pl.String))
    return tokens.list.concat(found)
