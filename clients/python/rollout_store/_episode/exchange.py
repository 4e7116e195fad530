"""One request to a sampler, from the snapshot of what was asked to the record of its replies."""

from collections.abc import AsyncIterable, Iterator, Mapping
from typing import Any

from .._errors import invalid
from .chunks import Chunks, is_chunk
from .layout import Record
from .messages import Message, read_message, said
from .objects import first, get, plain
from .recording import Recording
from .replies import Reply, prompt_of, read_replies, token_ids
from .responses_api import as_chat_tool, as_messages


class Exchange:
    """No method raises: a fault goes to the recording."""

    def __init__(self, recording: Recording, request: Mapping[str, Any]) -> None:
        self._recording = recording
        self._chunks = Chunks()
        self._has_ended = False
        self.request: dict[str, Any] = {}
        # What the caller knows of the reply, by the names in `Reply`, and the fields for its record.
        self.given: dict[str, Any] = {}
        self.fields: Record = {}
        # Whether the agent has stopped reading its stream, for now.
        self.is_left = False
        with recording.guarded():
            self.request = plain(request)

    def open_stream(self) -> None:
        self._recording.streams[self] = None

    def hear(self, chunk: Any) -> None:
        with self._recording.lock, self._recording.guarded():
            self._chunks.add(chunk)

    def is_over(self, later: list[Reply]) -> bool:
        """Whether it has ended, and the agent has left it or has gone on from its tokens in the call of `later`."""
        if not self._chunks.has_ended:
            return False
        if self.is_left:
            return True
        replies = read_replies(self._chunks.completion())
        self._add_given(replies)
        asked, next_asked = prompt_of(replies), prompt_of(later)
        outputs = (token_ids(reply.output_ids, "output_ids") for reply in replies if reply.output_ids is not None)
        return bool(asked) and any(next_asked.startswith(asked + output.tobytes()) for output in outputs)

    def end(self) -> None:
        """With what was streamed, if anything. A request that failed leaves its messages."""
        # The agent's thread may end it just as another's call does.
        with self._recording.lock, self._recording.guarded():
            if not self._has_ended:
                self._record(self._chunks.completion())

    def answer(self, response: Any) -> None:
        with self._recording.guarded():
            if isinstance(response, Iterator | AsyncIterable):
                raise invalid("response: is a stream, which recording would use up; give the list of its chunks")
            if isinstance(response, list | tuple):
                if response and not any(map(is_chunk, response)):
                    raise invalid(f"response: expected a list of chunks, found {response!r:.80}; give the reply itself")
                for chunk in response:
                    self._chunks.add(chunk)
                response = self._chunks.completion()
            self._record(response)

    def _record(self, response: Any) -> None:
        self._has_ended = True
        replies, prompts = read_replies(response), self._prompts(response)
        self._add_given(replies)
        self._recording.make_way_for(self, replies)
        tools = [as_chat_tool(tool) for tool in self.request.get("tools") or ()]
        each = self.request.get("n") or 1
        for nth, prompt in enumerate(prompts):
            own = [reply for reply in replies if len(prompts) == 1 or reply.nth // each == nth]
            is_tokens = isinstance(prompt, list) and any(isinstance(item, int) for item in prompt[:1])
            for reply in own if is_tokens else ():
                reply.prompt_ids = first(reply.prompt_ids, prompt)
            self._recording.add_call([] if is_tokens else prompt, tools, own, self.fields)

    def _prompts(self, response: Any) -> list[Any]:
        """Each is messages, a text or token ids. Only a text completion can have several."""
        request = self.request
        if (prompt := request.get("prompt")) is not None and isinstance(prompt, str | list):
            return prompt if isinstance(prompt, list) and prompt and not isinstance(prompt[0], int) else [prompt]
        asked = first(request.get("messages"), request.get("input"), [])
        if not isinstance(asked, list | str):
            raise invalid(f"messages: expected a list of messages, or a text, found {asked!r:.80}")
        messages: list[Message] = [
            *self._recording.histories.get(request.get("previous_response_id", ""), ()),
            *([said("user", asked)] if isinstance(asked, str) else map(read_message, as_messages(asked))),
        ]
        if (output := get(response, "output")) is not None:
            self._recording.histories[get(response, "id")] = [*messages, *map(read_message, as_messages(plain(output)))]
        instructions = request.get("instructions")
        return [[said("system", instructions), *messages] if instructions else messages]

    def _add_given(self, replies: list[Reply]) -> None:
        given = {name: value for name, value in self.given.items() if value is not None}
        if len(replies) != 1 and (own := [name for name in given if name != "prompt_ids"]):
            raise invalid(f"{own[0]}: the response has {len(replies)} choices; make a call for each")
        for reply in replies:
            vars(reply).update(given)
            for name, other, expected in (
                ("prompt_ids", "that the server counted", reply.num_prompt_tokens),
                ("logprobs", "output_ids", None if reply.output_ids is None else len(reply.output_ids)),
            ):
                if name in given and expected and len(given[name]) != expected:
                    raise invalid(f"{name}: has {len(given[name])} for the {expected} {other}; give one for each token")
