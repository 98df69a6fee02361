"""What sets LiteLLM's logs apart from other logs of model calls."""

from dataclasses import replace

from nludiv.formats.messages import spelled
from nludiv.tables import cells
from nludiv.tables.columns import Columns
from nludiv.tables.sheet import Sheet

_NO_CHAT = "embedding|rerank|moderation|image|speech|transcription"


def chat_calls(sheet: Sheet, columns: Columns) -> Sheet:
    """Only the calls of chat models, each with its request under `messages`. Any other sheet is unchanged."""
    table = sheet.cells
    if not {"call_type", "messages", "response"} <= {*table.columns}:
        return sheet
    if "proxy_server_request" in table and not columns.chosen.keys() & {"messages", "user"}:
        # LiteLLM's spend logs keep the request in this column, and `{}` under `messages`.
        messages, request = spelled(table["messages"]), spelled(table["proxy_server_request"])
        table = table.with_columns(messages.zip_with(messages.fill_null("{}") != "{}", request))
        table = table.drop("proxy_server_request")
    is_other = cells.as_text(table["call_type"]).str.contains(_NO_CHAT).fill_null(False)
    return replace(sheet, cells=table).leaving_out(is_other, "calls that are not chats, such as embeddings")
