import datetime
import pickle
import sys

import nludiv
import polars as pl
import pytest
from nludiv.masking import Masking, pseudonyms
from polars.testing import assert_frame_equal


def read(*annotated, **columns):
    return nludiv.read_utterances(pl.DataFrame({"annotated": annotated, **columns}))


def marked(table):
    """Each row's text, with its slots' values, once their spans are seen to hold them."""
    for text, slots in table["text", "slots"].rows():
        assert [text[slot["start"] : slot["end"]] for slot in slots] == [slot["value"] for slot in slots]
    return [(text, *(slot["value"] for slot in slots)) for text, slots in table["text", "slots"].rows()]


def test_slots_move_with_the_text():
    log = read(
        "play [song : Help]", "é [to : someone.long@acme.org] on [day : Monday]", "call [area : 415] 867 5309"
    )
    masking = Masking()
    assert marked(masking(log)) == [
        ("play Help", "Help"),
        ("é name@example.com on Monday", "name@example.com", "Monday"),
        ("call 202 555 0100", "202"),
    ]
    assert masking.summary() == {"masked": {"email": 1, "phone": 1}}
    assert_frame_equal(masking(log[1:]), masking(log)[1:])


def test_a_value_that_is_not_the_words_of_its_slot_is_masked_too():
    slots = [
        {"name": "pin", "value": "4892", "start": 4, "end": 23},
        {"name": "from", "value": "+14158675309"},
    ]
    log = nludiv.read_utterances([{"text": "pin four eight nine two", "slots": slots}])
    assert [slot["value"] for slot in Masking()(log)["slots"][0]] == ["9001", "+12025550100"]


def test_a_named_slot_is_replaced_wherever_its_row_repeats_it():
    log = read(
        "tell [Contact : Ann Lee] that ann lee is in Anna Lee's [room : den]", reply=["I told Ann Lee."]
    )
    masked = Masking(mask_slots="contact").table(log)
    assert marked(masked) == [
        ("tell Alex Example that Alex Example is in Anna Lee's den", "Alex Example", "den")
    ]
    assert masked["reply"].to_list() == ["I told Alex Example."]


def test_columns_of_every_type_are_masked_and_keep_their_type():
    def table(email, phone):
        return pl.DataFrame(
            {
                "email": [email, None],
                "phone": [phone, 7],
                "as_float": [float(phone), 0.123456789],
                "bytes": [email.encode(), b"x"],
                "nested": [{"to": [email, None], "n": phone}, None],
                "lists": [[], [[email]]],
                "words": [["call", str(phone)[:3], str(phone)[3:6], str(phone)[6:]], None],
                "created_at": [1699999999, 1699999998],
                "timestamp": ["1699999999", email],
                "day": [datetime.date(2024, 1, 15), None],
                "intent": ["3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b", f"faq {email}"],
            }
        )

    assert_frame_equal(
        Masking().table(table("jo@acme.org", 4158675309)), table("name@example.com", 2025550100)
    )
    categories = pl.DataFrame({"who": ["jo@acme.org"]}).cast(pl.Categorical)
    assert Masking().table(categories)["who"].to_list() == ["name@example.com"]


def test_ids_stay_apart_and_only_personal_ones_change():
    plain = ["17", "12345678", "conv-1001234", "3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b", None]
    personal = ["+14158675309", "14158675310", "jo@acme.org", "whatsapp:+14158675309"]
    masked = Masking().ids(pl.Series(plain + personal + personal))
    assert masked[:5].to_list() == plain
    assert masked[5:9].to_list() == masked[9:].to_list()
    assert masked[5:].n_unique() == 4
    assert masked[5:].str.contains("^masked-[a-p]{16}$").all()
    assert Masking().ids(masked).equals(masked)


@pytest.mark.skipif(sys.platform == "win32", reason="the state folder and file modes are POSIX's")
def test_a_pseudonym_depends_on_a_key_that_only_its_owner_can_read(monkeypatch, tmp_path):
    monkeypatch.delenv(pseudonyms.VARIABLE, raising=False)
    made = []
    for folder in ("a", "b", "a"):
        pseudonyms._stored.cache_clear()
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / folder))
        made.append(Masking().ids(pl.Series(["jo@acme.org"]))[0])
    assert made[0] == made[2] != made[1]
    (key,) = (tmp_path / "a" / "nludiv").iterdir()
    assert key.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "b"))
    monkeypatch.setenv(pseudonyms.VARIABLE, key.read_text())
    assert Masking().ids(pl.Series(["jo@acme.org"]))[0] == made[0]


def test_turned_off_it_changes_nothing_but_still_drops_columns():
    log = read("mail jo@acme.org", who=["jo@acme.org"], note=["x"])
    masking = pickle.loads(pickle.dumps(Masking(mask=False, drop_columns=["Note"])))
    assert_frame_equal(
        pl.concat(masking.tests(masking(log), log["who", "note"]), how="horizontal"),
        log["text", "slots", "who"],
    )
    with pytest.raises(nludiv.InputError, match="mask_slots has no effect with mask=False"):
        Masking(mask=False, mask_slots=["who"])


def test_a_column_that_masking_changes_in_most_tests_is_named(caplog):
    log = [{"text": f"play {at}", "intent": "play", "file": f"rec-41586753{at}.wav"} for at in range(10, 30)]
    nludiv.select(log, fraction=1)
    assert "masking changed the column 'file' in 20 tests" in caplog.text
    caplog.clear()
    nludiv.select(log, fraction=1, unmasked_columns=["file"])
    assert "masking changed" not in caplog.text


def test_the_user_is_never_advised_to_unmask_the_words_of_a_dialogue(caplog):
    log = [
        {"dialogue_id": at, "user": user, "label": label}
        for at in range(20)
        for user, label in ((f"send report {at}", "R"), (f"mail it to jo{at}@acme.org", "F"))
    ]
    tests = nludiv.select_failures(log, size=20).tests
    assert tests.height == 20
    assert not tests["next_try"].str.contains("acme").any()
    assert "masking changed the column" not in caplog.text
