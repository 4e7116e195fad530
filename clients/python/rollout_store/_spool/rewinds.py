"""A rewind that is asked for before the store can be looked at. `clients/typescript/spool/rewinds.ts` is its twin."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from .._admin import observe, standing
from .._errors import ignoring, invalid, log
from .._http.steps import Steps
from .._limits import REWIND_ROLLOUTS
from .._read.calls import list_records, list_rollouts
from .._store import Store
from .folder import Spool
from .names import secs_of

# Allows for the clocks of this machine and of the service.
MARGIN_SECS = 60


class Target(TypedDict, total=False):
    """With no `step`, a start from nothing. With only that, the steps below it of the current attempt."""

    # The rollouts with this in their ids stay.
    keep: str
    step: int
    attempt: int
    # The first attempt that has this group.
    group: str
    # The latest attempt that has this step, or a later one.
    reached: int
    # The attempt so many before the current one.
    back: int
    # As many back as a rewind of another store goes: its `store`, `member` and `targets`.
    like: Mapping[str, Any]


class Plan(TypedDict, total=False):
    """What the first of some targets that the store has comes to. With no `body`, the attempt `ends` goes on."""

    ends: int
    body: dict[str, Any]
    undo: str


def plan_rewind(store: Store, targets: Sequence[Target]) -> Steps[Plan]:
    current = None
    with ignoring("NOT_FOUND"):
        current = (yield from standing(store))["attempt"]
    if current is None:
        # It is created with its first rollouts.
        return {"ends": 0}
    for target in targets:
        if "step" not in target:
            return (yield from _plan_start(store, current, target.get("keep")))
        if (attempt := (yield from _attempt_of(store, current, target))) is not None:
            return {"ends": current, "body": {"step": target["step"], "attempt": attempt}}
    raise invalid("The store has no attempt that this rewind could go back to")


def attempts_back(plan: Plan) -> int:
    return plan["ends"] - int(plan.get("body", {}).get("attempt", plan["ends"]))


def carry_out(store: Store, plan: Plan) -> Steps[int]:
    """Answers the attempt to write in. Any number of processes may do this with one plan."""
    if "body" not in plan:
        return plan["ends"]
    body = plan["body"]
    done = yield from store._transport.post(f"{store._path}/rewind", {**body, "if_attempt": plan["ends"]})
    if done["hidden_rows"] or done["restored_rows"]:
        resumes = f"resumes attempt {body.get('attempt')} at step {body.get('step')}"
        log.warning(
            "A run %s. So %r begins attempt %d, which hides %d records and shows %d again. "
            "To undo that, stop the run, and run: rollout-store rewind %s %s",
            resumes if "step" in body else "starts from step 0 in a store that was used",
            *(store.name, done["attempt"], done["hidden_rows"], done["restored_rows"]),
            *(store.name, plan.get("undo", "--undo")),
        )
    return int(done["attempt"])


def is_overtaken(store: Store, spool: Spool, head: Mapping[str, Any], plan: Plan) -> Steps[bool]:
    """Whether the attempt that the plan ends began after the rewind was asked for, and so belongs to a later run."""
    if "body" not in plan:
        return False
    key, kept = head["member"], [target["keep"] for target in head["targets"] if "keep" in target]
    members = [
        member for member in spool.names(".attempt") if spool.note(f"{member}.attempt")["attempt"] == plan["ends"]
    ]
    # What came through a spool is dated by its arrival, so the spool's notes know better.
    if members:
        return members[0] > str(key)
    rewinds, asked_at = (yield from observe(store))["rewinds"], secs_of(key) + MARGIN_SECS
    if rewinds and rewinds[-1].get("at", 0) / 1000 > asked_at:
        return True
    # A run that finds the store empty makes no rewind, so only its first record dates it.
    began = rewinds[-1]["version"] if rewinds else 0
    page = yield from list_records(store, columns=["rollout_id", "created_at"], limit=1, consistent=True)
    return any(
        first["created_at"].timestamp() > asked_at
        for first in page["records"]
        if first["position"] >= began and not any(tag in first["rollout_id"] for tag in kept)
    )


def _plan_start(store: Store, current: int, keep: str | None) -> Steps[Plan]:
    if not (yield from store._transport.post(f"{store._path}/rewind", {"to": 0, "dry_run": True}))["hidden_rows"]:
        return {"ends": current}
    others: list[str] = []
    first_kept, from_, has_more = None, None, keep is not None
    while keep and has_more and len(others) <= REWIND_ROLLOUTS:
        page = yield from list_rollouts(store, columns=["step"], from_=from_, limit=10_000)
        from_, has_more = page["next"], page["has_more"]
        for row in page["rollouts"]:
            if keep not in row["rollout_id"]:
                others.append(row["rollout_id"])
            elif first_kept is None:
                first_kept = row["position"]
    if keep is None or len(others) > REWIND_ROLLOUTS:
        return {"ends": current, "body": {"to": 0}}
    if not others:
        return {"ends": current}
    # The version just before the rewind has the kept rollouts too, mixed with the earlier run's.
    undo = "--undo" if first_kept is None else f"--to {first_kept}"
    return {"ends": current, "body": {"rollout_ids": others}, "undo": undo}


def _attempt_of(store: Store, current: int, target: Target) -> Steps[int | None]:
    if "attempt" in target:
        # An attempt that is yet to come was saved of an earlier store of this name.
        return target["attempt"] if target["attempt"] <= current else None
    where: dict[str, Any]
    if "group" in target:
        where, attempts = {"group_id": target["group"]}, range(current + 1)
    elif "reached" in target:
        where, attempts = {"step": {"gte": target["reached"]}}, range(current, -1, -1)
    elif like := target.get("like"):
        plan = yield from plan_rewind(Store(store._transport, like["store"], {}), like["targets"])
        # If that rewind has been made by now, only its own plan tells.
        plan = Spool(store._transport.url, like["store"]).note(f"{like['member']}.plan") or plan
        return max(0, current - attempts_back(plan))
    else:
        return max(0, current - target.get("back", 0))
    rewinds = (yield from observe(store))["rewinds"]
    for attempt in attempts:
        as_of = rewinds[attempt]["version"] if attempt < current else None
        page = yield from list_rollouts(
            store, where=where, columns=["step"], limit=1, as_of=as_of, consistent=as_of is None
        )
        if page["rollouts"]:
            return attempt
    return None
