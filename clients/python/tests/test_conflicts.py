"""When Python asks about its writes. test/cases has what it then says."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollout_store import RolloutClient
from rollout_store import _limits as limits
from rollout_store._write import conflicts


def records(reward):
    return [{"id": id, "rollout_id": id, "reward": reward} for id in "ab"]


@pytest.fixture(autouse=True)
def taken(store):
    store.add(records(0), flush=True)


def test_any_client_of_the_process_asks_about_all_its_writes_however_many(store, caplog, monkeypatch):
    monkeypatch.setattr(limits, "WRITES_AT_ONCE", 2)
    for reward in (1, 2, 3):
        RolloutClient().store(store.name).add(records(reward))
    RolloutClient().store(store.name).flush()
    assert ["2 record(s)" in message for message in caplog.messages] == [True] * 3


def test_checks_that_overlap_tell_of_a_conflict_once(store, proxy, proxied, caplog):
    proxied.add(records(1))
    store.flush()
    both = threading.Barrier(2, timeout=60)
    proxy.rule = lambda request: (both.wait(), None)[1] if request.path.endswith("/writes") else None
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: proxied.flush(), range(2)))
    assert len(caplog.messages) == 1


def test_a_later_add_hears_of_what_another_process_sealed(store, http, caplog, monkeypatch):
    monkeypatch.setattr(conflicts, "CHECK_EVERY_SECS", 0)
    [token] = store.add(records(1))["write_tokens"]
    http("POST", f"/rollouts/{store.name}/flush")
    assert caplog.messages == []
    store.add([{"rollout_id": "c"}])
    assert token in caplog.text
