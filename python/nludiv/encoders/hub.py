"""Models from the Hugging Face hub. A model in the local cache is used without asking the hub."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nludiv.base.errors import InputError, require
from nludiv.base.messages import Option
from nludiv.base.runtime import notice

ONNX_FILES = ("onnx/model.onnx", "model.onnx")
TRANSFORMER_FILES = [
    *(name + data for name in ONNX_FILES for data in ("", "[._]data*")),
    *("tokenizer.json", "tokenizer_config.json", "config.json"),
    *(
        "modules.json",
        "sentence_bert_config.json",
        "config_sentence_transformers.json",
        "*Pooling/config.json",
    ),
]


@contextmanager
def _fetching(repository: str) -> Iterator[None]:
    try:
        yield
    # The hub's client raises its own errors, those of its HTTP library and those of the system.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot get {repository} from the Hugging Face hub: {cause}") from None


def fasttext_model(language: str) -> Path:
    """The pretrained word vectors of one of fastText's 157 languages."""
    if not re.fullmatch("[a-z]{2,3}", language):
        raise InputError(f"{language!r} is not one of fastText's language codes; write it as in fasttext:en")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = f"facebook/fasttext-{language}-vectors"
    if isinstance(cached := try_to_load_from_cache(repository, "model.bin"), str):
        return Path(cached)
    notice(f"downloading {repository}, about 7 GB, into the Hugging Face cache")
    with _fetching(repository):
        return Path(hf_hub_download(repository, "model.bin"))


def onnx_runtime() -> Any:
    """ONNX Runtime, without the telemetry that it would start as it loads."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    module = require("onnxruntime", "onnx")
    module.disable_telemetry_events()
    return module


def transformer_folder(repository: str) -> Path:
    """The files of a sentence transformer that ONNX Runtime needs."""
    onnx_runtime()
    from huggingface_hub import get_cached_repo_tree, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    # Other programs cache only the files that they need. Without the hub's list of a model's files, one that
    # the cache lacks would pass for one that the model lacks, and that changes the vectors.
    with _fetching(repository):
        with suppress(OSError, CachedRepoTreeNotFoundError):
            get_cached_repo_tree(repository)
            return Path(
                snapshot_download(repository, allow_patterns=TRANSFORMER_FILES, local_files_only=True)
            )
        folder = Path(snapshot_download(repository, allow_patterns=TRANSFORMER_FILES))
    try:
        get_cached_repo_tree(repository)
    except CachedRepoTreeNotFoundError:
        problem = f"the hub cannot be reached, and the cache may lack files of {repository}"
        raise InputError(problem, "; to use it as it is, give ", Option("encoder", str(folder))) from None
    return folder
