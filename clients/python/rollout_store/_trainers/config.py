"""A trainer's arguments as a store's config: plain JSON, of bounded size, and with no secret in it."""

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, timedelta
from enum import Enum
from inspect import isroutine
from itertools import count
from numbers import Integral, Real
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

from .._values import plain_number, to_json
from .secrets import REDACTED, is_worth_seeking, named_in, names_secret, redact

MOST_CHARACTERS = 16_384
MOST_ITEMS = 4096
MOST_VALUES = 50_000
MOST_DEPTH = 12


def config_of(trainer: str, model: object, args: object, secrets: Iterable[str] = ()) -> bytes:
    """A secret that is known by its name, here or in the environment, also goes wherever else it stands."""
    known = {*secrets, *(value for name, value in os.environ.items() if _is_secret_variable(name, value))}
    plain = _plain({"trainer": trainer, "model": model, "args": args}, 0, count())
    named = _without_named(plain, known)
    return to_json(_without_shaped(named, "", set(filter(is_worth_seeking, known))), "config").encode()


def _is_secret_variable(name: str, value: str) -> bool:
    # Such as PWD, and SSH_AUTH_SOCK.
    return names_secret(name, value) and not (os.path.isabs(value) and os.path.exists(value))


def _plain(value: Any, depth: int, seen: Iterator[int]) -> Any:
    """Any other object stands as its type's name, since its own text could hold anything."""
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else plain_number(value)
    if isinstance(value, str | PurePath | date | timedelta) or _is_torch_name(value):
        text = str(value)
        return text if len(text) <= MOST_CHARACTERS else f"<{len(text)} characters>"
    if isinstance(value, type) or isroutine(value):
        return getattr(value, "__qualname__", None)
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name, None) for field in fields(value)}
    elif isinstance(value, Namespace | SimpleNamespace):
        value = vars(value)
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return f"<{type(value).__name__}>"
    if depth == MOST_DEPTH or len(value) > MOST_ITEMS or next(seen) > MOST_VALUES:
        return f"<{len(value)} items>"
    if isinstance(value, Mapping):
        return {str(_plain(key, MOST_DEPTH, seen)): _counted(item, depth, seen) for key, item in value.items()}
    items = [_counted(item, depth, seen) for item in value]
    return items if isinstance(value, list | tuple) else sorted(items, key=str)


def _counted(item: Any, depth: int, seen: Iterator[int]) -> Any:
    next(seen)
    return _plain(item, depth + 1, seen)


def _is_torch_name(value: object) -> bool:
    return type(value).__module__ == "torch" and type(value).__name__ in ("dtype", "device")


def _without_named(value: Any, known: set[str]) -> Any:
    """Adds what it takes out to `known`."""

    def under(name: object, item: Any) -> Any:
        if not (isinstance(name, str) and names_secret(name, item)):
            return _without_named(item, known)
        known.update(_texts_in(item))
        return REDACTED

    if isinstance(value, dict):
        # As in {"name": "HF_TOKEN", "value": "…"}.
        given = value.get("name", value.get("key"))
        return {key: under(f"{given} {key}" if key == "value" else key, item) for key, item in value.items()}
    if isinstance(value, list):
        # As in ["--api-key", "…"] and ("Authorization", "…").
        names = [None, *(item if len(value) == 2 or str(item).startswith("-") else None for item in value)]
        return [under(name, item) for name, item in zip(names, value, strict=False)]
    if isinstance(value, str):
        known.update(named_in(value))
    return value


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _without_shaped(value: Any, name: str, known: set[str]) -> Any:
    if isinstance(value, dict):
        return {redact(key, "", known): _without_shaped(item, key, known) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_shaped(item, name, known) for item in value]
    return redact(value, name, known) if isinstance(value, str) else value
