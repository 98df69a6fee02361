import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import make_api
import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
WITH_OUTPUT = [page for page in PAGES if "```console" in page.read_text("utf-8")]


def test_the_api_page_is_up_to_date():
    pytest.importorskip("pyspark")
    assert make_api.PAGE.read_text("utf-8") == make_api.page(), "run python docs/make_api.py"


def test_the_api_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner, names = doctest.DocTestRunner(), {}
    # Both modules have a `sample`, so each one's part of the page runs with its own names.
    parts = re.split(r"(?m)^## ", make_api.PAGE.read_text("utf-8"))[1:]
    for module, part in zip(make_api.MODULES[:2], parts, strict=False):
        names |= dict(make_api.public(module))
        runner.run(doctest.DocTestParser().get_doctest(part, names, module, None, 0))
    assert (runner.failures, runner.tries > 20) == (0, True)


@pytest.mark.parametrize("page", WITH_OUTPUT, ids=lambda page: page.name)
def test_a_page_prints_what_it_shows(page, cli, tmp_path, monkeypatch):
    """Each line that the page shows under a command is among those that it prints."""
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    text = page.read_text("utf-8")
    blocks = re.findall(r"```console\n(.*?)```", text, re.S)
    steps = re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n|\n)*)", "".join(blocks).replace("\\\n", ""))
    assert steps
    for line, shown in steps:
        program, *arguments = shlex.split(line)
        if program == "python":
            output = subprocess.check_output([sys.executable, *arguments], text=True)
        else:
            run = cli(*arguments)
            assert run.status == ("--max-broken" in arguments), run.err
            output = run.out + run.err
        printed = [" ".join(row.split()) for row in output.splitlines()]
        for row in filter(None, (" ".join(row.split()) for row in shown.splitlines())):
            assert row == "..." or row in printed, line
    if page.name == "walkthrough.md":
        exec(re.findall(r"```python\n(.*?)```", text, re.S)[0], {})
        assert len(Path("failures.jsonl").read_bytes().splitlines()) == 40


def test_the_diagram_names_every_folder():
    diagram = (ROOT / "CONTRIBUTING.md").read_text("utf-8").partition("```text")[2].partition("```")[0]
    files = [path for top in ("python/nludiv", "rust/core/src") for path in (ROOT / top).glob("*/**/*.*")]
    folders = {path.parent.name for path in files} - {"__pycache__"}
    assert len(folders) > 20
    assert {name for name in folders if f"{name}/" not in diagram} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def anchors(page):
    """The names that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
