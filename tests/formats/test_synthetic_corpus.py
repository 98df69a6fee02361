"""What `test_corpora.py` checks on public data, on a synthetic log that every clone has."""

import nludiv
import pytest
from formats.helpers import NARROW, TABLES, rows

OTHER_SCRIPTS = [
    "打开[room : 厨房]的灯",
    "เปิดไฟใน[room : ห้องครัว]",
    "شغل [song : الأطلال]",
    '"[song : Help]" 🙂 à fond',
]


@pytest.fixture(scope="module")
def log(example_log):
    others = [{"domain": "world", "intent": "other", "annotated": text} for text in OTHER_SCRIPTS]
    return nludiv.read_utterances(example_log.head(300).to_dicts() + others)


def test_slots_are_counted_as_the_log_marks_them(example_log):
    marked = example_log["annotated"].str.count_matches(" : ")
    assert nludiv.read_utterances(example_log)["slots"].list.len().to_list() == marked.to_list()


@pytest.mark.parametrize("ending", TABLES + NARROW)
def test_rows_of_several_scripts_read_back_and_are_selected_from(log, tmp_path, ending):
    nludiv.write_tests(log, path := tmp_path / f"tests.{ending}")
    assert rows(nludiv.read_utterances(path)) == rows(log)
    result = nludiv.select(path, size=20, method="popularity")
    assert (result.summary["rows"], result.tests.height) == (log.height, 20)


def test_a_long_utf8_file_with_a_damaged_byte_is_refused_with_the_line(refusal):
    content = ("text\n" + "wie spät ist es\n" * 5000).encode() + b"caf\xe9\n"
    assert refusal("a.csv", content).startswith("a.csv:5002: is not valid UTF-8")
