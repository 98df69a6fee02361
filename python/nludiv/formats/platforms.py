"""The logs of bot platforms. Each is a short table of paths, whatever kind of file holds it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.formats import lex, litellm, spans
from nludiv.tables import cells, paths
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import NESTED, TEXT, Sheet
from nludiv.tables.vocabulary import ROLES, plain


@dataclass(frozen=True)
class Platform:
    """A log with a turn in each row."""

    name: str
    sign: str
    """A path that only this platform's logs have."""
    roles: Mapping[str, str]
    """The path for each role.

    With alternatives, as in `a.text | a.transcript`, the first with a value is used.
    """
    tidy: Mapping[str, Callable[[pl.DataFrame], pl.Series]] = field(default_factory=dict)
    """For some roles, a function that cleans up the values that the path leads to."""


def _said_now(turns: pl.DataFrame) -> pl.Series:
    """Keep the slots whose value is in the turn's text. Lex lists all slots of the session so far.

    Lex lists all that the session has filled so far.
    """
    parsed = _core.annotate(turns.select("text", "slots"), "plain", runtime.job())
    slots = (
        parsed.select("text", "slots").with_row_index().explode("slots", empty_as_null=True).unnest("slots")
    )
    text, value = (pl.col(name).str.to_lowercase() for name in ("text", "value"))
    # A value has no span if the text has it twice, or not at all.
    is_said = pl.col("start").is_not_null() | (text.str.count_matches(value, literal=True) > 1)
    own = slots.group_by("index", maintain_order=True).agg(
        pl.struct("name", "value").filter(is_said).alias("slots")
    )
    return cells.as_text(own["slots"])


def _new_in_turn(turns: pl.DataFrame) -> pl.Series:
    """Drop the slots that Dialogflow ES repeats from earlier turns, unless the text has their value."""
    if "dialogue_id" not in turns:
        return turns["slots"]
    parsed = _core.annotate(turns.select("text", "slots"), "plain", runtime.job())
    session = [name for name in ("dialogue_id", "intent") if name in turns]
    slots = (
        turns.select(*session, parsed["slots"], time=turns.get_column("time", default=pl.lit(None)))
        .with_row_index()
        .sort("time", maintain_order=True)
        .explode("slots", empty_as_null=True)
        .unnest("slots")
    )
    is_new = pl.struct(*session, "name", "value").is_first_distinct() | pl.col("dialogue_id").is_null()
    is_own = pl.col("name").is_not_null() & (pl.col("start").is_not_null() | is_new)
    own = (
        slots.with_columns(is_own=is_own)
        .group_by("index")
        .agg(slots=pl.struct("name", "value").filter("is_own"))
    )
    return cells.as_text(own.sort("index")["slots"]).zip_with(parsed["fault"].is_null(), turns["slots"])


_ENVELOPES = ("", "response.", "result.", "jsonPayload.", "message.")
"""Where a platform's record may stand in a row: as it is, or as an export or a logging service wraps it."""

PLATFORMS = [
    Platform(
        "Dialogflow CX",
        "queryResult.match",
        {
            "text": "queryResult.text | queryResult.transcript",
            "intent": "queryResult.match.intent.displayName | queryResult.intent.displayName",
            "slots": "queryResult.match.parameters",
            "confidence": "queryResult.match.confidence",
            "dialogue_id": "conversation_name | request.session | labels.session_id",
            "turn": "turn_position",
            "time": "request_time | timestamp",
            "system": "queryResult.responseMessages[*].text.text[*]",
            "fallback": "queryResult.match.matchType",
        },
        {"fallback": lambda turns: turns["fallback"].is_in(["NO_MATCH", "4"])},
    ),
    Platform(
        "Dialogflow ES",
        "queryResult.queryText",
        {
            "text": "queryResult.queryText",
            "intent": "queryResult.intent.displayName",
            "slots": "queryResult.parameters",
            "confidence": "queryResult.intentDetectionConfidence",
            "dialogue_id": "session | sessionId | queryResult.outputContexts[0].name",
            "time": "timestamp",
            "system": "queryResult.fulfillmentText | queryResult.fulfillmentMessages[*].text.text[*]",
            "fallback": "queryResult.intent.isFallback",
        },
        {
            # An event's name stands where the text would.
            "text": lambda turns: turns["text"].str.replace(r"^([A-Z_]+_)?WELCOME$", ""),
            "dialogue_id": lambda turns: turns["dialogue_id"].str.replace(r"/contexts/[^/]*$", ""),
            "slots": _new_in_turn,
        },
    ),
    Platform(
        "Lex V2",
        "sessionState",
        {
            "text": "inputTranscript",
            "intent": "sessionState.intent.name | interpretations[0].intent.name",
            "slots": "sessionState.intent.slots",
            "confidence": "interpretations[0].nluConfidence.score | interpretations[0].nluConfidence",
            "dialogue_id": "sessionId",
            "time": "timestamp",
            "system": "messages[*].content | messages[*].imageResponseCard.title",
            "fallback": "missedUtterance",
        },
        {"slots": _said_now},
    ),
    Platform(
        "watsonx Assistant",
        "request_timestamp",
        {
            "text": "request.input.text",
            "intent": "response.intents[0].intent | response.output.intents[0].intent",
            "slots": "response.entities | response.output.entities",
            "confidence": "response.intents[0].confidence | response.output.intents[0].confidence",
            "dialogue_id": "response.context.conversation_id | session_id",
            "time": "request_timestamp",
            "system": "response.output.generic[*].text | response.output.text[*]"
            " | response.output.generic[*].title | response.output.generic[*].header"
            " | response.output.generic[*].agent_available.message",
            "handed_over": "response.output.generic[*].response_type",
            "fallback": "response.output.nodes_visited_details[*].conditions"
            " | response.output.debug.nodes_visited[*].conditions"
            " | response.output.debug.turn_events[*].source.action",
        },
        {
            "fallback": lambda turns: turns["fallback"].str.contains("anything_else"),
            "handed_over": lambda turns: turns["handed_over"].str.contains("connect_to_agent"),
        },
    ),
]

_FIRST_STEPS = {plain(paths.starts(path)[-1]) for path in (*_ENVELOPES[1:], *(p.sign for p in PLATFORMS))}
_IN_A_RESPONSE = ("query", "text", "prediction", "intent", "entities", "response_selector")
_ONLY_IN_DIALOGUES = ("turn", "system", "fallback", "handed_over")


def each_unnested(sheets: Iterable[Sheet], columns: Columns) -> Iterator[Sheet]:
    """`unnested` for the sheets of a source. A path that leads to nothing in any of them is an error."""
    unmet: dict[str, Sheet | None] = {}
    for given in sheets:
        sheet = unnested(given, columns)
        for role, path in columns.paths.items():
            if path in sheet.paths and sheet.cells[path].count():
                unmet[role] = None
            elif path in sheet.paths and sheet.cells.height:
                unmet.setdefault(role, replace(given, cells=given.cells.head(20)))
        yield sheet
    for role, example in unmet.items():
        if example and role not in columns.optional:
            raise columns.error(example, f"no row has anything at {columns.paths[role]!r}", role)


def unnested(sheet: Sheet, columns: Columns) -> Sheet:
    """A sheet with a column for each path that the user chose and, in a platform's log, for each role."""
    added: dict[str, tuple[pl.Series, int, str]] = {}
    used: set[str] = set()
    causes: dict[int, str] = {}
    if columns.subject == "utterances" and lex.is_test_set(sheet):
        return lex.as_utterances(sheet, columns)
    if columns.subject == "dialogues" and spans.recognised(sheet):
        # In spans, a chosen path may name an attribute, so `spans.read` follows the paths itself.
        return sheet
    sheet = _opened(litellm.chat_calls(sheet, columns), columns)
    if "Comments" in sheet.cells and not sheet.kinds:
        # doccano's CSV has several labels with `#` between.
        labels = pl.selectors.by_name("label", "cats", require_all=False) & pl.selectors.string()
        sheet = replace(sheet, cells=sheet.cells.with_columns(labels.str.replace_all(r"(\w)#(\w)", "$1+$2")))
    if found := _platform_of(sheet.cells):
        platform, envelope = found
        added = _roles(sheet, platform, envelope, used)
        said, _, path = added["text"]
        if place := paths.locate(sheet.cells, path):
            causes |= _broken(sheet.cells[place[0]], said)
        used |= {column.name for column in sheet.cells if paths.is_json(column)}
        if columns.subject == "dialogues":
            added = {"user" if role == "text" else role: column for role, column in added.items()}
        else:
            added = {role: column for role, column in added.items() if role not in _ONLY_IN_DIALOGUES}
        added = {role: column for role, column in added.items() if role not in columns.chosen}
        sheet = replace(sheet, origin=sheet.origin and sheet.origin._replace(format=platform.name))
    for role, path in columns.paths.items():
        name, rest = paths.locate(sheet.cells, path) or ("", "")
        if rest and (sheet.cells[name].count() or role not in columns.optional):
            added[path] = (*paths.follow(sheet.cells[name], rest, role in ("text", "user", "system")), path)
            causes |= _broken(sheet.cells[name], added[path][0])
            # Under a role's own name, as in `confidence=intent.confidence`, the column still plays that role.
            if name.lower() not in ROLES[columns.subject].keys() - columns.chosen.keys():
                used.add(name)
    if not added:
        return sheet
    kept = [
        name
        for name in sheet.cells.columns
        if name not in added and (name not in used or columns.is_choice(name))
    ]
    # A bad row is saved as the file has it.
    faults = sheet.faults + sheet.faults_at(causes)
    sheet = replace(
        sheet,
        faults=faults,
        cells=pl.DataFrame(
            {name: found[0] for name, found in added.items()} | {name: sheet.cells[name] for name in kept}
        ),
        kinds={**sheet.kinds, **{name: found[1] for name, found in added.items()}},
        paths={name: found[2] for name, found in added.items()},
    )
    if causes:
        sheet = sheet.only(~pl.int_range(sheet.cells.height, eager=True).is_in(list(causes)))
    return _without_events(sheet) if found and columns.subject == "dialogues" and "user" in added else sheet


def _opened(sheet: Sheet, columns: Columns) -> Sheet:
    """Split a column of whole Azure or Rasa responses into columns such as `intent` and `entities`."""
    table = sheet.cells
    for name in ("result", "parse_data"):
        if name in table and "event" not in table and not columns.paths and paths.is_json(table[name]):
            parts = {key: paths.follow(table[name], key) for key in _IN_A_RESPONSE if key not in table}
            parts = {key: part for key, part in parts.items() if part[0].count()}
            if parts.keys() & {"prediction", "intent"}:
                opened = table.drop(name).with_columns(**{key: part[0] for key, part in parts.items()})
                return replace(
                    sheet, cells=opened, kinds={**sheet.kinds, **{k: p[1] for k, p in parts.items()}}
                )
    return sheet


def _broken(column: pl.Series, found: pl.Series) -> dict[int, str]:
    return dict.fromkeys(
        paths.broken(column, found), f"{column.name!r} holds JSON that is cut short or damaged"
    )


def _without_events(sheet: Sheet) -> Sheet:
    """Drop rows with no user text, such as a greeting. One that led to a fallback is kept as a turn."""
    is_kept = cells.trimmed(sheet.cells["user"]).is_not_null()
    if "fallback" in sheet.cells:
        is_kept |= cells.as_text(sheet.cells["fallback"]).eq_missing("true")
    return sheet.leaving_out(~is_kept, "replies to no request")


def _platform_of(table: pl.DataFrame) -> tuple[Platform, str] | None:
    if not any(plain(paths.starts(name)[-1]) in _FIRST_STEPS for name in table.columns):
        return None
    head = table.head(200)

    def has(*options: str) -> bool:
        places = filter(None, (paths.locate(head, path) for path in options))
        return any(
            (paths.follow(head[name], rest)[0] if rest else head[name]).count() for name, rest in places
        )

    for platform in PLATFORMS:
        for envelope in _ENVELOPES:
            if has(envelope + platform.sign) and has(
                *(envelope + path for path in platform.roles["text"].split(" | "))
            ):
                return platform, envelope
    return None


def _roles(
    sheet: Sheet, platform: Platform, envelope: str, used: set[str]
) -> dict[str, tuple[pl.Series, int, str]]:
    """For each role that a sheet has: its cells, their JSON kinds and their path.

    The names of the columns that were read are added to `used`.
    """
    roles: dict[str, tuple[pl.Series, int, str]] = {}
    for role, options in platform.roles.items():
        for path in dict.fromkeys(start + path for start in (envelope, "") for path in options.split(" | ")):
            if not (place := paths.locate(sheet.cells, path)):
                continue
            name, rest = place
            column, kind = sheet.cells[name], sheet.kinds.get(name, TEXT)
            if rest:
                column, kind = paths.follow(column, rest, is_joined=True)
            used.add(name)
            before, kinds, shown = roles.get(role, (None, 0, path))
            if before is not None and before.count():
                column, path = cells.as_text(before).replace("", None).fill_null(cells.as_text(column)), shown
            roles[role] = column, kinds | kind, path
            if not column.has_nulls():
                break
    # With a list of slots, even an empty one, brackets in the text are not read as markup.
    slots, _, path = roles.get(
        "slots", (roles["text"][0].clear(sheet.cells.height), 0, platform.roles["slots"])
    )
    roles["slots"] = cells.as_text(slots).fill_null("[]"), NESTED, path
    if not roles.get("dialogue_id", (pl.Series(),))[0].count():
        roles.pop("dialogue_id", None)
    turns = pl.DataFrame({role: cells.as_text(found[0]) for role, found in roles.items()})
    for role in filter(roles.__contains__, platform.tidy):
        turns = turns.with_columns(cells.as_text(platform.tidy[role](turns)).alias(role))
        roles[role] = turns[role], *roles[role][1:]
    return roles
