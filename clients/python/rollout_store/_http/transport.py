import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import chain
from math import inf
from random import SystemRandom
from ssl import SSLCertVerificationError
from typing import Any, get_args
from urllib.parse import urlencode, urljoin, urlsplit

from httpx import InvalidURL

from .._errors import ErrorCode, RolloutStoreError, invalid
from .._limits import URL_AND_HEADER_BYTES
from .._spool.scope import scope_of
from .._values import to_json
from .checksum import check_body
from .route import proxy_for, trusted
from .steps import Compute, Pause, Reply, Request, Steps

JSON_TYPE = "application/json"
ARROW_TYPE = "application/vnd.apache.arrow.stream"
MAX_PAUSE_SECS = 10.0
URL_TOO_LONG = (
    f"The URL and headers are too long: AWS takes {URL_AND_HEADER_BYTES} bytes. Shorten them, or send a read's "
    "parameters as JSON to POST /api/v1/rollouts/{name}/query/<list>"
)

# Trainers seed the shared generator: drawing from it would change their run, and give every worker the same jitter.
_random = SystemRandom()


class Transport:
    """Sends requests, and sends them again where that can help. Every request of the API is safe to repeat."""

    def __init__(
        self, url: str | None, token: str | None, retries: int, timeout_secs: float, ca_file: str | None
    ) -> None:
        url = url or os.environ.get("ROLLOUT_URL") or "http://127.0.0.1:3000"
        if not _is_base_url(url):
            raise invalid("ROLLOUT_URL: expected a URL such as http://127.0.0.1:3000, with no user or password")
        token = (os.environ.get("ROLLOUT_TOKEN", "") if token is None else token).strip()
        # httpx would refuse it with a message that holds the token.
        if not re.fullmatch(r"[!-~]*", token):
            raise invalid("ROLLOUT_TOKEN: expected one token, in printable ASCII")
        self._ca_file = ca_file or os.environ.get("ROLLOUT_CA_FILE") or None
        try:
            trusted(self._ca_file)
        except OSError as error:
            raise invalid(f"ROLLOUT_CA_FILE: cannot read {self._ca_file} ({error}); name a PEM file") from None
        self.url = url.rstrip("/").removesuffix("/api/v1")
        self._url = f"{self.url}/api/v1"
        self._authorization = {"Authorization": f"Bearer {token}"} if token else {}
        # Two transports with the same identity see the same stores.
        self.identity = (self._url, token)
        self.scope = scope_of(token)
        self.retries = retries
        self.timeout_secs = timeout_secs

    def within(self, retries: int, timeout_secs: float = inf) -> "Transport":
        """The same transport, but no more patient than this."""
        limited = copy(self)
        limited.retries, limited.timeout_secs = min(retries, self.retries), min(timeout_secs, self.timeout_secs)
        return limited

    def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        *,
        body: bytes = b"",
        content_type: str | None = None,
        accept: str = JSON_TYPE,
        done_if: ErrorCode | None = None,
    ) -> Steps[Reply]:
        """On a retry, the refusal `done_if` means that an earlier try did the work. The answer is then empty."""
        text = query_text(query or {})
        headers = self._authorization | {"Accept": accept} | ({"Content-Type": content_type} if content_type else {})
        url = f"{self._url}{path}?{text}" if text else f"{self._url}{path}"
        request = Request(method, url, headers, body, self.timeout_secs, self._ca_file)
        return _with_retries(request, self.retries, done_if)

    def get(self, path: str, query: Mapping[str, object] | None = None) -> Steps[Any]:
        return decode_json((yield from self.call("GET", path, query)).body)

    def post(self, path: str, body: Mapping[str, object] | None = None) -> Steps[Any]:
        sent, content_type = (b"", None) if body is None else (json_body(body), JSON_TYPE)
        return decode_json((yield from self.call("POST", path, body=sent, content_type=content_type)).body)

    def upload(self, url: str, body: bytes, headers: Mapping[str, str] | None = None) -> Steps[Reply]:
        """To a signed URL, which takes no token."""
        return _with_retries(Request("PUT", url, headers or {}, body, self.timeout_secs, self._ca_file), self.retries)

    def download(self, url: str, checksum: str) -> Steps[Reply]:
        """From a signed URL."""
        request = Request("GET", url, {}, b"", self.timeout_secs, self._ca_file)
        return _with_retries(request, self.retries, expected=checksum)


def query_text(query: Mapping[str, object]) -> str:
    # A cursor that comes out of a checkpoint may be a tensor.
    return urlencode({k: v if isinstance(v, str) else to_json(v, k) for k, v in _given(query).items()})


def json_body(parameters: Mapping[str, object]) -> bytes:
    return to_json(_given(parameters), "body").encode()


def decode_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError:
        raise RolloutStoreError("INTERNAL", f"The reply {body[:80]!r} is not JSON; check ROLLOUT_URL") from None


def _given(parameters: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in parameters.items() if value is not None and value is not False}


def _with_retries(request: Request, retries: int, done_if: ErrorCode | None = None, expected: str = "") -> Steps[Reply]:
    retry = 0
    while True:
        reply: Reply | Exception = yield request
        checksum = expected
        if isinstance(reply, Reply) and reply.status == 303 and (location := reply.headers.get("Location")):
            checksum = reply.headers.get("checksum", "")
            # The token never goes along, not even to the same host.
            reply = yield request._replace(method="GET", url=urljoin(request.url, location), headers={}, body=b"")
        if _is_about_its_url(request, reply):
            raise RolloutStoreError("TOO_LARGE", URL_TOO_LONG)
        if isinstance(reply, Exception):
            error, wait_secs = _no_answer(request.url, reply), 0
        elif 200 <= reply.status < 300:
            damage = (yield Compute(partial(check_body, reply.body, checksum, request.url))) if checksum else None
            if not damage:
                return reply
            error, wait_secs = damage, 0
        else:
            error, wait_secs = _own_error(reply) or _foreign_error(request.url, reply), _retry_after_secs(reply)
        if retry > 0 and error.code == done_if:
            return Reply(204, {}, b"")
        if error.code != "OVERLOADED" or retry >= retries:
            raise error
        jitter_secs = _random.uniform(0, min(MAX_PAUSE_SECS, 0.1 * 2 ** min(retry, 10)))
        yield Pause(min(MAX_PAUSE_SECS, wait_secs) + jitter_secs)
        retry += 1


def _is_about_its_url(request: Request, reply: Reply | Exception) -> bool:
    """API Gateway's status for a long URL is not documented, and httpx refuses a much longer one itself."""
    is_long = len(request.url) + sum(map(len, chain(*request.headers.items()))) > URL_AND_HEADER_BYTES
    if isinstance(reply, Exception):
        return is_long and isinstance(reply, InvalidURL)
    is_foreign_refusal = 400 <= reply.status < 500 and reply.status not in (408, 429) and not _own_error(reply)
    return is_foreign_refusal and (is_long or reply.status in (414, 431))


def _is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(re.fullmatch(r"https?://[^@?#\s]+", url) and url.isascii() and parts.hostname and parts.port != 0)
    except ValueError:
        return False


def _retry_after_secs(reply: Reply) -> int:
    text = reply.headers.get("Retry-After", "")
    return int(text) if text.isdecimal() else 0


def _no_answer(url: str, cause: Exception) -> RolloutStoreError:
    said = f"No answer from {urlsplit(url).netloc} ({str(cause) or type(cause).__name__})"
    root: BaseException | None = cause
    while root and not isinstance(root, SSLCertVerificationError):
        root = root.__cause__ or root.__context__
    if root:
        return RolloutStoreError("INTERNAL", f"{said}. If a private authority signed it, set ROLLOUT_CA_FILE")
    proxy = " and the proxy" if proxy_for(url) else ""
    return RolloutStoreError("OVERLOADED", f"{said}. Check that the server runs, and ROLLOUT_URL{proxy}")


def _own_error(reply: Reply) -> RolloutStoreError | None:
    with suppress(ValueError, LookupError, TypeError):
        error = json.loads(reply.body)["error"]
        if error["code"] in get_args(ErrorCode):
            details = error.get("write_token"), error.get("record"), error.get("timed_out", False)
            return RolloutStoreError(error["code"], error["message"], *details)
    return None


def _foreign_error(url: str, reply: Reply) -> RolloutStoreError:
    """A gateway or a proxy may answer in the service's place, with a body of its own."""
    said = f"{urlsplit(url).netloc} answered {reply.status} {reply.body[:80]!r}"
    if reply.status >= 500 or reply.status in (408, 429):
        return RolloutStoreError("OVERLOADED", f"{said}; try again later")
    # Not NOT_FOUND, which callers take to mean a store.
    return RolloutStoreError("TOO_LARGE" if reply.status == 413 else "INTERNAL", f"{said}; check ROLLOUT_URL")
