from typing import Any

from .. import _limits as limits
from .._errors import RolloutStoreError
from .._http.steps import Steps
from .._http.transport import decode_json
from .._store import Store


def post_any_size(store: Store, route: str, body: bytes, content_type: str, **query: object) -> Steps[Any]:
    """A body that is too large for a request goes to the bucket first."""
    transport = store._transport

    def post(sent: bytes, **more: object) -> Steps[Any]:
        reply = yield from transport.call(
            "POST", f"{store._path}/{route}", query | more, body=sent, content_type=content_type
        )
        return decode_json(reply.body)

    def by_upload() -> Steps[Any]:
        upload = yield from transport.post(f"{store._path}/uploads")
        yield from transport.upload(upload["url"], body)
        return (yield from post(b"", upload=upload["upload_id"]))

    if len(body) <= limits.WIRE_BYTES:
        return (yield from post(body))
    try:
        return (yield from by_upload())
    except RolloutStoreError as error:
        # The service deletes an upload that has a record of an erased rollout, so a retry may find it gone.
        if not str(error).startswith("upload: nothing is stored"):
            raise
    return (yield from by_upload())
