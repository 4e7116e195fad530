"""A streamed reply, put together as it comes."""

from io import StringIO
from typing import Any

from .objects import first, get, members

# What comes in pieces. Of anything else the last value stands.
_TEXTS = ("content", "text", "reasoning", "reasoning_content", "refusal", "arguments")
_LISTS = ("content", "token_ids", "response_token_ids", "tokens", "token_logprobs")
_NESTED = ("delta", "function", "function_call", "logprobs", "sglext")


class Chunks:
    def __init__(self) -> None:
        self._merged: dict[str, Any] = {}
        # The Responses API sends the whole of it at the end.
        self._response: Any = None

    def add(self, chunk: Any) -> None:
        if not _is_event(chunk):
            _merge(self._merged, chunk)
        elif (kind := get(chunk, "type")) == "response.output_text.delta":
            _merge(self._merged, {"choices": [{"index": 0, "delta": {"content": get(chunk, "delta")}}]})
        elif kind in ("response.completed", "response.incomplete"):
            self._response = get(chunk, "response")

    @property
    def has_ended(self) -> bool:
        choices = self._merged.get("choices", {}).values()
        return self._response is not None or (bool(choices) and all(one.get("finish_reason") for one in choices))

    def completion(self) -> Any:
        """As if it had not been streamed. A choice that did not reach its end has the finish_reason `abandoned`."""
        if self._response is not None:
            return self._response
        whole = _joined(self._merged)
        for choice in whole.setdefault("choices", []):
            choice.setdefault("finish_reason", "abandoned")
            if "text" not in choice:
                choice["message"] = {"role": "assistant", **choice.get("delta", {})}
        return {**whole, "is_streamed": True}


def is_chunk(item: Any) -> bool:
    return get(item, "choices") is not None or _is_event(item)


def _is_event(chunk: Any) -> bool:
    """Of the Responses API."""
    return str(get(chunk, "type")).startswith("response.")


def _merge(into: dict[str, Any], piece: Any) -> None:
    for name, value in members(piece).items():
        if value is None:
            continue
        if name in ("choices", "tool_calls"):
            items = into.setdefault(name, {})
            for item in value:
                # Some servers give calls no index. Each then starts with its id.
                index = first(get(item, "index"), len(items) if get(item, "id") else max(items, default=0))
                _merge(items.setdefault(index, {}), item)
        elif name in _NESTED:
            _merge(into.setdefault(name, {}), value)
        elif name in _TEXTS and isinstance(value, str):
            into.setdefault(name, StringIO(newline="")).write(value)
        elif name in _LISTS and isinstance(value, list):
            into.setdefault(name, []).extend(value)
        elif value not in ("", []):
            into[name] = value


def _joined(merged: dict[str, Any]) -> dict[str, Any]:
    whole: dict[str, Any] = {}
    for name, value in merged.items():
        if name in ("choices", "tool_calls"):
            whole[name] = [_joined(value[index]) for index in sorted(value)]
        elif name in _NESTED:
            whole[name] = _joined(value)
        else:
            whole[name] = value.getvalue() if isinstance(value, StringIO) else value
    return whole
