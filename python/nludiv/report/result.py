"""What the results of nludiv's main calls have in common."""

from types import FunctionType
from typing import Any

from nludiv.base.forks import fork_safe
from nludiv.tables.files import PathLike, guarded, replacing

Page = tuple[str, dict[str, Any]]
"""The name of a template, and what it is given beside `result`. That includes `about`: the names of the
files and models, by their titles."""


class Result:
    """A result that has a summary and can show itself as a page. Its public methods are safe after `fork`."""

    summary: dict[str, Any]

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(cls, name, fork_safe(member))

    @property
    def verdict(self) -> list[str]:
        """What was found, in a few plain sentences. The command and the report lead with them."""
        raise NotImplementedError

    def _page(self) -> Page:
        raise NotImplementedError

    @fork_safe
    def _html(self) -> str:
        from nludiv.report import rendering

        template, context = self._page()
        return rendering.page(template, {"result": self, **context})

    def report(self, path: PathLike, *, force: bool = False) -> None:
        """Write one self-contained HTML page. Only with `force` does it replace a person's file."""
        with guarded(path, force), replacing(path) as file:
            file.write(self._html().encode())

    def _repr_html_(self) -> str:
        from nludiv.report import rendering

        return rendering.inline(self._html())

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={value!r}" for name, value in self.summary.items())
        return f"{type(self).__name__}({figures})"
