"""`nludiv evaluate`."""

import sys
import traceback
from collections.abc import Callable
from functools import reduce, wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from nludiv.base import runtime
from nludiv.base.errors import InputError
from nludiv.cli import evaluation_output, options, remote
from nludiv.cli.help import OUTPUTS
from nludiv.tables.options import Reading


def _gate(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=f"Exit with 1 if {text}.", metavar=metavar, rich_help_panel="Thresholds")


def _intent_gate(score: str) -> Any:
    return _gate(f"the {score} of any intent, or of the one that you name, is below this", "[INTENT=]NUMBER")


def _by_intent(limits: list[str] | None) -> dict[str, float] | None:
    """Limits such as `book=0.9`. One with no name holds for every other intent."""
    parts = [limit.rpartition("=") for limit in limits or []]
    try:
        return {intent or "*": float(number) for intent, _, number in parts} or None
    except ValueError:
        raise typer.BadParameter("a threshold for intents is a number, or as in book=0.9") from None


def load_model(name: str) -> Callable[..., Any]:
    """The function `module:function`, from the current folder or an installed package.

    An exception in the user's code is reported as bad input, with its file and line.
    """
    module, _, attribute = name.partition(":")
    if not attribute:
        raise InputError(f"a model is named as http://HOST or as module:function, not {name!r}")
    sys.path.insert(0, str(Path.cwd()))

    def guarded(work: Callable[[], Any]) -> Any:
        from contextlib import redirect_stdout

        try:
            with redirect_stdout(sys.stderr):
                return work()
        except (Exception, SystemExit) as error:
            file, line, *_ = traceback.extract_tb(error.__traceback__)[-1]
            place = "" if file == __file__ or file.startswith("<") else f" at {file}:{line}"
            raise InputError(
                f"the model {name} failed{place} with {type(error).__name__}: {error}"
            ) from error

    function = guarded(
        lambda: reduce(getattr, attribute.split("."), import_module(module.removesuffix(".py")))
    )

    # The function's own signature says whether it takes a `context` or a `request`.
    @wraps(function, updated=())
    def call(texts: list[str], **more: Any) -> Any:
        return guarded(lambda: function(texts, **more))

    call.__name__ = name
    return call


@options.reads
@remote.calls_models
def evaluate(
    tests: Annotated[str, typer.Argument(metavar="TESTS", help="The test set.", show_default=False)],
    reading: Reading,
    endpoints: remote.Endpoints,
    predictions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PREDICTIONS]...",
            help="The model's predictions. Leave them out to score the model that wrote the log.",
            show_default=False,
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="URL|MODULE:FUNCTION",
            help="Get the predictions from a server, or from a Python function.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="FILE", help="An earlier model's predictions, to see what changed.")
    ] = None,
    baseline_model: Annotated[
        str | None,
        typer.Option(metavar="URL|MODULE:FUNCTION", help="Like --model, but for the earlier model."),
    ] = None,
    checked: Annotated[
        bool,
        typer.Option(
            "--checked",
            help="Count every test as checked, because people labelled them.",
            rich_help_panel="Comparing",
        ),
    ] = False,
    intent_only: Annotated[
        bool,
        typer.Option(
            "--intent-only", help="Compare only intents, and ignore slots.", rich_help_panel="Comparing"
        ),
    ] = False,
    threshold: Annotated[
        float | None,
        typer.Option(
            help="Treat a prediction with a lower confidence as a fallback.", rich_help_panel="Comparing"
        ),
    ] = None,
    out_of_scope: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="The intent for which a fallback is the right answer. Repeatable.",
            rich_help_panel="Comparing",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Also give the rates for each value of this column. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the failed tests to a table.")
    ] = None,
    save_predictions: Annotated[
        Path | None,
        typer.Option(help="Save the model's answers. A stopped run then resumes.", rich_help_panel=OUTPUTS),
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(help="Write JUnit XML, for CI.", rich_help_panel=OUTPUTS)
    ] = None,
    report: options.Report = None,
    mask: options.Mask = True,
    force: options.Force = False,
    min_accuracy: Annotated[float | None, _gate("intent accuracy is below this, from 0 to 1")] = None,
    min_macro_f1: Annotated[float | None, _gate("the intents' macro F1 is below this")] = None,
    min_weighted_f1: Annotated[float | None, _gate("the intents' weighted F1 is below this")] = None,
    min_precision: Annotated[list[str] | None, _intent_gate("precision")] = None,
    min_recall: Annotated[list[str] | None, _intent_gate("recall")] = None,
    min_f1: Annotated[list[str] | None, _intent_gate("F1")] = None,
    min_in_scope_accuracy: Annotated[float | None, _gate("in-scope accuracy is below this")] = None,
    min_out_of_scope_recall: Annotated[float | None, _gate("out-of-scope recall is below this")] = None,
    max_ser: Annotated[float | None, _gate("the slot error rate is above this")] = None,
    max_semer: Annotated[float | None, _gate("the semantic error rate is above this")] = None,
    max_irer: Annotated[
        float | None, _gate("the share of tests with any error is above this, from 0 to 1")
    ] = None,
    max_broken: Annotated[int | None, _gate("more tests than this broke since the baseline")] = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse",
            help="Exit with 1 if significantly more tests have any error than with the baseline.",
            rich_help_panel="Thresholds",
        ),
    ] = False,
    min_difference: Annotated[
        float | None,
        _gate("the gain over the baseline may be less than this. -0.02 allows a loss of 2 points"),
    ] = None,
    prediction_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME", help="Like --column, but for the predictions.", rich_help_panel="Reading"
        ),
    ] = None,
    details: options.Details = False,
    json: options.Json = False,
    threads: options.Threads = None,
) -> None:
    """Score a model on reviewed tests, and list what it gets wrong.

    Examples:
      nludiv evaluate sample.xlsx
      nludiv evaluate tests.xlsx new.csv --baseline old.csv --fail-if-worse
      nludiv evaluate tests.xlsx --model http://localhost:5005 --min-accuracy 0.9
    """
    from nludiv.evaluation import pipeline

    if (predictions and model) or (baseline and baseline_model):
        raise typer.BadParameter("give either a file of predictions or --model, and at most one baseline")
    # A comparison carries its baseline, and is evaluated with no predictions.
    if (
        (fail_if_worse or min_difference is not None)
        and (predictions or model)
        and not (baseline or baseline_model)
    ):
        raise typer.BadParameter("--fail-if-worse and --min-difference need --baseline or --baseline-model")
    limits = {
        "intent_accuracy": min_accuracy,
        "macro_f1": min_macro_f1,
        "weighted_f1": min_weighted_f1,
        "precision": _by_intent(min_precision),
        "recall": _by_intent(min_recall),
        "f1": _by_intent(min_f1),
        "in_scope_accuracy": min_in_scope_accuracy,
        "out_of_scope_recall": min_out_of_scope_recall,
        "ser": max_ser,
        "semer": max_semer,
        "irer": max_irer,
        "broken": max_broken,
        "min_difference": min_difference,
        "fail_if_worse": fail_if_worse or None,
    }
    inputs = [tests, *(predictions or []), *filter(None, [baseline])]
    options.check_outputs([], [out, save_predictions], [junit, report], force=force, inputs=inputs)
    server, baseline_server = endpoints(model, baseline_model)
    result = pipeline.evaluate(
        tests,
        server or (load_model(model) if model else predictions or None),
        baseline=baseline_server or (load_model(baseline_model) if baseline_model else baseline),
        checked=checked,
        intent_only=intent_only,
        threshold=threshold,
        out_of_scope=out_of_scope,
        by=by or (),
        prediction_columns=options.columns(prediction_column),
        mask=mask,
        save_predictions=save_predictions,
        threads=threads,
        **reading,
    )
    missed = result.missed(**limits)
    if out:
        result.write_failures(out)
    if junit:
        result.write_junit(junit)
    if report:
        result.report(report)
    if json:
        evaluation_output.show_json(result, missed)
    else:
        evaluation_output.show(result, details)
        evaluation_output.show_next(result, tests, out, details)
    for sentence in missed:
        runtime.notice(sentence)
    if missed:
        raise typer.Exit(1)
