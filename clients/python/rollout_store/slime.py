"""Logs slime's rollouts to the store that `ROLLOUT_STORE` names, and its evaluations to that name plus `-eval`.

    --custom-rollout-log-function-path rollout_store.slime.log_rollouts
    --custom-eval-rollout-log-function-path rollout_store.slime.log_evaluation

slime calls both in one process, which may outlive a resume, and its `rollout_id` is the step.
`ROLLOUT_TEXT_COLUMNS` names the text to copy from a sample's `metadata`, or its `label`, with commas between.
"""

import math
import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Real
from typing import Any

from ._errors import invalid
from ._trainers.run import Run, new_tag
from ._trainers.transcript import rollout_records
from ._values import plain_number

__all__ = ["log_evaluation", "log_rollouts"]

_SAMPLE_FIELDS = ("group_index", "prompt", "tokens", "response", "response_length", "reward", "loss_mask", "status")
_STOP_REASONS = {"completed": "stop", "truncated": "length", "pending": None}


class _Run(Run):
    def __init__(self, name: str) -> None:
        super().__init__(None, name)
        # Steps come one after another, so any other than this one begins an attempt.
        self.next_step: int | None = None
        self.has_evaluated_a_step = False

    def begin_at(self, step: int, args: Any) -> None:
        self.wait()
        if step == 0:
            self.start_over()
        else:
            self.resume(step, step, last_logged=step - 1, saved={})
        self.next_step, self.has_evaluated_a_step = step, step > 0
        self.describe_by(args)

    def describe_by(self, args: Any) -> None:
        self.describe("slime", lambda: getattr(args, "hf_checkpoint", None), args)

    def has_just_trained_step_0(self) -> bool:
        """Asynchronous training samples one step ahead."""
        return self.next_step in (1, 2) and not self.has_evaluated_a_step


@cache
def _run_named(name: str | None) -> _Run:
    if not name:
        raise invalid("ROLLOUT_STORE: not set; set it to this run's store, in the environment of the Ray job")
    return _Run(name)


def log_rollouts(
    rollout_id: int, args: Any, samples: Sequence[Any], rollout_extra_metrics: Any = None, rollout_time: Any = None
) -> bool:
    """Answers False, so that slime logs its own metrics too."""
    run = _run_named(os.environ.get("ROLLOUT_STORE"))
    _check_samples(samples)
    if rollout_id != run.next_step:
        run.begin_at(rollout_id, args)
    run.next_step = rollout_id + 1
    name, reward_key = f"{rollout_id}-{run.tag}", getattr(args, "reward_key", None)
    records = run.training.records_of(rollout_id, lambda: _records(name, rollout_id, None, samples, reward_key))
    run.training.log_step(rollout_id, records)
    # Ray ends the process without waiting for its threads.
    if rollout_id + 1 == getattr(args, "num_rollout", None):
        run.training.wait(is_last=True)
    return False


def log_evaluation(rollout_id: int, args: Any, data: Mapping[str, Any], extra_metrics: Any = None) -> bool:
    """The evaluation before any training shares step 0 with the one after it, so it is stored as step -1."""
    run = _run_named(os.environ.get("ROLLOUT_STORE"))
    step = -1 if rollout_id == 0 and not run.has_just_trained_step_0() else rollout_id
    if step >= 0:
        run.has_evaluated_a_step = True
    elif getattr(args, "num_rollout", None) != 0:
        run.begin_at(0, args)
    else:
        # A job that only evaluates hides nothing.
        run.tag = new_tag()
        run.describe_by(args)
    reward_key = getattr(args, "eval_reward_key", None) or getattr(args, "reward_key", None)

    def records() -> list[dict[str, Any]]:
        return [
            record
            for at, (dataset, results) in enumerate(data.items())
            for record in _records(f"{step}-{run.tag}-{at}", step, dataset, results["samples"], reward_key)
        ]

    run.evaluation.log_step(step, run.evaluation.records_of(step, records))
    run.evaluation.wait(is_last=getattr(args, "num_rollout", None) in (0, step + 1))
    return False


def _check_samples(samples: Sequence[Any]) -> None:
    missing = [name for name in _SAMPLE_FIELDS for sample in samples[:1] if not hasattr(sample, name)]
    if missing:
        raise invalid(f"slime's Sample has no {', '.join(missing)}; use slime 0.3, or upgrade rollout-store")


def _records(
    name: str, step: int, dataset: str | None, samples: Sequence[Any], reward_key: str | None
) -> list[dict[str, Any]]:
    records = []
    text_columns = re.findall(r"[^,\s]+", os.environ.get("ROLLOUT_TEXT_COLUMNS", ""))
    for at, sample in enumerate(samples):
        prompt_length = len(sample.tokens) - sample.response_length
        # A sample that took several steps has a version for each. The first is its oldest.
        versions = getattr(sample, "weight_versions", None) or [None]
        group_id = None if sample.group_index is None else f"{name}-g{sample.group_index}"
        # slime trains on every token of a sample that has no mask.
        loss_mask = [1] * sample.response_length if sample.loss_mask is None else sample.loss_mask
        outcome = {
            "input_tokens": sample.tokens[:prompt_length],
            "output_tokens": sample.tokens[prompt_length:],
            "output_logprobs": getattr(sample, "rollout_log_probs", None),
            "loss_mask": loss_mask,
            # As slime counts them: without the tokens of tools.
            "num_output_tokens": int(sum(loss_mask)),
            "stop_reason": _STOP_REASONS.get(sample.status.value, sample.status.value),
            "include_in_training": False if getattr(sample, "remove_sample", False) else None,
            "policy_version": versions[-1],
            **_reward(sample.reward, reward_key),
        }
        about = {f"slime_{field}": getattr(sample, field, None) for field in ("index", "rollout_id")}
        records += rollout_records(
            f"{name}-{at}",
            sample.prompt,
            sample.response,
            shared={"step": step, "dataset": dataset, "group_id": group_id, "policy_version": versions[0]},
            outcome=outcome,
            example={**(getattr(sample, "metadata", None) or {}), "label": getattr(sample, "label", None), **about},
            text_columns=[*text_columns, *about],
        )
    return records


def _reward(reward: Any, key: str | None) -> dict[str, Any]:
    """Of a dict, slime trains on `--reward-key`. A sample with no reward has NaN, so that its group completes."""
    if not isinstance(reward, Mapping):
        return {"reward": math.nan if reward is None else plain_number(reward)}
    metrics = {name: plain_number(value) for name, value in reward.items() if isinstance(value, Real)}
    return {"reward": plain_number(reward[key]), "metrics": metrics}
