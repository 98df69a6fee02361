"""The command line. It mirrors the library, holds no logic, and loads the library only to run a command."""

import atexit
import gc
import io
import logging
import os
import sys
import traceback
from contextlib import suppress
from typing import Annotated

import typer

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.base.messages import Notice
from nludiv.cli import (
    engagement,
    evaluation,
    failures,
    help,
    measures,
    merge,
    options,
    output,
    review,
    sample,
    selection,
    topics,
)
from nludiv.tables import guard

_BAD_INPUT, _CRASH, _CLOSED_PIPE = 2, 70, 141

app = typer.Typer(
    cls=help.Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: dict[str, list[options.Command]] = {
    "From a log to a verdict": [
        *(selection.select, sample.sample, failures.failures),
        *(review.review, evaluation.evaluate, merge.merge),
    ],
    "Looking at a log or a test set": [
        topics.topics,
        measures.patterns,
        measures.diversity,
        measures.compare,
    ],
}
for _title, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(cls=help.Command, rich_help_panel=_title)(_command)
app.add_typer(engagement.app, name="engagement", rich_help_panel="Scoring dialogues")


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("nludiv", version("nludiv"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Turn an assistant's log into a few hundred tests, and learn from their review how good its model is.

    Example:
      nludiv sample log.csv -o sample.xlsx
      nludiv review sample.xlsx
      nludiv evaluate sample.xlsx

    The exit status is 0 when done, 1 when a threshold was missed, and 2 for bad input or usage.
    """


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = record.msg.spelled(options.as_flag) if isinstance(record.msg, Notice) else record.getMessage()
        print("nludiv:", output.printable(text), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit."""
    # Imports make many objects that all stay alive, and searching them takes a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # OpenBLAS's threads otherwise spin for a tenth of a second after NumPy loads, and after each product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.stderr.isatty():
        runtime.display.set(output.progress_bar)
    logger, notices = logging.getLogger("nludiv"), _Notices()
    logger.addHandler(notices)
    try:
        sys.exit(_run(arguments, logger))
    finally:
        logger.removeHandler(notices)


def _run(arguments: list[str] | None, logger: logging.Logger) -> int:
    """The exit status of a command. Python and Typer give 1 for any trouble, but here that is a verdict."""
    try:
        try:
            with guard.claiming():
                app(arguments, prog_name="nludiv")
        except SystemExit as stop:
            if isinstance(stop.__context__, BrokenPipeError):
                raise stop.__context__ from None
            sys.stdout.flush()
            is_verdict = isinstance(stop.__context__, typer.Exit)
            return _BAD_INPUT if stop.code == 1 and not is_verdict else int(stop.code or 0)
    except BrokenPipeError:
        _discard_output()
        return _CLOSED_PIPE
    except (InputError, OSError, MemoryError) as error:
        parts = error.args if isinstance(error, InputError) else [str(error) or "out of memory"]
        with suppress(OSError):
            logger.error(Notice(("error: ", *parts)))
        _discard_output()
        return _BAD_INPUT
    except KeyboardInterrupt:
        raise
    except BaseException:  # A panic in Rust is not an `Exception`.
        traceback.print_exc()
        return _CRASH
    return 0


def _discard_output() -> None:
    """Python flushes both streams as it exits, which would fail again and change the status."""
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
