"""An episode's last record says which came before it, so that one which is missing, or of another episode, shows."""

import re
from collections.abc import Sequence
from secrets import token_hex
from typing import Any

# Its `artifact_type`.
EPISODE_END = "episode_end"

# The id of an episode's record is the episode's own prefix, and then its `sequence_order`.
_ID = re.compile(r"([0-9a-f]{20})-\d+")


def new_id_prefix() -> str:
    return token_hex(10)


def fault_of_episode(records: Sequence[Any]) -> tuple[Any, str] | None:
    """The last record of an episode that cannot be trained on, and why not."""
    for end in (record for record in records if record.get("artifact_type") == EPISODE_END):
        own = [record for record in records if record["role"] != "grader"]
        if len({found[1] for record in own if (found := _ID.fullmatch(record["id"]))}) > 1:
            return end, "ends one of several episodes with that rollout_id. Give each its own, also a retry"
        stored = {record["sequence_order"] for record in own}
        for order in range(end["sequence_order"]):
            if order not in stored:
                return end, f"ends an episode that lacks its record with the sequence_order {order}"
    return None
