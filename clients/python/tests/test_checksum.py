"""Bodies of over 4 MiB, which come straight from the bucket."""

import random

import pytest
from loopback_proxy import Proxy, Request, forward

from rollout_store import RolloutStoreError, StoreClient

SIZE = 4 * 2**20 + 1


def flip_a_bit_once(proxy: Proxy) -> list[str]:
    """In the next download. Answers a list that gains the path of each."""
    downloads: list[str] = []

    def rule(request: Request) -> tuple[int, dict[str, str], bytes] | None:
        if "Authorization" in request.headers:
            return None
        downloads.append(request.path)
        if len(downloads) > 1:
            return None
        status, headers, body = forward(proxy.target, request.method, request.path, None, request.headers)
        damaged = bytearray(body)
        damaged[SIZE // 2] ^= 1
        return status, headers, bytes(damaged)

    proxy.rule = rule
    return downloads


def test_a_large_payload_with_a_flipped_bit_raises(store: StoreClient, proxy: Proxy, proxied: StoreClient) -> None:
    payload = random.randbytes(SIZE)
    store.add([{"id": "a", "rollout_id": "a", "binary_payload": payload}], flush=True)
    flip_a_bit_once(proxy)
    with pytest.raises(RolloutStoreError, match="is damaged") as raised:
        proxied.blob("a")
    assert (raised.value.code, proxied.blob("a") == payload) == ("INTERNAL", True)


def test_a_damaged_large_reply_is_asked_for_again(store: StoreClient, proxy: Proxy, proxied: StoreClient) -> None:
    store.add([{"id": "a", "rollout_id": "a", "content": "x" * SIZE}], flush=True)
    downloads = flip_a_bit_once(proxy)
    [record] = proxied.trajectory("a")
    assert (set(record["content"]), len(set(downloads))) == ({"x"}, 2)
