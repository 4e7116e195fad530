"""Carries out a call on the caller's thread. The pools are global, so a client pickles and needs no closing."""

import atexit
import codecs
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import wraps
from threading import Thread
from time import sleep
from typing import Concatenate, ParamSpec, TypeVar

import httpx

from .route import NO_REPLY, Route, route_of, to_httpx, trusted
from .steps import CALLS_AT_ONCE, Compute, Items, Pause, Reply, SideBySide, Step, Steps, Stream, T, as_stream

Self = TypeVar("Self")
P = ParamSpec("P")

# By process id: after a fork, two processes on one socket would read each other's replies, and a pool's lock may be
# held. There is no lock here for the same reason; setdefault is atomic.
_pools: dict[tuple[int, Route], httpx.HTTPTransport] = {}


def run(steps: Steps[T]) -> T:
    [result] = iterate(as_stream(steps))
    return result


def iterate(stream: Stream[T]) -> Iterator[T]:
    answer = None
    while True:
        try:
            step = stream.send(answer)
        except StopIteration:
            return
        if isinstance(step, Items):
            answer = None
            yield from step.items
        else:
            answer = _carry_out(step)


def method(call: Callable[Concatenate[Self, P], Steps[T]]) -> Callable[Concatenate[Self, P], T]:
    return wraps(call)(lambda *args, **options: run(call(*args, **options)))


def iterator(call: Callable[Concatenate[Self, P], Stream[T]]) -> Callable[Concatenate[Self, P], Iterator[T]]:
    return wraps(call)(lambda *args, **options: iterate(call(*args, **options)))


def load_lazy_parts() -> None:
    """httpx imports its engine for the first pool, and a socket its codec for the first host name."""
    httpx.HTTPTransport(verify=trusted(None)).close()
    codecs.lookup("idna")


def _carry_out(step: Step) -> object:
    if isinstance(step, Compute):
        return step.work()
    if isinstance(step, SideBySide):
        return _side_by_side(step.calls)
    if isinstance(step, Pause):
        sleep(step.secs)
        return None
    try:
        with closing(_pool(route_of(step)).handle_request(to_httpx(step))) as response:
            return Reply(response.status_code, response.headers, b"".join(response.iter_bytes()))
    except NO_REPLY as cause:
        return cause


def _side_by_side(calls: Sequence[Steps[object]]) -> list[object] | BaseException:
    """The caller's thread works too. It may be the only one: a writer sends during the exit, when none can start."""
    results: list[object] = [None] * len(calls)
    errors: list[BaseException] = []
    waiting = iter(list(enumerate(calls)))

    def work() -> None:
        for nth, call in waiting:
            if errors:
                return
            try:
                results[nth] = run(call)
            except Exception as error:
                errors.append(error)

    threads = []
    try:
        with suppress(RuntimeError):
            for _ in calls[1:CALLS_AT_ONCE]:
                thread = Thread(target=work, name="rollout-store-request", daemon=True)
                thread.start()
                threads.append(thread)
        work()
        for thread in threads:
            thread.join()
    except BaseException as interrupt:
        errors.append(interrupt)
        raise
    return errors[0] if errors else results


def _pool(route: Route) -> httpx.HTTPTransport:
    key = (os.getpid(), route)
    return _pools.get(key) or _pools.setdefault(key, httpx.HTTPTransport(**route.pool_options()))


@atexit.register
def _close_pools() -> None:
    for (pid, _), pool in list(_pools.items()):
        if pid == os.getpid():
            pool.close()
