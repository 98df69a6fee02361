"""How diverse a test set is: a mean over the pairs in each group, and then over the groups."""

from dataclasses import dataclass
from typing import Unpack

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.encoders import Encoder, Spec, load_encoder, vectors_of
from nludiv.formats.sources import Source, tests_of
from nludiv.measures.defaults import DIVERSITY_ENCODER
from nludiv.selection.options import Options
from nludiv.tables.options import Reading
from nludiv.utterances.candidates import PATTERN, with_identity
from nludiv.utterances.reading import UtteranceReader

TITLES = {
    "wed": "WED",
    "self_bleu_2": "SelfBLEU-2",
    "self_bleu_3": "SelfBLEU-3",
    "self_bleu_4": "SelfBLEU-4",
    "jaccard": "Jaccard",
}
MEASURES = list(TITLES)

_TEXTS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Diversity:
    """The five measures of Palumbo et al. 2020. Higher is more diverse."""

    wed: float
    self_bleu_2: float
    self_bleu_3: float
    self_bleu_4: float
    jaccard: float
    groups: pl.DataFrame
    """The same for each group with two or more tests."""


def measure(groups: list[list[str]], encoder: Encoder) -> pl.DataFrame:
    """The five measures for each group of two or more texts."""
    wed: list[float] = []
    batch: list[list[str]] = []
    waiting = 0
    for at, group in enumerate(groups, 1):
        batch.append(group)
        waiting += len(group)
        if waiting >= _TEXTS_AT_ONCE or at == len(groups):
            vectors = vectors_of(encoder, [text for texts in batch for text in texts])
            wed += _core.mean_cosine_distance(vectors, [len(texts) for texts in batch], runtime.job())
            batch, waiting = [], 0
    # Progress is counted in pairs, which BLEU and Jaccard each go through.
    with runtime.stage("Measuring", sum(len(texts) * (len(texts) - 1) for texts in groups)) as job:
        bleu, jaccard = _core.pairwise(groups, [2, 3, 4], job), _core.pairwise(groups, [], job)
    rows = [[first, *middle, *last] for first, middle, last in zip(wed, bleu, jaccard, strict=True)]
    return pl.DataFrame(rows, dict.fromkeys(MEASURES, pl.Float64), orient="row").fill_nan(None)


def diversity(
    tests: Source,
    *,
    encoder: Spec = DIVERSITY_ENCODER,
    pooling: str = Options.pooling,
    threads: int | None = None,
    **reading: Unpack[Reading],
) -> Diversity:
    """Measure a test set, given as a source or as a `Selection`.

    Its groups are those that `select` used. In a set from elsewhere, each pattern with two or more tests is a
    group, and so is the rest of each intent. The default encoder is the same for every set, so that WED can
    be compared between them, but it sees only spelling; a pretrained one sees meaning.

    >>> diversity([{"text": "play some [genre : jazz]"}, {"text": "play some [genre : rock]"}]).jaccard
    0.5
    """
    with runtime.using(threads):
        judge = load_encoder(encoder, pooling=pooling)
        table = UtteranceReader("log", reading).table(tests_of(tests))
        rows = with_identity(table.select("text", "domain", "intent", "slots"))
        is_pattern = pl.len().over("pattern_key") > 1
        if table.schema.get("group") == pl.String and table["group"].is_in(["pattern", "tail"]).all():
            is_pattern = pl.lit(table["group"] == "pattern").fill_null(is_pattern)
        groups = (
            rows.with_columns(frame=pl.when(is_pattern).then("frame"))
            .drop_nulls("key")
            .sort("key", "text")
            .group_by(PATTERN)
            .agg("text", tests=pl.len().cast(pl.Int64))
            .filter(pl.col("tests") > 1)
            .sort("tests", *PATTERN, descending=[True, False, False, False])
        )
        if groups.is_empty():
            raise InputError("diversity is a mean over pairs, but no pattern or intent has two tests")
        measured = measure(groups["text"].to_list(), judge)
    means = measured.mean().fill_null(float("nan")).row(0, named=True)
    return Diversity(**means, groups=groups.drop("text").hstack(measured))
