"""What a column's name means. This is the one table of names, and every command reads files by it."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Literal, NamedTuple

Subject = Literal["utterances", "dialogues"]

Side = Literal["plain", "true", "corrected", "predicted"]
"""Which labels a column holds, by its name.

For example, `intent` is "plain", `gold_intent` is "true" and `y_pred` is "predicted". A "corrected" column,
such as `reviewed_intent`, may be filled in only a few rows.
"""


class Rank(IntEnum):
    """How surely a name means a role. Of two columns for one role, the lower rank wins."""

    OWN = 0
    """The name of the role itself."""
    USUAL = 1
    WEAK = 2
    """A name that often means something else. It counts only if the cells fit the role."""


class Meaning(NamedTuple):
    role: str
    side: Side
    rank: Rank


ROLES: dict[Subject, dict[str, tuple[str, str]]] = {
    "utterances": {
        "text": (
            "utterance utt sentence query request phrase question message input example transcript"
            " transcription raw_text user_text user_input user_utterance user_query seq_in answer_from_anno",
            "",
        ),
        "annotated": (
            "annotation annotated_text annotated_utterance annot_utt sentence_annotation answer_annotation"
            " semantic_parse parse tree",
            "",
        ),
        "tokens": ("words", ""),
        "slots": (
            "entities spans tags bio iob bio_tags iob_tags ner_tags slot_tags slot_labels labels seq_out",
            "",
        ),
        "domain": ("scenario skill", ""),
        "intent": (
            "intent_name intent_label label class category cats",
            "response output outputs completion choices candidates result reply answer",
        ),
        "action": ("", ""),
        "confidence": ("conf confidence_score probability prob proba", "score"),
        "count": ("frequency freq occurrences hits volume traffic", ""),
        "id": ("slurp_id answerid utterance_id test_id", ""),
        **dict.fromkeys(
            ("source_id", "calls", "review", "guessed_intent", "guessed_domain", "guessed_slots"), ("", "")
        ),
    },
    "dialogues": {
        "messages": ("conversations", "conversation contents chat dialogue dialog transcript body inputs"),
        "dialogue_id": (
            "dialog_id conversation_id conv_id session_id chat_id thread_id call_id dialogue dialog"
            " conversation session",
            "",
        ),
        "turn": ("turn_id turn_index turn_idx turn_number turn_no message_index sequence seq", ""),
        "user": ("user_text user_message user_utterance user_input query request question input", ""),
        "system": (
            "assistant bot response reply answer bot_text bot_response bot_reply bot_utterance bot_message"
            " system_text system_response system_reply system_utterance assistant_text assistant_response"
            " assistant_reply assistant_utterance assistant_message",
            "output outputs completion choices candidates",
        ),
        "label": ("status engagement_status", ""),
        "time": ("timestamp datetime created_at ts", "start_time"),
        "date": ("", ""),
        "user_id": ("customer_id sender_id caller_id device_id", "end_user"),
        "speaker": ("role sender author from", "message_type direction sender_type author_type type"),
        "sender_type": ("author_type", ""),
        "message_id": ("msg_id", ""),
        "parent_id": ("parent parent_message_id", ""),
        "id": ("", ""),
        "text": ("message content utterance utt sentence", ""),
        "tool_calls": ("", ""),
        "private": ("", "is_private internal is_internal public is_public"),
        "feedback": (
            "",
            "feedback user_feedback thumbs thumb thumbs_up_down vote liked rating user_rating stars"
            " star_rating feedback_rating feedback_score",
        ),
        "handed_over": ("", "handover handoff"),
        "tool_error": ("", ""),
        "tool_loop": ("", ""),
    },
}
"""For each role, its usual names and its weak names, with spaces between."""

WORD_ROLES = frozenset({"text", "annotated", "tokens", "user", "system", "messages"})
"""The roles that hold what was said."""
NAME_ROLES = frozenset({"intent", "domain", "action"})
"""The roles that hold the name of a label."""
LABEL_ROLES = NAME_ROLES | {"slots", "annotated"}

CALL_COLUMNS = ("calls", "also_right", "guessed_calls", "other_calls", "predicted_calls", "request")
"""The columns that hold JSON in a table that has `calls`. Inside nludiv they are text."""

# A name such as `golden intent` or `predicted_node_score` is made of the words below.
_PREDICTED = {"pred", "preds", "predict", "predicted", "prediction", "predictions", "hat"}
_OF_A_MODEL = {
    *("model", "top", "nlu", "detected", "detection", "recognized", "recognised", "matched", "classified"),
    *("classifier", "inferred", "triggered"),
}
_TRUE_ALONE = {"truth", "gold", "expected", "actual", "gt"}
"""Words that mean the true intent on their own.

`correct` and `reference` need a noun, as in `correct_intent`. Alone, they more often name a verdict and a
ticket number.
"""
_SIDES: dict[Side, set[str]] = {
    "predicted": _PREDICTED | _OF_A_MODEL,
    "true": _TRUE_ALONE | {"true", "golden", "correct", "reference", "human"},
    "corrected": {"corrected", "annotated", "manual", "reviewed", "verified", "annotator", "reviewer"},
}
_NOUNS = {
    "intent": {"intent", "intents", "label", "labels", "class", "category", "y", "node", "tool", "calls"},
    "slots": {"slots", "slot", "entities", "tags", "spans"},
    "domain": {"domain"},
    "annotated": {"annotated", "annotation", "parse"},
}
_PREDICTED_NOUNS = {"route", "flow", "topic", "faq", "function", "call"}
"""These mean the intent only beside a word such as `predicted`."""
_CALLS = ({"tool", "calls"}, {"tool", "call"}, {"function", "call"})
"""With no other word, these name what a model called."""
_CONFIDENCE = {"confidence", "conf", "score", "probability", "prob", "proba"}
_NO_INTENTS = {
    *("language", "lang", "locale", "sentiment", "emotion", "gender", "text", "transcript", "reply"),
    *("answer", "response", "id", "at", "time", "date", "latency", "ms"),
    *("model", "version", "source", "status"),
}
"""Words that show that a column such as `predicted_language` or `prediction_time` holds no intents."""


@lru_cache(4096)
def plain(name: str) -> str:
    """A name without what people spell in different ways: case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def spelled_as(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """How each of some names is spelled among a table's columns, for those that it has."""
    spellings = {plain(name): name for name in names}
    return {name: spellings[plain(name)] for name in wanted if plain(name) in spellings}


def _listed(subject: Subject) -> dict[str, list[Meaning]]:
    listed: dict[str, list[Meaning]] = {}
    for role, (usual, weak) in ROLES[subject].items():
        ranks = {role: Rank.OWN} | dict.fromkeys(usual.split(), Rank.USUAL)
        for name, rank in (ranks | dict.fromkeys(weak.split(), Rank.WEAK)).items():
            listed.setdefault(plain(name), []).append(Meaning(role, "plain", rank))
    return listed


_LISTED = {subject: _listed(subject) for subject in ROLES}


@lru_cache(4096)
def meanings(name: str, subject: Subject) -> list[Meaning]:
    """What a name may mean.

    >>> [meanings(name, "utterances")[0][:2] for name in ("Golden Intent", "y_pred", "label", "nlu_score")]
    [('intent', 'true'), ('intent', 'predicted'), ('intent', 'plain'), ('confidence', 'plain')]
    """
    if listed := _LISTED[subject].get(plain(name)):
        return listed
    return [found] if subject == "utterances" and (found := _composed(_words(name))) else []


def side_of(name: str) -> Side | None:
    """Whose labels a column holds by its name, or None if the name is not that of a label."""
    found = meanings(name, "utterances")
    return next((side for role, side, rank in found if role in LABEL_ROLES and rank < Rank.WEAK), None)


def may_be_predicted_intent(name: str) -> bool:
    """Whether a name has a word such as `predicted` and an unknown noun, as `predicted_skill` does."""
    words = _words(name)
    return bool(words & _PREDICTED) and not words & (_NO_INTENTS | _CONFIDENCE) and not _composed(words)


def _words(name: str) -> set[str]:
    """The words of a name, without those that add nothing, such as `name` and `v2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    spaced = re.sub("(intent|label|truth|slots|domain|confidence|score)", r" \1", spaced)
    words = re.findall(r"[^\W_]+", spaced)
    return {word for word in words if not re.fullmatch(r"name|display|ground|the|v?\d+", word)}


def _composed(words: set[str]) -> Meaning | None:
    intents = _NOUNS["intent"] | (_PREDICTED_NOUNS if words & _PREDICTED else set())
    if words & _CONFIDENCE and words <= _CONFIDENCE | intents | _SIDES["predicted"]:
        return Meaning("confidence", "plain", Rank.USUAL)
    if words in _CALLS:
        return Meaning("intent", "predicted", Rank.USUAL)
    for side, adjectives in _SIDES.items():
        nouns = words - adjectives
        if not nouns and words & (_PREDICTED | _TRUE_ALONE):
            return Meaning("intent", side, Rank.USUAL)
        for role, known in (_NOUNS | {"intent": intents}).items():
            if nouns and nouns != words and nouns <= known:
                return Meaning(role, side, Rank.USUAL)
    return None
