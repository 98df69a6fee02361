"""The parts of `StatusClassifier`.

All that a part learns is a dict of NumPy arrays. Libraries fit them, but prediction needs only the
arrays, so a saved model holds no pickle and does not depend on a library's version.
"""

from typing import Any

from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def under(prefix: str, arrays: Arrays) -> Arrays:
    """One part's arrays with `prefix.` before each name, so that all parts fit in one dict."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def part(prefix: str, arrays: Arrays) -> Arrays:
    """The reverse of `under`."""
    start = prefix + "."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
