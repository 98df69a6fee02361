"""The HTTP client, against faulty servers."""

import itertools
import socket
import threading
import time
from contextlib import suppress
from email.utils import formatdate

import pytest
from nludiv import InputError
from nludiv.remote import client
from nludiv.remote.client import Client, Failure, chat_url
from servers import Reply


def ask(url, count=1, **settings):
    return dict(Client(url, **settings).answers((n, {"n": n}) for n in range(count)))


def first(*faults):
    """Answers with some faults, and then with the request."""
    left = iter(faults)
    return lambda body: next(left, body)


def trickle():
    for _ in range(1000):
        time.sleep(0.02)
        yield b" "


def test_each_answer_goes_with_its_request_and_no_more_run_at_once_than_asked(serve):
    together, running, most = threading.Barrier(3, timeout=100), set(), []

    def answer(body):
        running.add(body["n"])
        together.wait()
        most.append(len(running))
        running.remove(body["n"])
        return body

    assert ask(serve(answer).url, 30, concurrency=3, timeout=200) == {n: {"n": n} for n in range(30)}
    assert max(most) == 3


@pytest.mark.parametrize(
    "fault", [Reply(429), Reply(500), Reply(503, headers={"Retry-After": "soon"}), Reply(body=None)]
)
def test_a_temporary_fault_is_tried_again_as_often_as_asked(serve, fault):
    assert ask(serve(first(fault, fault)).url, retries=2) == {0: {"n": 0}}
    server = serve(lambda body: fault)
    assert isinstance(ask(server.url, retries=2)[0], Failure)
    assert len(server.calls) == 3


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_waited_for(serve, header):
    times = []

    def answer(body):
        times.append(time.monotonic())
        return body if times[1:] else Reply(429, headers={"Retry-After": header()})

    assert ask(serve(answer).url) == {0: {"n": 0}}
    assert times[1] - times[0] >= 0.95


def test_retry_after_holds_back_the_other_requests_too(serve):
    times = []

    def answer(body):
        times.append(time.monotonic())
        return body if body["n"] else Reply(429, headers={"Retry-After": "0.5"})

    ask(serve(answer).url, 2, concurrency=1, retries=0)
    assert times[1] - times[0] >= 0.45


def test_a_wait_of_hours_stops_the_run(serve):
    with pytest.raises(InputError, match="a wait of 7,200 s"):
        ask(serve(lambda body: Reply(429, headers={"Retry-After": "7200"})).url)


@pytest.mark.parametrize("answer", [lambda body: time.sleep(5), lambda body: Reply(body=trickle())])
def test_a_silent_or_trickling_server_times_out(serve, answer):
    assert ask(serve(answer).url, timeout=0.2, retries=0)[0].cause == "no answer within 0.2 s"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(400, b"too long"), "HTTP 400 Bad Request: too long"),
        (Reply(200, b"<html>"), "the answer is not JSON: <html>"),
        (Reply(200, b"[" * 100_000), "the answer is not JSON"),
        (Reply(200, itertools.repeat(b" " * 2**20)), "the answer is longer than 16 MB"),
    ],
)
def test_a_fault_of_one_request_is_not_tried_again_and_spoils_no_other(serve, reply, cause):
    server = serve(lambda body: reply if body["n"] == 1 else body)
    answers = ask(server.url, 3, timeout=200)
    assert answers.pop(1).cause.startswith(cause)
    assert answers == {0: {"n": 0}, 2: {"n": 2}}
    assert len(server.calls) == 3


@pytest.mark.parametrize("status", [401, 404, 500])
def test_a_fault_that_meets_every_request_stops_the_run_early(serve, status):
    server = serve(lambda body: Reply(status))
    with pytest.raises(InputError, match=f"HTTP {status}"):
        ask(server.url, 10_000, retries=1)
    assert len(server.calls) < 1000


def test_a_server_that_is_not_running_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match=f"{url}: cannot connect"):
            ask(url)


def test_nothing_goes_to_a_redirect_or_a_proxy(serve, monkeypatch):
    other = serve(lambda body: body)
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, other.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match=f"redirects to {other.url}"):
        ask(serve(lambda body: Reply(307, headers={"Location": other.url})).url)
    assert not other.calls


def test_the_key_comes_from_its_own_variable_and_stands_in_no_message(serve, monkeypatch):
    server = serve(lambda body: Reply(401, b"wrong key sk-secret"))
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    with pytest.raises(InputError, match="put the key in NLUDIV_API_KEY"):
        ask(server.url)
    assert "Authorization" not in server.calls[0].headers
    monkeypatch.setenv(client.KEY_VARIABLE, "sk-secret\n")
    for settings in ({}, {"key_header": "Api-Key"}):
        with pytest.raises(InputError, match="check the key") as raised:
            ask(f"{server.url}/parse?token=hidden", **settings)
        assert "secret" not in str(raised.value)
        assert "hidden" not in str(raised.value)
    assert server.calls[1].headers["Authorization"] == "Bearer sk-secret"
    assert server.calls[2].headers["Api-Key"] == "sk-secret"
    assert server.calls[2].path == "/parse?token=hidden"


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_chat_server_is_named_by_its_host_its_base_or_its_whole_url(path):
    assert chat_url(f"http://localhost:1{path}") == "http://localhost:1/v1/chat/completions"


@pytest.mark.parametrize("url", ["localhost:8080", "file:///tests.csv", "http://", "http://localhost:port"])
def test_what_is_no_url_is_refused(url):
    with pytest.raises(InputError, match="URL looks like"):
        Client(url)


def test_headers_that_trickle_time_out_too():
    def answer(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            for chunk in trickle():
                connection.sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=[listener], daemon=True).start()
        (failure,) = ask(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.2, retries=0).values()
    assert failure.cause == "no answer within 0.2 s"
