"""What a file itself shows about its spans, its brackets and its rows of totals."""

import nludiv
import pytest
from formats.helpers import rows, slots
from nludiv import InputError
from nludiv.tables import files


def covered(text, entity):
    [(_, _, [(_, _, start, end)])] = rows(nludiv.read_utterances([{"text": text, "entities": [entity]}]))
    return text[start:end]


@pytest.mark.parametrize(
    ("text", "start"),
    [("🚲 to Gent", 5), ("🚲 to Gent", 6), ("🚲 to Gent", 8), ("go\r\nto Gent", 6), ("née à Gent", 8)],
)
@pytest.mark.parametrize("key", ["text", "value"])
def test_a_span_counts_the_unit_in_which_it_covers_its_value(text, start, key):
    assert covered(text, {"label": "city", "start": start, "end": start + 4, key: "Gent"}) == "Gent"


def test_a_span_may_differ_from_a_resolved_value_but_not_from_its_own_words():
    entity = {"label": "city", "start": 3, "end": 7}
    assert covered("to Gent now", entity | {"value": "Ghent"}) == "Gent"
    assert covered("to Gent now", entity | {"text": "gent"}) == "Gent"
    for wrong in (entity | {"text": "now"}, {"category": "city", "offset": 3, "length": 4, "text": "now"}):
        with pytest.raises(InputError, match='row 1: a span covers "Gent", but the text beside it is "now"'):
            covered("to Gent now", wrong)
    with pytest.raises(InputError, match='a span covers "Ghen"'):
        covered("to Ghent now", entity | {"value": "Ghent"})


@pytest.mark.parametrize("start", [5, 6])
def test_a_span_with_no_value_counts_the_unit_in_which_it_covers_whole_words(start):
    assert covered("🚲 to Gent now", [start, start + 4, "city"]) == "Gent"


@pytest.mark.parametrize("label", ["{'entity': 'city'}", "{“entity”: “city”}"])
def test_an_entity_with_the_wrong_quotation_marks_is_a_bad_row(refusal, label):
    assert refusal("a.yml", f"nlu:\n- intent: go\n  examples: |\n    - to [Gent]{label}\n").startswith(
        "a.yml:4: bad JSON"
    )


def test_brackets_that_nothing_shows_to_be_slots_are_a_stop():
    def log(*texts):
        return [{"text": text, "intent": "ask"} for text in (*texts, "hello", "thanks")]

    doubtful = log("is it [oil : vinegar] three to one")
    with pytest.raises(InputError, match=r"row 1: the brackets .*'annotated': 'text'.*'annotated': ''"):
        nludiv.read_utterances(doubtful)
    assert nludiv.read_utterances(doubtful, columns={"annotated": ""})["text"][0] == doubtful[0]["text"]
    assert (
        nludiv.read_utterances(doubtful, columns={"annotated": "text"})["text"][0]
        == "is it vinegar three to one"
    )
    for clear in (log("add [oil : olive]", "add [oil : rape]"), log("fly to [to_city : Gent]")):
        assert slots(nludiv.read_utterances(clear))[0]


BODY = "hi,greet,5\nbye,leave,3\n"


@pytest.mark.parametrize(
    "table",
    [
        f"All,,8\n{BODY}",
        f"{BODY}All,All,8\n",
        f"{BODY}Exported on Monday,,\n",
        f"{BODY}Mean,,4\nTotal,,8\n",
        f"Everything,,8\n{BODY}Mean,,4\n",
    ],
)
def test_a_first_or_last_row_that_alone_lacks_an_intent_is_no_request(read, table):
    assert read("a.csv", f"text,intent,count\n{table}")["text"].to_list() == ["hi", "bye"]


def test_a_total_shows_which_rows_are_requests(read):
    def texts(table):
        return read("a.csv", table)["text"].to_list()

    head = "text,intent,count\nhi,greet,5\nbye,leave,3\n"
    assert texts(f"{head}Total,,8\nExported on Monday,,\nLast 7 days,,\n") == ["hi", "bye"]
    assert texts(f"{head}hm,,2\nTotal,,10\n") == ["hi", "bye", "hm"]
    assert texts("text,count\nTotal,900\nhi,5\nbye,3\nhm,2\n") == ["hi", "bye", "hm"]
    assert texts("text,count\nall,6\nhi,5\nbye,3\nhm,2\n") == ["all", "hi", "bye", "hm"]


def test_a_byte_order_mark_leaves_no_encoding_to_name(tmp_path):
    for mark, advice in ((b"", True), (b"\xef\xbb\xbf", False)):
        (tmp_path / "a.csv").write_bytes(mark + b"text\nhi\ncaf\xe9\n")
        with pytest.raises(InputError, match=r"a\.csv:3: is not valid UTF-8") as error:
            nludiv.read_utterances(tmp_path / "a.csv")
        assert ("cp1252" in str(error.value)) == advice


def test_a_request_may_lack_its_intent(read, monkeypatch):
    assert read("a.csv", f"text,intent,count\n{BODY}hm,,2\n{BODY}eh,,2\n").height == 6
    assert read("a.csv", "text,intent\nhi,greet\nbye,leave\nhm,\n").height == 3
    tests = [
        {"text": text, "intent": intent, "count": 2} for text, intent in (("a", "x"), ("b", "y"), ("c", None))
    ]
    assert nludiv.evaluate(tests, lambda texts: texts).summary["unlabelled"] == 1
    # The end of a block is not the end of the file.
    monkeypatch.setattr(files, "BLOCK", 64)
    for at in range(12):
        assert read("a.csv", f"text,intent,count\n{BODY * (at + 1)}hm,,2\n{BODY * 9}").height == 2 * at + 21


def test_a_lex_intent_has_no_dot(tmp_path):
    with pytest.raises(InputError, match="cannot hold 1 of the tests"):
        nludiv.write_tests([{"text": "hi", "intent": "small.talk"}], tmp_path / "a.lex.csv")


def test_the_shared_cases(shared):
    def read(name, **options):
        return nludiv.read_utterances(shared / "cases/reading" / name, **options)

    assert read("average-row.csv").height == 2
    assert read("one-damaged-byte.csv", skip_bad=True).height == 20
    assert [row[0][1:] for row in slots(read("offsets-against-value.jsonl"))] == [
        ("Porto", 19, 24),
        ("Porto", 16, 21),
    ]
    assert slots(read("doccano-emoji.jsonl")) == [[("city", "Bergen", 9, 15)]]
    assert read("doccano-labels.csv")["intent"].to_list() == ["flight+hotel"]
    assert read("rasa-quoted-names.yml", skip_bad=True)["text"].to_list() == ["go to Linz", "go to Graz"]
    stops = {"brackets-in-a-question.csv": ":2: the brackets", "own-frame-column.csv": ":2: .*#N/A"}
    for name, cause in (stops | {"one-damaged-byte.csv": ":22: is not valid UTF-8"}).items():
        with pytest.raises(InputError, match=cause):
            read(name)
