"""The public names of a package: listed in its `__init__.pyi`, and imported when they are first used."""

import sys
from collections.abc import Callable, Collection
from types import FunctionType
from typing import Any

import lazy_loader

from nludiv.base.forks import fork_safe


def attach(
    package: str, file: str, without_tables: Collection[str] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`.

    Every public function is wrapped in `fork_safe`, except those in `without_tables`, which do not use
    polars.
    """
    load, list_names, names = lazy_loader.attach_stub(package, file)

    def get(name: str) -> Any:
        value = load(name)
        if isinstance(value, FunctionType) and name not in without_tables:
            value = fork_safe(value)
            value.__module__ = package  # pickle finds a function by its module and name
        setattr(sys.modules[package], name, value)
        return value

    return get, list_names, names
