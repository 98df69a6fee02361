"""A review's server, and a browser to visit it with."""

import threading

import pytest
from nludiv.review.server import Server
from nludiv.review.session import Session


@pytest.fixture
def start():
    """Serves a file from this process, and gives the URL."""
    started = []

    def serve_file(path, **options):
        started.append(server := Server(Session(path, {}, **options)))
        threading.Thread(target=server.run, daemon=True).start()
        return server.url

    yield serve_file
    for server in started:
        server.stop()


@pytest.fixture
def visit(browser):
    """Opens a tab, and holds it to no script error and no request to another address."""
    context, errors = browser.new_context(), []
    context.set_default_timeout(120_000)

    def open_tab(url):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
        page.goto(url)
        page.wait_for_selector('body[aria-busy="false"]')
        return page

    yield open_tab
    context.close()
    assert not errors
