"""Rewinds, and the writers that outlive them."""

import pickle
import threading
from collections.abc import Iterable
from typing import Any

import pytest
from loopback_proxy import DROP, Proxy

from rollout_store import FencedError, RolloutClient, RolloutStoreError, StoreClient
from rollout_store._membership import Membership


def turns(ids: Iterable[int]) -> list[dict[str, Any]]:
    return [{"id": id, "rollout_id": id, "step": id, "content": "text"} for id in ids]


def ids(store: StoreClient, **options: Any) -> list[int]:
    return [int(row["rollout_id"]) for row in store.rollouts(consistent=True, **options)]


@pytest.fixture
def worker(store: StoreClient) -> StoreClient:
    """Another client, which has written steps 0 to 3."""
    other = RolloutClient().store(store.name)
    other.add(turns(range(4)))
    return other


def test_a_rewind_whose_reply_is_lost_begins_one_attempt_and_never_hides_it(
    store: StoreClient, worker: StoreClient, proxy: Proxy, proxied: StoreClient, http: Any
) -> None:
    proxy.answer_with(None, DROP)
    assert proxied.rewind(step=2)["hidden_rows"] == 2
    store.add(turns([5]), flush=True)
    http("POST", f"/rollouts/{store.name}/rewind", proxy.requests[-1].body, {"Content-Type": "application/json"})
    assert (ids(store), store.info()["attempt"]) == ([0, 1, 5], 1)


def test_a_rewind_is_not_held_up_by_a_worker_that_goes_on_writing(
    store: StoreClient, worker: StoreClient, proxy: Proxy, proxied: StoreClient
) -> None:
    proxy.rule = lambda request: worker.add(turns([10 + len(proxy.requests)]), flush=True) and None
    proxied.rewind(step=2)
    assert ids(store) == [0, 1]


def test_of_two_rewinds_at_once_one_is_refused(store: StoreClient, proxy: Proxy, proxied: StoreClient) -> None:
    proxy.rule = lambda request: store.rewind(step=1) and None if request.body else None
    with pytest.raises(RolloutStoreError) as raised:
        proxied.rewind(step=2)
    assert (raised.value.code, proxied.attempt, store.info()["attempt"]) == ("ALREADY_EXISTS", None, 1)


def test_a_fenced_writer_sends_nothing_more_and_what_it_had_queued_stays_out(
    store: StoreClient, proxy: Proxy, proxied: StoreClient
) -> None:
    proxied.add(turns([0]))
    store.rewind(step=1)
    is_sent, gate = threading.Event(), threading.Event()
    proxy.rule = lambda request: (is_sent.set(), gate.wait(60))[0] if request.body else None
    writer = proxied.writer()
    writer.add(turns([1]))
    is_sent.wait(60)
    writer.add(turns([2]))
    proxied.rejoin()
    writer.add(turns([3]))
    gate.set()
    with pytest.raises(FencedError) as raised:
        writer.close()
    assert (raised.value.ids, ids(store)) == (["1", "2"], [0, 3])
    assert sum("/records" in request.path for request in proxy.requests) == 3


def test_a_rewind_covers_what_its_own_writer_has_queued(
    store: StoreClient, proxy: Proxy, proxied: StoreClient, monkeypatch: pytest.MonkeyPatch
) -> None:
    proxied.add(turns([0]))
    gate, drain = threading.Event(), Membership.drain
    monkeypatch.setattr(Membership, "drain", lambda self: (gate.set(), drain(self)))
    proxy.rule = lambda request: gate.wait(10) and None if "/records" in request.path else None
    with proxied.writer() as writer:
        writer.add(turns([1, 2]))
        assert proxied.rewind(step=2)["hidden_rows"] == 1
        writer.add(turns([3]))
    assert ids(store) == [0, 1, 3]


def test_the_attempt_the_fence_and_its_error_survive_pickling(store: StoreClient, worker: StoreClient) -> None:
    store.rewind(rollout_ids=[3])
    with pytest.raises(FencedError):
        pickle.loads(pickle.dumps(worker)).add(turns([7]))
    with pytest.raises(FencedError) as raised:
        worker.add(turns([7, 8]))
    copied = pickle.loads(pickle.dumps(raised.value))
    assert (type(copied), copied.code, copied.ids) == (FencedError, "FENCED", ["7", "8"])
    with pytest.raises(FencedError):
        pickle.loads(pickle.dumps(worker)).add([{"rollout_id": 1, "reward": 1}])
    assert ids(store) == [0, 1, 2]
