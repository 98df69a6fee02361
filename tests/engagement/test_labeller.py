import zlib

import numpy as np
import polars as pl
import pytest
from nludiv import InputError, engagement
from nludiv.dialogues.statuses import F
from nludiv.engagement.labellers import LABELLERS
from nludiv.engagement.labellers.protocol import UNLABELLED, Labels
from sklearn.metrics import f1_score


def log(turns):
    return pl.DataFrame(turns, {"user": str, "system": str}, orient="row").with_columns(dialogue_id=1)


@pytest.mark.parametrize(
    ("turns", "statuses", "reason"),
    [
        ([("hi there", "Hello!"), ("what time is it", "3 pm"), ("thanks, bye", None)], "NFN", "no request"),
        (
            [
                ("Chic peas, diced tomatoes", "I'm learning. Can you clarify?"),
                ("Add chic peas, diced tomatoes", "Added."),
            ],
            "RF",
            "the assistant did not understand",
        ),
        (
            [("play some jazz", "Sorry, I didn't catch that."), ("kitchen lights off", "OK")],
            "AF",
            "the assistant did not understand",
        ),
        ([("set a timer", "For how long?"), ("ten minutes", "Done.")], "CF", "the assistant asks back"),
        ([("call Ann", "Calling Dan."), ("I said Ann", "Calling Ann.")], "RF", "the user objects"),
        ([("call Ann", "Calling Dan."), ("never mind", "OK")], "AN", "the user gave up"),
        ([("louder", "OK"), ("louder", "OK"), ("next song", "OK")], "FFF", "answered"),
        ([("play jazz", "Playing jazz."), ("play blues", "Playing blues.")], "FF", "answered"),
        (
            [("I need help", None), ("with my order", "Your order ships today.")],
            "CF",
            "the user went on before a reply",
        ),
        ([("play jazz", "Playing jazz."), ("Superb, thanks for your help", None)], "FN", "answered"),
        (
            [("is it open", "Until six."), ("Thanks, I will drop in after lunch then.", None)],
            "FN",
            "answered",
        ),
        ([("is it open", "Until six."), ("Thanks. Where can I park?", None)], "FA", "answered"),
        ([("is it open", "Until six."), ("Thanks, book a table for five", "Booked.")], "FF", "answered"),
        ([("play jazz", "Playing jazz."), ("play blues, thank you", "Playing blues.")], "FF", "answered"),
        ([("play jazz", "Playing jazz."), ("share my location", "OK, location shared.")], "FF", "answered"),
        (
            [("book Friday", "There are no seats. Another day?"), ("Monday", "Booked.")],
            "CF",
            "the assistant asks back",
        ),
        ([("any meetings today", "There are no meetings today.")], "F", "answered"),
        (
            [("book a train", "Where to?"), ("Oslo", "There is no train to Oslo.")],
            "CA",
            "the assistant asks back",
        ),
        (
            [("what is my balance", "Which account?"), ("savings", "It is 20.")],
            "CF",
            "the assistant asks back",
        ),
        ([("tell me the date and time", "Which song?")], "A", "the reply lacks what was asked for"),
        (
            [("find my order", "It ships on Monday."), ("what is the carrier", "It ships on Monday.")],
            "FA",
            "answered",
        ),
        (
            [("find my order", "It ships on Monday."), ("what is the carrier", "It goes by air mail.")],
            "FF",
            "answered",
        ),
        (
            [("find my order", "It ships today."), ("what is its size and weight", "Its size is large.")],
            "FA",
            "answered",
        ),
        ([("where is my order", "Track it at https://shop.example/track?id=5")], "F", "answered"),
        (
            [("block my card", "Shall I block it?"), ("ok", "Your card is blocked.")],
            "CF",
            "the assistant asks back",
        ),
        ([("reset my password", "Go to Settings. Does that help?"), ("Yes, thanks", None)], "FN", "answered"),
        ([("opening hours", "We are open 9 to 5. Would you like directions?")], "F", "answered"),
        ([("my app crashes", "If something went wrong, reinstall it.")], "F", "answered"),
        ([("How much is a transfer?", "There is no fee.")], "F", "answered"),
        ([("next song", "Here is Help."), ("next song", "Here is Yesterday.")], "FF", "answered"),
        (
            [("lights pls", "I didn't understand."), ("make it light in here", "The lights are on.")],
            "RF",
            "the assistant did not understand",
        ),
        (
            [("my card is lost", "Rates are low."), ("useless, get me a human", "Bye.")],
            "AN",
            "the user gave up",
        ),
        ([("where is my parcel", None)], "A", "no reply"),
        (
            [("Licht im Flur an", "Es ist kalt."), ("Licht im Flur an", "Das Licht ist an.")],
            "RF",
            "the user repeats the request",
        ),
        ([("定个闹钟", "几点？"), ("七点", "好的，七点。")], "CF", "the assistant asks back"),
    ],
)
def test_signals(turns, statuses, reason):
    table = engagement.label(log(turns))
    assert ("".join(table["predicted"]), table["reason"][0]) == (statuses, reason)


def test_an_assistants_own_fallback_phrases():
    table = log([("spiel Jazz", "Das ist mir ein Rätsel.")])
    assert engagement.label(table)["predicted"].item() == "F"
    assert engagement.label(table, fallbacks="EIN Rätsel")["predicted"].item() == "A"
    assert (
        engagement.label(table.with_columns(intent=pl.lit("AMAZON.FallbackIntent")))["predicted"].item()
        == "A"
    )
    with pytest.raises(InputError, match="holds no word"):
        engagement.label(table, fallbacks=["?"])


def test_a_log_without_replies_is_not_guessed_at():
    with pytest.raises(InputError, match=r"assistant's replies.*'said back'.*system.*NAME"):
        engagement.score(log([("hi", "hello")]).rename({"system": "said back"}))


@pytest.mark.parametrize("name", ["dstc2", "dstc3"])
def test_macro_f1_on_spoken_dialogues_kept_aside(shared, name):
    table = engagement.label(shared / f"data/dialogues/{name}/{name}.jsonl.gz").drop_nulls("label")
    table = table.filter(pl.Series([zlib.crc32(id.encode()) % 10 < 3 for id in table["dialogue_id"]]))
    assert f1_score(table["label"], table["predicted"], labels=list("FCRA"), average="macro") >= 0.71


def test_macro_f1_on_synthetic_dialogues(unseen):
    table = engagement.label(unseen.drop("intent"))
    assert f1_score(table["label"], table["predicted"], average="macro") >= 0.8


class Hesitant:
    """Calls every turn F, but cannot judge one that says "hm"."""

    name = "hesitant"

    def label(self, dialogues):
        is_odd = (dialogues.texts()["user"] == "hm").to_numpy()
        reasons = pl.Series(np.where(is_odd, "unclear", "fine"))
        return Labels(np.where(is_odd, UNLABELLED, F).astype(np.uint8), reasons)


def test_a_registered_labeller_may_leave_turns_unlabelled(monkeypatch, cli):
    monkeypatch.setitem(LABELLERS, "hesitant", f"{__name__}:Hesitant")
    rows = [("a", "jazz", "R"), ("a", "jazz", None), ("b", "jazz", None), ("b", "hm", None), ("c", "hm", "A")]
    table = pl.DataFrame(rows, ["dialogue_id", "user", "label"], orient="row").with_columns(
        system=pl.lit("ok")
    )
    scores = engagement.score(table, "hesitant")
    assert scores.dialogues["score"].to_list() == [0.75, None, 0.5]
    assert scores.tasks["dialogue_id"].to_list() == ["a", "c"]
    assert scores.turns["status_from"].to_list() == ["log", "hesitant", "hesitant", None, "log"]
    assert scores.turns["reason"].to_list() == [None, "fine", "fine", "unclear", None]
    counts = [scores.summary[name] for name in ("unlabelled_turns", "unscored_dialogues", "without_request")]
    assert counts == [1, 1, 0]
    table.write_csv("log.csv")
    assert "the hesitant (2 turns)" in cli("engagement", "score", "log.csv", "--model", "hesitant").out
    assert cli("engagement", "label", "log.csv", "--model", "hesitant", "--json").json["unlabelled"] == 2
    tested = cli("engagement", "test", "log.csv", "--model", "hesitant", "--json").json
    assert [row["unlabelled"] for row in tested["confusion"]] == [0, 1]
