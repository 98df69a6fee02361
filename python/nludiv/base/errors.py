"""The errors that nludiv raises on purpose."""

from collections.abc import Collection, Iterable
from importlib import import_module
from typing import Any

from nludiv.base.messages import Option, Part, Place, spell, without_identifiers


class InputError(ValueError):
    """Bad input or a bad option. The message says where, what, and what to do."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)

    @property
    def file(self) -> str | None:
        """The file at fault, if there is one."""
        return next((part.file for part in self.args if isinstance(part, Place)), None)

    @property
    def line(self) -> int | None:
        """The line or row at fault, if there is one."""
        return next((part.line for part in self.args if isinstance(part, Place)), None)

    @property
    def options(self) -> list[str]:
        """The arguments that the message names."""
        return [part.name for part in self.args if isinstance(part, Option)]

    def __str__(self) -> str:
        return without_identifiers(spell(self.args))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class MissingExtraError(InputError, ImportError):
    """A feature needs an optional package. The message has the install command."""


def require(module: str, extra: str) -> Any:
    """Import a module that comes with one of nludiv's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from the {extra} extra: "
            f'run pip install ".[{extra}]" in the nludiv checkout, or pip install "WHEEL[{extra}]"'
        ) from None


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not among an option's choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {option} {value!r}; use one of {', '.join(choices)}")


def check_strings(option: str, value: object) -> tuple[str, ...]:
    """An option's value, which is one string, several or None."""
    if not isinstance(value, Iterable | None):
        raise InputError(Option(option), f" must be a string or a list of them, not {value!r}")
    return (value,) if isinstance(value, str) else tuple(map(str, () if value is None else value))


def check_whole(option: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    """An option's value, which must be a whole number in a range."""
    if not hasattr(value, "__index__") or not least <= value <= most:
        bounds = f"of at least {least}" if most == 2**63 - 1 else f"from {least} to {most}"
        raise InputError(Option(option), f" must be a whole number {bounds}, not {value!r}")
    return int(value)
