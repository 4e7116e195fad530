"""A trainer's prompt and completion as the records of one rollout."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from numbers import Real
from typing import Any


def rollout_records(
    rollout_id: str,
    prompt: Any,
    completion: Any,
    *,
    shared: Mapping[str, object],
    outcome: Mapping[str, object],
    example: Mapping[str, Any],
    text_columns: Collection[str],
    tools: Sequence[object] = (),
) -> list[dict[str, Any]]:
    """A record for each message. All have `shared`, and the model's last message has `outcome`: tokens and rewards.

    `example` is the data set's row. It names the problem and the dataset if it can. Its numbers and booleans are
    metadata. Its text may be a secret, so of that only the `text_columns` are.
    """
    asked, answered = list(_messages(prompt, "user")), list(_messages(completion or "", "assistant"))
    named = {
        "rollout_id": rollout_id,
        "problem_id": _name_in(example, "problem_id", "id") or _digest(asked),
        "dataset": _name_in(example, "dataset", "data_source"),
        **{name: value for name, value in shared.items() if value is not None},
    }
    records = [
        {**message, **named, "id": f"{rollout_id}-{order}", "sequence_order": order}
        for order, message in enumerate(asked + answered)
    ]
    own = records[len(asked) :]
    next((record for record in reversed(own) if record["role"] == "assistant"), own[-1]).update(outcome)
    copied = {name: value for name, value in example.items() if _is_number(value) or name in text_columns}
    copied = {name: value for name, value in copied.items() if value is not None}
    if tools:
        copied["tools"] = tools
    records[0]["metadata"] = {**copied, **(records[0]["metadata"] or {})} or None
    return records


def _messages(conversation: Any, role: str) -> Iterator[dict[str, Any]]:
    for message in [{"content": conversation}] if isinstance(conversation, str) else conversation:
        rest: dict[str, Any] = {name: value for name, value in message.items() if value is not None}
        record = {
            "role": rest.pop("role", role),
            "content": _text(rest.pop("content", None)),
            "rationale": rest.pop("reasoning_content", None),
        }
        if "tool_calls" in rest:
            rest["tool_calls"] = [_tool_call(call) for call in rest["tool_calls"]]
        yield {**record, "metadata": rest or None}


def _text(content: Any) -> str | None:
    """Of a list of parts, an image or a video leaves only its type."""
    if content is None or isinstance(content, str):
        return content
    if isinstance(content, list) and all(isinstance(part, Mapping) and "type" in part for part in content):
        return "\n".join(part.get("text") or f"[{part['type']}]" for part in content)
    return json.dumps(content, default=str)


def _tool_call(call: Mapping[str, Any]) -> dict[str, Any]:
    """OpenAI's shape has the arguments as JSON text, where chat templates have a dict."""
    function = call.get("function", call)
    arguments = function.get("arguments", {})
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, default=str)
    identity = {"id": call["id"]} if call.get("id") else {}
    return {**identity, "type": "function", "function": {"name": function.get("name"), "arguments": text}}


def _name_in(example: Mapping[str, Any], *columns: str) -> str | None:
    return next((str(example[name]) for name in columns if isinstance(example.get(name), str | int)), None)


def _digest(messages: list[dict[str, Any]]) -> str:
    return sha256(json.dumps([(message["role"], message["content"]) for message in messages]).encode()).hexdigest()[:16]


def _is_number(value: object) -> bool:
    """Booleans too, and numpy's scalars."""
    return isinstance(value, Real) or (getattr(value, "ndim", None) == 0 and str(getattr(value, "dtype", "")) == "bool")
