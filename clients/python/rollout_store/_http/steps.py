"""Every call is written once, as a generator that does no input or output itself.

It yields a `Request` and is sent the `Reply`, or yields a `Pause` or a `Compute`. A call that streams also yields
`Items` for its caller. `blocking.py` and `awaiting.py` carry these out, which makes the two clients.
"""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")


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


@dataclass
class Items(Generic[T]):
    items: Iterable[T]


Step = Request | Pause | Compute
# A request that gets no reply is answered with the exception that says why.
Steps = Generator[Step, Any, T]
Stream = Generator[Step | Items[T], Any, None]


def as_stream(steps: Steps[T]) -> Stream[T]:
    yield Items([(yield from steps)])
