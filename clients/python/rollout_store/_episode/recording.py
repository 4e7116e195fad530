"""One episode's state, for all its threads. Nothing here waits, and a fault is kept until the episode ends."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import takewhile
from threading import RLock
from typing import Any, Protocol

from .._errors import RolloutStoreError, log, unsent
from .._read.ending import EPISODE_END
from .delivery import Delivery
from .layout import Layout, Record
from .messages import Message
from .replies import Reply

# The fields of `episode()` that go on every record, and on the first. Any other goes on the last.
PLACE = ("rollout_id", "problem_id", "group_id", "dataset", "step", "policy_version")
OPENING = ("metadata", "problem_text", "user_metadata", "created_at")


class OpenStream(Protocol):
    def is_over(self, later: list[Reply]) -> bool: ...
    def end(self) -> None: ...


class Recording:
    def __init__(self, delivery: Delivery, fields: Mapping[str, Any]) -> None:
        self.delivery, self.rollout_id = delivery, fields["rollout_id"]
        self._fields = fields
        self._layout = Layout(self.rollout_id)
        self.lock = RLock()
        self._is_excluded = False
        self._reward: float | None = None
        self.is_finished = False
        self.fault: RolloutStoreError | None = None
        self.streams: dict[OpenStream, None] = {}
        # The messages up to each reply of the Responses API, by its id, for a request that names it in their place.
        self.histories: dict[str, list[Message]] = {}
        delivery.check(self._layout.id_of(0))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._note(error)

    def make_way_for(self, call: OpenStream, replies: list[Reply]) -> None:
        """Records the streams that it may go on from. Those that began after it must come after it."""
        with self.lock:
            earlier = list(takewhile(lambda stream: stream is not call, tuple(self.streams)))
            self.streams.pop(call, None)
            self._end_streams([stream for stream in earlier if stream.is_over(replies)])

    def add_call(self, asked: Sequence[Message] | str, tools: list[Any], replies: list[Reply], fields: Record) -> None:
        with self.lock:
            if self.is_finished:
                log.warning("A call ended after its episode %r had finished, and is not recorded", self.rollout_id)
                return
            try:
                self._layout.add_call(asked, tools, replies, fields)
            finally:
                self._send()

    def finish(self, verdict: Record) -> bool:
        """False if it was finished already."""
        with self.lock:
            if self.is_finished:
                return False
            self._end_streams(list(self.streams))
            self.is_finished = True
            self._note_refusals()
            given = {name: value for name, value in self._fields.items() if name not in (*PLACE, *OPENING)}
            self._reward = (given | verdict).get("reward")
            self._close(given | verdict)
            return True

    def exclude_if_refused(self) -> bool:
        """For a refusal that came after the finish. Answers whether there is one more record to wait for."""
        with self.lock:
            self._note_refusals()
            if self.fault is None or self._is_excluded:
                return False
            # The record that was refused may be the one with the reward, which the rollout's group waits for.
            self._close({"reward": self._reward})
            return True

    def _close(self, verdict: Record) -> None:
        if self.fault:
            self._is_excluded = True
            verdict |= {"include_in_training": False, "exclude_reason": f"Not recorded whole: {self.fault}"}
        self._layout.add({**verdict, "done": True, "artifact_type": EPISODE_END})
        with self.guarded():
            self._send()

    def _send(self) -> None:
        place = {name: value for name, value in self._fields.items() if name in PLACE}
        records = []
        for record in self._layout.take():
            if record["sequence_order"] == 0:
                opening = {name: value for name, value in self._fields.items() if name in OPENING}
                metadata = opening.get("metadata", {}) | record.get("metadata", {})
                record = {"done": False} | opening | record | {"metadata": metadata}
            record |= {name: record.get(name) or None for name in ("metadata", "tensors")}
            records.append(place | {name: value for name, value in record.items() if value is not None})
        if records:
            self.delivery.send(records)

    def _end_streams(self, streams: list[OpenStream]) -> None:
        for stream in streams:
            stream.end()

    def _note_refusals(self) -> None:
        if errors := self.delivery.refused(map(self._layout.id_of, range(self._layout.count))):
            # The writer has logged them.
            self.fault = self.fault or unsent(errors)

    def _note(self, error: Exception) -> None:
        if self.fault:
            return
        if isinstance(error, RolloutStoreError):
            self.fault = copy(error)
        else:
            self.fault = RolloutStoreError("INVALID_REQUEST", f"A call could not be recorded ({error!r})")
            self.fault.__cause__ = error
        log.error("The episode %r is not recorded whole, and will not be trained on: %s", self.rollout_id, self.fault)
