"""`nludiv review`."""

from threading import Thread
from typing import Annotated

import typer

from nludiv.cli import options, output
from nludiv.tables.options import Reading


@options.reads
def review(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="A test set, a sample or a table of turns.", show_default=False),
    ],
    reading: Reading,
    labels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Offer the intents and slot names of this log or training set. Repeatable."
        ),
    ] = None,
    failures: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Show only the tests in this table from evaluate -o, each with the model's answer.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(help="Listen on this port of 127.0.0.1.", show_default="any")] = 0,
    browser: Annotated[bool, typer.Option(help="Only print the address of the page.")] = True,
) -> None:
    """Check tests or turns in the browser, one at a time.

    Each decision is saved into the file at once.

    Example:
      nludiv review tests.xlsx --labels log.csv
    """
    import webbrowser

    from nludiv.review.server import Server
    from nludiv.review.session import Session

    session = Session(file, reading, labels, failures)
    server = Server(session, port)
    print(f"Reviewing {output.printable(file)} at {server.url}\nPress Ctrl-C to stop.", flush=True)
    if browser:
        # A browser that runs in the terminal would not return before the page is served.
        Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    server.run()
    progress = session.progress
    left = progress.pop("to check")
    done = ", ".join(f"{count:,} {state}" for state, count in progress.items())
    print(f"\nThe review has {done}, and {left:,} still to check.")
    if session.kind == "tests":
        output.show_next("For the figures:", f"evaluate {options.quoted(file)}")
