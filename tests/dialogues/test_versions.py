"""What the ids of messages show: pieces, versions, tries and order."""

import polars as pl
import pytest
from nludiv import InputError
from nludiv.dialogues.reading import load
from nludiv.engagement import Watcher, read_dialogues, score


def messages(*rows, names=("role", "message_id", "content")):
    return [{"chat_id": "a", **dict(zip(names, row, strict=True))} for row in rows]


def said(rows):
    return read_dialogues(rows).select("user", "system").rows()


@pytest.mark.parametrize(
    "parts",
    [
        ["We", " open", " at", " nine."],
        ["We op", "en at ni", "ne."],
        ["We", "We open", "We open at nine."],
        ["We open at ten.", "We open at nine."],
        ["One moment...", "We open at nine."],
        ["We open at nine.", "We open at nine."],
    ],
)
def test_the_rows_of_one_reply_are_its_pieces_or_its_versions(parts, tmp_path):
    rows = messages(("user", "m1", "when"), *(("bot", "m2", part) for part in parts))
    pl.DataFrame(rows).write_csv(tmp_path / "log.csv")
    assert said(rows) == said(tmp_path / "log.csv") == [("when", "We open at nine.")]


def test_a_piece_may_repeat_the_one_before_it():
    rows = messages(
        ("user", "m1", "how far"), *(("bot", "m2", part) for part in ("It is 1", "00", "00", " m."))
    )
    assert said(rows) == [("how far", "It is 10000 m.")]


def test_a_message_that_is_not_public_is_no_reply():
    rows = [("user", "true", "refund"), ("agent", "false", "Check him."), ("agent", "true", "Sure.")]
    assert said(messages(*rows, names=("role", "public", "content"))) == [("refund", "Sure.")]


def test_an_edited_request_is_one_turn_and_is_counted():
    rows = messages(("user", "m1", "play jaz"), ("bot", "m2", "OK"), ("user", "m1", "play jazz"))
    assert said(rows) == [("play jazz", "OK")]
    assert load(rows).left_out == {"earlier versions of a message": 1}
    watcher = Watcher()
    watcher.add(rows)
    assert watcher.close().dialogues["score"].to_list() == [score(rows).score] == [1]


def test_a_request_and_its_reply_may_share_an_id_and_so_may_two_dialogues():
    rows = messages(("user", "1", "hi"), ("bot", "1", "Hello."))
    assert said([*rows, *(row | {"chat_id": "b"} for row in rows)]) == [("hi", "Hello.")] * 2


def test_of_whole_turns_with_one_id_the_last_counts():
    rows = [("a", "one", None), ("b", "two", "Two."), ("a", "one", "One.")]
    assert said(messages(*rows, names=("message_id", "user", "system"))) == [("one", "One."), ("two", "Two.")]


def test_of_replies_to_one_parent_the_last_counts():
    rows = [("user", None, "a fruit"), ("bot", "1", "Leek."), ("bot", "1", "Plum."), ("bot", "3", "More?")]
    assert said(messages(*rows, names=("role", "parent_id", "content"))) == [("a fruit", "Plum.\nMore?")]


def test_ids_that_descend_show_the_order_and_others_do_not():
    spoken = [("user", "one"), ("bot", "One."), ("user", "two"), ("bot", "Two.")]
    for ids, rows in (([9, 8, 7, 6], spoken[::-1]), ([6, 7, 8, 9], spoken), ([8, 3, 9, 1], spoken)):
        numbered = messages(
            *((id, *row) for id, row in zip(ids, rows, strict=True)), names=("id", "role", "text")
        )
        assert said(numbered) == [("one", "One."), ("two", "Two.")]


def test_a_second_column_says_whether_a_bot_or_a_person_replied():
    def turns(sender):
        rows = [
            ("incoming", "Contact", "help"),
            ("outgoing", "AgentBot", "Wait."),
            ("outgoing", sender, "Hi."),
        ]
        return read_dialogues(messages(*rows, names=("message_type", "sender_type", "content")))

    assert turns("User")["system", "handed_over"].rows() == [("Wait.", True)]
    assert turns(None)["system"].to_list() == ["Wait.\nHi."]
    with pytest.raises(InputError, match="row 3: sender_type 'Team' may be a bot or a person"):
        turns("Team")


@pytest.mark.parametrize(
    ("case", "statuses"),
    [("newest-first.csv", "RFF"), ("streamed-chunks.csv", "AN"), ("sender-type.csv", "A")],
)
def test_the_shared_cases(shared, case, statuses):
    assert "".join(score(shared / "cases/dialogues" / case).turns["status"]) == statuses


def test_the_other_shared_cases(shared):
    cases = shared / "cases/dialogues"
    assert said(cases / "regenerated-by-parent.csv") == [("name a fruit", "Pear.")]
    assert [score(cases / name).score for name in ("newest-first.csv", "streamed-chunks.csv")] == [0.875, 0.5]
    in_berlin = read_dialogues(cases / "clock-change.csv", timezone="Europe/Berlin")
    assert in_berlin["user"].to_list() == ["first", "second"]
