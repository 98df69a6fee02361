"""A label and its confidence from any cell."""

import polars as pl

from nludiv import _core
from nludiv.base import runtime
from nludiv.tables import cells
from nludiv.tables.vocabulary import plain


def labels_in(column: pl.Series) -> pl.DataFrame:
    """What each cell says: a name, a list of names, the response of an NLU model, or an LLM's reply or calls.

    The table has the label's `name`. If any cell is more than a name, it also has `confidence`, `slots` as
    JSON, Rasa's `full_name`, and the `fault` of each cell that cannot be a label. A call's tool is its name
    and its arguments are its slots.

    >>> labels_in(pl.Series(['[{"name": "book", "arguments": {"city": "Oslo"}}]']))["name", "slots"].row(0)
    ('book', '[{"name":"city","value":"Oslo"}]')
    """
    text = cells.trimmed(column)
    # In a column of calls, an empty cell says that nothing was called.
    if holds_calls := plain(column.name).endswith(("toolcalls", "toolcall", "functioncall")):
        text = text.fill_null("[]")
    if cells.starting_with(text, "{[").is_empty():
        return text.to_frame("name")
    return _core.dialogues.labels(cells.as_json(text).to_frame("cell"), holds_calls, runtime.job())
