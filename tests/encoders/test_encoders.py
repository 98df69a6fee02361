import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import fasttext
import huggingface_hub.constants
import nludiv
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nludiv import InputError, _core, reference
from nludiv.base import runtime
from nludiv.encoders import train_encoder, training
from nludiv.reference.skipgram import skipgram

FIXTURES = Path(__file__).parent / "fixtures"
words = st.sampled_from(
    ["play", "Play", "the", "owls", "Kraków", "ab", "x", "unseen", "🍕", "打开", "6:30", "</s>"]
)
texts = st.lists(st.lists(words, max_size=6).map(" \t".join), min_size=1, max_size=8)


@pytest.fixture(scope="module", params=[{"dim": 70}, {"dim": 9, "minn": 5, "maxn": 5}, {"dim": 9, "maxn": 0}])
def foreign(request, example_log, tmp_path_factory):
    """A model that fastText alone made, and its file."""
    path = tmp_path_factory.mktemp("foreign") / "model.bin"
    corpus = "\n".join(nludiv.read_utterances(example_log[:500])["text"]).encode()
    settings = {"bucket": 2000, "epoch": 1, "thread": 1, "verbose": 0, **request.param}
    path.with_name("text").write_bytes(corpus)
    fasttext.train_unsupervised(str(path.with_name("text")), **settings).save_model(str(path))
    return fasttext.load_model(str(path)), path


def subword_vectors(model, text):
    return [[model.get_input_vector(row).tolist() for row in model.get_subwords(word)[1]] for word in text]


@given(texts)
def test_word_pooling_gives_fasttexts_sentence_vectors(foreign, texts):
    model, path = foreign
    expected = [model.get_sentence_vector(text) for text in texts]
    np.testing.assert_allclose(nludiv.load_encoder(path).encode(texts), expected, atol=1e-6)


@given(texts)
def test_ngram_pooling_is_that_of_the_reference(foreign, texts):
    model, path = foreign
    centre = [0] * model.get_dimension()
    expected = [reference.pool(subword_vectors(model, text.split()), centre, "ngram") for text in texts]
    np.testing.assert_allclose(nludiv.load_encoder(path, pooling="ngram").encode(texts), expected, atol=1e-6)


@pytest.mark.parametrize("pooling", ["word", "ngram"])
def test_a_trained_encoder_pools_centred_tokens_and_opens_in_fasttext(saved_encoder, pooling):
    model, texts = fasttext.load_model(str(saved_encoder)), ["PLAY the Blue Owls!", "unseen", "?"]
    centre = json.loads(saved_encoder.read_bytes().rpartition(b"nludiv")[2])["centre"]
    expected = [
        reference.pool(subword_vectors(model, reference.tokens(text)), centre, pooling) for text in texts
    ]
    np.testing.assert_allclose(
        nludiv.load_encoder(saved_encoder, pooling=pooling).encode(texts), expected, atol=1e-5
    )


def test_a_vector_depends_on_nothing_but_its_text(example_log, saved_encoder):
    encoder, texts = nludiv.load_encoder(saved_encoder), nludiv.read_utterances(example_log)["text"]
    together = encoder.encode(texts)
    np.testing.assert_array_equal(together[-1:], encoder.encode(texts[-1:]))
    for name in _core.instruction_sets():
        with runtime.using(1, name):
            np.testing.assert_array_equal(encoder.encode(texts), together)


def test_subword_vectors_are_fixed_and_follow_spelling():
    texts = ["Timer!", "timer", "timers", "jazz"]
    vectors = nludiv.load_encoder("subwords").encode(texts)
    assert (vectors @ vectors[0]).tolist() == pytest.approx([1.0, 1.0, 0.666, -0.0416], abs=1e-4)


def test_an_encoder_of_format_1_still_opens():
    expected = json.loads((FIXTURES / "encoder-format-1.json").read_text())
    vectors = nludiv.load_encoder(FIXTURES / "encoder-format-1.bin").encode(list(expected))
    np.testing.assert_allclose(vectors, list(expected.values()), atol=1e-6)


def test_a_file_that_is_cut_short_anywhere_is_refused(tmp_path):
    whole, path = (FIXTURES / "encoder-format-1.bin").read_bytes(), tmp_path / "cut.bin"
    # Cut at the end of the model itself, it is a whole model of fastText's.
    for length in set(range(0, len(whole), 7)) - {whole.rindex(b"nludiv")}:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.bin: .*(cut short|not a fastText)"):
            nludiv.load_encoder(path)


@given(st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_is_refused_or_harmless(at, noise):
    data = bytearray((FIXTURES / "encoder-format-1.bin").read_bytes())
    data[at : at + len(noise)] = noise
    try:
        encoder = nludiv.encoders.FastTextEncoder(bytes(data))
    except InputError:
        return
    assert encoder.encode(["play jazz"]).shape == (1, 4)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "words.vec").write_text("2 3\nplay 0.1 0.2 0.3\n")
    with pytest.raises(InputError, match=r"not a fastText \.bin"):
        nludiv.load_encoder(tmp_path / "words.vec")
    later = (FIXTURES / "encoder-format-1.bin").read_bytes().replace(b'"format": 1', b'"format": 99')
    (tmp_path / "later.bin").write_bytes(later)
    with pytest.raises(InputError, match="later release"):
        nludiv.load_encoder(tmp_path / "later.bin")


@pytest.mark.parametrize("bad", ["one text", [1], [None], ["\ud800"]])
def test_only_lists_of_strings_are_encoded(saved_encoder, bad):
    with pytest.raises(InputError, match="texts must"):
        nludiv.load_encoder(saved_encoder).encode(bad)


@settings(max_examples=15)
@given(st.lists(st.lists(words.filter(lambda word: word != "</s>"), max_size=5), min_size=1, max_size=5))
def test_training_is_that_of_the_reference_on_any_instruction_set(lines):
    how = training.Skipgram(buckets=20, epochs=2, sampling=0.05)
    found = []
    for name in _core.instruction_sets():
        with runtime.using(instruction_set=name):
            split = _core.Words([" ".join(line) for line in lines], False, runtime.job())
            found.append(split.skipgram(how, runtime.job())[1].reshape(-1, 100))
    np.testing.assert_allclose(found[0], skipgram(lines, 100, **vars(how)), atol=1e-5)
    assert all(np.array_equal(rows, found[0]) for rows in found)


def test_training_brings_together_the_words_that_share_contexts():
    colours, towns = ["red", "blue", "green", "pink"], ["oslo", "lima", "cairo", "perth"]
    texts = [f"paint it {word} now {at}" for word in colours for at in range(300)]
    texts += [f"fly to {word} today {at}" for word in towns for at in range(300)]
    vectors = train_encoder(texts).encode(colours + towns)
    similar = vectors @ vectors.T
    assert min(similar[:4, :4].min(), similar[4:, 4:].min()) > similar[:4, 4:].max()


def test_training_is_capped_and_leaves_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(training, "MOST_TEXTS", 10)
    model = train_encoder([f"secret{at:03}" for at in range(500)]).to_bytes()
    assert model.count(b"secret") == 10
    assert not list(tmp_path.iterdir())


def test_a_pretrained_model_comes_from_the_hub_cache(foreign, monkeypatch, tmp_path):
    repository, commit = tmp_path / "models--facebook--fasttext-sv-vectors", "0" * 40
    for folder in ("refs", f"snapshots/{commit}"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    shutil.copy(foreign[1], repository / "snapshots" / commit / "model.bin")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    vectors = nludiv.load_encoder("fasttext:sv").encode(["play the owls"])
    np.testing.assert_allclose(vectors[0], foreign[0].get_sentence_vector("play the owls"), atol=1e-6)
    with pytest.raises(InputError, match="cannot get facebook/fasttext-de-vectors"):
        nludiv.load_encoder("fasttext:de")
    with pytest.raises(InputError, match="not one of fastText's language codes"):
        nludiv.load_encoder("fasttext:English")


@pytest.fixture(scope="module")
def minilm():
    pytest.importorskip("onnxruntime")
    from nludiv.encoders.hub import transformer_folder

    return transformer_folder("Xenova/all-MiniLM-L6-v2")


def test_minilm_gives_its_published_similarities(minilm):
    """The example in sentence-transformers' README."""
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    encoder = nludiv.load_encoder("hf:Xenova/all-MiniLM-L6-v2")
    vectors = encoder.encode(texts)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (units @ units.T)[np.triu_indices(3, 1)] == pytest.approx([0.6660, 0.1046, 0.1411], abs=2e-4)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(encoder)).encode(texts[1:2]), vectors[1:2], atol=1e-5
    )
    assert encoder.encode(["", "long " * 5000]).shape == (2, 384)


def test_a_transformer_starts_no_telemetry(minilm, tmp_path):
    """ONNX Runtime's uploader leaves a session file and a device id behind."""
    script = f"import nludiv; nludiv.load_encoder({str(minilm)!r}).encode(['hello'])"
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    homes = dict.fromkeys(("HOME", "TMPDIR"), str(tmp_path))
    subprocess.run([sys.executable, "-c", script], env=clean | homes, check=True)
    assert list(tmp_path.iterdir()) == []


def test_a_folders_own_pooling_is_used(minilm, tmp_path):
    def encoded(pooling, *modules):
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
        listed = [{"type": f"sentence_transformers.models.{name}", "path": f"1_{name}"} for name in modules]
        (tmp_path / "modules.json").write_text(json.dumps(listed))
        return nludiv.load_encoder(tmp_path).encode(["play some jazz"])[0]

    shutil.copytree(minilm, tmp_path, dirs_exist_ok=True)
    (tmp_path / "1_Pooling").mkdir(exist_ok=True)
    mean, first, highest = (encoded(mode, "Pooling") for mode in ("mean_tokens", "cls_token", "max_tokens"))
    assert (highest >= np.maximum(mean, first)).all()
    assert not np.allclose(mean, first, atol=0.01)
    np.testing.assert_allclose(
        encoded("mean_tokens", "Pooling", "Normalize"), mean / np.linalg.norm(mean), atol=1e-6
    )
    with pytest.raises(InputError, match="Dense"):
        encoded("mean_tokens", "Pooling", "Dense")


@pytest.fixture
def folder(minilm, tmp_path):
    """MiniLM's files, to be changed."""
    (tmp_path / "model/onnx").mkdir(parents=True)
    (tmp_path / "model/onnx/model.onnx").symlink_to(minilm / "onnx/model.onnx")
    shutil.copy(minilm / "tokenizer.json", tmp_path / "model")
    return tmp_path / "model"


def test_a_folders_lower_case_and_default_prompt_are_used(folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    tokenizer["normalizer"]["lowercase"] = False
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    plain = nludiv.load_encoder(folder).encode(["query: play jazz", "Query: Play JAZZ"])
    assert not np.allclose(*plain, atol=0.01)
    (folder / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    prompts = {"prompts": {"query": "Query: ", "passage": "no"}, "default_prompt_name": "query"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    np.testing.assert_allclose(nludiv.load_encoder(folder).encode(["Play JAZZ"]), plain[:1], atol=1e-5)

    import onnxruntime

    ids = np.array([[101, 23032, 1024, 2377, 4166, 102]])  # [CLS] query : play jazz [SEP]
    feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    states = onnxruntime.InferenceSession(folder / "onnx/model.onnx").run(None, feeds)[0]
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"include_prompt": false}')
    np.testing.assert_allclose(
        nludiv.load_encoder(folder).encode(["Play JAZZ"]), states[:, 3:].mean(1), atol=1e-5
    )


@pytest.mark.parametrize("name", ["model.onnx.data", "model.onnx_data"])
def test_external_weights_are_found_and_survive_pickling(minilm, folder, name):
    expected = nludiv.load_encoder(folder).encode(["play jazz"])
    import onnxruntime

    (folder / "onnx/model.onnx").unlink()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(folder / "onnx/model.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", name)
    onnxruntime.InferenceSession(minilm / "onnx/model.onnx", options)
    # The hub's cache holds links to files that lie elsewhere.
    (folder / "onnx" / name).symlink_to((folder / "onnx" / name).rename(folder.parent / "blob"))
    pickled = pickle.dumps(nludiv.load_encoder(folder))
    shutil.rmtree(folder)
    np.testing.assert_allclose(pickle.loads(pickled).encode(["play jazz"]), expected, atol=1e-5)


def test_a_cache_that_may_be_partly_filled_is_not_trusted(minilm, monkeypatch, tmp_path):
    repository = tmp_path / minilm.parent.parent.name
    snapshot = repository / "snapshots" / minilm.name
    shutil.copytree(minilm, snapshot, copy_function=os.symlink, ignore=shutil.ignore_patterns("config.json"))
    shutil.copytree(minilm.parent.parent / "refs", repository / "refs")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="may lack files") as refusal:
        nludiv.load_encoder("hf:Xenova/all-MiniLM-L6-v2")
    assert nludiv.load_encoder(refusal.value.args[-1].value).encode(["hi"]).shape == (1, 384)
    shutil.copytree(minilm.parent.parent / "trees", repository / "trees")
    with pytest.raises(InputError, match="incomplete"):
        nludiv.load_encoder("hf:Xenova/all-MiniLM-L6-v2")
    shutil.copy(minilm / "config.json", snapshot)
    assert nludiv.load_encoder("hf:Xenova/all-MiniLM-L6-v2").encode(["hi"]).shape == (1, 384)


def test_a_missing_extra_names_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    for spec in ("hf:any/model", tmp_path):
        with pytest.raises(InputError, match=r'pip install "\.\[onnx\]"'):
            nludiv.load_encoder(spec)
