"""A log's high-traffic patterns."""

from typing import Any

import polars as pl

from nludiv.base import runtime
from nludiv.base.settings import settings_of, taking
from nludiv.formats.sources import Source
from nludiv.masking import Masking
from nludiv.selection.options import Options
from nludiv.selection.pipeline import Pipeline
from nludiv.utterances.candidates import PATTERN, Pool


@taking(settings_of(Masking).values())
def extract_patterns(
    source: Source,
    *,
    top: int | None = Options.top,
    min_count: int = Options.min_count,
    threads: int | None = None,
    **options: Any,
) -> pl.DataFrame:
    """The `top` patterns that have at least `min_count` rows, the busiest first. `top=None` sets no limit.

    The columns are `domain`, `intent`, `frame`, `rows`, `candidates`, `share` of all traffic, and an
    `example`.

    >>> log = [{"text": "play [song : Help]", "count": 7}, {"text": "Play [song : Yesterday]!", "count": 3}]
    >>> extract_patterns(log).select("frame", "rows", "candidates").rows()
    [('play <song>', 10, 2)]
    """
    chosen = Options.of({**options, "top": 2**63 - 1 if top is None else top, "min_count": min_count})
    with runtime.using(threads):
        return pattern_table(Pipeline(chosen).read(source, keep_others=False), chosen)


def pattern_table(pool: Pool, options: Options) -> pl.DataFrame:
    """`extract_patterns` for a log that is read already."""
    traffic = max(1, pool.intents()["rows"].sum())
    return pool.patterns(options.top, options.min_count).select(
        *PATTERN, "rows", "candidates", share=pl.col("rows") / traffic, example="text"
    )
