"""Carries out a call on the running event loop. Cancelling it hangs up on the server."""

import os
from asyncio import AbstractEventLoop, Semaphore, gather, get_running_loop, sleep, to_thread
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Sequence
from contextlib import aclosing
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import httpx

from .route import NO_REPLY, Route, route_of, to_httpx
from .steps import CALLS_AT_ONCE, Compute, Items, Pause, Reply, SideBySide, Step, Steps, Stream, T, as_stream

Self = TypeVar("Self")
P = ParamSpec("P")

# httpx's work for each request grows with the square of its connections, and is done on the loop. Its own limit would
# not help, since it also goes through the requests that wait.
MAX_REQUESTS_AT_ONCE = 32


class _Pool(NamedTuple):
    connections: httpx.AsyncHTTPTransport
    turns: Semaphore
    closer: AsyncGenerator[None, None]


# A connection belongs to one loop, in one process.
_Key = tuple[int, AbstractEventLoop, Route]
_pools: dict[_Key, _Pool] = {}


async def run(steps: Steps[T]) -> T:
    [result] = [item async for item in iterate(as_stream(steps))]
    return result


async def iterate(stream: Stream[T]) -> AsyncIterator[T]:
    answer = None
    while True:
        try:
            step = stream.send(answer)
        except StopIteration:
            return
        if isinstance(step, Items):
            answer = None
            for item in step.items:
                yield item
        else:
            answer = await _carry_out(step)


def method(call: Callable[Concatenate[Self, P], Steps[T]]) -> Callable[Concatenate[Self, P], Coroutine[Any, Any, T]]:
    @wraps(call)
    async def awaitable(self: Self, /, *args: P.args, **options: P.kwargs) -> T:
        return await run(call(self, *args, **options))

    return awaitable


def iterator(call: Callable[Concatenate[Self, P], Stream[T]]) -> Callable[Concatenate[Self, P], AsyncIterator[T]]:
    return wraps(call)(lambda *args, **options: iterate(call(*args, **options)))


async def _carry_out(step: Step) -> object:
    if isinstance(step, Compute):
        return await to_thread(step.work)
    if isinstance(step, SideBySide):
        return await _side_by_side(step.calls)
    if isinstance(step, Pause):
        await sleep(step.secs)
        return None
    try:
        pool = await _pool(route_of(step))
        async with pool.turns, aclosing(await pool.connections.handle_async_request(to_httpx(step))) as response:
            body = b"".join([piece async for piece in response.aiter_bytes()])
            return Reply(response.status_code, response.headers, body)
    except NO_REPLY as cause:
        return cause


async def _side_by_side(calls: Sequence[Steps[object]]) -> list[object] | Exception:
    results: list[object] = [None] * len(calls)
    errors: list[Exception] = []
    waiting = enumerate(calls)

    async def work() -> None:
        for nth, call in waiting:
            if errors:
                return
            try:
                results[nth] = await run(call)
            except Exception as error:
                errors.append(error)

    await gather(*(work() for _ in calls[:CALLS_AT_ONCE]))
    return errors[0] if errors else results


async def _pool(route: Route) -> _Pool:
    key = (os.getpid(), get_running_loop(), route)
    if key not in _pools:
        closer = _close_with_the_loop(key)
        _pools[key] = _Pool(httpx.AsyncHTTPTransport(**route.pool_options()), Semaphore(MAX_REQUESTS_AT_ONCE), closer)
        await anext(closer)
    return _pools[key]


async def _close_with_the_loop(key: _Key) -> AsyncGenerator[None, None]:
    """A loop closes the generators that are still open as it shuts down, so a client needs no closing."""
    try:
        yield
    finally:
        await _pools.pop(key).connections.aclose()
