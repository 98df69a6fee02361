"""Calls on tables in a forked child.

Polars waits for ever in the child of a process that has used it, since its threads are gone. Such a child
hands each call to a fresh interpreter. The array kernels have no such trouble.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, wraps
from typing import Any, ParamSpec, TypeVar

from nludiv.base import fork_hooks
from nludiv.base.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")


def python(script: str) -> dict[str, Any]:
    """The arguments of `subprocess.run` for a script in a fresh interpreter that finds the same modules."""
    return {
        "args": [sys.executable, "-P", "-c", script],
        "env": {**os.environ, "PYTHONPATH": os.pathsep.join(entry or "." for entry in sys.path)},
    }


def fork_safe(function: Callable[P, T]) -> Callable[P, T]:
    """Wrap a function that uses polars, so that it also works in a forked child.

    `exports` and `Result` apply this to the public API.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not fork_hooks.lost_threads:
            return function(*args, **kwargs)
        import pickle
        import subprocess

        try:
            request = pickle.dumps((call, args, kwargs))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"after fork, the arguments must be picklable ({error}); "
                "pass picklable ones, or start processes with the spawn method"
            ) from None
        script = "from nludiv.base.forks import serve; serve()"
        result, raised = pickle.loads(
            subprocess.run(**python(script), input=request, stdout=subprocess.PIPE, check=True).stdout
        )
        if raised:
            raise raised
        return result  # type: ignore[no-any-return]

    return call


def serve() -> None:
    """Make the call that standard input holds, and answer on standard output."""
    import pickle

    answer, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        function, args, kwargs = pickle.load(sys.stdin.buffer)
        result = function(*args, **kwargs)
        # Compute cached properties now, because the forked child cannot run polars to compute them later.
        for name, member in vars(type(result)).items():
            if isinstance(member, cached_property):
                with suppress(InputError):
                    getattr(result, name)
        answer.write(pickle.dumps((result, None)))
    except Exception as error:
        answer.write(pickle.dumps((None, error)))
    answer.flush()
