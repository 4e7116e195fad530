"""A run's two stores, and the attempt that it writes in each."""

from collections.abc import Mapping
from typing import NamedTuple
from uuid import uuid4

from .._client import RolloutClient
from .._errors import invalid
from .rewinder import Rewinder
from .run_log import RunLog


class Identity(NamedTuple):
    """What all ranks of a run must agree on."""

    tag: str
    attempts: Mapping[str, int | None]


class Run:
    def __init__(self, client: RolloutClient | None, name: str, eval_name: str | None = None) -> None:
        if eval_name == name:
            raise invalid("eval_store: it would mix evaluation into the training curve; name another store")
        self.training = RunLog(client, name)
        self.evaluation = RunLog(client, eval_name or f"{name}-eval")
        # In every id, and new with each attempt. Not the attempt's number, which a store that is down cannot tell.
        self.tag = new_tag()

    def identity(self) -> Identity:
        return Identity(self.tag, {log.name: log.attempt for log in (self.training, self.evaluation)})

    def adopt(self, identity: Identity) -> None:
        self.tag = identity.tag
        for log in (self.training, self.evaluation):
            log.join(identity.attempts[log.name])

    def wait(self, *, is_last: bool = False) -> None:
        self.training.wait(is_last=is_last)
        self.evaluation.wait(is_last=is_last)

    def start_over(self, *, keeps_evaluations: bool = False) -> None:
        """Hides any earlier run. What this one has evaluated so far may stay, as its baseline."""
        self.training.join(Rewinder(self.training.impatient).start_over())
        self.evaluation.join(Rewinder(self.evaluation.impatient).start_over(self.tag if keeps_evaluations else None))
        self.tag = new_tag()

    def resume(self, step: int, eval_step: int, *, last_logged: int, saved: Mapping[str, int | None]) -> None:
        """Hides these steps and all later ones, and shows the earlier ones of the attempt that made the checkpoint.

        If that is not among the `saved` attempts, it is the latest that got as far as the step `last_logged`.
        """
        training, evaluation = Rewinder(self.training.impatient), Rewinder(self.evaluation.impatient)
        self.training.join(training.resume(step, saved.get(self.training.name), last_logged=last_logged))
        # Not every step is evaluated, but the two stores begin their attempts together.
        self.evaluation.join(evaluation.resume(eval_step, saved.get(self.evaluation.name), back=training.went_back))
        self.tag = new_tag()


def new_tag() -> str:
    return uuid4().hex[:8]
