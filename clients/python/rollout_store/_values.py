"""A trainer's values as JSON. Arrays and tensors are known by their methods, so that neither library is imported."""

import json
from array import array
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from numbers import Real
from typing import Any
from uuid import UUID

from ._errors import invalid

BYTES_TYPES = (bytes, bytearray, memoryview)


def to_json(value: object, place: str) -> str:
    """NaN and the infinities go bare, as the server takes them. `place` names the value in an error."""
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError, RuntimeError):
        pass
    # The fast encoder takes no numpy value as a key, and does not say where a fault is.
    try:
        return _ENCODER.encode(_plain(value, place))
    except RecursionError:
        raise invalid(f"{place}: contains itself, or is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise invalid(f"{place}: {error}") from None


def id_text(value: object, place: str) -> str:
    """As the server stores it: a number is kept digit for digit."""
    if type(value) is str:
        return value
    text = to_json(value, place)
    return str(json.loads(text)) if text.startswith('"') else text


def id_texts(values: Iterable[object] | None, place: str) -> list[str] | None:
    if isinstance(values, str):
        raise invalid(f"{place}: expected a list of ids, found one; put it in a list")
    return None if values is None else list(dict.fromkeys(id_text(value, place) for value in values))


def shortest_float32(number: float) -> float:
    """The shortest decimal with the same float32: 0.9 for 0.8999999762, which a test for 0.9 or more would miss."""
    exact = array("f", [number])[0]
    decimals = (float(f"{exact:.{digits}g}") for digits in range(6, 10))
    return next((decimal for decimal in decimals if array("f", [decimal])[0] == exact), exact)


def is_float32(value: object) -> bool:
    return str(getattr(value, "dtype", None)).removeprefix("torch.") == "float32"


def plain_number(value: Any) -> float:
    return shortest_float32(float(value)) if is_float32(value) else float(value)


def _simpler(value: Any) -> object:
    """One step towards JSON, for a value that `json` does not know."""
    if isinstance(value, BYTES_TYPES):
        raise TypeError("bytes go only in binary_payload; decode them to text")
    if getattr(getattr(value, "dtype", None), "kind", None) == "M" and hasattr(value, "astype"):
        # At nanoseconds, tolist() would give integers.
        return value.astype("datetime64[us]").tolist()
    if hasattr(value, "tolist"):
        # Unlike numpy(), this works for bfloat16, on any device, and on a tensor that needs grad.
        plain = value.tolist()
        if isinstance(plain, float) and is_float32(value):
            return shortest_float32(plain)
        # numpy's longdouble answers with itself.
        return float(plain) if type(plain) is type(value) and isinstance(plain, Real) else plain
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"cannot store a value of type {type(value).__name__}; make it text, a number, a list or a dict")


def _plain(value: object, place: str) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {_plain(key, place): _plain(item, f"{place}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, f"{place}[{index}]") for index, item in enumerate(value)]
    try:
        simpler = _simpler(value)
    except RecursionError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise invalid(f"{place}: {error}") from None
    return _plain(simpler, place)


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_simpler)
