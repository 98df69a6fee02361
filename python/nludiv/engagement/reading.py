"""`read_dialogues`: a log of dialogues as a table of turns."""

from typing import Unpack

import polars as pl

from nludiv.base import runtime
from nludiv.dialogues.reading import Reading, as_text, load
from nludiv.formats.sources import Source


def read_dialogues(source: Source, *, threads: int | None = None, **reading: Unpack[Reading]) -> pl.DataFrame:
    """A row per user turn: `dialogue_id`, `turn`, `user`, `system`, `label`, `time`, then the other columns.

    Args:
        source: A path, a folder, a glob, a list of them, or a polars, pandas or Arrow table.
        threads: Use at most this many.
        **reading: `columns` names the column for some roles, as in `{"user": "Query"}`, or "" for none.
            In a log without dialogue ids, a user's silence of more than `gap` ends a dialogue.
            `date_order` is "dmy" or "mdy", for a log whose dates do not show which. `timezone` is the zone of
            times that name none. `skip_bad` passes over bad rows and counts them.
            `encoding` and `sheet` are as in `read_utterances`.

    >>> messages = [{"role": "user", "content": "play jazz"}, {"role": "assistant", "content": "OK"}]
    >>> read_dialogues([{"id": "a", "messages": messages}]).rows()
    [('a', 0, 'play jazz', 'OK', None, None)]
    """
    with runtime.using(threads):
        dialogues = load(source, **reading)
    return as_text(dialogues.turns, ["label"])
