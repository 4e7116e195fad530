"""The integration, on a stand-in that has the hooks of TRL's GRPO trainer and nothing else of it."""

import json
import math
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from rollout_store import RolloutClient, RolloutStoreError
from rollout_store._spool import names
from rollout_store._trainers import run_log
from rollout_store.trl import log_rollouts

np = pytest.importorskip("numpy")

ROWS = 6
TOKENIZER = '{"model": {"vocab": {"a": 0}}}'


@pytest.fixture(autouse=True)
def transformers(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(TrainerCallback=object))
    monkeypatch.setitem(sys.modules, "transformers.utils", SimpleNamespace(get_json_schema=schema_of))
    monkeypatch.setitem(
        sys.modules, "accelerate.utils", SimpleNamespace(broadcast_object_list=broadcast, gather_object=gather)
    )


def schema_of(tool):
    return {"type": "function", "function": {"name": tool.__name__}}


# The trainer that last ran on this thread.
own = threading.local()


def broadcast(objects):
    return gather(objects)[:1]


def gather(objects):
    barrier = own.trainer.barrier
    given = vars(barrier).setdefault("given", {})
    given[own.trainer.accelerator.process_index] = objects
    barrier.wait(60)
    gathered = [one for rank in sorted(given) for one in given[rank]]
    barrier.wait(60)
    return gathered


class Trainer:
    """A step has three groups of two, so on two ranks the middle group spans both."""

    reward_func_names = ("right", "brief")
    reward_weights = np.float32([1, 0.5])
    num_generations = 2
    after_step = None
    processing_class = SimpleNamespace(eos_token_id=1, pad_token_id=0, to_str=lambda: TOKENIZER)

    def __init__(self, rank=0, barrier=None, bonus=0):
        self.barrier = barrier = barrier or threading.Barrier(1)
        self.accelerator = SimpleNamespace(
            process_index=rank, local_process_index=0, wait_for_everyone=lambda: barrier.wait(60)
        )
        self.rows = ROWS // barrier.parties
        self.model, self.state = SimpleNamespace(training=True), SimpleNamespace(global_step=0)
        self.args = SimpleNamespace(
            eval_on_start=False, steps_per_generation=1, num_iterations=1, gradient_accumulation_steps=1
        )
        self.checkpoints = {}
        self.bonus = bonus
        self.callbacks = []
        self.add_callback = self.callbacks.append

    def train(self, first=0, last=2, saved="{}"):
        own.trainer = self
        self.state = SimpleNamespace(global_step=first, stateful_callbacks=json.loads(saved))
        self.tell("on_train_begin")
        while self.state.global_step < last:
            if (self.state.global_step - first) % self.args.num_iterations == 0:
                self.generate()
            self.state.global_step += 1
            self.tell("on_step_end")
            self.evaluation_loop(None, metric_key_prefix="eval_held_out")
            self.checkpoints[self.state.global_step] = json.dumps(self.state.stateful_callbacks)
            self.tell("on_save")
            if self.after_step:
                self.barrier.wait(60)
                self.after_step(self.state.global_step)
        self.tell("on_train_end")

    def tell(self, event):
        for callback in self.callbacks:
            getattr(callback, event)(self.args, self.state, None, model=self.model)

    def evaluation_loop(self, dataloader, metric_key_prefix="eval"):
        own.trainer = self
        self.model.training = False
        self.generate()
        self.model.training = True

    def generate(self):
        first = self.accelerator.process_index * self.rows
        prompts = [[{"role": "user", "content": f"problem {n // 2}"}] for n in range(first, first + self.rows)]
        row = {"answer": 4, "is_hard": np.True_, "image": object(), "api_key": "sk-1", "topic": "sums"}
        self._generate_and_score_completions([{"prompt": prompt, **row} for prompt in prompts])

    def _generate(self, prompts):
        return None, None, [[1, 0, 1]] * len(prompts)

    def _calculate_rewards(self, inputs, prompts, completions, completion_ids_list):
        level = self.state.global_step + self.bonus + (0 if self.model.training else 100)
        return np.float32([[level + n, math.nan if n == 0 else 1] for n in range(ROWS)])

    def _generate_and_score_completions(self, inputs):
        call = {"type": "function", "function": {"name": "add", "arguments": {"a": 2}}}
        completion = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "name": "add", "content": "4"},
            {"role": "assistant", "content": "four"},
        ]
        rows = len(inputs)
        self._generate(inputs)
        self._calculate_rewards(inputs, [row["prompt"] for row in inputs], [completion] * rows, [[5, 6, 1]] * rows)
        one_row = {
            "prompt_ids": [0, 3, 4],
            "prompt_mask": [0, 1, 1],
            "completion_mask": [1, 1, 1, 0],
            "tool_mask": [1, 0, 1, 1],
            "sampling_per_token_logps": [-0.5, 0, -0.25, 0],
            "advantages": 0.5,
        }
        return {name: np.array([value] * rows) for name, value in one_row.items()}


def on_ranks(world, name, first=0, last=2, bonus=0, client=None, saved="{}", after_step=None):
    """Answers the checkpoints, by step."""
    barrier = threading.Barrier(world)
    trainers = []
    for rank in range(world):
        # Each rank is on a machine of its own.
        with patch.dict(os.environ, {"ROLLOUT_SPOOL_DIR": os.environ["ROLLOUT_SPOOL_DIR"] + "-other" * rank}):
            trainers.append(log_rollouts(Trainer(rank, barrier, bonus), name, client=client))
        trainers[-1].after_step = after_step
    with ThreadPoolExecutor(world) as pool:
        list(pool.map(lambda trainer: trainer.train(first, last, saved), trainers))
    return trainers[0].checkpoints


def evaluation_of(store):
    return RolloutClient().store(f"{store.name}-eval")


def curve(store):
    """Without the 2.5 that the first function adds to the level, and the weighted second function."""
    return [(row["key"], round(row["reward"]["mean"] - 2.5 - 2.5 / ROWS, 6)) for row in store.stats(consistent=True)]


@pytest.mark.parametrize("world", [1, 2])
def test_training_and_evaluation_are_stored_apart(store, world, caplog):
    on_ranks(world, store.name)
    evaluation = evaluation_of(store)
    assert (curve(store), curve(evaluation)) == ([(1, 0), (2, 1)], [(1, 101), (2, 102)])
    assert store.tokenizer() == evaluation.tokenizer() == TOKENIZER
    assert [row["key"] for row in evaluation.stats("dataset")] == ["held_out"]
    assert store.stats()[0]["metrics"] == {"right": {"mean": 2.5, "count": 6}, "brief": {"mean": 1, "count": 5}}
    groups = list(store.groups(2))
    assert [len({r["records"][0]["content"] for r in group["rollouts"]}) for group in groups] == [1] * 6
    assert len({group["problem_id"] for group in groups}) == 3
    assert caplog.messages == []

    [row] = store.rollouts(where={"step": 2, "reward": 4.5})
    prompt, call, result, reply = store.trajectory(row["rollout_id"])
    assert (prompt["content"], prompt["policy_version"]) == ("problem 1", "1")
    assert prompt["metadata"] == {"answer": 4, "is_hard": True}
    assert call["metadata"]["tool_calls"][0]["function"] == {"name": "add", "arguments": '{"a": 2}'}
    assert (result["role"], result["content"]) == ("tool", "4")
    expected = {
        "input_tokens": [3, 4],
        "output_tokens": [5, 6, 1],
        "num_output_tokens": 2,
        "loss_mask": [1, 0, 1],
        "output_logprobs": [-0.5, 0, -0.25],
        "reward": 4.5,
        "advantage": 0.5,
        "stop_reason": "stop",
    }
    assert {name: reply[name] for name in expected} == expected


def test_the_model_and_the_arguments_as_training_begins_are_stored(store):
    trainer = log_rollouts(Trainer(), store.name)
    trainer.model.name_or_path, trainer.args.hub_token = "org/model", "opensesame"
    trainer.train(last=1)
    expected = {"trainer": "trl", "model": "org/model", "args": {**vars(trainer.args), "hub_token": "<redacted>"}}
    assert store.info()["config"] == evaluation_of(store).info()["config"] == expected


def stored_tools(store, **attributes):
    trainer = log_rollouts(Trainer(), store.name)
    vars(trainer).update(attributes)
    trainer.train(last=1)
    return [record["metadata"].get("tools") for record in store.records(filters={"role": "user"})]


def test_the_schemas_of_the_tools_are_stored(store):
    assert stored_tools(store, tools=[abs, {"type": "search"}]) == [[schema_of(abs), {"type": "search"}]] * ROWS


def test_a_rollout_has_the_tools_of_its_own_environment(store):
    tools = {"sums": [abs, sum], "plain": []}
    environments = {"environment_factories": tools, "_env_tools": tools, "_batch_environments": [*tools] * 3}
    assert stored_tools(store, tools=[abs, sum], **environments) == [[schema_of(abs), schema_of(sum)], None] * 3


@pytest.mark.parametrize("tool", [object(), {"default": object()}])
def test_a_tool_with_no_schema_costs_no_rollout_and_one_warning(store, caplog, tool):
    assert stored_tools(store, tools=[tool]) == [None] * ROWS
    assert ["schemas could not be read" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("has_attempts", [True, False])
def test_a_resume_shows_the_steps_that_led_to_its_checkpoint_with_their_labels(store, caplog, has_attempts):
    checkpoints = on_ranks(2, store.name, last=6)
    labelled = list({row["step"]: row["rollout_id"] for row in store.rollouts()}.values())
    for id in labelled:
        store.annotate(id, metrics={"hack": 1})

    on_ranks(2, store.name, first=2, last=3, bonus=10, saved=checkpoints[2] if has_attempts else "{}")
    assert curve(store) == [(1, 0), (2, 1), (3, 12)]
    assert curve(evaluation_of(store)) == [(1, 101), (2, 102), (3, 113)]
    assert [row["rollout_id"] for row in store.rollouts(where={"metrics.hack": 1})] == labelled[:2]
    assert f"rollout-store rewind {store.name} --undo" in caplog.text

    on_ranks(2, store.name, first=6, last=8, bonus=20, saved=checkpoints[6] if has_attempts else "{}")
    assert curve(store) == [*((step, step - 1) for step in range(1, 7)), (7, 26), (8, 27)]
    assert curve(evaluation_of(store)) == [*((step, 100 + step) for step in range(1, 7)), (7, 127), (8, 128)]
    assert [row["rollout_id"] for row in store.rollouts(where={"metrics.hack": 1})] == labelled


def test_a_checkpoint_knows_its_attempt_among_those_that_got_as_far(store):
    checkpoints = on_ranks(1, store.name)
    on_ranks(1, store.name, bonus=10)
    on_ranks(1, store.name, first=2, last=2, saved=checkpoints[2])
    assert (curve(store), curve(evaluation_of(store))) == ([(1, 0), (2, 1)], [(1, 101), (2, 102)])


def test_a_checkpoint_with_no_attempt_may_follow_steps_that_sampled_nothing(store):
    on_ranks(1, store.name, last=3)
    for first, last in ((0, 2), (2, 3)):
        trainer = log_rollouts(Trainer(bonus=10), store.name)
        trainer.args.num_iterations = 2
        trainer.train(first, last)
    assert curve(store) == [(1, 10), (3, 12)]


def test_a_checkpoint_resumes_into_a_new_store_of_the_same_name(store, caplog):
    on_ranks(1, store.name)
    checkpoints = on_ranks(1, store.name)
    RolloutClient().delete_store(store.name)
    on_ranks(1, store.name, last=3, bonus=10)
    on_ranks(1, store.name, first=2, last=3, saved=checkpoints[2])
    assert curve(store) == [(1, 10), (2, 11), (3, 2)]


def test_a_start_from_step_0_in_a_used_store_hides_the_earlier_run_and_says_how_to_undo_it(store, caplog):
    on_ranks(2, store.name, last=3)
    on_ranks(2, store.name, bonus=10)
    assert (curve(store), curve(evaluation_of(store))) == ([(1, 10), (2, 11)], [(1, 111), (2, 112)])
    assert sorted(message.split("run: ")[-1] for message in caplog.messages) == [
        f"rollout-store rewind {name} --undo" for name in (store.name, f"{store.name}-eval")
    ]
    store.rewind(to=store.observe()["rewinds"][-1]["version"])
    assert curve(store) == [(1, 0), (2, 1), (3, 2)]


def test_an_evaluation_before_training_hides_nothing_and_stays_as_the_baseline(store, caplog):
    for bonus, earlier in ((0, []), (10, [0, 1])):
        trainer = log_rollouts(Trainer(bonus=bonus), store.name)
        trainer.evaluation_loop(None)
        trainer.tell("on_save")
        assert [step for step, _ in curve(evaluation_of(store))] == (earlier or [0])
        assert caplog.messages == []
        trainer.train(last=1)
        assert curve(evaluation_of(store)) == [(0, 100 + bonus), (1, 101 + bonus)]
    evaluation_of(store).rewind(to=int(caplog.text.split("--to ")[1].split()[0]))
    assert curve(evaluation_of(store)) == [(0, 100), (1, 101)]


def test_a_rollout_that_was_erased_does_not_cost_the_next_attempt_one(store):
    trainer = log_rollouts(Trainer(), store.name)
    trainer.train()
    store.erase([next(store.rollouts(where={"step": 2}))["rollout_id"]])
    trainer.train(first=1, saved=trainer.checkpoints[1])
    assert [row["rollouts"] for row in store.stats()] == [ROWS, ROWS]


def test_a_run_that_outlives_its_successors_start_is_fenced_and_trains_on(store, caplog):
    old = log_rollouts(Trainer(bonus=50), store.name)
    old.train(last=1)
    on_ranks(1, store.name, last=1)
    for _ in range(2):
        old.generate()
        old.tell("on_save")
    assert curve(store) == [(1, 0)]
    assert "24 record(s) of step 2" in caplog.messages[-2] and "this run is fenced" in caplog.messages[-1]


def test_rewards_keep_their_decimals(store, monkeypatch):
    monkeypatch.setattr(Trainer, "reward_weights", np.float32([1, 0.2]))
    scores = np.float32([[0.9, math.nan], [0.7, 1]] * 3)
    monkeypatch.setattr(
        Trainer, "_calculate_rewards", lambda _, inputs, prompts, completions, completion_ids_list: scores
    )
    on_ranks(1, store.name, last=1)
    assert [(row["reward"], row["metrics"]["right"]) for row in store.rollouts()] == [(0.9, 0.9), (0.9, 0.7)] * 3


def test_text_is_copied_only_from_the_columns_that_are_named(store):
    log_rollouts(Trainer(), store.name, text_columns=["topic"]).train(last=1)
    assert next(store.records())["metadata"] == {"answer": 4, "is_hard": True, "topic": "sums"}
    with pytest.raises(RolloutStoreError, match="put it in a list"):
        log_rollouts(Trainer(), store.name, text_columns="topic")
    trainer = Trainer()
    trainer.train_dataset = SimpleNamespace(column_names=["prompt", "topic"])
    with pytest.raises(RolloutStoreError, match="no column 'topik'"):
        log_rollouts(trainer, store.name, text_columns=["topik"])


def test_a_batch_whose_rows_were_changed_in_any_other_way_is_not_stored(store, caplog):
    class Shuffler(Trainer):
        def _generate_and_score_completions(self, inputs):
            return {**super()._generate_and_score_completions(inputs), "completion_ids": np.ones((ROWS, 4), int)}

    log_rollouts(Shuffler(), store.name).train(last=1)
    assert curve(store) == [] and "changes the rows of a batch" in caplog.text


class ReplayingTrainer(Trainer):
    def _generate_and_score_completions(self, inputs):
        batch = super()._generate_and_score_completions(inputs)
        batch["old_per_token_logps"] = batch["sampling_per_token_logps"]
        given = ("advantages", "prompt_ids", "prompt_mask", "completion_mask", "old_per_token_logps")
        self.update_with_replay_buffer(*(batch[name] for name in given))
        return {name: batch[name] for name in given}

    def update_with_replay_buffer(
        self, group_advantages, prompt_ids, prompt_mask, completion_mask, old_per_token_logps
    ):
        for array in (group_advantages, prompt_ids, prompt_mask, completion_mask, old_per_token_logps):
            array[:2] = 1


def test_a_replay_buffer_does_not_change_what_is_stored(store):
    log_rollouts(ReplayingTrainer(), store.name).train(last=1)
    fields = ("input_tokens", "loss_mask", "output_logprobs", "advantage", "num_output_tokens")
    replies = [[record[name] for name in fields] for record in store.records() if "reward" in record]
    assert replies == [[[3, 4], [1, 0, 1], [-0.5, 0, -0.25], 0.5, 2]] * ROWS


def test_an_append_token_logs_a_new_run_and_its_resume_waits_for_a_write_token(store, url, caplog, sync):
    admin = RolloutClient()
    admin.create_store(f"{store.name}-eval")
    client = RolloutClient(token=admin.create_token("append", f"{store.name}*", ttl_secs=60)["token"])
    checkpoints = on_ranks(1, store.name, client=client)
    assert curve(store) == [(1, 0), (2, 1)]
    assert "was not rewound for a new run" in caplog.text
    on_ranks(2, store.name, first=1, last=3, bonus=10, client=client, saved=checkpoints[1])
    assert curve(store) == [(1, 0), (2, 1)] and "rollout-store sync" in caplog.text
    assert sync(url).returncode == 0
    assert curve(store) == [(1, 0), (2, 11), (3, 12)]


class Outage:
    def __init__(self, proxy):
        self.is_on, self.url, self.client = True, proxy.url, RolloutClient(proxy.url, retries=0)
        proxy.rule = lambda request: (503, {}, b"") if self.is_on else None

    def between(self, first, last=math.inf):
        """From the end of one step to the end of another."""
        self.is_on = first == 0
        return lambda step: setattr(self, "is_on", first <= step < last)


@pytest.fixture
def outage(proxy):
    return Outage(proxy)


def contents(name):
    """Of both stores, with no time, position or tag. Ranks write side by side, so their order is left out too."""

    def plain(record):
        tag = record["id"].split("-")[1]
        return json.dumps({**record, "created_at": 0, "position": 0}, sort_keys=True).replace(tag, "")

    stores = [RolloutClient().store(name + ending) for ending in ("", "-eval")]
    return [
        (sorted(map(plain, one.records(consistent=True))), one.tokenizer(), one.info()["attempt"]) for one in stores
    ]


@pytest.mark.parametrize("sender", ["sync", "the last run"])
def test_runs_that_start_and_resume_in_an_outage_end_as_if_there_had_been_none(store, outage, kill, sync, sender):
    for name, is_down in ((f"{store.name}-plain", False), (store.name, True)):
        outage.is_on = False
        on_ranks(2, name, last=3, bonus=50, client=outage.client)
        outage.is_on = is_down
        checkpoints = on_ranks(2, name, last=3, client=outage.client)
        kill()
        on_ranks(2, name, last=3, bonus=10, client=outage.client)
        kill()
        after_step = outage.between(0, 3) if is_down and sender != "sync" else None
        on_ranks(2, name, 2, 4, bonus=20, client=outage.client, saved=checkpoints[2], after_step=after_step)
    outage.is_on = False
    assert sender != "sync" or sync(outage.url).returncode == 0
    assert curve(store) == [(1, 0), (2, 1), (3, 22), (4, 23)]
    assert contents(store.name) == contents(f"{store.name}-plain")


def test_a_checkpoint_of_an_outage_resumes_on_another_machine(store, outage, monkeypatch, tmp_path):
    on_ranks(1, store.name, last=3, bonus=50)
    checkpoints = on_ranks(1, store.name, last=3, client=outage.client, after_step=outage.between(0, 2))
    on_ranks(1, store.name, last=3, bonus=10)
    monkeypatch.setenv("ROLLOUT_SPOOL_DIR", str(tmp_path / "elsewhere"))
    on_ranks(1, store.name, first=2, last=2, saved=checkpoints[2])
    assert (curve(store), curve(evaluation_of(store))) == ([(1, 0), (2, 1)], [(1, 101), (2, 102)])


def test_a_resume_in_an_outage_does_not_fence_the_spools_of_its_other_machines(store, outage, kill, sync):
    checkpoints = on_ranks(2, store.name, last=3, client=outage.client, after_step=outage.between(1))
    kill()
    on_ranks(2, store.name, first=3, last=4, client=outage.client, saved=checkpoints[3])
    outage.is_on = False
    assert sync(outage.url).returncode == 0
    assert [row["rollouts"] for row in store.stats()] == [ROWS] * 4


def test_a_baseline_stays_through_an_outage(store, outage, sync):
    on_ranks(1, store.name, bonus=50)
    trainer = log_rollouts(Trainer(), store.name, client=outage.client)
    trainer.evaluation_loop(None)
    trainer.train(last=1)
    outage.is_on = False
    assert "--to" in sync(outage.url).stderr
    assert curve(evaluation_of(store)) == [(0, 100), (1, 101)]


@pytest.mark.parametrize("sender", ["sync", "a writer"])
def test_a_rewind_that_a_later_run_has_overtaken_stays_with_its_rollouts(store, outage, kill, sync, sender):
    with patch.object(names, "time_ns", lambda: 10**18):
        on_ranks(1, store.name, client=outage.client)
    kill()
    on_ranks(1, store.name, bonus=10)
    outage.is_on = False
    if sender == "sync":
        done = sync(outage.url, store.name)
        assert done.returncode == 1 and "A later run" in done.stdout and "48 records" in done.stdout
    else:
        outage.client.store(store.name).writer().close()
    assert (curve(store), store.info()["attempt"]) == ([(1, 10), (2, 11)], 0)


def test_a_store_that_hangs_does_not_stop_training(store, proxy, monkeypatch, spool_dir):
    monkeypatch.setattr(run_log, "WAIT_SECS", 0)
    gate = threading.Event()
    proxy.rule = lambda request: gate.wait(60) and None

    def after_step(step):
        assert len(list(spool_dir.glob("*/*-000000.jsonl.gz"))) == 2 * step
        if step == 2:
            gate.set()

    on_ranks(1, f"{store.name}-new", client=RolloutClient(proxy.url), after_step=after_step)
    assert curve(RolloutClient().store(f"{store.name}-new")) == [(1, 0), (2, 1)]


def test_a_changed_hook_is_said_at_the_start(store, monkeypatch):
    with pytest.raises(RolloutStoreError, match="call log_rollouts once"):
        log_rollouts(log_rollouts(Trainer(), store.name), store.name)
    with pytest.raises(RolloutStoreError, match="eval_store: it would mix"):
        log_rollouts(Trainer(), store.name, eval_store=store.name)
    monkeypatch.setattr(Trainer, "_generate", lambda self, prompts: (None, None, ["text"]))
    with pytest.raises(RolloutStoreError, match="no longer returns the tool mask"):
        log_rollouts(Trainer(), store.name).train()
    monkeypatch.setattr(Trainer, "_generate_and_score_completions", lambda self, inputs: {})
    with pytest.raises(RolloutStoreError, match="no longer scores and returns"):
        log_rollouts(Trainer(), store.name).train()
    monkeypatch.setattr(Trainer, "_calculate_rewards", lambda self, inputs, prompts: None)
    with pytest.raises(RolloutStoreError, match=r"_calculate_rewards takes \(inputs, prompts\)"):
        log_rollouts(Trainer(), store.name)
    monkeypatch.delattr(Trainer, "_calculate_rewards")
    with pytest.raises(RolloutStoreError, match="has no _calculate_rewards"):
        log_rollouts(Trainer(), store.name)
