"""Options that several commands share, and the checks that run before any long work."""

import inspect
import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import Field
from functools import wraps
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option
from nludiv.base.settings import settings_of, taking
from nludiv.cli.help import OUTPUTS, READING, RUNNING
from nludiv.masking import Masking
from nludiv.tables import summary
from nludiv.tables.options import DEFAULT_GAP, Reading

Command = Callable[..., Any]


_MASK = settings_of(Masking)["mask"].metadata
_FLAGS = {
    "columns": "column",
    "drop_columns": "drop_column",
    "fallbacks": "fallback",
    "mask_slots": "mask_slot",
    "methods": "method",
    "paths": "path",
    "prediction_columns": "prediction_column",
    "unmasked_columns": "unmasked_column",
}
"""The Python arguments whose flags have other names."""
_USUAL = {"gap": DEFAULT_GAP}


def as_flag(option: Option) -> str:
    """A Python argument that a message names, as it is typed on the command line."""
    flag = _FLAGS.get(option.name, option.name).replace("_", "-")
    if isinstance(option.value, Mapping):
        return " ".join(f"--{flag} {quoted(f'{key}={value}')}" for key, value in option.value.items())
    if isinstance(option.value, list | tuple):
        return " ".join(f"--{flag} {quoted(value)}" for value in option.value)
    if option.value is None or isinstance(option.value, bool):
        return f"--no-{flag}" if option.value is False else f"--{flag}"
    return f"--{flag} {quoted(option.value)}"


def as_arguments(logs: Sequence[str], given: Mapping[str, object]) -> str:
    """Logs and the options that were given for them, to be typed again in another command."""
    typed = {name: value for name, value in given.items() if value and value != _USUAL.get(name)}
    if given.get("header") is False:
        typed["header"] = False
    return " ".join([*map(quoted, logs), *(as_flag(Option(*option)) for option in typed.items())])


def quoted(value: object) -> str:
    """A value as it is typed in a shell."""
    return shlex.quote(str(value))


def _cap_libraries(threads: int | None) -> int | None:
    """These libraries size their pools when they load, which is after the options are parsed."""
    if threads is not None:
        for name in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ[name] = str(min(check_whole("threads", threads, 1), os.cpu_count() or 1))
    return threads


Logs = Annotated[
    list[str], typer.Argument(metavar="LOG...", help="The log: files, folders or globs.", show_default=False)
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Say which column has a role, as in text=Query, text=request.input.text or text=3. Repeatable.",
        rich_help_panel=READING,
    ),
]
SkipBad = Annotated[
    bool,
    typer.Option(
        "--skip-bad", help="Skip the rows that cannot be read, and count them.", rich_help_panel=READING
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The encoding of text files that are not UTF-8, such as cp1252.",
        rich_help_panel=READING,
    ),
]
Sheet = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A worksheet to read. Repeatable.", rich_help_panel=READING),
]
Header = Annotated[
    bool | None,
    typer.Option(
        help="Say whether the first row is a header, when columns are named by position.",
        rich_help_panel=READING,
    ),
]
Gap = Annotated[
    str,
    typer.Option(
        metavar="TIME",
        help="In a log without dialogue ids, a user's silence of this length ends a dialogue.",
        rich_help_panel=READING,
    ),
]
DateOrder = Annotated[
    str | None,
    typer.Option(metavar="dmy|mdy", help="How to read a date such as 01/02/2024.", rich_help_panel=READING),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        metavar="ZONE",
        help="The time zone of the log's local times, such as Europe/Berlin.",
        show_default="UTC",
        rich_help_panel=READING,
    ),
]
SaveBad = Annotated[
    Path | None, typer.Option(help="Skip bad rows, and write them to this table.", rich_help_panel=READING)
]
Json = Annotated[
    bool, typer.Option("--json", help="Print the whole result as JSON.", rich_help_panel=OUTPUTS)
]
Details = Annotated[bool, typer.Option("--details", help="Print every figure, and longer tables.")]
Threads = Annotated[
    int | None,
    typer.Option(help="Use at most this many threads.", callback=_cap_libraries, rich_help_panel=RUNNING),
]
Seed = Annotated[int, typer.Option(help="The seed for random choices.", rich_help_panel=RUNNING)]
Mask = Annotated[bool, typer.Option(help=_MASK["help"], rich_help_panel=_MASK["panel"])]
Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Replace outputs even if they may hold a person's work.", rich_help_panel=RUNNING
    ),
]
Report = Annotated[Path | None, typer.Option(help="Write a report as one HTML page.")]


def columns(choices: list[str] | None) -> dict[str, str]:
    """The `--column` options as the library takes them."""
    for choice in choices or []:
        if "=" not in choice:
            raise InputError(f"--column takes ROLE=NAME, as in text=Query, not {choice!r}")
    return dict(choice.split("=", 1) for choice in choices or [])


def group(parameter: str, make: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give commands the parameters of `make` as flags. What it makes of them reaches each as `parameter`."""
    flags = inspect.signature(make).parameters

    def decorate(command: Command) -> Command:
        @wraps(command, assigned=("__name__", "__doc__"))
        def run(**given: Any) -> Any:
            made = make(**{name: given.pop(name) for name in flags})
            return command(**given, **{parameter: made})

        added = [flag.replace(kind=Parameter.KEYWORD_ONLY) for flag in flags.values()]
        return taking(added)(taking([], but=[parameter])(run))

    return decorate


def flags(settings: Mapping[str, Field[Any]], but: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give commands a flag for each of the library's settings. Those that are typed reach it as `chosen`."""

    def chosen(context: typer.Context, **given: Any) -> dict[str, Any]:
        sources = {name: context.get_parameter_source(name) for name in given}
        return {name: given[name] for name, source in sources.items() if source and source.name != "DEFAULT"}

    return group("chosen", taking(map(_flag, settings.values()), but=[*but, "given"])(chosen))


def _flag(setting: Field[Any]) -> Parameter:
    about = setting.metadata
    # The type is a string where its module postpones annotations.
    kind = about["typed"] or get_type_hints(type("Hint", (), {"__annotations__": {"it": setting.type}}))["it"]
    repeats = kind == list[str]
    option = typer.Option(
        *([] if kind is bool else [as_flag(Option(setting.name))]),
        help=f"{about['help']} Repeatable." if repeats else about["help"],
        metavar=about.get("metavar"),
        rich_help_panel=about.get("panel"),
    )
    default = None if repeats else setting.default
    return Parameter(
        setting.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


def _reading(
    column: Column = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    header: Header = None,
    gap: Gap = DEFAULT_GAP,
    date_order: DateOrder = None,
    timezone: Timezone = None,
    skip_bad: SkipBad = False,
) -> Reading:
    return Reading(
        columns=columns(column),
        encoding=encoding,
        sheet=sheet or None,
        header=header,
        gap=gap,
        date_order=date_order,
        timezone=timezone,
        skip_bad=skip_bad,
    )


def reads(command: Command) -> Command:
    """Give a command the flags of reading, which reach it as its parameter `reading`."""

    @wraps(command)
    def run(reading: Reading, **given: Any) -> None:
        if given.get("save_bad"):
            reading["skip_bad"] = True
        collecting = summary.published.set([])
        try:
            command(reading=reading, **given)
        finally:
            summary.published.reset(collecting)

    return group("reading", _reading)(run)


def check_outputs(
    logs: list[str],
    tables: list[Path | None],
    others: list[Path | None] | None = None,
    *,
    force: bool = False,
    tests: Path | None = None,
    keep: Sequence[str] = (),
    inputs: Sequence[str] = (),
) -> None:
    """Claim every output of a command, before its long work. `tables` must have the ending of one.

    An output is refused if it is also an input or another output. Without `force`, it is also refused if it
    may hold a person's work. Only the output `tests` may replace a file of `keep`. An earlier output that
    lies in a folder of `logs` may be replaced, because reading a log skips nludiv's own files.
    """
    from nludiv.formats.sources import format_to_write, is_passed_over, paths
    from nludiv.tables import files, guard

    # Each name must be a file by itself. In Python, a list of other strings would be read as texts.
    for name in (*logs, *keep, *inputs):
        paths(name)
    taken, kept = {path.resolve() for path in paths(list(inputs))}, guard.Kept.of(paths(list(keep)))
    logged = {path.resolve() for path in paths(logs)}
    for path in filter(None, tables):
        format_to_write(path)
    plain = [path for path in tables + (others or []) if path]
    for path in (*plain, *filter(None, [tests])):
        target = files.resolved(path)
        is_log = target in logged and not is_passed_over(target, logs)
        if is_log or target in taken or (path in plain and target in kept.files):
            raise InputError(f"{path}: this command also reads or writes that file; choose another name")
        taken.add(target)
    for path in plain:
        files.claim(path, force)
    if tests:
        from nludiv.testsets import saving

        saving.claim(tests, kept, force)
