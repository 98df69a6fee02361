"""The roles in a table of utterances, which may hold true labels, predicted ones, or both."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, some_of
from nludiv.formats.labels import labels_in
from nludiv.formats.messages import NO_CALL
from nludiv.roles.plan import KnownTests, ReadingPlan
from nludiv.tables import cells, paths
from nludiv.tables.authorship import is_test_set
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import Sheet
from nludiv.tables.vocabulary import LABEL_ROLES, Side, may_be_predicted_intent, meanings, plain, side_of

REVIEW_ROLES = ("review", "guessed_intent", "guessed_domain", "guessed_slots")
_NO_PREDICTIONS = re.compile(
    r"frame|group|topic|(guessed|suggested|baseline|other)_\w+|column_1|Unnamed: 0|index"
)
"""Columns that nludiv writes, and those in which pandas writes the numbers of the rows."""
_SPANS = r"""^\[\s*([\[(]\s*"?\d+"?\s*,\s*"?\d+"?\s*,|\{.*["']start(_offset)?["'])"""
_CALLS = r"""(?s)^\[\s*(\]$|\{.*["'](arguments|args|input|parameters)["'])"""
_SAMPLE, _LEAST_KNOWN = 1000, 0.1


def _some(column: pl.Series) -> pl.Series:
    """Cells from all over a column. Those that have no text form are left out."""
    return column.clear() if column.dtype == pl.Object else column.gather_every(len(column) // _SAMPLE + 1)


def _holds_answers(column: pl.Series) -> bool:
    """Whether a column has a model's answers as objects: replies, calls, or intents with their confidence."""
    if not paths.is_json(column):
        return False
    found = labels_in(_some(column))
    return "slots" in found and bool(found["slots"].count() or found["confidence"].count())


def _may_be_confidence(column: pl.Series) -> bool:
    """Whether a `score` may be a confidence. Whole numbers up to 10 are more often the user's rating."""
    numbers = cells.numbers(cells.as_text(_some(column))).drop_nulls()
    return not ((numbers == numbers.round()) & (numbers <= 10)).all()


def has_text(sheet: Sheet, columns: Columns) -> bool:
    """Whether a column has a name for the text of utterances, or was chosen as that."""
    names = sheet.cells.columns
    is_there = any(columns.is_named(name, role) for name in names for role in ("text", "annotated"))
    return is_there or columns.chosen.get("text", "").isdecimal()


def plan(sheet: Sheet, columns: Columns, tests: KnownTests) -> ReadingPlan:
    """The roles of a table's columns, with the labels that its purpose asks for."""
    if columns.purpose == "tests":
        found = _of_tests(sheet, columns)
    elif columns.purpose == "predictions":
        found = _of_predictions(sheet, columns, tests)
    else:
        # A copy must not rename a column of predictions to `intent`, or it would read back as the truth.
        wanted: list[Side] = (
            ["plain", "true"] if columns.purpose == "copy" else ["plain", "true", "predicted"]
        )
        side = _side_of_intent(sheet, columns, wanted)
        found = _with_labels(sheet, columns, wanted, [side or "plain", "plain"])
    roles = dict(found.roles)
    if columns.purpose != "tests":
        roles = {role: name for role, name in roles.items() if role not in REVIEW_ROLES}
    choices = columns.choices(sheet)
    has_intents = bool(roles.keys() & {"intent", "action", "annotated", "calls"})
    if columns.purpose in ("log", "predictions") and not has_intents:
        _refuse_unknown_predictions(sheet, columns, [*roles.values(), *choices])
    has_stored_labels = columns.purpose != "predictions" and is_test_set(sheet)
    # doccano keeps the spans of a sequence under `label`.
    if "intent" in roles and not (has_stored_labels or {*roles, *choices} & {"slots", "annotated"}):
        labels = sheet.cells[roles["intent"]]
        if paths.is_json(labels) and cells.as_text(labels.head(_SAMPLE)).str.contains(_SPANS).any():
            roles["slots"] = roles.pop("intent")
    return replace(found, roles=roles, choices=choices, has_stored_labels=has_stored_labels)


def _intents(sheet: Sheet, *sides: Side) -> list[str]:
    """The columns whose names say that they hold intents of some sides."""
    wanted = [("intent", side) for side in sides]
    return [
        name
        for name in sheet.cells.columns
        if any(
            (role, side) in wanted and rank < rank.WEAK for role, side, rank in meanings(name, "utterances")
        )
    ]


def _side_of_intent(sheet: Sheet, columns: Columns, wanted: Sequence[Side]) -> Side | None:
    """The `Side` of the intents that will be read, or None if the user chose a column whose name has none."""
    if chosen := columns.choices(sheet).get("intent"):
        return side_of(chosen)
    return next((side for side in wanted if _intents(sheet, side)), "plain")


def _with_labels(
    sheet: Sheet,
    columns: Columns,
    intents: Sequence[Side],
    others: Sequence[Side],
    without: Collection[str] = (),
) -> ReadingPlan:
    """A plan that takes the intent from the first of the sides `intents` that has a column.

    The other labels come from the sides `others` in the same way. The columns in `without` are ignored.
    """
    sides = dict.fromkeys(LABEL_ROLES, others) | {"intent": intents}
    # A model's answers are never the true labels.
    fits = {"confidence": _may_be_confidence} | (
        {} if columns.purpose in ("tests", "copy") else {"intent": _holds_answers}
    )
    roles, chosen = columns.find(sheet, fits, sides, without), columns.choices(sheet)
    # An `action` counts only beside a `scenario`, as in SLURP.
    if plain(roles.get("domain", "")) != "scenario" or "intent" in chosen:
        roles.pop("action", None)
    _settle_calls(sheet, roles, chosen)
    if "slots" not in roles and roles.keys() & {"text", "annotated"}:
        roles.pop("tokens", None)
    apart = [role for role in ("slots", "annotated") if side_of(roles.get(role, role)) not in (None, "plain")]
    if not apart and "plain" in others and not without:
        return ReadingPlan("utterances", roles)
    # Slots that are marked in the text, or in a column such as `annotation`, belong to another side. For
    # example, they are the true slots while the predicted ones are wanted.
    marked = columns.find(sheet, sides={"intent": [], "slots": [], "domain": []})
    text_from: dict[str, str] = {role: marked[role] for role in ("text", "annotated") if role in marked}
    if "annotated" in roles and roles["annotated"] == marked.get("annotated"):
        if not apart or "annotated" in chosen:
            return ReadingPlan("utterances", roles)
        del roles["annotated"]
    return ReadingPlan("utterances", roles, text_from=text_from)


def _settle_calls(sheet: Sheet, roles: dict[str, str], chosen: Collection[str]) -> None:
    """Keep the role `calls` only for tool calls that go with the intents, and not for a number of calls."""
    if "calls" not in roles or "calls" in chosen:
        return
    first = cells.trimmed(sheet.cells[roles["calls"]].head(_SAMPLE))
    # The steps of a log have no calls where the model failed.
    is_ours = "guessed_calls" in sheet.cells or ("step" in sheet.cells and not first.count())
    are_calls = is_ours or first.str.contains(_CALLS).any()
    if are_calls and side_of(roles.get("intent", "intent")) == "true":
        expected = cells.trimmed(sheet.cells[roles["intent"]].head(_SAMPLE))
        if not (first.is_not_null() & expected.is_not_null()).any():
            names = f"{roles['calls']!r} and others under {roles['intent']!r}"
            raise InputError(
                sheet.where(), f": some rows have their calls under {names}; use one name for all rows"
            )
    if not are_calls or "intent" in chosen or side_of(roles.get("intent", "intent")) != "plain":
        del roles["calls"]


def _of_tests(sheet: Sheet, columns: Columns) -> ReadingPlan:
    """The plan for a test set.

    A column such as `golden intent` is preferred to `intent`. In a table with a review column, or one that
    nludiv wrote, `intent` is used, because reviewers edit that one.
    """
    plain_ones, true, corrected = (_intents(sheet, side) for side in ("plain", "true", "corrected"))
    chosen = columns.choices(sheet)
    has_review = chosen.get("review", "review" in map(plain, sheet.cells.columns))
    is_reviewed = "intent" in sheet.cells and (bool(has_review) or is_test_set(sheet))
    if is_reviewed:
        found, others = _with_labels(sheet, columns, ["plain"], ["plain"]), true + corrected
    else:
        found = _with_labels(sheet, columns, ["true", "plain", "corrected"], ["true", "plain"])
        others = corrected if plain_ones and not true else []
    # Beside predictions, the other intents are the true ones.
    is_vouched_for = bool(is_reviewed or has_review or true or corrected or _intents(sheet, "predicted"))
    return replace(
        found, is_vouched_for=is_vouched_for, other_truths=() if "intent" in chosen else (*others,)
    )


def _of_predictions(sheet: Sheet, columns: Columns, tests: KnownTests) -> ReadingPlan:
    """The plan for predictions.

    If a column such as `predicted_intent` exists, `intent` is taken as the truth.
    """
    names, chosen = sheet.cells.columns, columns.choices(sheet)
    truth = [name for role, name in (tests.truth or {}).items() if role in (*LABEL_ROLES, "calls")]
    has_true_intents = bool(_intents(sheet, "true", "corrected"))
    has_predictions = any(side_of(name) == "predicted" for name in names)
    intents: list[Side] = (
        ["predicted"] if has_predictions and not has_true_intents else ["predicted", "plain"]
    )
    is_apart = _side_of_intent(sheet, columns, intents) != "plain"
    has_truth = (
        has_true_intents or "action" in names or bool({*_intents(sheet, "plain")} - {chosen.get("intent")})
    )
    others: list[Side] = ["predicted"] if is_apart and has_truth else ["predicted", "plain"]
    found = _with_labels(sheet, columns, intents, others, truth)
    if "intent" not in chosen and (rivals := _rivals(sheet, found.roles, tests)):
        raise unsettled(sheet, rivals, "predicted", columns.option)
    return found


def _rivals(sheet: Sheet, roles: Mapping[str, str], tests: KnownTests) -> list[str]:
    """The columns that could each hold the predicted intents, where their names do not settle it.

    To take the true intents for the predictions would give any model 100%, so the cells are looked at too.
    """
    taken, truth = roles.get("intent"), (tests.truth or {}).get("intent")
    is_named = taken is not None and side_of(taken) == "predicted"
    # A column that the tests have too may be the log's old prediction, beside a new one.
    if not tests.intents or (is_named and (tests.truth is not None or taken not in tests.columns)):
        return []
    settled = {*roles.values(), *(tests.truth or {}).values(), *_intents(sheet, "true", "corrected")}
    if is_named:
        settled |= {*tests.columns, *_intents(sheet, "plain")}
    elif "guessed_intent" in tests.columns and tests.truth is None:
        # The tests were picked from this log, whose intents were then taken as its guesses.
        settled |= tests.columns
    known = {*tests.intents, "fallback", "nlu_fallback", *(_labels(sheet.cells[taken]) if taken else ())}

    def holds_intents(column: pl.Series) -> bool:
        if meanings(column.name, "utterances") and _holds_answers(column):
            return True
        # A list of objects is a ranking or a history, so it does not count. Nor does `no_call`, because any
        # chat message reads as that.
        is_list = cells.as_text(_some(column)).str.starts_with("[{").any()
        found = [] if is_list else _labels(column)
        return sum(label in known and label != NO_CALL for label in found) >= max(
            1, _LEAST_KNOWN * len(found)
        )

    free = (c for c in sheet.cells if c.name not in settled and not _NO_PREDICTIONS.fullmatch(c.name))
    rivals = [column.name for column in free if holds_intents(column)]
    # In one file, two plain names do not say which is the truth.
    doubtful = [truth] if truth and side_of(truth) != "true" and (taken or rivals) else []
    return [*doubtful, *filter(None, [taken]), *rivals] if doubtful or rivals else []


def _labels(column: pl.Series) -> list[str]:
    """Labels from all over a column, in lower case. pandas may have written the label 3 as `3.0`."""
    names = labels_in(_some(column))["name"].drop_nulls()
    return names.str.head(500).str.to_lowercase().str.strip_suffix(".0").to_list()


def _refuse_unknown_predictions(sheet: Sheet, columns: Columns, settled: Collection[str]) -> None:
    """If no intent column was found, raise an error for one such as `predicted_skill` that may be it."""
    for column in sheet.cells if "intent" not in settled else ():
        if may_be_predicted_intent(column.name) and column.name not in settled:
            words = cells.trimmed(_some(column))
            if words.count() > cells.numbers(words).count():
                raise InputError(
                    sheet.where(),
                    f": {column.name!r} may hold the intents. If it does, give ",
                    Option(columns.option, {"intent": column.name}),
                    "; if the table has none, give ",
                    Option(columns.option, {"intent": ""}),
                )


def unsettled(sheet: Sheet, names: Sequence[str], whose: str, option: str) -> InputError:
    """The error for columns whose names do not say which holds the true or the predicted intents."""
    listed = some_of([repr(name) for name in names]) + (" could each" if len(names) > 1 else " could")
    return InputError(
        sheet.where(),
        f": {listed} hold the {whose} intents, and the names do not settle it; name the column with ",
        Option(option, {"intent": "NAME"}),
    )
