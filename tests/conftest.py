import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import make_log
import nludiv
import polars as pl
import pytest
import servers
from hypothesis import HealthCheck, settings
from nludiv.cli import main

_PATIENT = settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
# CI tries the same examples on every run. `--hypothesis-profile=random` tries new ones.
settings.register_profile("seeded", _PATIENT, derandomize=True)
settings.register_profile("random", _PATIENT, derandomize=False, print_blob=True)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def _own_receipts(tmp_path_factory):
    """Keeps the receipts of outputs out of the developer's state folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public corpora beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the corpora are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def example_log():
    """A synthetic log of requests."""
    return pl.DataFrame(
        make_log.rows(6000, 0, make_log.REQUESTS), ["domain", "intent", "annotated"], orient="row"
    )


@pytest.fixture(scope="session")
def saved_encoder(example_log, tmp_path_factory):
    """The file of the default encoder, trained on the example log."""
    path = tmp_path_factory.mktemp("encoder") / "encoder.bin"
    nludiv.select(example_log, save_encoder=path)
    return path


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, "2")

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Run(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium."""
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Starts servers for the HTTP client, which has no key, a cache of its own and short waits."""
    monkeypatch.setattr("nludiv.remote.client.FIRST_WAIT", 0.01)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NLUDIV_API_KEY", raising=False)
    with ExitStack() as started:
        yield lambda answer: started.enter_context(servers.serving(answer))


@pytest.fixture
def llama():
    """llama.cpp with a small model and a key. `.ci/run` puts both into the folder."""
    folder = Path(os.environ.get("NLUDIV_LLAMA", ROOT / "build" / "llama"))
    if not (folder / "smol.gguf").exists():
        pytest.skip("llama.cpp and its model are not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        folder / "bin/llama-server",
        "-m",
        folder / "smol.gguf",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["-t", "1", "-c", "1024", "-np", "1", "--no-warmup", "--offline", "--api-key", "secret"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(httpx2.TransportError):
                    if httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
