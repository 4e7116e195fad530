"""Random trees of calls, against what a model of the sampler saw and wrote."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, pairwise
from zlib import crc32

import pytest
from samplers import as_objects, assistant, chunks, completion, user

np = pytest.importorskip("numpy")

EPISODES, OPENS_REPLY = 32, 1
TOOLS = [[], [{"type": "function", "function": {"name": "ls"}}], [{"type": "function", "function": {"name": "cat"}}]]


def state_after(tokens):
    """A tensor whose row depends on every token up to its own."""
    return np.cumsum(np.asarray(tokens, np.int64) * np.arange(1, len(tokens) + 1))[:, None] * [1, -1]


class Agent:
    """Every sampled token is unique and over 1000, and its logprob is its id, negated."""

    def __init__(self, episode, seed):
        self.episode, self.dice = episode, random.Random(seed)
        self.fresh, self.words = count(1001), count()
        # The prompt and the output of each choice, and each message by all those before it.
        self.seen, self.messages = [], set()
        self.tokens_of = {}

    def say(self):
        return f"w{next(self.words)}"

    def render(self, messages, tools):
        tokens = [2 + TOOLS.index(tools)]
        for message in messages:
            if thought_and_answer := self.tokens_of.get(message["content"]):
                thought, answer = thought_and_answer
                tokens += [OPENS_REPLY, *(thought if "reasoning_content" in message else []), *answer]
            else:
                tokens += [10 + crc32(f"{message['content']}{n}".encode()) % 3 for n in range(len(message["content"]))]
        return [*tokens, OPENS_REPLY]

    def sample(self):
        thought, answer = ([next(self.fresh) for _ in range(self.dice.randint(least, 3))] for least in (0, 1))
        message = assistant(self.say(), **({"reasoning_content": self.say()} if thought else {}))
        if self.dice.random() < 0.3:
            function = {"name": "ls", "arguments": '{"b": 1, "a": 2}'}
            message["tool_calls"] = [{"id": self.say(), "type": "function", "function": function}]
        self.tokens_of[message["content"]] = thought, answer
        return message, thought + answer

    def call(self, messages, tools):
        """Answers the replies, and the function that records them."""
        dice, prompt = self.dice, self.render(messages, tools)
        choices = [self.sample() for _ in range(dice.choice([1, 1, 1, 2, 3]))]
        self.seen += [(prompt, tokens) for _, tokens in choices]
        for path in ([*messages, message] for message, _ in choices):
            self.messages |= {tuple(one["content"] for one in path[:end]) for end in range(1, len(path) + 1)}
        server = dice.choice(["vllm", "sglang", "llama"])
        response = dice.choice([completion, chunks])(server, prompt, *choices)
        for choice in (
            one for part in (response if isinstance(response, list) else [response]) for one in part["choices"]
        ):
            choice["routed_experts"] = state_after(prompt + choices[choice["index"]][1])[:-1].tolist()
        spell = dice.choice([as_objects, lambda value: json.loads(json.dumps(value))])
        given = (spell(messages), spell(response))
        options = {"tools": tools, "prompt_ids": prompt if server == "llama" else None}
        return [message for message, _ in choices], lambda: self.episode.call(*given, **options)

    def next_context(self, contexts):
        messages, tools = self.dice.choice(contexts[-1:] * 6 + contexts)
        match self.dice.choice(["go on"] * 6 + ["strip", "edit", "compact", "sub-agent", "tools", "again", "prefill"]):
            case "strip":
                messages = [{k: v for k, v in one.items() if k != "reasoning_content"} for one in messages]
            case "edit":
                messages = [*messages[:-1], assistant(self.say())]
            case "compact":
                messages = [messages[0], user(self.say()), *messages[-1:]]
            case "sub-agent":
                messages = []
            case "tools":
                tools = self.dice.choice(TOOLS)
            case "again":
                return messages[:-1] or messages, tools
            case "prefill":
                return messages, tools
        return [*messages, *(user(self.say()) for _ in range(self.dice.randint(1, 2)))], tools

    def run(self, pool, between):
        contexts = [([{"role": "system", "content": self.say()}], TOOLS[1])]
        for _ in range(self.dice.randint(1, 12)):
            overlapping = [self.next_context(contexts) for _ in range(self.dice.choice([1, 1, 1, 3]))]
            calls = [self.call(*context) for context in overlapping]
            list(pool.map(lambda call: call[1](), calls))
            for (messages, tools), (replies, _) in zip(overlapping, calls, strict=True):
                contexts += [([*messages, reply], tools) for reply in replies]
            between()


def rows(batch, name):
    return [batch[name][start:end].tolist() for start, end in pairwise(batch["offsets"][name])]


def conversations(records):
    """Each record's text, after those of all that lead to it."""
    paths = {None: ()}
    for record in records:
        links = {link["relation"]: link["target_id"] for link in record.get("relationships", ())}
        paths[record["id"]] = (*paths[links.get("follows", record.get("parent_id"))], record["content"])
    return Counter(path for path in paths.values() if path)


def test_each_row_is_what_the_model_saw_and_each_sampled_token_is_trained_on_once(store):
    def seal():
        store._membership.drain()
        store.flush()

    agents = []
    with ThreadPoolExecutor(3) as pool, store.writer() as writer:
        for seed in range(EPISODES):
            with writer.episode(rollout_id=seed, group_id="g") as episode:
                agents.append(Agent(episode, seed))
                agents[-1].run(pool, seal if seed % 8 == 0 else lambda: None)
                episode.finish(seed)
    columns = ["input_tokens", "output_tokens", "output_logprobs", "loss_mask", "routed_experts"]
    batch = store.batch(EPISODES, 1, columns=columns, packed=True)
    table = list(zip(batch["rollout_id"], *(rows(batch, name) for name in columns), strict=True))
    counted = {row["rollout_id"]: row["num_sequences"] for row in store.rollouts()}
    assert counted == Counter(batch["rollout_id"])
    records = list(store.records(filters={"done": {"ne": True}}))

    for seed, agent in enumerate(agents):
        own = [row[1:] for row in table if row[0] == str(seed)]
        whole = [prompt + output for prompt, output in agent.seen]
        # A sequence that another extends has no row of its own.
        tips = [one for one in whole if not any(prompt[: len(one)] == one for prompt, _ in agent.seen)]
        assert sorted(prompt + output for prompt, output, *_ in own) == sorted(tips), seed
        before = {token: prompt + output[:nth] for prompt, output in agent.seen for nth, token in enumerate(output)}
        trained = []
        for prompt, output, logprobs, mask, experts in own:
            assert experts == state_after(prompt + output)[:-1].tolist(), seed
            for at in np.flatnonzero(mask):
                assert (prompt + output[:at], logprobs[at]) == (before[output[at]], -output[at]), seed
                trained.append(output[at])
        assert sorted(trained) == sorted(before), seed
        stored = conversations(record for record in records if record["rollout_id"] == str(seed))
        assert stored == Counter(agent.messages), seed

    links = Counter(link["relation"] for record in records for link in record.get("relationships", ()))
    shared_prompts = sum(record["role"] == "user" and "input_tokens" in record for record in records)
    assert min(links["follows"], links["opens"], shared_prompts, len(records) / 2 - len(table)) > 10
