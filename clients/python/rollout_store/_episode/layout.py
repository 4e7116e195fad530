"""An episode's calls as records, with each message and each token once.

A message's parent is the message before it. So is a reply's, while its prompt extends the tokens that end there. If the
context broke, its parent is the record with the longest sequence that the prompt starts with, if there is one, and the
relation `follows` names the message before it. The first record of a further context has the relation `opens`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._errors import invalid
from .._limits import WITHOUT_TOKEN_IDS
from .._optional import require
from .._read.ending import new_id_prefix
from .messages import Message, said
from .prefixes import TOKEN_BYTES, End
from .replies import Reply, prompt_of, token_ids

Record = dict[str, Any]


@dataclass(eq=False)
class Node:
    """A stored message. The root stands before the first of each context."""

    # The tokens that end with it.
    end: End
    # Of its last record, since its images follow its text.
    id: str | None = None
    order: int = -1
    message: Message | None = None
    # Those of the last reply up to here.
    tools: list[Any] = field(default_factory=list)
    # By their keys. A reply of which only the tokens are known has None.
    after: dict[Hashable, list["Node"]] = field(default_factory=dict)


class Layout:
    def __init__(self, rollout_id: str) -> None:
        self._rollout_id, self._id_prefix = rollout_id, new_id_prefix()
        self._root = Node(End())
        self._tools_at: dict[End, list[Any]] = {}
        self._new: list[Record] = []
        self.count = 0

    def id_of(self, order: int) -> str:
        return f"{self._id_prefix}-{order}"

    def take(self) -> list[Record]:
        """The records made since the last time."""
        taken, self._new = self._new, []
        return taken

    def add(self, fields: Record) -> Record:
        self._new.append({**fields, "id": self.id_of(self.count), "sequence_order": self.count})
        self.count += 1
        return self._new[-1]

    def add_call(self, asked: Sequence[Message] | str, tools: list[Any], replies: list[Reply], fields: Record) -> None:
        """The replies are the choices for one prompt, and `fields` go on each."""
        messages = self._split(asked) if isinstance(asked, str) else asked
        whole = [reply for reply in replies if not reply.is_cut]
        prompt = prompt_of(whole)
        prefixes = self._root.end.prefixes_of(prompt)
        before, known = self._find(messages, prefixes)
        base = max([*reversed(prefixes)], key=lambda end: (end.length, end is before.end))
        for nth, message in enumerate(messages[known:], known + 1):
            # With no parent, a record that has only a prompt would extend whichever came before it.
            may_carry = before.end is base and (before.id is not None or self.count == 0)
            is_shared = nth == len(messages) and may_carry and sum(map(_has_output, whole)) > 1
            before = self._add_message(before, message, shared=prompt[base.length * TOKEN_BYTES :] * is_shared)
            base = before.end if is_shared else base
        for reply in whole:
            self._add_reply(before, base, prompt, tools, reply, fields)
        for reply in replies:
            part = reply.message
            if (
                reply.is_cut
                and part
                and (part.text or part.reasoning or part.metadata)
                and part.key not in before.after
            ):
                self._add_message(before, part, stop_reason=reply.stop_reason, include_in_training=False)

    def _find(self, messages: Sequence[Message], prefixes: list[End]) -> tuple[Node, int]:
        """The last of them that is stored, and how many are. The prompt decides among replies that read the same."""
        found, count = [self._root], 0
        for message in messages:
            if message.role == "assistant":
                found += [reply for node in found for reply in node.after.get(None, ())]
            same = [
                one
                for node in found
                for one in node.after.get(message.key, ())
                if one.message and message.thinking in ("", one.message.thinking)
            ]
            if not same:
                break
            found, count = same, count + 1
        extended = set(prefixes)

        def fit(node: Node) -> tuple[int, int]:
            return (node.end.length if node.end in extended else -1 if node.message else -2), node.order

        return max(found, key=fit), count

    def _split(self, text: str) -> list[Message]:
        """A prompt that is one text: the stored messages that it starts with, and then the rest."""
        node, at, messages = self._root, 0, []
        while fits := [
            (one.message, one)
            for alike in node.after.values()
            for one in alike
            if one.message and one.message.text and text.startswith(one.message.text, at)
        ]:
            message, node = max(fits, key=lambda fit: len(fit[0].text))
            messages.append(message)
            at += len(message.text)
        return messages + [said("user", text[at:])] * (at < len(text))

    def _add_message(self, before: Node, message: Message, shared: bytes = b"", **fields: object) -> Node:
        """`shared` are the prompt's new tokens, which several choices follow."""
        record = self.add(message.fields() | self._links(before.id, before) | fields)
        end = before.end
        if shared:
            record["input_tokens"], end = _as_list(shared), end.extend(record["id"], shared)
        return self._note(before, message, end, before.tools)

    def _add_reply(
        self, before: Node, base: End, prompt: bytes, tools: list[Any], reply: Reply, fields: Record
    ) -> None:
        record: Record = reply.message.fields() if reply.message else {"role": "assistant", "metadata": {}}
        earlier_tools = before.tools if before.id else self._tools_at.get(base, [])
        metadata = (
            record["metadata"] | ({} if tools == earlier_tools else {"tools": tools}) | fields.get("metadata", {})
        )
        record |= {**fields, "metadata": metadata, "stop_reason": reply.stop_reason, "tensors": reply.tensors}
        if not (prompt and _has_output(reply)):
            is_empty = prompt and reply.output_ids is not None
            # With neither text nor tokens it would be no turn, and masking it would exclude its rollout.
            record.setdefault("content", "")
            self.add(record | self._links(before.id, before) | ({} if is_empty else _without_ids(reply)))
            self._note(before, reply.message, before.end, tools)
            return
        new, output = prompt[base.length * TOKEN_BYTES :], token_ids(reply.output_ids, "output_ids")
        end = base.extend(self.id_of(self.count), new + output.tobytes())
        tokens = {"input_tokens": _as_list(new), "output_tokens": output.tolist(), "output_logprobs": reply.logprobs}
        links = self._links(before.id if before.end is base else base.id, before)
        self.add(record | tokens | links | {"tensors": _new_rows(reply, end, len(output))})
        self._tools_at[end] = tools
        self._note(before, reply.message, end, tools)

    def _links(self, parent_id: str | None, before: Node) -> Record:
        if before.id is not None and parent_id != before.id:
            return {"parent_id": parent_id, "relationships": [{"relation": "follows", "target_id": before.id}]}
        if parent_id is None and self.count > 0:
            return {"relationships": [{"relation": "opens", "target_id": self._rollout_id}]}
        return {"parent_id": parent_id}

    def _note(self, before: Node, message: Message | None, end: End, tools: list[Any]) -> Node:
        """Follows the record of its text."""
        for image in message.image_fields() if message else ():
            self.add(image | {"parent_id": self.id_of(self.count - 1)})
        node = Node(end, self.id_of(self.count - 1), self.count, message and message._replace(images=[]), tools)
        before.after.setdefault(message and message.key, []).append(node)
        return node


def _has_output(reply: Reply) -> bool:
    return reply.output_ids is not None and len(reply.output_ids) > 0


def _as_list(tokens: bytes) -> list[int] | None:
    return memoryview(tokens).cast("i").tolist() or None


def _without_ids(reply: Reply) -> Record:
    """The counts are of the whole request, so the first choice alone has them."""
    counts = {"num_input_tokens": reply.num_prompt_tokens, "num_output_tokens": reply.num_output_tokens}
    return {"artifact_type": WITHOUT_TOKEN_IDS} | (counts if reply.nth == 0 else {})


def _new_rows(reply: Reply, end: End, num_output: int) -> dict[str, Any]:
    """Of a tensor that follows the whole sequence, only the rows that are not stored yet."""
    if not reply.tensors and reply.routed_experts is None:
        return {}
    require("numpy", "tensors")
    from .._tensors import Placed

    def count(array: Any) -> int | None:
        return len(array) if isinstance(array, list | tuple) else next(iter(getattr(array, "shape", ())), None)

    whole = {
        name: Placed(array, 0)
        for name, array in reply.tensors.items()
        if count(array) != num_output and count(array) in (end.length, end.length - 1)
    }
    if (experts := reply.routed_experts) is not None and "routed_experts" not in reply.tensors:
        if len(experts) > end.length:
            raise invalid(
                f"routed_experts: has {len(experts)} rows for {end.length} tokens; check the server's version"
            )
        whole["routed_experts"] = Placed(experts, max(0, end.length - 1 - len(experts)))
    tensors = dict(reply.tensors)
    for name, (array, first) in whole.items():
        start = max(first, end.rows.get(name, 0))
        tensors[name], end.rows[name] = Placed(array[start - first :], start), first + len(array)
    return tensors
