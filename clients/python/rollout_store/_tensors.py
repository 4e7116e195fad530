"""A record's named arrays, as a payload in the safetensors format."""

import json
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import invalid
from ._fields import FIELDS, is_rollout_column
from ._optional import has, require

# By the names that numpy, ml_dtypes and torch share.
CODES = {
    "bool": "BOOL",
    **{f"{kind}{bits}": f"{kind[0].upper()}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    "complex64": "C64",
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
}
DTYPES = {code: name for name, code in CODES.items()}
# What a batch has besides its columns.
BATCH_KEYS = (
    *("group", "group_reward_mean", "group_reward_std", "sequence_id", "sequence_lengths"),
    *("lengths", "offsets", "next", "version", "attempt"),
)


class Placed(NamedTuple):
    """An array whose first row is that of the token at `start` of its whole sequence."""

    array: Any
    start: int


def is_tensor_name(name: object) -> bool:
    reserved = (*BATCH_KEYS, "", "__metadata__")
    return isinstance(name, str) and not (name in FIELDS or name in reserved or is_rollout_column(name))


def encode(tensors: object, place: str) -> tuple[bytes, dict[str, Any]]:
    """The payload, which is a copy, and the record's `tensor_shapes`."""
    if not isinstance(tensors, Mapping):
        raise invalid(f"{place}: expected a dict of arrays by name, found {type(tensors).__name__}")
    shapes: dict[str, Any] = {}
    arrays = {}
    for name, given in tensors.items():
        if not is_tensor_name(name):
            raise invalid(f"{place}: {name!r} is no text, or is the name of a field or a column; choose another")
        value, start = given if isinstance(given, Placed) else (given, None)
        code, arrays[name] = _as_stored(value, f"{place}.{name}")
        shapes[name] = {"dtype": code, "shape": arrays[name].shape} | ({} if start is None else {"start": start})
    # The widest first, so that each is aligned.
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)
    header, end = {}, 0
    for name in names:
        start, end = end, end + arrays[name].nbytes
        header[name] = {"dtype": shapes[name]["dtype"], "shape": arrays[name].shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return b"".join(
        [struct.pack("<Q", len(text)), text, *(arrays[name].reshape(-1).view(np.uint8).data for name in names)]
    ), shapes


def decode(payload: bytes, id: str) -> dict[str, NDArray[Any]]:
    """Views of the payload, which cannot be written to."""
    try:
        [size] = struct.unpack_from("<Q", payload)
        header, data = json.loads(payload[8 : 8 + size]), memoryview(payload)[8 + size :]
        header.pop("__metadata__", None)
        return {
            name: _from_stored(data[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in header.items()
        }
    except (struct.error, ValueError, LookupError, TypeError, AttributeError) as error:
        raise invalid(f"The payload of the record {id!r} is not in the safetensors format ({error!r})") from None


def _as_stored(value: Any, place: str) -> tuple[str, NDArray[Any]]:
    """Its code, and an array that has its shape and bytes. A torch tensor may be on any device, or need grad."""
    name = str(getattr(value, "dtype", "")).removeprefix("torch.")
    try:
        if hasattr(value, "detach"):
            import torch

            value = value.detach().cpu()
            if name.startswith(("bfloat", "float8")):
                value = value.view(torch.int16 if value.element_size() == 2 else torch.int8)
            array = value.numpy()
        else:
            array = np.asarray(value)
            name = array.dtype.name
    except (TypeError, ValueError) as error:
        raise invalid(f"{place}: is no array ({error})") from None
    if name not in CODES:
        raise invalid(f"{place}: has the dtype {name}; give one of {', '.join(CODES)}")
    return CODES[name], np.asarray(array, array.dtype.newbyteorder("<"), order="C")


def _from_stored(data: memoryview, name: str) -> NDArray[Any]:
    """numpy has the short floats from ml_dtypes. Without that, a bfloat16 is the float32 of the same value."""
    if not name.startswith(("bfloat", "float8")):
        return np.frombuffer(data, name)
    if name == "bfloat16" and not has("ml_dtypes"):
        return (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    require("ml_dtypes", f"A tensor of {name}")
    import ml_dtypes

    return np.frombuffer(data, getattr(ml_dtypes, name))
