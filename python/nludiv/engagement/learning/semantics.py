"""The semantic features: a vector for each text, from LDA, word vectors, doc2vec or a sentence encoder."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from nludiv.base.errors import require
from nludiv.engagement.learning import Arrays, words

Vectors = NDArray[np.floating[Any]]
Embed = Callable[[list[str]], Vectors]
TRAINED_HERE = "fasttext"
_WORDS, _TOPICS, _DIMENSIONS, _NOISE_WORDS, _NEGATIVES, _STEPS = 20_000, 50, 64, 128, 5, 25


def _counts(texts: list[str], vocabulary: list[str]) -> sparse.csr_array:
    rows, columns = words.numbered(words.tokenised(texts), vocabulary)
    places = rows[columns >= 0], columns[columns >= 0]
    return sparse.csr_array((np.ones(len(places[0])), places), (len(texts), len(vocabulary)))


def _dots(counts: sparse.csr_array, of_texts: Vectors, of_words: Vectors) -> Vectors:
    """For each entry of `counts`, the product of its text's vector and its word's."""
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    return np.asarray(np.einsum("ij,ij->i", of_texts[rows], of_words[counts.indices]))


def _weighted(counts: sparse.csr_array, weights: Vectors) -> sparse.csr_array:
    return sparse.csr_array((counts.data * weights, counts.indices, counts.indptr), counts.shape)


def fit_topics(texts: list[str], seed: int) -> Arrays:
    """Latent Dirichlet allocation."""
    from sklearn.decomposition import LatentDirichletAllocation

    vocabulary = words.commonest(words.tokenised(texts), _WORDS)
    model = LatentDirichletAllocation(_TOPICS, max_iter=6, random_state=seed).fit(_counts(texts, vocabulary))
    return {"words": words.pack(vocabulary), "topics": model.exp_dirichlet_component_.T.copy()}


def topics(arrays: Arrays, texts: list[str]) -> Vectors:
    """The square root of each topic's share in each text, by the variational updates of Blei et al. 2003."""
    counts, of_words = _counts(texts, words.unpack(arrays["words"])), arrays["topics"]
    shares = np.ones((len(texts), of_words.shape[1]))
    for _ in range(_STEPS):
        weights = np.exp(special.psi(shares) - special.psi(shares.sum(axis=1, keepdims=True)))
        expected = _weighted(counts, 1 / (_dots(counts, weights, of_words) + 1e-100)) @ of_words
        shares = weights * expected + 1 / of_words.shape[1]
    return np.asarray(np.sqrt(shares / shares.sum(axis=1, keepdims=True)))


def fit_doc2vec(texts: list[str], seed: int) -> Arrays:
    """Paragraph vectors as a distributed bag of words (Le and Mikolov 2014), trained by gensim."""
    doc2vec = require("gensim.models.doc2vec", "research")
    documents = [
        doc2vec.TaggedDocument(tokens or ["-"], [at])
        for at, tokens in enumerate(words.tokenised(texts).to_list())
    ]
    model = doc2vec.Doc2Vec(
        documents,
        dm=0,
        vector_size=_DIMENSIONS,
        negative=_NEGATIVES,
        min_count=1,
        max_final_vocab=_WORDS,
        sample=0,
        epochs=15,
        workers=1,
        seed=seed,
    )
    noise = np.array([model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key]) ** 0.75
    drawn = np.random.default_rng(seed).choice(len(noise), _NOISE_WORDS, p=noise / noise.sum())
    return {
        "words": words.pack(model.wv.index_to_key),
        "outputs": model.syn1neg,
        "noise": model.syn1neg[drawn],
    }


def doc2vec(arrays: Arrays, texts: list[str]) -> Vectors:
    """Gradient ascent on the training objective. gensim's own inference gives a new answer each time."""
    counts, outputs, noise = _counts(texts, words.unpack(arrays["words"])), arrays["outputs"], arrays["noise"]
    lengths, vectors = counts.sum(axis=1)[:, None], np.zeros((len(texts), outputs.shape[1]))
    # The inverse of a bound on the curvature is the longest step that is safe.
    step = 4 / (
        np.square(outputs).sum(axis=1).mean() + _NEGATIVES * np.square(noise).sum(axis=1).mean() + 1e-9
    )
    for _ in range(_STEPS):
        pull = _weighted(counts, special.expit(-_dots(counts, vectors, outputs))) @ outputs
        push = special.expit(vectors @ noise.T) @ noise * (_NEGATIVES / len(noise))
        vectors += step * (pull / np.maximum(lengths, 1) - push * (lengths > 0))
    return vectors


def fit_encoder(spec: Any, texts: list[str]) -> Arrays:
    """Train fastText on the texts if `spec` is "fasttext". Other encoders need no training."""
    from nludiv.encoders import train_encoder

    return {"model": np.frombuffer(train_encoder(texts).to_bytes(), np.uint8)} if spec == TRAINED_HERE else {}


def encoder(spec: Any, arrays: Arrays) -> Embed:
    """The encoder of `fit_encoder`."""
    from nludiv.encoders import FastTextEncoder, load_encoder, vectors_of

    model = FastTextEncoder.from_bytes(arrays["model"].tobytes()) if arrays else load_encoder(spec)
    return lambda texts: vectors_of(model, texts)


def unit(vectors: Vectors) -> Vectors:
    """Rows of length one, or zero."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), np.float32)
