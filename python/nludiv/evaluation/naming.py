"""What a report calls the tests and the models."""

from collections.abc import Mapping
from typing import Any

from nludiv.evaluation.endpoint import Endpoint
from nludiv.evaluation.predictions import Listed
from nludiv.formats.sources import name_of


def sources(tests: Any, model: Any, baseline: Any, summary: Mapping[str, Any]) -> dict[str, str]:
    """A title and a name for each of them, and for the log that a sample came from."""
    found = {"Tests": name_of(tests)} | ({"Log": summary["log"]} if summary.get("log") else {})
    if model is not None:
        found["Model"] = _name(model)
    elif summary.get("differing_share"):
        found |= {"Model": "the new model that the sample was drawn against", "Baseline": "the log's model"}
    else:
        found["Model"] = "the answers in the tests' own file"
    return found | ({} if baseline is None else {"Baseline": _name(baseline)})


def _name(model: Any) -> str:
    if isinstance(model, Endpoint):
        return model.name
    if callable(model):
        return str(getattr(model, "__name__", type(model).__name__))
    return "a list of predictions" if isinstance(model, Listed) else name_of(model)
