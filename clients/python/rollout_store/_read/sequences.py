"""A rollout's sequences, by the rules of lib/record/sequences.ts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import RolloutStoreError, invalid
from .ending import fault_of_episode


@dataclass(eq=False)
class Turn:
    """The tokens that one record adds to a sequence."""

    record: Any
    before: "Turn | None"
    prompt: NDArray[Any]
    reply: NDArray[Any]
    # Its place among its rollout's turns, and the first sequence that has it.
    nth: int
    sequence: int
    # It has had no reply yet, or its last reply brought only the end of its prompt.
    is_in_pieces: bool
    after: list["Turn"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.start: int = self.before.end if self.before else 0
        self.reply_start = self.start + len(self.prompt)
        self.end: int = self.reply_start + len(self.reply)


class Row:
    """One sequence. A rollout with no tokens has one that is empty."""

    def __init__(self, rollout: "Rollout", nth: int, tip: Turn | None) -> None:
        self.rollout, self.nth = rollout, nth
        self.id: str = tip.record["id"] if tip else next(iter(rollout.ends), rollout.records[0]["id"])
        self.length = tip.end if tip else 0
        self.turns: list[Turn] = []
        while tip:
            self.turns.append(tip)
            tip = tip.before
        self.turns.reverse()
        self.prompt_length = next((turn.reply_start for turn in self.turns if len(turn.reply)), self.length)

    def end_covered_by(self, annotation: Any) -> int | None:
        """Where the sequence ends that a record's `parent_id` names, or else this row. None if it is another row."""
        if annotation.get("parent_id") is None:
            return self.length
        turn = self.rollout.ends.get(annotation["parent_id"])
        if annotation["parent_id"] not in self.rollout.ends:
            raise _orphan(annotation, "is no record of that rollout")
        return turn.end if turn and turn in self.turns else None


class Rollout:
    def __init__(self, records: Sequence[Any]) -> None:
        if fault := fault_of_episode(records):
            raise refusal(*fault)
        self.records = records
        self.turns: list[Turn] = []
        # By the id of a record, the turn with which its sequence ends.
        self.ends: dict[str, Turn | None] = {}
        roots: list[Turn] = []
        tips: list[Turn] = []
        last: Turn | None = None
        # A judge's own tokens are no part of the rollout.
        for record in _parents_first([record for record in records if record["role"] != "grader"]):
            prompt, reply = (np.asarray(record.get(name, ()), np.int32) for name in ("input_tokens", "output_tokens"))
            parent_id = record.get("parent_id")
            before = self.ends.get(parent_id)
            if not len(prompt) + len(reply):
                self.ends[record["id"]] = before
                last = last if parent_id is None else before
                continue
            has_both = parent_id is None and len(prompt) > 0 and len(reply) > 0
            prefix = _longest_prefix(roots, prompt) if has_both else None
            joins = has_both and not prefix and last is not None and last.is_in_pieces and not last.after
            if parent_id is None:
                before = prefix if has_both and not joins else last
            prompt = prompt[prefix.end if prefix else 0 :]
            is_in_pieces = joins if len(reply) else not before or before.is_in_pieces
            sequence = before.sequence if before and not before.after else len(tips)
            last = self.ends[record["id"]] = Turn(
                record, before, prompt, reply, len(self.turns), sequence, is_in_pieces
            )
            (before.after if before else roots).append(last)
            self.turns.append(last)
            tips[sequence : sequence + 1] = [last]
        self.rows = [Row(self, nth, tip) for nth, tip in enumerate(tips)] or [Row(self, 0, None)]

    def release(self) -> None:
        """Empties its records and turns. They point at each other, so their lists would wait for the collector."""
        for held in (*self.records, *map(vars, self.turns)):
            held.clear()


def _longest_prefix(roots: Sequence[Turn], prompt: NDArray[Any]) -> Turn | None:
    """Of equal ones, the last."""
    found, untried = [], list(roots)
    while untried:
        turn = untried.pop()
        has_reply = turn.end <= len(prompt) and np.array_equal(prompt[turn.reply_start : turn.end], turn.reply)
        if has_reply and np.array_equal(prompt[turn.start : turn.reply_start], turn.prompt):
            found.append(turn)
            untried += turn.after
    return max(found, key=lambda turn: (turn.end, turn.nth), default=None)


def _parents_first(records: Sequence[Any]) -> Iterator[Any]:
    """In their order, but each after its parent, which may have come late."""
    placed: set[str | None] = {None}
    waiting = defaultdict(list)
    for record in records:
        if record.get("parent_id") not in placed:
            waiting[record["parent_id"]].append(record)
            continue
        ready = [record]
        while ready:
            yield (one := ready.pop())
            placed.add(one["id"])
            ready += reversed(waiting.pop(one["id"], ()))
    left = {record["id"]: record for children in waiting.values() for record in children}
    for record in left.values():
        if record["parent_id"] not in left:
            raise _orphan(record, "is no record of that rollout, or is a grader's")
    if left:
        # Whatever descends from a circle leads into it.
        record = next(iter(left.values()))
        for _ in left:
            record = left[record["parent_id"]]
        raise _orphan(record, "leads back to it in a circle")


def _orphan(record: Any, fault: str) -> RolloutStoreError:
    return refusal(record, f"has the parent_id {record['parent_id']!r}, which {fault}. Name an earlier one of its own")


def refusal(record: Any, fault: str, way_out: str = "") -> RolloutStoreError:
    return invalid(
        f"batch: the record {record['id']!r} of the rollout {record['rollout_id']!r} {fault}. To get past this "
        f"rollout, annotate it with include_in_training=False{way_out}"
    )
