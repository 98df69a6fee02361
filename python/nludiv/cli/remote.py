"""The flags for a server that the user names: a judge, or a model to evaluate."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from nludiv.cli import options
from nludiv.remote.client import KEY_VARIABLE, Client, is_url

if TYPE_CHECKING:
    from nludiv.engagement import Judge
    from nludiv.evaluation.endpoint import Endpoint

BASELINE_KEY_VARIABLE = "NLUDIV_BASELINE_API_KEY"


def _flag(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=f"Server (its key is in {KEY_VARIABLE})")


KeyHeader = Annotated[str | None, _flag("Send the key in this header, and not as a bearer token.", "NAME")]
Concurrency = Annotated[int, _flag("Make this many calls at once.")]
Timeout = Annotated[float, _flag("Give up on a call after this many seconds.")]
Retries = Annotated[int, _flag("How often to repeat a call after a timeout, a 429 or a server error.")]


def _judge(
    judge: Annotated[str | None, _flag("Label with the LLM of this OpenAI-compatible server.", "URL")] = None,
    judge_model: Annotated[str | None, _flag("The LLM's name on that server.", "NAME")] = None,
    cache: Annotated[bool, _flag("Do not keep the judge's answers for a later run.")] = True,
    key_header: KeyHeader = None,
    concurrency: Concurrency = Client.concurrency,
    timeout: Timeout = Client.timeout,
    retries: Retries = Client.retries,
) -> "Judge | None":
    if judge is None:
        if judge_model:
            raise typer.BadParameter("--judge-model needs --judge URL")
        return None
    from nludiv.engagement import Judge

    return Judge(
        judge,
        judge_model,
        concurrency=concurrency,
        timeout=timeout,
        retries=retries,
        cache=cache,
        key_header=key_header,
    )


Judged: TypeAlias = "Judge | None"
takes_judge = options.group("judge", _judge)
"""Gives a command the flags of a judge, which reaches it as its parameter `judge`."""


Endpoints: TypeAlias = Callable[[str | None, str | None], "list[Endpoint | None]"]


def _endpoints(
    model_name: Annotated[
        str | None, _flag("The model's name on an OpenAI-compatible server.", "NAME")
    ] = None,
    baseline_model_name: Annotated[
        str | None, _flag("The baseline's name there, if it differs.", "NAME")
    ] = None,
    tools: Annotated[
        Path | None, _flag("Tools or a system prompt to send in place of the tests' own.", "FILE")
    ] = None,
    template: Annotated[
        str | None, _flag("The JSON to post to any other kind of server, with {{text}} in it.", "FILE")
    ] = None,
    path: Annotated[
        list[str] | None,
        _flag("Where that server's answer has the intent, slots or confidence. Repeatable.", "ROLE=PATH"),
    ] = None,
    key_header: KeyHeader = None,
    concurrency: Concurrency = Client.concurrency,
    timeout: Timeout = Client.timeout,
    retries: Retries = Client.retries,
) -> Endpoints:
    def make(url: str, name: str | None, key_variable: str) -> "Endpoint":
        from nludiv.evaluation.endpoint import Endpoint

        if not all("=" in choice for choice in path or []):
            raise typer.BadParameter("--path takes ROLE=PATH, as in intent=result.intents[0].name")
        return Endpoint(
            url,
            name,
            tools=tools,
            template=template,
            paths=dict(choice.split("=", 1) for choice in path or []),
            concurrency=concurrency,
            timeout=timeout,
            retries=retries,
            key_variable=key_variable,
            key_header=key_header,
        )

    def both(model: str | None, baseline: str | None) -> "list[Endpoint | None]":
        """The endpoints of those that are URLs."""
        url, earlier = (name if is_url(name) else None for name in (model, baseline))
        if not (url or earlier) and (tools or template or path or model_name):
            raise typer.BadParameter("--tools, --template, --path and --model-name need the URL of a model")
        ours = make(url, model_name, KEY_VARIABLE) if url else None
        # One server's key is not shown to another.
        is_apart = url and earlier and earlier.split("/")[:3] != url.split("/")[:3]
        key_variable = BASELINE_KEY_VARIABLE if is_apart else KEY_VARIABLE
        return [ours, make(earlier, baseline_model_name or model_name, key_variable) if earlier else None]

    return both


calls_models = options.group("endpoints", _endpoints)
"""Adds the flags of a model's server. Its parameter `endpoints` turns two URLs into `Endpoint`s."""
