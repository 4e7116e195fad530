"""Stand-ins for what a client returns. Each passes on exactly what it gets, and tells an exchange of it."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import isawaitable
from typing import Any

from .._errors import log
from .exchange import Exchange


class Proxy:
    """Its own attributes start with `_own`. All others are its target's."""

    def __init__(self, target: Any) -> None:
        self._own_target = target

    # Frameworks tell clients and streams apart with isinstance.
    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._own_target.__class__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_own"):
            raise AttributeError(name)
        return getattr(self._own_target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_own"):
            vars(self)[name] = value
        else:
            setattr(self._own_target, name, value)

    def __enter__(self) -> Any:
        self._own_target.__enter__()
        return self

    def __exit__(self, *how: object) -> Any:
        return self._own_target.__exit__(*how)

    async def __aenter__(self) -> Any:
        await self._own_target.__aenter__()
        return self

    async def __aexit__(self, *how: object) -> Any:
        return await self._own_target.__aexit__(*how)


class _Stream(Proxy):
    def __init__(self, target: Any, exchange: Exchange) -> None:
        super().__init__(target)
        self._own_exchange = exchange
        self._own_chunks: Any = None

    def close(self) -> Any:
        self._own_exchange.end()
        return self._own_target.close()

    def __exit__(self, *how: object) -> Any:
        self._own_exchange.end()
        return super().__exit__(*how)

    async def __aexit__(self, *how: object) -> Any:
        self._own_exchange.end()
        return await super().__aexit__(*how)

    @contextmanager
    def _own_loop(self) -> Iterator[None]:
        """It only takes note: the agent may read on later, and the collector may end a loop on any thread."""
        self._own_exchange.is_left = False
        try:
            yield
        finally:
            self._own_exchange.is_left = True


class BlockingStream(_Stream):
    def __next__(self) -> Any:
        try:
            self._own_chunks = self._own_chunks or iter(self._own_target)
            chunk = next(self._own_chunks)
        except Exception:
            self._own_exchange.end()
            raise
        self._own_exchange.hear(chunk)
        return chunk

    def __iter__(self) -> Iterator[Any]:
        with self._own_loop():
            while (chunk := next(self, self)) is not self:
                yield chunk


class AwaitedStream(_Stream):
    async def __anext__(self) -> Any:
        try:
            self._own_chunks = self._own_chunks or aiter(self._own_target)
            chunk = await anext(self._own_chunks)
        except Exception:
            self._own_exchange.end()
            raise
        self._own_exchange.hear(chunk)
        return chunk

    async def __aiter__(self) -> AsyncIterator[Any]:
        with self._own_loop():
            while (chunk := await anext(self, self)) is not self:
                yield chunk


def listen_to(stream: Any, exchange: Exchange) -> Any:
    return (AwaitedStream if hasattr(stream, "__aiter__") else BlockingStream)(stream, exchange)


class RawResponse(Proxy):
    """Of a streamed call, whose `parse` gives the stream."""

    def __init__(self, target: Any, listen: Callable[[Any], Any]) -> None:
        super().__init__(target)
        self._own_listen = listen

    def __getattr__(self, name: str) -> Any:
        if name in ("http_response", "content", "text"):
            warn_of("with_raw_response, if its stream is read without parse(),")
        return super().__getattr__(name)

    def parse(self, **options: Any) -> Any:
        parsed = self._own_target.parse(**options)

        async def later() -> Any:
            return self._own_listen(await parsed)

        return later() if isawaitable(parsed) else self._own_listen(parsed)


@cache
def warn_of(name: str) -> None:
    log.warning("An episode does not record what %s samples. Pass the reply to episode.call()", name)
