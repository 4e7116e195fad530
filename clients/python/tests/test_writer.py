import gzip
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rollout_store import RolloutStoreError, UnsentRecordsError
from rollout_store._write import sender


def records(ids):
    return [{"id": id, "rollout_id": id} for id in ids]


def stored_ids(store):
    return [record["id"] for record in store.records(consistent=True)]


@pytest.fixture
def gate(proxy):
    """Holds every request until it is set."""
    event = threading.Event()
    proxy.rule = lambda request: event.wait(60) and None
    yield event
    event.set()


@pytest.mark.parametrize("is_array", [False, True])
def test_add_returns_before_the_send_and_later_changes_are_not_stored(store, proxied, gate, is_array):
    tokens, payload = pytest.importorskip("numpy").zeros(2, int) if is_array else [0, 0], bytearray(b"a")
    record = {"rollout_id": "r", "output_tokens": tokens, "binary_payload": payload}
    with proxied.writer() as writer:
        writer.add(records("a"))
        [id] = writer.add([record])
        tokens[0] = 1
        payload[0] = 0
        record["rollout_id"] = "changed"
        assert store.observe()["unflushed_rows"] == 0
        gate.set()
    assert stored_ids(store) == ["a", id]
    assert (store.trajectory("r")[0]["output_tokens"], store.blob(id)) == ([0, 0], b"a")
    with pytest.raises(RolloutStoreError, match="closed"):
        writer.add(records("b"))


def test_a_full_buffer_goes_to_the_spool_and_not_the_network(store, proxied, gate, spool_dir):
    with proxied.writer(max_buffer_bytes=0) as writer:
        writer.add(records("a"))
        writer.add(records("bc"))
        assert (store.observe()["unflushed_rows"], len(list(spool_dir.glob("*/*.gz")))) == (0, 2)
        gate.set()
    assert (stored_ids(store), list(spool_dir.glob("*/*.gz"))) == (["a", "b", "c"], [])
    with pytest.raises(RolloutStoreError, match="max_buffer_bytes"):
        store.writer(max_buffer_bytes=-1)


def test_threads_share_a_writer_and_each_keeps_its_order(store):
    with store.writer(max_buffer_bytes=500) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: [writer.add(records([f"{name}{n}"])) for n in range(30)], "abcd"))
    ids = stored_ids(store)
    for name in "abcd":
        assert [id for id in ids if id[0] == name] == [f"{name}{n}" for n in range(30)]


def test_a_bad_record_costs_only_itself(store, caplog):
    batch = records("abcdef")
    batch[1]["metadata"], batch[2]["rewrad"], batch[5]["output_tokens"] = object(), 1, [1.5]
    with pytest.raises(UnsentRecordsError) as raised, store.writer() as writer:
        writer.add(batch)
    assert stored_ids(store) == ["a", "d", "e"]
    assert {id: str(error).split(":")[0] for id, error in raised.value.errors.items()} == {
        "b": "records[1].metadata",
        "c": "records[2]",
        "f": "records[5].output_tokens[0]",
    }
    assert 'did you mean "reward"' in caplog.text


def test_a_batch_of_bad_records_is_not_sent_whole_for_each(proxy, proxied):
    with pytest.raises(UnsentRecordsError) as raised, proxied.writer() as writer:
        writer.add({"rollout_id": n, "rewrad": 1} for n in range(100))
    assert len(raised.value.ids) == 100
    assert sum(gzip.decompress(request.body).count(b"\n") for request in proxy.requests) < 1000


def test_an_unforeseen_fault_is_named_too(store, monkeypatch):
    monkeypatch.setattr(sender, "_encode", lambda *_, **__: 1 / 0)
    with pytest.raises(UnsentRecordsError, match=r"'a'.*ZeroDivisionError"), store.writer() as writer:
        writer.add(records("a"))


def run(script, url, store):
    start = f"""
import atexit, os
from rollout_store import RolloutClient
store = RolloutClient({url!r}).store({store.name!r})
writer = store.writer()
def add(id, **fields): writer.add([{{"id": id, "rollout_id": id, **fields}}])
"""
    subprocess.run([sys.executable, "-c", start + script], check=True, timeout=60)


@pytest.mark.parametrize("script", ["add('a', output_tokens=[1])", "atexit.register(add, 'a', output_tokens=[1])"])
def test_an_exit_without_close_loses_nothing(url, store, script):
    run(script, url, store)
    assert stored_ids(store) == ["a"]


def test_a_forked_child_has_its_own_buffer_and_connections(store, proxy):
    # The parent's add is held until the child's arrives, so the fork finds it unsent.
    both = threading.Barrier(2, timeout=30)
    proxy.rule = lambda request: (both.wait(), None)[1] if "/records" in request.path else None
    script = """
add("parent")
store.info()
child = os.fork()
if child == 0:
    add("child")
    writer.close()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
writer.close()
"""
    run(script, proxy.url, store)
    assert sorted(stored_ids(store)) == ["child", "parent"]
    assert store.observe()["duplicate_rows"] == 0
    adds = [r for r in proxy.requests if "/records" in r.path]
    [child] = [r.client_port for r in adds if b"child" in gzip.decompress(r.body)]
    [parent] = [r.client_port for r in adds if b"parent" in gzip.decompress(r.body)]
    [shared_before_the_fork] = [r.client_port for r in proxy.requests if r.path.endswith(store.name)]
    assert child not in (parent, shared_before_the_fork)


def test_the_writers_thread_imports_nothing_that_a_fork_could_catch_half_done(store, url):
    script = """
import sys, threading
from rollout_store import RolloutClient

with RolloutClient(sys.argv[1]).store(sys.argv[2]).writer() as writer:
    late = []
    is_late = lambda event: event == "import" and threading.current_thread() is not threading.main_thread()
    sys.addaudithook(lambda event, args: is_late(event) and late.append(args[0]))
    writer.add([{"rollout_id": "r", "output_tokens": [1], "output_logprobs": [-1.0]}])
assert not sys.modules.keys() & late, late
"""
    subprocess.run([sys.executable, "-c", script, url, store.name], check=True, timeout=120)
    assert len(stored_ids(store)) == 1
