import pytest

from rollout_store import RolloutClient, RolloutStoreError


@pytest.fixture(autouse=True)
def steps(store):
    store.add({"rollout_id": step, "step": step} for step in range(8))


def ids(store, **options):
    return [int(row["rollout_id"]) for row in store.rollouts(**options)]


def test_a_rewind_hides_from_later_versions_and_an_erasure_from_all(store):
    assert store.rewind(to=0, dry_run=True)["hidden_rows"] == store.erase(before=8, dry_run=True)["erased_rows"] == 8
    assert store.rewind(step=6)["hidden_rows"] == 2
    assert store.rewind(to=5)["hidden_rows"] == 1
    assert store.erase([1, "2"]) == {"erased_rows": 2}
    assert store.erase(before=1) == {"erased_rows": 1}
    assert (ids(store), ids(store, as_of=8)) == ([3, 4], [3, 4, 5, 6, 7])
    with pytest.raises(RolloutStoreError, match="put it in a list"):
        store.erase("34")


def test_a_deleted_store_can_be_purged(store):
    client = RolloutClient()
    assert client.delete_store(store.name) == {"purge_within_secs": None}
    assert client.purge_store(store.name) == {"purged_stores": 1, "complete": True}


def test_a_delete_says_within_how_long_the_bytes_go(proxy):
    proxy.answer_with((204, {"Purge-Within-Secs": "300"}, b""))
    assert RolloutClient(proxy.url).delete_store("any") == {"purge_within_secs": 300}


def test_erase_takes_more_rollouts_than_one_request_holds(store):
    named = [1, *range(100, 1100), 2, 1]
    assert store.erase(named, dry_run=True) == store.erase(named) == {"erased_rows": 2}
    assert ids(store) == [0, 3, 4, 5, 6, 7]


def test_erase_by_position_takes_a_late_grade_with_its_rollout(store):
    store.annotate(0, reward=1)
    assert (store.erase(before=1), ids(store)) == ({"erased_rows": 2}, list(range(1, 8)))
