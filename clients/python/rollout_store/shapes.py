"""What the API answers. Replies are plain dicts; these types describe them."""

from datetime import datetime
from typing import Any, Literal, TypedDict

WriteState = Literal["durable", "visible", "rejected"]


class _Link(TypedDict):
    target_id: str
    relation: str


class Relationship(_Link, total=False):
    weight: float


class _Identity(TypedDict):
    id: str
    position: int


class RolloutRecord(_Identity, total=False):
    """A field that is unset, or was not among the `columns`, is absent."""

    rollout_id: str
    problem_id: str
    dataset: str
    step: int
    sequence_order: int
    role: str
    created_at: datetime
    content: str
    content_type: str
    model_input_string: str
    model_output_string: str
    rationale: str
    problem_text: str
    user_metadata: str
    stop_reason: str
    input_tokens: list[int]
    output_tokens: list[int]
    num_input_tokens: int
    num_output_tokens: int
    input_logprobs: list[float | None]
    output_logprobs: list[float | None]
    ref_logprobs: list[float | None]
    loss_mask: list[int]
    advantage: float
    advantages: list[float | None]
    reward: float
    raw_reward: float
    grader_id: str
    score: float
    include_in_training: bool
    exclude_reason: str
    policy_version: str
    relationships: list[Relationship]
    payload_size: int
    payload_checksum: str
    artifact_type: str
    metadata: Any
    group_id: str
    # False while the rollout is under way.
    done: bool
    # None unsets that name for the rollout.
    metrics: dict[str, float | None]


class RecordList(TypedDict):
    records: list[RolloutRecord]
    next: int
    has_more: bool
    version: int


class _RolloutIdentity(TypedDict):
    rollout_id: str
    position: int


class RolloutRow(_RolloutIdentity, total=False):
    """A rollout, folded from its records. An unset column is absent. The column `metrics.<name>` has that key."""

    step: int
    dataset: str
    problem_id: str
    group_id: str
    policy_version: str
    created_at: datetime
    reward: float
    advantage: float
    stop_reason: str
    include_in_training: bool
    exclude_reason: str
    grader_id: str
    done: bool
    metrics: dict[str, float]
    num_records: int
    num_output_tokens: int
    oldest_policy_version: int


class RolloutList(TypedDict):
    rollouts: list[RolloutRow]
    next: int
    has_more: bool
    version: int


class Rollout(TypedDict):
    rollout_id: str
    reward: float | None
    metrics: dict[str, float]
    records: list[RolloutRecord]


class _Group(TypedDict):
    step: int | None
    dataset: str | None
    problem_id: str
    group_id: str | None
    completed_at: int | None
    rollouts: list[Rollout]


class Group(_Group, total=False):
    # Of an incomplete group whose rollouts came after their group was full.
    surplus: bool


class _GroupList(TypedDict):
    groups: list[Group]
    next: int
    has_more: bool
    version: int


class GroupList(_GroupList, total=False):
    # With a shard: whether the page reached its limit before it was dealt out.
    is_full: bool


class RewardStats(TypedDict):
    mean: float | None
    std: float | None
    min: float | None
    max: float | None


class MetricStats(TypedDict):
    mean: float | None
    count: int


class StatsRow(TypedDict):
    # A number, text or None. A list of those if `by` is a list, and a dict if it is "group".
    key: Any
    rollouts: int
    unrewarded: int
    reward: RewardStats
    output_tokens_mean: float | None
    groups: int
    flat_groups: int
    non_finite: int
    metrics: dict[str, MetricStats]
    stop_reasons: dict[str, int]
    best_reward_mean: float | None


class Added(TypedDict):
    """There is a write token for each request that it took."""

    ids: list[str]
    write_tokens: list[str]


class _WriteInfo(TypedDict):
    state: WriteState
    conflicting_rows: int


class WriteInfo(_WriteInfo, total=False):
    fenced_rows: int


class StoreEntry(TypedDict):
    name: str
    uri: str


class StoreInfo(StoreEntry):
    version: int
    attempt: int


class TokenizerSet(TypedDict):
    vocab_size: int


class _Rewind(TypedDict):
    to: int
    # The last version that shows the abandoned attempt.
    version: int


class Rewind(_Rewind, total=False):
    step: int
    # When it was made, in Unix ms by the server's clock. Rewinds from format 2 have none.
    at: int


Positions = TypedDict("Positions", {"from": int, "until": int})


class DamagedTable(Positions):
    uri: str
    reason: str


class Observation(TypedDict):
    row_count: int
    unflushed_rows: int
    unflushed_segments: int
    flush_lag_ms: int
    pending_wal_generations: int
    fragment_count: int
    version: int
    attempt: int
    last_updated: int
    bytes: int
    duplicate_rows: int
    conflicting_rows: int
    fenced_rows: int
    rejected_segments: int
    tables: list[str]
    damaged_tables: list[DamagedTable]
    rewinds: list[Rewind]
    hidden: list[Positions]
    pending_erasures: int


class FlushResult(TypedDict):
    version: int
    sealed_rows: int
    complete: bool


class CleanupResult(FlushResult):
    merged_generations: int


class RewindResult(TypedDict):
    version: int
    attempt: int
    hidden_rows: int
    restored_rows: int
    to: int


class EraseResult(TypedDict):
    erased_rows: int


class DeleteResult(TypedDict, total=False):
    # None if no cleanup is scheduled, and absent if the reply was lost.
    purge_within_secs: float | None


class PurgeResult(TypedDict):
    purged_stores: int
    complete: bool


class Token(TypedDict):
    token: str
    expires_at: datetime
