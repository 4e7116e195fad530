"""Large tensors go to the bucket side by side, and their add only names them. If that is refused, it holds them."""

from collections.abc import Sequence
from hashlib import sha256

from .._errors import RolloutStoreError, log
from .._http.steps import Compute, Steps, side_by_side
from .._store import Store
from .outgoing import Outgoing


def awaits_upload(record: Outgoing) -> bool:
    return record.apart_bytes > 0 and record.upload is None


def upload_payloads(store: Store, add: list[Outgoing]) -> Steps[list[Outgoing]]:
    """The same records, each with its `upload` if its payload goes apart."""
    payloads = {nth: record.payload or b"" for nth, record in enumerate(add) if awaits_upload(record)}
    if not payloads:
        return add
    digests = dict(zip(payloads, (yield from side_by_side(map(_digest, payloads.values()))), strict=True))
    distinct = {digests[nth]: payload for nth, payload in payloads.items()}
    reply = yield from store._transport.post(f"{store._path}/uploads/payloads", {"sha256": list(distinct)})
    try:
        yield from side_by_side(
            store._transport.upload(target["url"], payload, target["headers"])
            for target, payload in zip(reply["payloads"], distinct.values(), strict=True)
        )
    except RolloutStoreError as error:
        if error.code == "OVERLOADED":
            raise
        # A URL has expired, bytes were damaged on their way, or this S3 server takes no checksum.
        log.info("An upload of tensors was refused, so they go inside their add: %s", error)
        return with_payloads_inside(add)
    return [
        record._replace(upload=(reply["upload_id"], digests[nth])) if nth in digests else record
        for nth, record in enumerate(add)
    ]


def with_payloads_inside(add: Sequence[Outgoing]) -> list[Outgoing]:
    return [record._replace(may_go_apart=False, upload=None) for record in add]


def as_sent(add: Sequence[Outgoing]) -> list[Outgoing]:
    return [record._replace(payload=":".join(record.upload).encode()) if record.upload else record for record in add]


def upload_id_of(add: Sequence[Outgoing]) -> str | None:
    return next((record.upload[0] for record in add if record.upload), None)


def has_lost_uploads(add: Sequence[Outgoing], error: RolloutStoreError) -> bool:
    """An erasure deletes them. And an add uses them up, so the retry of one whose reply was lost finds them gone."""
    return upload_id_of(add) is not None and str(error).startswith("payloads: nothing is stored")


def _digest(payload: bytes) -> Steps[str]:
    digest: str = yield Compute(lambda: sha256(payload).hexdigest())
    return digest
