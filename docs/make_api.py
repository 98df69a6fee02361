"""Write reference/api.md from the public docstrings: python docs/make_api.py"""

import ast
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parent / "reference" / "api.md"
MODULES = ("nludiv", "nludiv.engagement", "nludiv.spark")
HEAD = """# Python API

`python docs/make_api.py` makes this page from the docstrings, and the tests run its examples.

A *source* is a path, a folder, a glob, a list of them, a list of dicts, or a polars, pandas or Arrow table.
Tables come back as polars. Bad input raises `nludiv.InputError`, and notices go to the logger `nludiv`.
Long calls release the GIL and stop on Ctrl-C. `threads=` caps nludiv's own threads; polars has its own pool,
which `POLARS_MAX_THREADS` sizes. In a child made by `fork`, where polars would hang, a call on tables runs in
a fresh interpreter, so its arguments must be picklable. `nludiv.reference` has a plain-Python twin of each
kernel, to read and to test against.
"""


def public(module: str) -> Iterator[tuple[str, Any]]:
    """A module's functions, and then its classes."""
    found = {name: getattr(import_module(module), name) for name in import_module(module).__all__}
    for is_wanted in (inspect.isfunction, inspect.isclass):
        yield from ((name, value) for name, value in found.items() if is_wanted(value))


def signature(function: Any) -> str:
    """Without the annotations, which editors show."""
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(bare)).replace("'", '"')


def prose(text: str) -> str:
    text = re.sub(r"(?m)^>>> .*(\n.+)*", "```pycon\n\\g<0>\n\n```", text)
    return re.sub(r"(?m)^    (\w+):", r"- `\1`:", text.replace("Args:\n", ""))


def members(kind: type) -> Iterator[str]:
    for owner in (base for base in kind.__mro__ if base.__module__.startswith("nludiv")):
        body = ast.parse(inspect.getsource(owner)).body[0].body
        for node, after in zip(body, [*body[1:], None], strict=True):
            if isinstance(node, ast.AnnAssign):
                name, text = node.target.id, after.value.value if isinstance(after, ast.Expr) else ""
            elif isinstance(node, ast.FunctionDef):
                name, text = node.name, ast.get_docstring(node) or ""
                name += (
                    signature(value)
                    if inspect.isroutine(value := getattr(kind, name, None)) and callable(value)
                    else ""
                )
            else:
                continue
            if not name.startswith("_") and not (owner is not kind and name == "summary"):
                yield f"- `.{name}`" + (": " + " ".join(text.partition(">>>")[0].split()) if text else "")


def page() -> str:
    parts = [HEAD]
    for module in MODULES:
        parts.append(f"## `{module}`\n")
        for name, value in public(module):
            is_made_by_users = inspect.isfunction(value) or name in (
                "Endpoint",
                "Judge",
                "Rules",
                "StatusClassifier",
                "Watcher",
            )
            call = f"`{name}{signature(value)}`\n\n" if is_made_by_users else ""
            parts.append(f"### `{name}`\n\n{call}{prose(inspect.getdoc(value))}\n")
            if inspect.isclass(value) and (listed := "\n".join(members(value))):
                parts.append(listed + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
