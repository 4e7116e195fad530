"""The calls that begin an attempt, or join one."""

from collections.abc import Iterable

from . import shapes
from ._admin import observe, standing
from ._errors import ignoring
from ._http.steps import Compute, Steps
from ._spool.replay import Replayer
from ._store import Store
from ._values import id_texts


def rewind(
    store: Store,
    *,
    to: int | None = None,
    step: int | None = None,
    attempt: int | None = None,
    rollout_ids: Iterable[str | int] | None = None,
    dry_run: bool = False,
    if_attempt: int | None = None,
    if_version: int | None = None,
) -> Steps[shapes.RewindResult]:
    """Hides whole rollouts, frees their ids and begins a new attempt, which this client joins. Others are fenced.

    Give the version to go back `to`; or the first `step` to run again, with the `attempt` that led to the checkpoint;
    or `rollout_ids`. It first waits for this client's background writers and sends the spool, to cover their records.
    """
    path = f"{store._path}/rewind"
    body = {"to": to, "step": step, "attempt": attempt, "rollout_ids": id_texts(rollout_ids, "rollout_ids")}
    ended, replayer = store._membership, Replayer(store)
    yield Compute(ended.drain)
    for name in (yield Compute(replayer.spool.names)):
        yield from replayer.replay(name)
    # With the attempt that it ends, a copy of the request that arrives late cannot hide the new one.
    if if_attempt is None and not dry_run:
        if_attempt = (yield from standing(store))["attempt"]
    conditions = {"dry_run": dry_run, "if_attempt": if_attempt, "if_version": if_version}
    result: shapes.RewindResult = yield from store._transport.post(path, {**body, **conditions})
    if not dry_run:
        store._join(result["attempt"])
        # What a writer could neither send nor spool must not take the new attempt for its own.
        if ended.attempt is None:
            ended.attempt = result["attempt"] - 1
    return result


def rejoin(store: Store) -> Steps[int | None]:
    """Joins the current attempt, and answers it. An append token cannot read that, and joins with its next add."""
    attempt = None
    with ignoring("FORBIDDEN"):
        attempt = (yield from standing(store))["attempt"]
    store._join(attempt)
    return attempt


def attempt_at(store: Store, version: int) -> Steps[int]:
    now = yield from standing(store)
    if now["version"] == version or now["attempt"] == 0:
        return now["attempt"]
    return sum(rewind["version"] < version for rewind in (yield from observe(store))["rewinds"])
