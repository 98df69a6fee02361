"""Each kernel beside its peers: `kernels.py [maxsum psa kmeans pairs encoding] [--seed N] [--other]`."""

import argparse
import math
from collections.abc import Callable

import common

common.unleash_numpy()

import inputs
import nludiv
import numpy as np
from common import best_of, duration, heading, row

Named = dict[str, np.ndarray]


def report(work: str, ours: float, peer: str, theirs: float, note: str = "") -> None:
    row(work, duration(ours), peer, duration(theirs), f"{theirs / ours:,.1f}×", note)


def share(vectors: np.ndarray) -> int:
    return math.ceil(len(vectors) / 100)


def by_max_div(x: np.ndarray) -> object:
    """Its greedy start alone, which is MaxSum's rule. It works out each distance when it needs it."""
    from max_div.metrics import DistanceMetric, DiversityMetric
    from max_div.problem import MaxDivProblem
    from max_div.solver import DistanceStorage, InitializationStrategy, MaxDivSolverBuilder, Verbosity

    problem = MaxDivProblem.new(x, share(x), DistanceMetric.cosine(), DiversityMetric.MEAN_PAIRWISE_DISTANCE)
    builder = MaxDivSolverBuilder(problem).set_initialization_strategy(
        InitializationStrategy.farthest_point()
    )
    return builder.with_distance_storage(DistanceStorage.LAZY).build().solve(verbosity=Verbosity.SILENT)


def bench_maxsum(matrices: Named) -> None:
    from pyversity import diversify

    noise = np.random.default_rng(1).standard_normal((40_000, 300), np.float32)
    for name, x in {**matrices, "40,000 × 300 of noise": noise}.items():
        theirs = best_of(lambda x=x: diversify(x, np.zeros(len(x)), share(x), strategy="msd", diversity=1.0))
        euclidean = best_of(lambda x=x: nludiv.maxsum(x, share(x), metric="euclidean"), 0.5)
        ours = best_of(lambda x=x: nludiv.maxsum(x, share(x)))
        report(f"MaxSum, {name}", ours, "pyversity", theirs, f"Euclidean: {duration(euclidean)}")
        report(f"MaxSum, {name}", ours, "max-div", best_of(lambda x=x: by_max_div(x)))


def bench_psa(matrices: Named) -> None:
    from diversipy import psa_select

    for name, x in matrices.items():
        theirs = best_of(lambda x=x: psa_select(x, share(x)))
        report(f"PSA, {name}", best_of(lambda x=x: nludiv.psa(x, share(x))), "diversipy", theirs)


def bench_kmeans(matrices: Named) -> None:
    import faiss
    from sklearn.cluster import KMeans
    from superkmeans import SuperKMeans

    def nearest_members(x: np.ndarray, centroids: np.ndarray, labels: np.ndarray) -> np.ndarray:
        offsets = x - centroids[labels]
        order = np.argsort(np.einsum("ij,ij->i", offsets, offsets))
        return order[np.unique(labels[order], return_index=True)[1]]

    def by_sklearn(x: np.ndarray) -> np.ndarray:
        fitted = KMeans(share(x), random_state=0).fit(x)
        return nearest_members(x, fitted.cluster_centers_, fitted.labels_)

    def by_faiss(x: np.ndarray, kind: type = faiss.Kmeans) -> np.ndarray:
        fitted = kind(x.shape[1], share(x))
        fitted.train(x)
        return nearest_members(x, fitted.centroids, fitted.assign(x)[1])

    def by_superkmeans(x: np.ndarray) -> np.ndarray:
        fitted = SuperKMeans(share(x), x.shape[1])
        centroids = fitted.train(x)
        return nearest_members(x, centroids, fitted.assign(x, centroids))

    def measure(pick: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> tuple[float, float]:
        picks = []
        seconds = best_of(lambda: picks.append(pick(x)))
        return seconds, float(faiss.knn(x, x[picks[0]], 1)[0].sum())

    for name, x in matrices.items():
        if len(x) < 100_000:
            peers = {"scikit-learn": by_sklearn, "faiss": by_faiss, "superkmeans": by_superkmeans}
            peers["faiss.SuperKmeans"] = lambda x: by_faiss(x, faiss.SuperKmeans)
            costs = {peer: measure(pick, x) for peer, pick in peers.items()}
            ours, spread = measure(lambda x: nludiv.kmeans(x, share(x)), x)
            for peer, (theirs, other) in costs.items():
                report(f"KMeans, {name}", ours, peer, theirs, f"summed distance {spread / other - 1:+.1%}")


def bench_pairs(texts: list[str]) -> None:
    import bleuscore
    from sklearn.feature_extraction.text import CountVectorizer

    pairs, sampled = len(texts) * (len(texts) - 1), [(a, b) for a in texts[:25] for b in texts[25:2025]]

    def by_bleuscore() -> None:
        for a, b in sampled:
            bleuscore.compute(predictions=[a], references=[[b]], max_order=4, smooth=True)

    def by_scipy() -> float:
        sets = CountVectorizer(binary=True, analyzer=str.split, dtype=np.float32).fit_transform(texts)
        shared = (sets @ sets.T).toarray()
        sizes = shared.diagonal()
        return 1 - ((shared / (sizes[:, None] + sizes - shared)).sum() - len(texts)) / pairs

    for name, ours, peer, theirs in (
        (
            "SelfBLEU-4",
            best_of(lambda: nludiv.self_bleu(texts)),
            "bleuscore",
            best_of(by_bleuscore) * pairs / len(sampled),
        ),
        ("Jaccard", best_of(lambda: nludiv.jaccard(texts)), "SciPy", best_of(by_scipy)),
    ):
        report(
            f"{name}, {len(texts):,} texts",
            ours,
            peer,
            theirs,
            f"{pairs / ours:.2g} and {pairs / theirs:.2g} pairs/s",
        )


def bench_encoding(lists: dict[str, list[str]]) -> None:
    import fasttext

    peer, encoder = fasttext.load_model(str(inputs.model())), nludiv.load_encoder(inputs.model())
    for name, texts in lists.items():
        sampled = texts[:: len(texts) // 50_000]
        theirs = best_of(lambda sampled=sampled: [peer.get_sentence_vector(text) for text in sampled])
        theirs, ours = theirs * len(texts) / len(sampled), best_of(lambda texts=texts: encoder.encode(texts))
        report(f"Encoding, {name}", ours, "fastText", theirs, f"{len(texts) / ours:,.0f} utterances/s")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=["maxsum", "psa", "kmeans", "pairs", "encoding"])
    parser.add_argument("--seed", type=int, default=0, help="the seed of the synthetic log")
    parser.add_argument("--other", action="store_true", help="use TOPv2's texts and MiniLM's vectors instead")
    options = parser.parse_args(arguments)
    log, encoder = inputs.traffic(seed=options.seed), nludiv.load_encoder(inputs.model())
    patterns = inputs.pattern_texts(log, [200_000, 45_000, 3_400, 5_000])
    if options.other:
        real = nludiv.read_utterances(inputs.TOPV2).unique("text", maintain_order=True)
        weather = real.filter(intent="GET_WEATHER")["text"].to_list()

        def encode(path: object) -> None:
            np.save(path, nludiv.load_encoder(inputs.MINILM).encode(patterns[1]))

        matrices = {
            "TOPv2's weather requests, ": encoder.encode(weather),
            "MiniLM, ": np.load(inputs.cached(f"minilm-{options.seed}.npy", encode)),
        }
        texts, lists = weather[:4000], {"TOPv2": real["text"].to_list()}
        named = {f"{name}{len(x):,} × {x.shape[1]}": x for name, x in matrices.items()}
    else:
        named = {f"{len(texts):,} × 300": encoder.encode(texts) for texts in patterns[:3]}
        million = nludiv.read_utterances(inputs.pl.read_parquet(log, n_rows=1_000_000))["text"].to_list()
        texts, lists = patterns[3][:4000], {"1M rows of the log": million, "its largest pattern": patterns[0]}
    heading(
        f"Kernels, {'other data' if options.other else f'seed {options.seed}'}",
        ["Work", "nludiv", "Peer", "Time", "Ratio", "Note"],
    )
    benches = {
        "maxsum": bench_maxsum,
        "psa": bench_psa,
        "kmeans": bench_kmeans,
        "pairs": bench_pairs,
        "encoding": bench_encoding,
    }
    for name in options.only:
        benches[name]({"pairs": texts, "encoding": lists}.get(name, named))


if __name__ == "__main__":
    main()
