"""A chat message as it is stored, and what makes two of them the same."""

import json
import re
from base64 import b64decode
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .._errors import invalid
from .._values import to_json
from .objects import first, get

_DATA_URL = re.compile(r"data:(image/[^;,]+)[^,]*;base64,", re.IGNORECASE)


class Message(NamedTuple):
    role: str
    text: str
    reasoning: str
    metadata: dict[str, Any]
    # As data URLs.
    images: list[str]
    # Equal for a reply and for what an agent sends back of it, whether or not that still has its thinking.
    key: Hashable
    thinking: str

    def fields(self) -> dict[str, Any]:
        content = self.text or (None if "tool_calls" in self.metadata else "")
        return {"role": self.role, "content": content, "rationale": self.reasoning or None, "metadata": self.metadata}

    def image_fields(self) -> Iterator[dict[str, Any]]:
        for url in self.images:
            head = _DATA_URL.match(url)
            assert head
            payload = b64decode(url[head.end() :] + "==")
            yield {"role": self.role, "artifact_type": "image", "content_type": head[1], "binary_payload": payload}


def said(role: str, text: str) -> Message:
    return read_message({"role": role, "content": text})


def read_message(given: Any) -> Message:
    """Takes plain data, which it may keep."""
    if not (isinstance(given, dict) and isinstance(given.get("role"), str)):
        raise invalid(f"messages: expected each to have a role, such as 'user', found {given!r:.80}")
    rest = {name: value for name, value in given.items() if value not in (None, [], "") and name != "parsed"}
    role, content = rest.pop("role"), rest.pop("content", "")
    texts, thoughts, images, others = _sorted_parts(content if isinstance(content, list) else [content])
    # A server may send both names.
    named = [rest.pop(name) for name in ("reasoning_content", "reasoning") if isinstance(rest.get(name), str)]
    text, reasoning = "\n".join(texts), "\n".join(named[:1] + thoughts)
    if calls := [_tool_call(call) for call in rest.pop("tool_calls", ())]:
        rest["tool_calls"] = calls
    if others:
        rest["content_parts"] = others
    answer, thinking = text, ""
    if role == "assistant":
        inline, _, answer = text.rpartition("</think>")
        answer, thinking = answer.strip(), (reasoning or inline.replace("<think>", "", 1)).strip()
    speaker = None if role == "assistant" else rest.get("name")
    about = [speaker, rest.get("tool_call_id"), rest.get("function_call"), others, [*map(_spelt_alike, calls)]]
    # Of an image only the hash, so that an episode does not hold every screenshot.
    key = (role, answer, to_json(about, "messages") if any(about) else "", *map(hash, images))
    return Message(role, text, reasoning, rest, images, key, thinking)


def _sorted_parts(parts: list[Any]) -> tuple[list[str], list[str], list[str], list[Any]]:
    """Text, thinking, inline images, and all else. That includes an image at any other URL, which is never fetched."""
    texts, thoughts, images, others = [], [], [], []
    for part in parts:
        if isinstance(part, dict) and part.get("type") is None and len(part) > 1:
            # A tool's result may be data, with a text among the rest.
            texts.append(to_json(part, "messages"))
        elif isinstance(text := part if isinstance(part, str) else get(part, "text"), str):
            texts.append(text)
        elif isinstance(thought := get(part, "thinking"), str):
            thoughts.append(thought)
        elif isinstance(url := first(get(part, "image_url", "url"), get(part, "image_url")), str) and _DATA_URL.match(
            url
        ):
            images.append(url)
        elif get(part, "type") is None:
            texts.append(to_json(part, "messages"))
        else:
            others.append({name: value for name, value in part.items() if value is not None})
    return texts, thoughts, images, others


def _tool_call(call: Mapping[str, Any]) -> dict[str, Any]:
    """OpenAI's shape has the arguments as JSON text, where chat templates have a dict."""
    if call.get("type") not in (None, "function"):
        return {name: value for name, value in call.items() if value is not None and name != "index"}
    function = call.get("function") or call
    arguments = first(function.get("arguments"), "{}")
    text = arguments if isinstance(arguments, str) else to_json(arguments, "messages")
    identity = {"id": call["id"]} if call.get("id") else {}
    return {**identity, "type": "function", "function": {"name": function.get("name"), "arguments": text}}


def _spelt_alike(call: dict[str, Any]) -> object:
    """An agent may parse the arguments and write them out again."""
    with suppress(KeyError, ValueError):
        function = call["function"]
        return call.get("id"), function["name"], json.dumps(json.loads(function["arguments"]), sort_keys=True)
    return call
