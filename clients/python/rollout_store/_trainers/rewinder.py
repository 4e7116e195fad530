"""Begins a trainer's attempt in one store. A failure is a warning, since training matters more than its record."""

from collections.abc import Callable

from .._client import StoreClient
from .._errors import RolloutStoreError, log
from ..shapes import RewindResult

# What the server takes in one rewind.
MAX_ROLLOUT_IDS = 100_000


class Rewinder:
    """Each method answers the attempt to write in, or None if the store did not tell."""

    def __init__(self, store: StoreClient) -> None:
        self._store = store
        # How many attempts a resume passed over, as too short to have made the checkpoint.
        self.went_back = 0

    def start_over(self, kept_tag: str | None = None) -> int | None:
        """Hides all but the rollouts with that tag in their ids."""

        def rewind() -> int:
            planned = self._store.rewind(to=0, dry_run=True)
            if not planned["hidden_rows"]:
                return planned["attempt"]
            others, first_kept = self._split_by(kept_tag) if kept_tag else (None, None)
            if others == []:
                return planned["attempt"]
            done = self._store.rewind(rollout_ids=others) if others else self._store.rewind(to=0)
            # The version just before the rewind has the kept rollouts too, mixed with the earlier run's.
            undo = "--undo" if first_kept is None else f"--to {first_kept}"
            return self._say("This run starts from step 0 in a store that was used", done, undo)

        return self._guarded("for a new run", rewind)

    def resume(self, step: int, saved: int | None, *, last_logged: int | None = None, back: int = 0) -> int | None:
        """Without a `saved` attempt it takes the latest that reached `last_logged`, or else goes `back` so many."""

        def rewind() -> int:
            current = self._store.info()["attempt"]
            # An attempt that is yet to come was saved of an earlier store of this name.
            if saved is not None and saved <= current:
                attempt = saved
            else:
                self.went_back = back if last_logged is None else self._attempts_short_of(last_logged)
                attempt = max(0, current - self.went_back)
            done = self._store.rewind(step=step, attempt=attempt, if_attempt=current)
            return self._say(f"This run resumes attempt {attempt} at step {step}", done)

        return self._guarded(f"to step {step}", rewind)

    def _split_by(self, tag: str) -> tuple[list[str] | None, int | None]:
        """The ids without the tag, or None if there are too many to name; and the position of the first with it."""
        others: list[str] = []
        first_tagged = None
        for row in self._store.rollouts(columns=["step"]):
            if tag in row["rollout_id"]:
                first_tagged = row["position"] if first_tagged is None else first_tagged
            elif len(others) <= MAX_ROLLOUT_IDS:
                others.append(row["rollout_id"])
        return others if len(others) <= MAX_ROLLOUT_IDS else None, first_tagged

    def _attempts_short_of(self, step: int) -> int:
        """Counted from the current one back to the first that has that step or a later one. 0 if none has."""
        ends = [rewind["version"] for rewind in self._store.observe()["rewinds"]]
        for back, as_of in enumerate([None, *reversed(ends)] if ends else []):
            page = self._store.list_rollouts(
                where={"step": {"gte": step}}, columns=["step"], limit=1, as_of=as_of, consistent=as_of is None
            )
            if page["rollouts"]:
                return back
        return 0

    def _say(self, why: str, done: RewindResult, undo: str = "--undo") -> int:
        if done["hidden_rows"] or done["restored_rows"]:
            log.warning(
                "%s. So %r begins attempt %d, which hides %d records and shows %d again. "
                "To undo that, stop the run, and run: rollout-store rewind %s %s",
                *(why, self._store.name, done["attempt"], done["hidden_rows"], done["restored_rows"]),
                *(self._store.name, undo),
            )
        return done["attempt"]

    def _guarded(self, how: str, rewind: Callable[[], int]) -> int | None:
        try:
            return rewind()
        except RolloutStoreError as error:
            # It is created with its first rollouts.
            if error.code == "NOT_FOUND":
                return 0
            log.warning(
                "The store %r was not rewound %s: %s. Training goes on, but a step that the store already has will "
                "count the rollouts of both attempts. A rewind needs a write token",
                *(self._store.name, how, error),
            )
            return None
