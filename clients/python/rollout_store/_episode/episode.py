import asyncio
import json
import time
from collections.abc import Callable, Collection, Coroutine, Generator, Iterator, Mapping
from math import nan
from types import TracebackType
from typing import Any, TypeVar, cast
from uuid import uuid4

from .._errors import invalid, log
from .._values import id_text, to_json
from .delivery import Delivery
from .exchange import Exchange
from .recording import OPENING, PLACE, Recording
from .wrap import PromptIds, wrapped

Client = TypeVar("Client")

_NUMBERS = ("reward", "raw_reward", "score", "advantage")
_VERDICT = (*_NUMBERS, "metrics", "stop_reason", "grader_id", "include_in_training", "exclude_reason")
_OF_A_CALL = ("policy_version", "include_in_training", "metadata")
_LONGEST_PAUSE_SECS = 0.1


class Queued:
    """The work is done, or goes on in the background, whether or not this is awaited."""

    def __init__(self, wait: Callable[[], Coroutine[Any, Any, None]] | None = None) -> None:
        self._wait = wait

    def __await__(self) -> Generator[Any, None, None]:
        if self._wait:
            yield from self._wait().__await__()


class Episode:
    """One rollout of an agent. Get it from a store or a writer. Threads and tasks may share it.

    It is under way until `finish`. Leaving its block without that marks it done, for a late grade, and leaving by an
    exception gives it the reward NaN. A fault of recording excludes the rollout, and is raised when the episode ends.
    """

    def __init__(self, delivery: Delivery, fields: Mapping[str, Any]) -> None:
        fields = _checked("episode", fields, (*PLACE, *OPENING, *_VERDICT))
        self.rollout_id = id_text(fields.get("rollout_id", str(uuid4())), "rollout_id")
        self._recording = Recording(delivery, fields | {"rollout_id": self.rollout_id})
        self._is_in_block = False

    def wrap(self, client: Client, *, prompt_ids: PromptIds | None = None) -> Client:
        """An `OpenAI` or `AsyncOpenAI` that records each call. It changes neither the request nor the reply.

        For a server that returns no ids of the prompt, `prompt_ids` is given the request as a dict, and answers them.
        """
        return cast(Client, wrapped(client, self._recording, prompt_ids))

    def call(
        self,
        messages: Any = None,
        response: Any = None,
        *,
        tools: Any = None,
        prompt_ids: Any = None,
        output_ids: Any = None,
        logprobs: Any = None,
        tensors: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> Queued:
        """Records one call, and neither waits nor raises. `messages` are all that the model was sent, or one text.

        `response` is an OpenAI-style reply, the list of its chunks, its message or its text. `prompt_ids` are of the
        whole prompt. A tensor follows the output or the whole sequence. `fields` may be the reply's `policy_version`,
        `include_in_training` and `metadata`.
        """
        asked = {"prompt" if isinstance(messages, str) else "messages": messages, "tools": tools}
        exchange = Exchange(self._recording, asked)
        exchange.given = {"prompt_ids": prompt_ids, "output_ids": output_ids, "logprobs": logprobs, "tensors": tensors}
        with self._recording.guarded():
            if response is None and output_ids is None:
                raise invalid("call: give the response, or prompt_ids and output_ids")
            exchange.fields = _checked("call", fields, _OF_A_CALL)
            exchange.answer(response)
        return Queued()

    def finish(self, reward: Any = None, **fields: Any) -> Queued:
        """Gives the rollout its reward, `metrics`, `stop_reason` and the like, and marks it done.

        With no block around the episode, this ends it as leaving the block would. Under asyncio, await it for that.
        """
        verdict = _checked("finish", {"reward": reward, **fields}, (*_VERDICT, "metadata"))
        if not self._recording.finish(verdict):
            raise invalid(f"finish: the episode {self.rollout_id!r} has finished; to grade it again, call annotate")
        if self._is_in_block:
            return Queued()
        if not _has_running_loop():
            self.__exit__(None, None, None)
            return Queued()
        return Queued(lambda: self.__aexit__(None, None, None))

    def __enter__(self) -> "Episode":
        self._is_in_block = True
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        for secs in self._end(error):
            time.sleep(secs)

    async def __aenter__(self) -> "Episode":
        return self.__enter__()

    async def __aexit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        for secs in self._end(error):
            await asyncio.sleep(secs)

    def _end(self, error: BaseException | None) -> Iterator[float]:
        """Gives the pauses to take. A thread for each episode that waits would use up a loop's executor."""
        recording = self._recording
        failure = {"reward": nan, "stop_reason": "error", "metadata": {"error": type(error).__name__}}
        recording.finish({} if error is None else failure)
        # A cancelled task or an interrupt must not be held up. The writer goes on without it.
        if not isinstance(error, Exception | None):
            return
        secs = 0.001
        while not recording.delivery.is_settled() or recording.exclude_if_refused():
            yield (secs := min(1.5 * secs, _LONGEST_PAUSE_SECS))
        if (fault := recording.fault or recording.delivery.held_up()) and error is None:
            raise fault
        if fault:
            log.error("The episode %r failed, and was not stored whole either: %s", self.rollout_id, fault)


def _checked(call: str, fields: Mapping[str, Any], allowed: Collection[str]) -> dict[str, Any]:
    """A copy as plain data. A verdict that the service refused would leave its rollout under way for ever."""
    for name in fields.keys() - allowed:
        raise invalid(f"{call}: takes no field {name!r}; give one of {', '.join(allowed)}, or put it in metadata")
    given = {name: value for name, value in json.loads(to_json(fields, call)).items() if value is not None}
    for name in given.keys() & {"metadata", "metrics"}:
        if not isinstance(given[name], dict):
            raise invalid(f"{call}: {name}: expected a dict, found {given[name]!r:.80}")
    numbers = {name: given[name] for name in _NUMBERS if name in given}
    for name, value in (numbers | {f"metrics.{name}": one for name, one in given.get("metrics", {}).items()}).items():
        if not isinstance(value, int | float | None):
            raise invalid(f"{call}: {name}: expected a number, found {value!r:.80}")
    return given | {name: float(value) for name, value in numbers.items()}


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
