"""Records on their way out. Each is copied at once, so every try sends the same, whatever the caller does next."""

import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import Any, NamedTuple
from uuid import uuid4

from .. import _limits as limits
from .._errors import RolloutStoreError, invalid
from .._fields import LIST_TYPES
from .._optional import has, require
from .._values import BYTES_TYPES, id_text, to_json

# Compressing incompressible bytes adds a little.
MAX_ADD_BYTES = limits.DECODED_BYTES - limits.MIB
# From this size a record's tensors are uploaded apart from their add.
APART_FROM_BYTES = 256 * 1024
# So that an add has enough of those to keep every connection busy, they count for this little towards its target size.
APART_WEIGHT = 1 / 16

NewRecord = Mapping[str, object]


class Outgoing(NamedTuple):
    # Where the caller had it.
    at: int
    id: str
    # Only an id that the caller chose can be taken already.
    has_own_id: bool
    rollout_id: str
    # The lists of numbers as numpy arrays, the payload, and all other fields as a JSON object.
    arrays: dict[str, Any]
    payload: bytes | None
    rest: str
    has_payload: bool
    # About what it takes in a request, before compression.
    size: int
    # Only tensors may: a writer of screenshots, say, need not be able to reach the bucket.
    may_go_apart: bool = False
    # Once its payload has gone apart: the upload's id, and the payload's SHA-256.
    upload: tuple[str, str] | None = None

    @property
    def apart_bytes(self) -> int:
        length = len(self.payload or b"")
        return length if self.may_go_apart and length >= APART_FROM_BYTES else 0


def identify(records: Iterable[NewRecord]) -> Iterator[tuple[str, Callable[[], Outgoing]]]:
    """Each record's id, which is random if it has none, and the call that copies the record or says why not."""
    if isinstance(records, Mapping):
        raise invalid("records: expected a list of records, found one dict; put it in a list")
    for at, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise invalid(f"records[{at}]: expected a dict, found {type(record).__name__}")
        has_own_id = record.get("id") is not None
        if not has_own_id:
            record = {**record, "id": str(uuid4())}
        id = id_text(record["id"], f"records[{at}].id")
        yield id, partial(_prepare, at, id, has_own_id, record)


def _prepare(at: int, id: str, has_own_id: bool, record: NewRecord) -> Outgoing:
    """Runs on a trainer's own thread, so it only copies the arrays. They are checked and converted when sent."""
    place = f"records[{at}]"
    record = _with_tensors(record, place, at) if "tensors" in record else record
    arrays = _copy_arrays(record)
    others = {name: value for name, value in record.items() if name not in arrays}
    given, payload = record.get("binary_payload"), None
    if isinstance(given, BYTES_TYPES):
        payload = bytes(given)
        del others["binary_payload"]
    try:
        rest = to_json(others, place)
    except RolloutStoreError as error:
        raise RolloutStoreError(error.code, str(error), record=at) from None
    size = len(rest) + len(payload or b"") * 4 // 3
    size += sum(len(array) * (1 if LIST_TYPES[name] == "int8" else 4) for name, array in arrays.items())
    if size > MAX_ADD_BYTES:
        message = f"{place}: over {MAX_ADD_BYTES // limits.MIB} MiB; split it into several records"
        raise RolloutStoreError("TOO_LARGE", message, record=at)
    rollout_id = id_text(record.get("rollout_id"), place)
    return Outgoing(
        at, id, has_own_id, rollout_id, arrays, payload, rest, given is not None, size, "tensor_shapes" in others
    )


def _with_tensors(record: NewRecord, place: str, at: int) -> NewRecord:
    rest = {name: value for name, value in record.items() if name != "tensors"}
    if record["tensors"] is None or (isinstance(record["tensors"], Mapping) and not record["tensors"]):
        return rest
    require("numpy", "tensors")
    from .._tensors import encode

    try:
        if rest.get("binary_payload") is not None:
            raise invalid(f"{place}: has tensors and a binary_payload, and can hold one; give the other its own record")
        payload, shapes = encode(record["tensors"], f"{place}.tensors")
    except RolloutStoreError as error:
        raise RolloutStoreError(error.code, str(error), record=at) from None
    return rest | {"binary_payload": payload, "tensor_shapes": shapes}


def _copy_arrays(record: NewRecord) -> dict[str, Any]:
    names = [name for name in LIST_TYPES if name in record]
    if not (names and has("numpy")):
        return {}
    from .arrays import copy_numbers

    return {name: array for name in names if (array := copy_numbers(record[name])) is not None}


def json_line(record: Outgoing) -> bytes:
    apart = {name: array.tolist() for name, array in record.arrays.items()}
    if record.payload is not None:
        apart["binary_payload"] = b64encode(record.payload).decode()
    # `rest` is never empty: it has the id.
    line = f"{record.rest[:-1]},{json.dumps(apart, separators=(',', ':'))[1:]}" if apart else record.rest
    return f"{line}\n".encode()


def bytes_of(records: Iterable[Outgoing]) -> int:
    return sum(record.size for record in records)


def weight_of(records: Iterable[Outgoing]) -> float:
    """What counts towards an add's target size."""
    return sum(record.size - record.apart_bytes * 4 // 3 + record.apart_bytes * APART_WEIGHT for record in records)


def split_into_adds(records: Sequence[Outgoing], target_bytes: float, max_bytes: float = inf) -> list[list[Outgoing]]:
    """Cuts records into adds, in order, where no rollout is open.

    A group may be read between two adds, so a cut inside a rollout could deliver it without its last turns.
    """
    max_bytes = min(max_bytes, MAX_ADD_BYTES)
    pieces = (piece for span in _closed_spans(records) for piece in _within_limits(span, max_bytes))
    return list(_pack(pieces, max_bytes, target_bytes))


def _closed_spans(records: Sequence[Outgoing]) -> Iterator[list[Outgoing]]:
    """The shortest runs that hold only whole rollouts. Records that come turn by turn make one long run."""
    last = {record.rollout_id: at for at, record in enumerate(records)}
    start = end = 0
    for at, record in enumerate(records):
        end = max(end, last[record.rollout_id])
        if at == end:
            yield list(records[start : at + 1])
            start = at + 1


def _within_limits(span: list[Outgoing], max_bytes: float) -> list[list[Outgoing]]:
    """A run that no add can hold is regrouped by rollout. A rollout is cut only if no add can hold it alone."""

    def cut(records: list[Outgoing]) -> list[list[Outgoing]]:
        return list(_pack(([record] for record in records), max_bytes))

    if len(cut(span)) == 1:
        return [span]
    rollouts: dict[str, list[Outgoing]] = {}
    for record in span:
        rollouts.setdefault(record.rollout_id, []).append(record)
    return [piece for rollout in rollouts.values() for piece in cut(rollout)]


def _pack(pieces: Iterable[list[Outgoing]], max_bytes: float, target_bytes: float = inf) -> Iterator[list[Outgoing]]:
    """Joins neighbouring pieces for as long as they fit in one add."""
    add: list[Outgoing] = []
    size = payloads = 0
    weight = 0.0
    for piece in pieces:
        piece_size, piece_payloads = bytes_of(piece), sum(record.has_payload for record in piece)
        piece_weight = weight_of(piece)
        size, weight, payloads = size + piece_size, weight + piece_weight, payloads + piece_payloads
        is_large = size > max_bytes or weight > target_bytes
        if add and (is_large or payloads > limits.PAYLOADS or len(add) + len(piece) > limits.RECORDS):
            yield add
            add, size, weight, payloads = [], piece_size, piece_weight, piece_payloads
        add += piece
    if add:
        yield add
