from hashlib import sha256
from zlib import crc32

from .._errors import RolloutStoreError


def check_body(body: bytes, checksum: str, url: str) -> RolloutStoreError | None:
    """A large body comes straight from the bucket, and the service's redirect has its checksum."""
    algorithm, _, digest = checksum.partition(":")
    # A reply is written anew for each request, so asking again mends it.
    if algorithm == "crc32" and f"{crc32(body):08x}" != digest:
        return RolloutStoreError("OVERLOADED", "A large reply was damaged on its way through the bucket. Send again.")
    if algorithm == "sha256" and sha256(body).hexdigest() != digest:
        return RolloutStoreError(
            "INTERNAL",
            f"The payload at {url} is damaged: its SHA-256 is not {digest}. "
            "Run verify on the store, and put the file that it names back from a copy.",
        )
    return None
