"""An OpenAI client that records its calls. It goes by the names of attributes, so `openai` is never imported."""

import asyncio
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial, wraps
from inspect import isawaitable, iscoroutinefunction, unwrap
from typing import Any

from .exchange import Exchange
from .proxies import Proxy, RawResponse, listen_to, warn_of
from .recording import Recording

PromptIds = Callable[[dict[str, Any]], Any]

_RAW, _UNREAD = "with_raw_response", "with_streaming_response"
_SAMPLERS = ("chat.completions", "completions", "responses")
_ON_THE_WAY = ("chat", "beta", "completions", "responses", "realtime", "batches", "threads", "runs", _RAW, _UNREAD)
# What else may sample.
_NOT_RECORDED = (
    *("post", "batches.create", "realtime.connect", "responses.connect", "responses.compact"),
    *("threads.create_and_run", "threads.runs.create", "threads.runs.create_and_poll", "threads.runs.stream"),
)
# The client's own options, which are no part of the request's body.
_NOT_SENT = ("timeout", "extra_headers", "extra_query", "extra_body")


class Wrapped(Proxy):
    def __init__(
        self, target: Any, recording: Recording, prompt_ids: PromptIds | None, path: tuple[str, ...] = ()
    ) -> None:
        super().__init__(target)
        self._own_recording, self._own_prompt_ids, self._own_path = recording, prompt_ids, path

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        recording, prompt_ids, path = self._own_recording, self._own_prompt_ids, self._own_path
        if name in _ON_THE_WAY:
            return Wrapped(found, recording, prompt_ids, (*path, name))
        if name in ("with_options", "copy") and not path:
            return lambda *args, **options: Wrapped(found(*args, **options), recording, prompt_ids)
        resource = [step for step in path if step not in (_RAW, _UNREAD, "beta")]
        samples = ".".join(resource) in _SAMPLERS and name in ("create", "parse", "stream")
        if (samples and _UNREAD in path) or ".".join([*resource, name]) in _NOT_RECORDED:
            return _unrecorded(found, ".".join([*path, name]))
        if samples and name == "stream":
            # It calls `self.create`, so with this as its self it reads a stream that is recorded.
            return partial(self._own_target.__class__.stream, self)
        return _Sampler(found, recording, prompt_ids, _RAW in path).method() if samples else found


def wrapped(client: Any, recording: Recording, prompt_ids: PromptIds | None) -> Wrapped:
    """A client that is wrapped twice for one episode records each call once."""
    if type(client) is Wrapped and client._own_recording is recording:
        return Wrapped(client._own_target, recording, prompt_ids or client._own_prompt_ids)
    return Wrapped(client, recording, prompt_ids)


class _Sampler:
    def __init__(self, send: Any, recording: Recording, prompt_ids: PromptIds | None, is_raw: bool) -> None:
        self._send, self._recording, self._prompt_ids, self._is_raw = send, recording, prompt_ids, is_raw

    def method(self) -> Any:
        @wraps(self._send)
        def blocking(*args: Any, **options: Any) -> Any:
            exchange = self._begin(options)
            try:
                result = self._send(*args, **options)
            except BaseException as error:
                self._ask_for_ids(exchange, _completion_in(error))
                _end_failed(exchange, error)
                raise
            if isawaitable(result):
                return self._await(exchange, result)
            self._ask_for_ids(exchange, result)
            return self._deliver(exchange, result)

        # The client reads the messages only once it is awaited, so that is when the snapshot is taken.
        @wraps(self._send)
        async def awaiting(*args: Any, **options: Any) -> Any:
            return await self._await(self._begin(options), self._send(*args, **options))

        return awaiting if iscoroutinefunction(unwrap(self._send)) else blocking

    def _begin(self, options: dict[str, Any]) -> Exchange:
        for name, value in options.items():
            # It can be read only once.
            if isinstance(value, Iterator):
                options[name] = list(value)
        if options.get("background"):
            warn_of("responses.create(background=True)")
        extra = options.get("extra_body")
        body = {name: value for name, value in options.items() if name not in _NOT_SENT and not _is_omitted(value)}
        return Exchange(self._recording, {**body, **(extra if isinstance(extra, Mapping) else {})})

    async def _await(self, exchange: Exchange, sent: Any) -> Any:
        try:
            result = await sent
            await self._await_ids(exchange, result)
        except (Exception, asyncio.CancelledError) as error:
            await self._await_ids(exchange, _completion_in(error))
            _end_failed(exchange, error)
            raise
        return self._deliver(exchange, result)

    def _ask_for_ids(self, exchange: Exchange, result: Any) -> None:
        if self._prompt_ids and result is not None:
            with self._recording.guarded():
                exchange.given["prompt_ids"] = self._prompt_ids(exchange.request)

    async def _await_ids(self, exchange: Exchange, result: Any) -> None:
        if (find := self._prompt_ids) and result is not None:
            with self._recording.guarded():
                request = exchange.request
                ids = find(request) if iscoroutinefunction(find) else await asyncio.to_thread(find, request)
                exchange.given["prompt_ids"] = await ids if isawaitable(ids) else ids

    def _deliver(self, exchange: Exchange, result: Any) -> Any:
        if exchange.request.get("stream"):
            exchange.open_stream()
            listen = partial(listen_to, exchange=exchange)
            return RawResponse(result, listen) if self._is_raw else listen(result)
        with self._recording.guarded():
            exchange.answer(json.loads(result.content) if self._is_raw else result)
        return result


def _completion_in(error: BaseException) -> Any:
    """`parse` raises for a reply that hit the limit on length, which was sampled all the same."""
    return getattr(error, "completion", None)


def _end_failed(exchange: Exchange, error: BaseException) -> None:
    if (completion := _completion_in(error)) is None:
        exchange.end()
    else:
        exchange.answer(completion)


def _is_omitted(value: object) -> bool:
    return value is None or type(value).__name__ in ("NotGiven", "Omit")


def _unrecorded(method: Any, name: str) -> Any:
    @wraps(method)
    def call(*args: Any, **options: Any) -> Any:
        warn_of(name)
        return method(*args, **options)

    return call
