"""Requests and replies come as dicts, or as objects of a library that is not imported here."""

from collections import deque
from collections.abc import Mapping, ValuesView
from typing import Any


def get(value: Any, *path: str) -> Any:
    """None if any step is missing."""
    for name in path:
        value = value.get(name) if isinstance(value, dict | Mapping) else getattr(value, name, None)
    return value


def first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def members(value: Any) -> Mapping[str, Any]:
    if isinstance(value, dict | Mapping):
        return value
    # pydantic keeps apart what its model does not declare, which is all that a server adds to OpenAI's shapes.
    found = vars(value) | (getattr(value, "__pydantic_extra__", None) or {})
    return {name: item for name, item in found.items() if item is not None and not name.startswith("_")}


def plain(value: Any) -> Any:
    """A copy made of dicts and lists."""
    if value is None or isinstance(value, str | int | float | type):
        return value
    if isinstance(value, list | tuple | deque | ValuesView):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, dict | Mapping) or hasattr(value, "__dict__"):
        return {name: plain(item) for name, item in members(value).items()}
    return value
