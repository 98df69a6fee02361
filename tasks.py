"""Set up nludiv in .venv and run a task: python tasks.py demo | test | lint | bench [ARGUMENTS]

It needs Python 3.11 or later and Rust. Arguments go to pytest, or to benches/run.py.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
TOOLS = VENV / ("Scripts" if os.name == "nt" else "bin")

MODELS = "--model examples.toy_model:new --baseline demo/log.csv"
# With --force, a second run replaces the sheets that the first one's scripted reviewer edited.
DEMO = [
    "python examples/make_log.py demo/log.csv --rows 50000",
    "nludiv select demo/log.csv --size 300 -o demo/tests.xlsx --report demo/tests.html --force",
    "python examples/play_reviewer.py demo/tests.xlsx demo/log-truth.csv",
    f"nludiv evaluate demo/tests.xlsx {MODELS} --report demo/evaluation.html",
    "nludiv select demo/log.csv --method risk --size 300 -o demo/wrong.xlsx --report demo/wrong.html --force",
    "python examples/play_reviewer.py demo/wrong.xlsx demo/log-truth.csv",
    "nludiv sample demo/log.csv -o demo/sample.xlsx --force",
    "python examples/play_reviewer.py demo/sample.xlsx demo/log-truth.csv",
    "nludiv evaluate demo/sample.xlsx --report demo/production.html",
    "nludiv sample demo/log.csv --against examples.toy_model:new --size 100 -o demo/versus.xlsx --force",
    "python examples/play_reviewer.py demo/versus.xlsx demo/log-truth.csv",
    "nludiv evaluate demo/versus.xlsx --fail-if-worse --report demo/versus.html",
    "python examples/make_dialogues.py demo/dialogues.csv",
    "python examples/make_dialogues.py demo/dialogues-truth.csv --labels",
    "nludiv engagement sample demo/dialogues.csv --by version -o demo/turns.csv --force",
    "python examples/play_reviewer.py demo/turns.csv demo/dialogues-truth.csv",
    "nludiv engagement score demo/dialogues.csv --by version --calibrate demo/turns.csv"
    " --report demo/engagement.html",
]
FAILURES = "nludiv failures demo/dialogues.csv --size 40 -o demo/failures.xlsx"


def run(program: str, *arguments: str) -> None:
    print("$", program, *arguments, file=sys.stderr, flush=True)
    path = program if program == "cargo" else str(TOOLS / program)
    if status := subprocess.call([path, *arguments], cwd=ROOT):
        sys.exit(status)


def install(*groups: str) -> None:
    """Build the package in place. With dependency groups, the extras come too."""
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    os.environ.update(VIRTUAL_ENV=str(VENV), PATH=f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    os.environ.pop("CONDA_PREFIX", None)
    run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "maturin", "uv")
    wanted = ["--all-extras", *(f"--group={name}" for name in groups)] if groups else []
    run("uv", "pip", "install", "--quiet", "--compile-bytecode", "--requirements=pyproject.toml", *wanted)
    run("maturin", "develop", "--release", "--locked", "--quiet", "--uv")


def demo() -> None:
    install()
    (ROOT / "demo").mkdir(exist_ok=True)
    for line in DEMO:
        run(*line.split())
    # This sheet is left for the user to review, so a second run keeps its tests.
    keep = ["--keep", "demo/failures.xlsx"] if (ROOT / "demo/failures.xlsx").exists() else []
    run(*FAILURES.split(), *keep)
    print(f"\nThe reports are in {ROOT / 'demo'}: start with wrong.html and versus.html.")
    print(f"To review tests yourself: {TOOLS / 'nludiv'} review {ROOT / 'demo' / 'failures.xlsx'}")


def test(*arguments: str) -> None:
    install("test")
    run("cargo", "test", "--locked", "--quiet", "--package=nludiv-core")
    run("pytest", "-n", "2", "--dist=loadfile", *arguments)


def lint() -> None:
    install("test", "lint")
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("mypy")
    run("lint-imports", "--no-cache")
    run("cargo", "fmt", "--all", "--check")
    run("cargo", "clippy", "--locked", "--quiet", "--workspace", "--all-targets", "--", "--deny=warnings")


def bench(*arguments: str) -> None:
    install("test", "bench")
    run("python", "benches/run.py", *arguments)


if __name__ == "__main__":
    tasks = {"demo": demo, "test": test, "lint": lint, "bench": bench}
    name, *rest = sys.argv[1:] or [""]
    if name not in tasks or (rest and name in ("demo", "lint")):
        sys.exit(__doc__)
    tasks[name](*rest)
