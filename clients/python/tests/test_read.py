import pytest

from rollout_store import RolloutClient, RolloutStoreError


@pytest.fixture
def filled(store):
    store.add({"id": n, "rollout_id": n, "problem_id": n // 2, "step": n // 50, "reward": n % 2} for n in range(100))
    return store


def positions(records):
    return [record["position"] for record in records]


def test_records_pages_to_the_end_and_seals_once(filled, proxy, proxied):
    assert positions(proxied.records(consistent=True)) == list(range(100))
    assert ["consistent" in request.path for request in proxy.requests] == [True, False]


def test_options_hold_on_every_page(filled):
    filled.flush()
    assert positions(filled.records(from_=10, limit=40)) == list(range(10, 50))
    assert positions(filled.records(filters={"reward": {"gt": 0}}, as_of=90)) == list(range(1, 90, 2))
    assert {tuple(record) for record in filled.records(columns=["step"])} == {("id", "step", "position")}
    page = filled.list_records(offset=5, limit=2)
    assert (positions(page["records"]), page["next"], page["has_more"]) == ([5, 6], 7, True)


def test_a_page_that_is_too_large_is_asked_for_in_smaller_ones(filled, proxy, proxied):
    proxy.answer_with((413, {}, b""))
    assert positions(proxied.records(consistent=True)) == list(range(100))
    assert proxy.requests[1].path.endswith("limit=8")
    proxy.rule = lambda request: (413, {}, b"")
    with pytest.raises(RolloutStoreError, match="413"):
        next(proxied.records())


def test_groups_resume_after_the_last_one_seen(filled):
    first = list(filled.groups(2, limit=7, consistent=True))
    rest = list(filled.groups(2, from_=first[-1]["completed_at"] + 1))
    assert [group["problem_id"] for group in first + rest] == [str(n) for n in range(50)]
    assert len(list(filled.groups(3, incomplete=True))) == 50
    assert [(row["key"], row["reward"]["mean"]) for row in filled.stats()] == [(0, 0.5), (1, 0.5)]
    assert filled.cleanup()["merged_generations"] == 1


@pytest.mark.parametrize("id", ["..", "-", "a/b?c=d&e#f%20+", 0])
def test_any_id_can_be_read_back(store, id):
    store.add([{"id": id, "rollout_id": id, "binary_payload": b"x"}], flush=True)
    assert store.trajectory(id) == [store.get(id)]
    assert (store.get(id)["id"], store.blob(id)) == (str(id), b"x")


def test_a_missing_payload_is_none_and_a_missing_store_an_error(store):
    assert store.blob("nothing") is None
    with pytest.raises(RolloutStoreError, match="never-made"):
        RolloutClient().store("never-made").blob("nothing")
