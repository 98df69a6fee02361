"""From one sheet and its plan to a table of utterances."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nludiv.base.errors import InputError
from nludiv.base.messages import Option, Part
from nludiv.formats.labels import calls_in, labels_in, requests_in
from nludiv.roles.plan import ReadingPlan
from nludiv.tables import cells
from nludiv.tables.sheet import NESTED, TEXT, Cause, Sheet
from nludiv.tables.vocabulary import NAME_ROLES
from nludiv.utterances import annotation
from nludiv.utterances.schema import CONFIDENCE, WEIGHT, carried_columns


@dataclass
class Converted:
    """The utterances of a sheet, with one row for each of the sheet's rows."""

    sheet: Sheet
    plan: ReadingPlan
    option: str
    """The argument that names this source's columns, for messages."""
    table: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The columns of `SCHEMA`, `id`, `source_id` and `calls` if the sheet has them, and the user's own."""
    causes: dict[int, str] = field(default_factory=dict)
    """Why each bad row is bad."""
    notes: list[tuple[pl.Series, tuple[Part, ...]]] = field(default_factory=list)
    """Some rows, and what to tell the user about them."""
    slot_forms: list[str] = field(default_factory=list)
    """The syntaxes that the slots were written in."""
    answers: pl.DataFrame = field(default_factory=pl.DataFrame)
    """All that the cells of intents say, as `labels_in` gives it."""

    def note(self, rows: pl.Series, *parts: Part) -> None:
        if len(rows):
            self.notes.append((rows, parts))

    def given(self, role: str) -> pl.Series:
        """The cells of a role."""
        return self.sheet.cells[self.plan.roles[role]]


def convert(sheet: Sheet, plan: ReadingPlan, option: str, with_confidence: bool = False) -> Converted:
    """Read a sheet by its plan. `with_confidence` adds the column `CONFIDENCE`, if the sheet has any."""
    done, roles = Converted(sheet, plan, option), plan.roles
    names = {role: _names(done, role) for role in sorted(roles.keys() & NAME_ROLES)}
    more = _calls(done)
    if "intent" not in names and "calls" in roles:
        names["intent"] = done.answers["name"]
    parsed = _parsed(done, is_labelled=any(column.count() for column in names.values()))
    intent = names.get("intent", parsed["intent"])
    if "action" in names:
        intent = (names["domain"] + "_" + names["action"]).fill_null(intent)
    count: pl.Series | pl.Expr = pl.lit(1, pl.Int64)
    if "count" in roles:
        count, causes = cells.counts(done.given("count"), not sheet.kinds.get(roles["count"], TEXT) & TEXT)
        done.causes |= causes
    more = {role: cells.trimmed(done.given(role)) for role in ("id", "source_id") if role in roles} | more
    if parsed["roles"].count():
        more["slot_roles"] = parsed["roles"]
    if "weight" in roles:
        more[WEIGHT] = _weights(done)
    if with_confidence and (numbers := _confidences(done)) is not None:
        more[CONFIDENCE] = numbers
    # A weight and a confidence also stay among the user's own columns.
    used = {name for role, name in roles.items() if role not in ("weight", "confidence")}
    more |= carried_columns(sheet.cells, {*used, *more})
    domain = names.get("domain", pl.lit(None, pl.String))
    table = parsed.select("text", domain=domain, intent=intent, slots="slots", count=count)
    done.table = table.with_columns(column.alias(name) for name, column in more.items())
    return done


def _names(done: Converted, role: str) -> pl.Series:
    """The labels of one role. A row with something else in their place is bad."""
    column = done.given(role)
    is_text = column.dtype == pl.String and not done.sheet.kinds.get(column.name, 0) & NESTED
    if done.plan.has_stored_labels and is_text:
        return cells.trimmed(column)
    found = labels_in(column)
    if role == "intent":
        done.answers = found
    if "fault" in found:
        advice = ("; give the path to the label with ", Option(done.option, {role: f"{column.name}.KEY"}))
        for row in found["fault"].is_not_null().arg_true():
            done.causes[row] = Cause(f"{column.name!r} {found['fault'][row]}", *advice)
    return found["name"]


def _calls(done: Converted) -> dict[str, pl.Series]:
    """The column `calls`, if the sheet has tool calls: under that name, or in the place of its intents."""
    sheet, roles = done.sheet, done.plan.roles
    if "calls" in roles:
        calls, found = cells.as_json(cells.trimmed(done.given("calls"))), calls_in(done.given("calls"))
        faults = {roles["calls"]: found["fault"]}
        done.answers = done.answers if "intent" in roles else found
    elif "calls" in done.answers and done.answers["calls"].count():
        calls, faults = done.answers["calls"], {}
    else:
        return {}
    if "also_right" in sheet.cells:
        faults["also_right"] = calls_in(sheet.cells["also_right"])["fault"]
    if "request" in sheet.cells:
        faults["request"] = requests_in(sheet.cells["request"])["fault"]
    for name, column in faults.items():
        done.causes |= {row: f"{name!r} {column[row]}" for row in column.is_not_null().arg_true()}
    return {"calls": calls}


def _unless_retyped(slots: pl.Series, annotated: pl.Series) -> pl.Series:
    """The `slots` of a test set, without those that a person has replaced by typing in `annotated`.

    nludiv leaves `annotated` empty where it writes slots as JSON. So a text there is the person's own, and it
    counts even if it has no slots.
    """
    if slots.dtype != pl.String:
        return slots
    is_ours = slots.str.contains(r'^\[\{"name":".*,"start":\w+,"end":\w+\}\]$')
    return slots.set((is_ours & cells.trimmed(annotated).is_not_null()).fill_null(False), None)


def _parsed(done: Converted, is_labelled: bool) -> pl.DataFrame:
    """The text and the slots, as `annotation.parse` gives them."""
    sheet, roles = done.sheet, done.plan.roles
    given = {role: done.given(role) for role in roles}
    if (
        "slots" in done.answers
        and done.answers["slots"].count()
        and not roles.keys() & {"slots", "annotated"}
    ):
        given["slots"] = done.answers["slots"]
    if {"annotated", "slots"} <= roles.keys() and done.plan.has_stored_labels:
        given["slots"] = _unless_retyped(given["slots"], given["annotated"])
    if done.plan.text_from:
        marked = {role: sheet.cells[name] for role, name in done.plan.text_from.items()}
        given["text"] = annotation.parse(marked, sheet.syntax, is_labelled=True)["text"]
        slots = given.get("slots", given["text"].clear(sheet.cells.height))
        given["slots"] = cells.as_text(slots).fill_null("[]")
    if done.plan.choices.get("annotated") == "" and "annotated" not in sheet.cells:
        # The user says that no column has markup. An empty list of slots keeps brackets as text.
        slots = given.get("slots", pl.repeat(None, sheet.cells.height, dtype=pl.String, eager=True))
        given["slots"] = cells.as_text(slots).fill_null("[]")
    parsed = annotation.parse(given, sheet.syntax, is_labelled)
    is_guessed = "annotated" not in roles and sheet.is_first and not done.plan.has_stored_labels
    if is_guessed and "text" in roles and (row := annotation.doubtful_row(parsed)) is not None:
        raise InputError(
            sheet.where(sheet.lines[row]),
            f": the brackets in {done.given('text')[row][:80]!r} may be a slot or part of the text. ",
            "For slots, give ",
            Option(done.option, {"annotated": roles["text"]}),
            "; for text, give ",
            Option(done.option, {"annotated": ""}),
        )

    for row in parsed["fault"].is_not_null().arg_true():
        cause = parsed["fault"][row]
        if "slots" in roles and done.given("slots")[row] is not None:
            advice = f"; if {roles['slots']!r} holds no slots, give "
            cause = Cause(cause, advice, Option(done.option, {"slots": ""}))
        done.causes.setdefault(row, cause)
    for role in sorted(roles.keys() & {"text", "annotated"}):
        name = roles[role]
        cause = Cause(
            f"{name!r} holds a list or an object; for a list of words use ",
            Option(done.option, {"tokens": name}),
            ", and for an object ",
            Option(done.option, {role: f"{name}.KEY"}),
        )
        done.causes |= dict.fromkeys(annotation.nested(sheet.cells[name], sheet), cause)

    forms = np.bitwise_or.reduce(parsed["forms"].to_numpy())
    done.slot_forms = [form for bit, form in enumerate(annotation.FORMS) if forms >> bit & 1]
    if {"text", "annotated"} <= roles.keys():
        unplaced = annotation.unplaced(parsed, done.given("annotated"))
        done.note(unplaced, "rows whose annotation marks words that their text lacks")
    if "text" in roles:
        as_slots = (" (", Option(done.option, {"annotated": roles["text"]}), " reads them as slots)")
        done.note(parsed["is_literal"].arg_true(), "rows whose brackets are kept as text", *as_slots)
    return parsed


def _weights(done: Converted) -> pl.Series:
    given = done.given("weight")
    weights = cells.numbers(given).cast(pl.Float32)
    is_sound = ((weights >= 0) & weights.is_finite()).fill_null(False)
    for row in (~is_sound & cells.trimmed(given).is_not_null()).arg_true():
        done.causes[row] = f"{given.name} is {given[row]!r}, not a number of 0 or more"
    return weights


def _confidences(done: Converted) -> pl.Series | None:
    """Each row's confidence: from its own column, or else from the objects in the column of intents."""
    if "confidence" in done.plan.roles:
        given = done.given("confidence")
    elif "confidence" in done.answers and "confidence" not in done.plan.choices:
        given = done.answers["confidence"]
    else:
        return None
    given = cells.as_text(given) if given.dtype.is_nested() else given
    numbers = given.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.count() < given.count():
        numbers = cells.numbers(given)
        unread = (numbers.is_null() & cells.trimmed(given).is_not_null()).arg_true()
        done.note(unread, f"rows whose {given.name} is not a number, and is ignored")
    return numbers
