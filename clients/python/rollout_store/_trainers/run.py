"""A run's two stores, and the attempt that it writes in each."""

from collections.abc import Callable, Mapping
from typing import NamedTuple
from uuid import uuid4

from .._client import RolloutClient
from .._errors import invalid
from .._errors import log as logger
from .._spool.rewinds import Target
from .config import config_of
from .run_log import Origin, RunLog


class Identity(NamedTuple):
    """What all ranks of a run must agree on."""

    tag: str
    attempts: Mapping[str, int | None]
    # The stores whose rewind is yet to be made.
    awaited: frozenset[str]


class Run:
    def __init__(self, client: RolloutClient | None, name: str, eval_name: str | None = None) -> None:
        if eval_name == name:
            raise invalid("eval_store: it would mix evaluation into the training curve; name another store")
        self.training = RunLog(client, name)
        self.evaluation = RunLog(client, eval_name or f"{name}-eval")
        self._logs = (self.training, self.evaluation)
        # In every id, and new with each attempt. Not the attempt's number, which a store that is down cannot tell.
        self.tag = new_tag()

    def identity(self) -> Identity:
        # First, so that a store which is not among them has its attempt.
        awaited = frozenset(log.name for log in self._logs if log.awaits_rewind)
        return Identity(self.tag, {log.name: log.attempt for log in self._logs}, awaited)

    def adopt(self, identity: Identity) -> None:
        self.tag = identity.tag
        for log in self._logs:
            log.join(identity.attempts[log.name])

    def origins(self, step: int) -> dict[str, Origin]:
        return {log.name: log.origin(step) for log in self._logs}

    def describe(self, trainer: str, model_name: Callable[[], object], args: object) -> None:
        """Gives both stores the model's name and the trainer's arguments. Other keys of their configs stay."""
        transport = self.training._store._transport
        # An append token may not, and so must leave none in the spool for a wider one to send.
        if transport.scope and transport.scope["access"] != "write":
            return
        try:
            _, token = transport.identity
            self.training.config = self.evaluation.config = config_of(trainer, model_name(), args, [token])
        except Exception as error:
            # Not its message, which may hold a secret.
            logger.warning("The trainer's arguments could not be read (%s), and are not stored", type(error).__name__)

    def wait(self, *, is_last: bool = False) -> None:
        for log in self._logs:
            log.wait(is_last=is_last)

    def start_over(self, *, keeps_evaluations: bool = False) -> None:
        """Hides any earlier run. What this one has evaluated so far may stay, as its baseline."""
        self.training.rewind([{}])
        self.evaluation.rewind([{"keep": self.tag} if keeps_evaluations else {}])
        self.tag = new_tag()

    def resume(self, step: int, eval_step: int, *, last_logged: int, saved: Mapping[str, Origin]) -> None:
        """Hides these steps and all later ones, and shows the earlier ones of the attempt that made the checkpoint.

        If that is not among the `saved` attempts, it is the latest that got as far as the step `last_logged`.
        """
        guesses: list[Target] = [{"step": step, "reached": last_logged}, {"step": step}]
        self.training.rewind(_targets(step, saved.get(self.training.name), guesses))
        origin = saved.get(self.evaluation.name)
        # Not every step is evaluated, but the two stores begin their attempts together.
        guess: Target = self.training.following(eval_step) if origin is None else {"step": eval_step}
        self.evaluation.rewind(_targets(eval_step, origin, [guess]))
        self.tag = new_tag()


def _targets(step: int, origin: Origin, guesses: list[Target]) -> list[Target]:
    if not isinstance(origin, list):
        return guesses if origin is None else [{"step": step, "attempt": origin}, *guesses]
    return [{**target, "step": min(step, target["step"])} if "step" in target else target for target in origin]


def new_tag() -> str:
    return uuid4().hex[:8]
