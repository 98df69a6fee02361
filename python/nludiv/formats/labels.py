"""A label, tool calls or a request to a model, from any cell."""

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.formats import chats
from nludiv.formats.messages import NO_CALL
from nludiv.tables import cells
from nludiv.tables.vocabulary import plain

_NO_CALLS = 'holds no list of calls, such as [{"name": "pay", "arguments": {"amount": 5}}] or []'


def labels_in(column: pl.Series) -> pl.DataFrame:
    """What each cell says: a name, a list of names, the response of an NLU model, or an LLM's reply or calls.

    The table has the label's `name`. If any cell is more than a name, it also has `confidence`, `slots`
    and `calls` as JSON, Rasa's `full_name`, and the `fault` of each cell that cannot be a label. A call's
    tool is its name and its arguments are its slots.

    >>> labels_in(pl.Series(['[{"name": "book", "arguments": {"city": "Oslo"}}]']))["name", "slots"].row(0)
    ('book', '[{"name":"city","value":"Oslo"}]')
    """
    text = cells.trimmed(column)
    # In a column of calls, an empty cell says that nothing was called.
    if holds_calls := plain(column.name).endswith(("toolcalls", "toolcall", "functioncall")):
        text = text.fill_null("[]")
    if cells.starting_with(text, "{[").is_empty():
        return text.to_frame("name")
    found = _core.dialogues.labels(cells.as_json(text).to_frame("cell"), holds_calls, runtime.job())
    if holds_calls or not found["calls"].count() or chats.holds_messages(text, share=0):
        return found
    # The cells hold calls, though the column's name does not say so. An empty cell then means "no call". That
    # is not so in a column of whole replies, handled above, where it means that the model failed.
    is_empty, nothing = text.fill_null("[]") == "[]", {"name": NO_CALL, "slots": "[]", "calls": "[]"}
    return found.with_columns(found[name].set(is_empty, value) for name, value in nothing.items())


def requests_in(column: pl.Series) -> pl.DataFrame:
    """Each cell's `request` to a model as OpenAI's chat completions take it, or else its `fault`.

    A cell that is not a JSON object, such as an id, gets neither.
    """
    text = cells.as_json(cells.trimmed(column))
    text = text.set(~text.str.starts_with("{").fill_null(False), None)
    return _core.dialogues.converted_requests(text.to_frame("request"), runtime.job())


def calls_in(column: pl.Series) -> pl.DataFrame:
    """Parse a column of tool calls into the columns that `labels_in` describes.

    All are always there. An empty cell stays null, and does not mean "no call".

    `bare_calls` are the calls without the marks of free arguments.
    """
    found = _core.dialogues.labels(cells.as_json(cells.trimmed(column)).to_frame("cell"), True, runtime.job())
    is_unread = pl.col("calls").is_null() & column.is_not_null() & pl.col("name").is_not_null()
    return found.with_columns(pl.col("fault").fill_null(pl.when(is_unread).then(pl.lit(_NO_CALLS))))
