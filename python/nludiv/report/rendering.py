"""One self-contained HTML page for each kind of result.

Every template is escaped automatically, and the page's own policy forbids all loading and any other script.
"""

import base64
import hashlib
from datetime import date
from html import escape
from importlib.resources import files
from typing import Any

import jinja2

from nludiv.report import charts

_LONGEST, _MOST_ROWS, _MOST_SLOTS = 300, 1000, 12


def _marked(text: str, slots: list[dict[str, Any]]) -> list[tuple[str, str | None]]:
    """The start of a text in pieces, each with the name of the slot that covers it."""
    text = text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
    pieces: list[tuple[str, str | None]] = []
    done = 0
    for slot in slots[:_MOST_SLOTS]:
        if slot["start"] is not None and done <= slot["start"] < len(text):
            pieces += [(text[done : slot["start"]], None), (text[slot["start"] : slot["end"]], slot["name"])]
            done = slot["end"]
    return [*pieces, (text[done:], None)]


def _show(value: Any, style: str | None = None) -> str:
    """A cell's text. Long texts are cut, which bounds the size of a page."""
    if value is None or value != value:
        return "–"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return format(value, style or ("," if isinstance(value, int) else ".3f"))
    text = str(value)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"


def page(template: str, context: dict[str, Any]) -> str:
    """A file of `templates`, filled in."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("nludiv.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"show": _show, "marked": _marked}
    script = (files("nludiv.report") / "templates" / "page.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates.globals |= {"charts": charts, "most": _MOST_ROWS}
    return templates.get_template(template).render(
        script=script, digest=digest, today=date.today(), **context
    )


def inline(html: str) -> str:
    """A page in a frame of its own, so that its style and a notebook's stay apart."""
    frame = 'sandbox="allow-scripts" title="nludiv" style="width:100%;height:640px;border:0;resize:vertical"'
    return f'<div><iframe {frame} srcdoc="{escape(html)}"></iframe></div>'
