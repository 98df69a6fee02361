"""The benchmarks' inputs, made once and kept in the work folder."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import nludiv
import numpy as np
import polars as pl
from common import SHARED, UTTERANCES, WORK
from nludiv.base.runtime import job
from nludiv.encoders.fasttext import header, matrix_header
from nludiv.masking import Masking
from nludiv.utterances.candidates import Pool
from nludiv.utterances.reading import UtteranceReader

TOPV2 = UTTERANCES / "topv2"
MINILM = "hf:Xenova/all-MiniLM-L6-v2"


def cached(name: str, make: Callable[[Path], object]) -> Path:
    path = WORK / name
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"draft-{name}")
        make(draft)
        draft.rename(path)
    return path


def traffic(rows: int = 5_000_000, seed: int = 0, suffix: str = "parquet") -> Path:
    """A synthetic log of 400 patterns, with real carrier phrases and slot values."""
    tool = [sys.executable, str(SHARED / "tools" / "make_traffic.py"), f"--rows={rows}", f"--seed={seed}"]
    return cached(
        f"traffic-{rows}-{seed}.{suffix}",
        lambda path: subprocess.run([*tool, path], check=True, stdout=subprocess.DEVNULL),
    )


def model() -> Path:
    """300 dimensions, trained on TOPv2 and 300,000 rows of the traffic."""

    def train(path: Path) -> None:
        import fasttext

        texts = pl.concat(
            nludiv.read_utterances(source)["text"]
            for source in (TOPV2, pl.read_parquet(traffic(), n_rows=300_000))
        )
        corpus = WORK / "corpus.txt"
        corpus.write_text("\n".join(texts.str.to_lowercase().shuffle(0)), "utf-8")
        fasttext.train_unsupervised(
            str(corpus), dim=300, bucket=200_000, epoch=3, thread=2, verbose=0
        ).save_model(str(path))

    return cached("model.bin", train)


def huge_model() -> Path:
    """Random numbers in the shape of fastText's pretrained models: 2M words and 2M buckets, 7 GB."""

    def write(path: Path) -> None:
        size, dim = 2_000_000, 300
        real = sorted({word for text in nludiv.read_utterances(TOPV2)["text"] for word in text.split()})
        words = real + [f"word{at}" for at in range(size - len(real))]
        block = np.random.default_rng(0).standard_normal((100_000, dim), np.float32).tobytes()
        with path.open("wb") as file:
            file.write(header(dim, [(word, 1) for word in words], size, (5, 5)))
            file.writelines([*[block] * 40, matrix_header(size, dim), *[block] * 20])

    return cached("huge.bin", write)


def pattern_texts(log: Path, sizes: list[int]) -> list[list[str]]:
    """The candidates of the patterns that are nearest to some sizes."""
    pool = Pool.read(log, UtteranceReader(), Masking(mask=False))
    patterns = pool.patterns(400, 10)
    keys = [patterns["pattern_key"][(patterns["candidates"] - size).abs().arg_min()] for size in sizes]
    return [
        pool.candidates.texts(pool.candidates.members([key], job())[0], job())["text"].to_list()
        for key in keys
    ]


def one_pattern(rows: int = 2_000_000) -> Path:
    """A log whose rows are all different and all of one pattern."""

    def write(path: Path) -> None:
        rng = np.random.default_rng(0)
        values = [
            pl.Series((SHARED / "data" / "slot-values" / f"{kind}.txt").read_text("utf-8").splitlines())
            for kind in ("albums", "artists")
        ]
        album, artist = (
            v.str.replace_all(r"[\[\]:]", "").gather(rng.integers(len(v), size=rows)) for v in values
        )
        pl.DataFrame(
            {"annotated": "play [album : " + album + "] by [artist : " + artist + "]"}
        ).write_parquet(path)

    return cached(f"one-pattern-{rows}.parquet", write)
