"""The kernel that reads Rasa's events, against its reference."""

import json

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from nludiv import _core
from nludiv.base import runtime
from nludiv.reference.rasa import message

KINDS = ["user", "assistant", "aside", "restart"]
NAMES = ["action_default_fallback", "action_two_stage_fallback", "action_listen"]
FLOWS = ["pattern_cannot_handle", "pattern_internal_error", "pattern_human_handoff", "book"]

guess = st.fixed_dictionaries(
    {"name": st.sampled_from(["nlu_fallback", "play"]), "confidence": st.floats(0, 1)}
)
edge = st.integers(-1, 6)
entity = st.fixed_dictionaries({"entity": st.just("song"), "start": edge, "end": edge, "value": st.just("x")})
parse = st.fixed_dictionaries(
    {}, optional={"intent": guess, "intent_ranking": st.lists(guess), "entities": st.lists(entity)}
)
event = st.fixed_dictionaries(
    {"event": st.sampled_from(["user", "bot", "action", "active_loop", "flow_started", "restart", "slot"])},
    optional={
        "text": st.text(" aé🍕", max_size=6) | st.sampled_from(["/affirm", "/out_of_scope", "/session_end"]),
        "parse_data": parse,
        "name": st.sampled_from(NAMES),
        "flow_id": st.sampled_from(FLOWS),
    },
)


@given(st.lists(event))
def test_a_tracker_gives_the_messages_of_the_reference(events):
    found, causes = _core.dialogues.rasa_messages(
        pl.DataFrame({"events": [json.dumps(events)]}), runtime.job()
    )
    found = found.drop("_row", "_time", "_event").rename(lambda name: name.lstrip("_"))
    rows = [{key: value for key, value in row.items() if value is not None} for row in found.to_dicts()]
    for row in rows:
        row |= {"kind": KINDS[row["kind"]]} | ({"slots": json.loads(row["slots"])} if "slots" in row else {})
    assert (rows, causes) == (list(filter(None, map(message, events))), [])
