"""What a signed token allows. An entry keeps it, since a wider token may send the entry."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Mapping

from .._errors import RolloutStoreError

Scope = Mapping[str, str]

RANDOM_ID = re.compile(r"(annotation-)?[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


def scope_of(token: str) -> Scope | None:
    """None for any token but a signed one, which is a JWT."""
    try:
        _, encoded, _ = token.split(".")
        grant = json.loads(urlsafe_b64decode(f"{encoded}=="))
        scope = {"access": grant["access"], "stores": grant["stores"], "rollouts": grant.get("rollouts")}
    except (ValueError, TypeError, KeyError):
        return None
    return {key: value for key, value in scope.items() if value is not None}


def refusal_by(scope: Scope | None, store: str, id: str, rollout_id: str) -> RolloutStoreError | None:
    """The service's rules for an add, which are in `lib/shapes/scope.ts`."""
    if scope is None:
        return None
    rollouts = scope.get("rollouts")
    is_own_id = RANDOM_ID.fullmatch(id) or (id.startswith(rollout_id) and not id[len(rollout_id) :][:1].isalnum())
    if scope["access"] == "read" or not _covers(scope["stores"], store):
        fault = f"has {scope['access']} access to {scope['stores']!r}"
    elif rollouts is not None and not _covers(rollouts, rollout_id):
        fault = f"is for {rollouts!r}, and not for the rollout {rollout_id!r}"
    elif rollouts is not None and not is_own_id:
        fault = f"may not take the id {id!r}, which another rollout could need"
    else:
        return None
    return RolloutStoreError("FORBIDDEN", f"The token that added them {fault}")


def _covers(pattern: str, name: str) -> bool:
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern
