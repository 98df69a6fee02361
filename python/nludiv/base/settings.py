"""Settings that are declared once, as the fields of a dataclass.

The library takes them as keyword arguments and the command line as flags, both with the field's default.
`--help` reads the fields, so a module that declares any must import no heavy library at its top.
"""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import Field, field, fields
from inspect import Parameter
from typing import Any, TypeVar

from nludiv.base.errors import InputError
from nludiv.base.messages import Option

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def setting(default: T, help: str, *, typed: object = None, **flag: str) -> T:
    """A field that users set.

    For a switch that is on by default, `help` says what turning it off does.
    `typed` is its type on the command line, if that differs, as `list[str]` does for a flag that repeats.
    `flag` may hold its `metavar` and the `panel` of the help that lists it.
    """
    return field(default=default, metadata={"help": help, "typed": typed, **flag})


def settings_of(*kinds: Any) -> dict[str, Field[Any]]:
    """The settings of some dataclasses, by name."""
    return {own.name: own for kind in kinds for own in fields(kind) if own.metadata}


def check_types(settings: Mapping[str, Field[Any]], arguments: Mapping[str, Any]) -> None:
    """Refuse a wrong type for a switch, a name or a list of names. Otherwise "no" would count as True."""
    for name in settings.keys() & arguments.keys():
        usual, value = settings[name].default, arguments[name]
        if isinstance(usual, bool) and (isinstance(value, Iterable) or value not in (True, False)):
            raise InputError(Option(name), f" must be True or False, not {value!r}")
        if isinstance(usual, str) and not settings[name].metadata["typed"] and not isinstance(value, str):
            raise InputError(Option(name), f" must be a string, not {value!r}")
        if isinstance(usual, tuple) and not isinstance(value, Iterable | None):
            raise InputError(Option(name), f" must be a list of names, not {value!r}")


def build(kind: type[T], arguments: Mapping[str, Any]) -> T:
    """A dataclass from those of the arguments that are its fields."""
    names = inspect.signature(kind).parameters
    return kind(**{name: value for name, value in arguments.items() if name in names})


def _as_parameter(setting: Field[Any]) -> Parameter:
    return Parameter(setting.name, Parameter.KEYWORD_ONLY, default=setting.default, annotation=setting.type)


def taking(added: Iterable[Parameter | Field[Any]], but: Collection[str] = ()) -> Callable[[F], F]:
    """Add keyword parameters to the signature of a function that takes them as `**options`.

    `help` and the command line read that signature. It leaves out the names in `but`.
    """
    more = [item if isinstance(item, Parameter) else _as_parameter(item) for item in added]

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = [parameter for parameter in signature.parameters.values() if parameter.name not in but]
        new = [item for item in more if item.name not in but and item.name not in signature.parameters]
        # Sorting by kind keeps `**options` last.
        shown = sorted([*own, *new], key=lambda parameter: parameter.kind)
        function.__signature__ = signature.replace(parameters=shown)  # type: ignore[attr-defined]
        return function

    return decorate
