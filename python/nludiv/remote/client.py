"""The HTTP client of the judge and of `evaluate`: many JSON requests to one URL."""

import json
import os
import random
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from itertools import count
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from nludiv.base.errors import InputError, check_whole
from nludiv.base.messages import Option, Part

if TYPE_CHECKING:
    import httpx2

Tag = TypeVar("Tag")

KEY_VARIABLE = "NLUDIV_API_KEY"
FIRST_WAIT, LONGEST_WAIT = 0.5, 300
"""In seconds: the wait before the first retry, which then doubles, and the longest Retry-After allowed."""
LARGEST_ANSWER = 1 << 24

_TEMPORARY = {408, 409, 425, 429}
"""HTTP statuses under 500 that are worth a retry."""
_OF_ONE_REQUEST = {400, 403, 413, 422}
"""HTTP statuses that one request's length or content can cause. They do not stop the other requests."""
_MOST_FAILURES_IN_A_ROW = 10
_GRACE = 0.1
"""Extra seconds to wait, so that the HTTP library can report a connection timeout as such."""


@dataclass(frozen=True)
class Failure:
    """Why a request has no answer."""

    cause: str
    is_temporary: bool = False
    is_refusal: bool = False
    """Whether the server found fault with the request."""
    advice: tuple[Part, ...] = ()
    status: int | None = None

    @property
    def parts(self) -> tuple[Part, ...]:
        """The cause and the advice, for a message."""
        return self.cause, *self.advice


def is_url(name: object) -> bool:
    """Whether a model is named by its address."""
    return isinstance(name, str) and name.lower().startswith(("http://", "https://"))


def chat_url(url: str) -> str:
    """The chat completions URL of an OpenAI-compatible server, from its host, base URL or full URL."""
    parts = urlsplit(_checked(url))
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return (
        url
        if parts.path.endswith("/chat/completions")
        else parts._replace(path=path + "/chat/completions").geturl()
    )


def _checked(url: str) -> str:
    with suppress(ValueError):
        if is_url(url) and urlsplit(url).hostname and urlsplit(url).port != 0:
            return url
    raise InputError("a server's URL looks like http://localhost:8080/v1 or https://host/path")


@dataclass(frozen=True, repr=False)
class Client:
    """Posts JSON to `url` and nowhere else: it follows no redirect and uses no proxy.

    The key, if any, is in the environment variable `key_variable`. It is sent as a bearer token, or as it is
    in the header `key_header`.
    """

    url: str
    concurrency: int = 4
    timeout: float = 60
    retries: int = 4
    key_variable: str = KEY_VARIABLE
    key_header: str | None = None

    def __post_init__(self) -> None:
        _checked(self.url)
        check_whole("concurrency", self.concurrency, 1, 256)
        check_whole("retries", self.retries, 0, 100)
        if not 0 < self.timeout <= 86_400:
            raise InputError(
                Option("timeout"), f" must be above 0 and at most 86400 seconds, not {self.timeout}"
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} must hold only the API key, in printable ASCII characters")

    @property
    def key(self) -> str:
        """The key, or an empty string."""
        return os.environ.get(self.key_variable, "").strip()

    @property
    def name(self) -> str:
        """The URL for messages, without its password and its query, where Rasa has its token."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def answers(self, requests: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        """For each tag and body, the tag and the server's JSON or a `Failure`, in the order that they come.

        Raises `InputError` as soon as it is plain that the rest would fail too.
        """
        import httpx2

        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if self.key:
            headers |= (
                {self.key_header: self.key} if self.key_header else {"Authorization": f"Bearer {self.key}"}
            )
        with httpx2.Client(
            headers=headers,
            timeout=self.timeout,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=self.concurrency),
            follow_redirects=False,
            # Certificate settings in the environment are used, but proxy settings are ignored.
            trust_env=False,
            verify=httpx2.create_ssl_context(trust_env=True),
        ) as http:
            failures = 0
            for tag, answer in _Run(self, http).answers(requests):
                failures = failures + 1 if isinstance(answer, Failure) and answer.is_temporary else 0
                if failures == _MOST_FAILURES_IN_A_ROW:
                    raise InputError(
                        f"{self.name}: {failures} calls in a row failed; the last: {answer.cause}"
                    )
                yield tag, answer


class _Run:
    """The threads of one call of `Client.answers`."""

    def __init__(self, client: Client, http: "httpx2.Client") -> None:
        self._client, self._http = client, http
        self._stopped, self._lock = Event(), Lock()
        self._resume_at = 0.0
        """The earliest time for the next request. All threads wait, since rate limits are per API key."""

    def answers(self, requests: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        waiting, done = iter(requests), SimpleQueue[tuple[Tag, Any] | BaseException | None]()

        def work() -> None:
            try:
                while not self._stopped.is_set():
                    with self._lock:
                        request = next(waiting, None)
                    if request is None:
                        break
                    done.put((request[0], self._call(json.dumps(request[1]))))
                done.put(None)
            except BaseException as error:
                done.put(error)

        try:
            for _ in range(self._client.concurrency):
                # A daemon, so that Ctrl-C does not wait for a slow server.
                Thread(target=work, daemon=True).start()
            for _ in range(self._client.concurrency):
                for result in iter(done.get, None):
                    if isinstance(result, BaseException):
                        raise result
                    yield result
        finally:
            self._stopped.set()

    def _call(self, body: str) -> Any:
        import httpx2

        client, retry_at = self._client, 0.0
        for tries in count(1):
            while (wait := max(retry_at, self._resume_at) - time.monotonic()) > 0:
                if self._stopped.wait(wait):
                    return None
            try:
                answer = self._post_in_time(body)
            except (httpx2.InvalidURL, httpx2.LocalProtocolError, UnicodeError):
                raise InputError(f"{client.name}: the URL or the key's header is not valid") from None
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                if tries > client.retries:
                    raise InputError(f"{client.name}: cannot connect: {error}") from None
                answer = Failure("cannot connect", is_temporary=True)
            except (httpx2.TimeoutException, TimeoutError):
                answer = Failure(f"no answer within {client.timeout:g} s", is_temporary=True)
            except httpx2.HTTPError as error:
                answer = Failure(f"the connection broke: {error}", is_temporary=True)
            if not (isinstance(answer, Failure) and answer.is_temporary) or tries > client.retries:
                return answer
            # At random, so that the threads do not all come back at once.
            retry_at = time.monotonic() + min(FIRST_WAIT * 2 ** (tries - 1), 30) * random.uniform(0.5, 1)

    def _post_in_time(self, body: str) -> Any:
        """Post, and give up once the whole try exceeds the timeout. The library only times each read."""
        done = SimpleQueue[Any]()

        def post() -> None:
            try:
                done.put(self._post(body))
            except Exception as error:
                done.put(error)

        Thread(target=post, daemon=True).start()
        try:
            answer = done.get(timeout=self._client.timeout + _GRACE)
        except Empty:
            raise TimeoutError from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _post(self, body: str) -> Any:
        client, content = self._client, bytearray()
        deadline = time.monotonic() + client.timeout
        with self._http.stream("POST", client.url, content=body) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(content) > LARGEST_ANSWER:
                    return Failure(f"the answer is longer than {LARGEST_ANSWER >> 20} MB")
        if not response.is_success:
            return self._refusal(response, content)
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            return Failure(f"the answer is not JSON: {self._excerpt(content)}")

    def _refusal(self, response: "httpx2.Response", content: bytearray) -> Failure:
        client, status, excerpt = self._client, response.status_code, self._excerpt(content)
        cause = f"HTTP {status} {response.reason_phrase}"
        if excerpt:
            cause += f": {excerpt}"
        if status in (401, 403):
            cause += f"; {'check' if client.key else 'put'} the key in {client.key_variable}"
        if status in _OF_ONE_REQUEST:
            return Failure(cause, is_refusal=True, status=status)
        if status == 429 and b"insufficient_quota" in content:
            raise InputError(f"{client.name}: {cause}; the key's quota is used up, so waiting will not help")
        if status in _TEMPORARY or status >= 500:
            headers = response.headers
            wait = _seconds(headers.get("retry-after-ms", "")) / 1000 or _seconds(
                headers.get("Retry-After", "")
            )
            if wait > LONGEST_WAIT:
                raise InputError(
                    f"{client.name}: {cause}; it asks for a wait of {wait:,.0f} s, so try again later"
                )
            self._resume_at = max(self._resume_at, time.monotonic() + wait)
            return Failure(cause, is_temporary=True, status=status)
        if status < 400:
            target = response.headers.get("Location", "").partition("?")[0]
            cause = f"it redirects to {target}, and redirects are not followed; name that URL if you trust it"
        raise InputError(f"{client.name}: {cause}")

    def _excerpt(self, content: bytearray) -> str:
        """The start of a response, with the API key hidden. Some servers quote a key that they refuse."""
        text = content.decode(errors="replace")
        return " ".join((text.replace(key, "***") if (key := self._client.key) else text)[:200].split())


def _seconds(retry_after: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or a date. Any other text gives 0."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0.0
