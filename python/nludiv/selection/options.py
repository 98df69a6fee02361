"""The options that `select`, `compare`, `select_failures`, Spark and the command line share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

from nludiv.base.errors import InputError, check_choice, check_whole
from nludiv.base.messages import Option
from nludiv.base.settings import build, check_types, setting, settings_of
from nludiv.masking import Masking
from nludiv.selection.methods import METHODS
from nludiv.selection.methods.method import Method
from nludiv.tables.options import Reading
from nludiv.tables.vocabulary import meanings

if TYPE_CHECKING:
    from nludiv.encoders import Spec
    from nludiv.formats.sources import Source

_ENCODERS = (
    "What turns texts into vectors: fasttext (trained on the log), fasttext:LANGUAGE, subwords, hf:ORG/MODEL,"
    " a fastText file, or a transformer's folder."
)
_METHODS = f"How to pick: {', '.join(METHODS)}. Use risk to find the model's mistakes."


class MaskOptions(Reading, total=False):
    """The options of reading and of masking, with a seed."""

    seed: int
    mask: bool
    mask_slots: Sequence[str]
    unmasked_columns: Sequence[str]
    drop_columns: Sequence[str]


class TopicOptions(MaskOptions, total=False):
    """The further options of `topics`."""

    encoder: "Spec"
    pooling: str


class SampleOptions(MaskOptions, total=False):
    """The further options of `sample`."""

    keep: "Source | None"
    exclude: "Source | None"
    checked: bool


class GroupOptions(TopicOptions, total=False):
    """The options that say how groups are formed and measured."""

    top: int
    min_count: int
    tail: bool
    metric: str
    weight: str
    balance: float | None


class CompareOptions(GroupOptions, total=False):
    """The further options of `compare`."""

    fraction: float
    size: int | None


class FailureOptions(GroupOptions, SampleOptions, total=False):
    """The further options of `select_failures`."""

    method: str


class SelectOptions(CompareOptions, FailureOptions, total=False):
    """The options of `select`. These dictionaries give editors the types of `SETTINGS`."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of one call, checked."""

    method: str = setting("maxsum", _METHODS)
    fraction: float = setting(0.01, "Without --size, pick this share of each group.", panel="Picking")
    size: int | None = setting(None, "Pick exactly this many tests.")
    top: int = setting(400, "At most this many patterns count as high-traffic.", panel="Picking")
    min_count: int = setting(10, "A high-traffic pattern has at least this many requests.", panel="Picking")
    tail: bool = setting(True, "Pick only from the high-traffic patterns.", panel="Picking")
    encoder: "Spec" = setting("fasttext", _ENCODERS, typed=str, panel="Picking")
    pooling: str = setting("word", "What a fastText vector is the mean of: word or ngram.", panel="Picking")
    metric: str = setting(
        "cosine", "The distance for maxsum and hybrid: cosine or euclidean.", panel="Picking"
    )
    seed: int = setting(0, "The seed for random choices.", panel="Running")
    keep: "Source | None" = setting(
        None, "Keep these earlier tests, with their reviews.", typed=list[str], metavar="FILE"
    )
    exclude: "Source | None" = setting(
        None, "Never pick the texts in this file, such as training data.", typed=list[str], metavar="FILE"
    )
    checked: bool = setting(False, "Say that people labelled the log, so that its tests need no review.")
    arguments: Mapping[str, Any]
    """All that the caller gave, with the settings of methods, of masking and of reading."""

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        _refuse_confidence(self.arguments.get("weight"), self.reading.get("columns") or {})
        check_choice("metric", self.metric, ("cosine", "euclidean"))
        if not isinstance(self.fraction, Real) or not 0 < self.fraction <= 1:
            raise InputError(Option("fraction"), f" must be above 0 and at most 1, not {self.fraction!r}")
        if self.size is not None:
            check_whole("size", self.size, 1)
        for name in ("top", "min_count", "seed"):
            check_whole(name, getattr(self, name), 0)

    @classmethod
    def of(cls, arguments: Mapping[str, Any], methods: Sequence[str] = ()) -> "Options":
        """From a call's keyword arguments. `methods` are those that will run, if `method` does not say."""
        known = {*SETTINGS, *Reading.__annotations__} - ({"method"} if methods else set())
        for name in arguments.keys() - known:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        check_types(SETTINGS, arguments)
        if "fraction" in arguments and arguments.get("size") is not None:
            raise InputError("give either ", Option("fraction"), " or ", Option("size"), ", and not both")
        options = build(cls, {**arguments, "arguments": arguments})
        for name, own in settings_of(*METHODS.values()).items():
            takers = [method for method, kind in METHODS.items() if name in settings_of(kind)]
            is_used = any(method in takers for method in methods or [options.method])
            if arguments.get(name, own.default) != own.default and not is_used:
                cause = f" applies only to the method {' or '.join(takers)}; give "
                raise InputError(Option(name), cause, Option("method", takers[0]))
        if options.metric != cls.metric and not {"maxsum", "hybrid"} & {*(methods or [options.method])}:
            raise InputError(Option("metric"), " applies only to the methods maxsum and hybrid")
        return options

    @property
    def reading(self) -> Reading:
        """How the log is to be read."""
        return cast(Reading, {k: v for k, v in self.arguments.items() if k in Reading.__annotations__})

    @property
    def patterns(self) -> int:
        """How many patterns may be groups. With `size`, few enough for each to get several tests."""
        return self.top if self.size is None else min(self.top, max(self.size // 4, not self.tail))

    def new_method(self) -> Method:
        """The method, with its settings."""
        return build(METHODS[self.method], {**self.arguments, **vars(self)})


def _refuse_confidence(weight: object, columns: Mapping[str, str | int]) -> None:
    """Refuse a confidence as the weight, which would favour the rows that the model finds easiest."""
    if not isinstance(weight, str):
        return
    usual = [meaning.role for meaning in meanings(weight, "utterances") if meaning.rank < meaning.rank.WEAK]
    if "confidence" in usual or weight == columns.get("confidence"):
        cause = " would pick the rows that the model is surest of; for those that it is least sure of, give "
        raise InputError(Option("weight", weight), cause, Option("method", "risk"))


SETTINGS = settings_of(Options, *METHODS.values(), Masking)
"""Every setting of a selection, by name."""

TOPIC_SETTINGS = {name: SETTINGS[name] for name in ("encoder", "pooling", "seed", *settings_of(Masking))}
"""Those that `topics` takes too."""
