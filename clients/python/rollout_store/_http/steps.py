"""Every call is written once, as a generator that does no input or output itself.

It yields a `Request` and is sent the `Reply`, or yields a `Pause`, a `Compute` or a `SideBySide`. A call that streams
also yields `Items` for its caller. `blocking.py` and `awaiting.py` carry these out, which makes the two clients.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")

CALLS_AT_ONCE = 16


class Request(NamedTuple):
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes
    timeout_secs: float
    ca_file: str | None


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class Pause(NamedTuple):
    secs: float


class Compute(NamedTuple):
    """Work that would hold up an event loop. The call is sent its result."""

    work: Callable[[], object]


class SideBySide(NamedTuple):
    """Other calls, `CALLS_AT_ONCE` at a time. The call is sent their results in order, or else the first exception.

    After one has raised no more are begun, and those under way come to their end.
    """

    calls: Sequence[Generator[Any, Any, object]]


@dataclass
class Items(Generic[T]):
    items: Iterable[T]


Step = Request | Pause | Compute | SideBySide
# A request that gets no reply is answered with the exception that says why.
Steps = Generator[Step, Any, T]
Stream = Generator[Step | Items[T], Any, None]


def side_by_side(calls: Iterable[Steps[T]]) -> Steps[list[T]]:
    results: list[T] | Exception = yield SideBySide(list(calls))
    if isinstance(results, Exception):
        raise results
    return results


def as_stream(steps: Steps[T]) -> Stream[T]:
    yield Items([(yield from steps)])
