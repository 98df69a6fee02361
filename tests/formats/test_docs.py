"""The examples on the page of formats."""

import re
from pathlib import Path

import nludiv
import pytest
from formats.helpers import rows
from nludiv.tables.vocabulary import ROLES

PAGE = (Path(__file__).parents[2] / "docs/reference/formats.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r'(?s)```\w+ title="(.+?)"\n(.*?)```', PAGE))
FORMS = re.findall(r"(?m)^\| [^|`]+ \| `(text|annotated|slots)` \| `(.+)` \|$", PAGE)
TEXT, SLOTS = "fly to New York", [("city", "New York", 7, 15)]


def test_the_page_has_its_examples():
    assert (len(EXAMPLES), len(FORMS)) == (18, 9)


@pytest.mark.parametrize("source", sorted({name.split("/")[0] for name in EXAMPLES}))
def test_each_file_reads_as_the_page_says(save, tmp_path, source):
    for name, content in EXAMPLES.items():
        save(name, content)
    intent = None if source == "log.txt" else "book"
    assert rows(nludiv.read_utterances(tmp_path / source)) == [(TEXT, intent, SLOTS)]


@pytest.mark.parametrize(("column", "cell"), FORMS)
def test_each_form_of_slots(column, cell):
    [(text, _, slots)] = rows(nludiv.read_utterances([{"text": TEXT, column: cell}]))
    assert (text, slots) == (TEXT, SLOTS)


def test_the_page_lists_the_usual_names():
    for role, names in ROLES["utterances"].items():
        names = names[0].split()
        assert not names or f"| `{role}` | {', '.join(f'`{name}`' for name in names)} |" in PAGE
