"""OpenAI's Responses API, in the shapes of Chat Completions."""

from typing import Any

from .objects import get, plain


def as_messages(items: list[Any]) -> list[Any]:
    """The model's reasoning, text and calls are items of their own, and become one message. Messages pass through."""
    messages: list[Any] = []
    reply: dict[str, Any] | None = None
    for item in items:
        kind = get(item, "type")
        is_text = get(item, "role") == "assistant" and (kind == "message" or reply is not None)
        if kind is None and not is_text:
            reply = None
            messages.append(item)
        elif is_text or not (get(item, "role") or kind.endswith(("_output", "_response"))):
            if reply is None:
                messages.append(reply := {"role": "assistant", "content": [], "tool_calls": []})
            _add_to(reply, item)
        else:
            reply = None
            said = {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output", [item])}
            messages.append({"role": item["role"], "content": item.get("content")} if get(item, "role") else said)
    return messages


def _add_to(reply: dict[str, Any], item: dict[str, Any]) -> None:
    if item.get("type") == "reasoning":
        reply["content"] += [{"thinking": part["text"]} for part in item.get("content") or item.get("summary") or ()]
    elif item.get("type") == "function_call":
        reply["tool_calls"].append({"id": item.get("call_id"), "function": item})
    elif "role" in item:
        reply["content"] += item["content"] if isinstance(item["content"], list) else [item["content"]]
    else:
        reply["content"].append(item)


def as_completion(response: Any) -> dict[str, Any]:
    [message, *_] = as_messages(plain(get(response, "output"))) or [{"role": "assistant"}]
    status = get(response, "status")
    ended = "tool_calls" if message.get("tool_calls") else "stop"
    reason = {"completed": ended, None: ended, "incomplete": "length"}.get(status, "error")
    return {"choices": [{"message": message, "finish_reason": reason}], "usage": get(response, "usage")}


def as_chat_tool(tool: Any) -> Any:
    if get(tool, "type") != "function" or "function" in tool:
        return tool
    return {"type": "function", "function": {name: value for name, value in tool.items() if name != "type"}}
