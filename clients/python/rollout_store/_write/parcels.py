"""What a background writer is handed: records, and from a trainer also rewinds, a tokenizer and a config."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event, Lock

from .._errors import RolloutStoreError
from .._membership import Membership
from .._spool.rewinds import Plan, Target
from .outgoing import Outgoing

# By the id of the record.
Errors = dict[str, RolloutStoreError]


@dataclass(eq=False)
class Parcel:
    membership: Membership
    records: list[Outgoing] = field(default_factory=list)
    # Its place in the spool, which is given as it is queued, and its entries there once it has any.
    name: str = ""
    files: set[str] = field(default_factory=set)
    queued_at: float = 0
    size: int = 0
    # Until a thread takes it, more records may join it.
    is_open: bool = True
    # Held while it is written to the spool, which may happen while it is being sent.
    lock: Lock = field(default_factory=Lock)
    done: Event = field(default_factory=Event)


@dataclass(eq=False, kw_only=True)
class Rewind(Parcel):
    """Its membership is that of the attempt which it begins."""

    targets: Sequence[Target]
    plan: Plan | None = None


@dataclass(eq=False, kw_only=True)
class Tokenizer(Parcel):
    file: bytes


@dataclass(eq=False, kw_only=True)
class Config(Parcel):
    """A JSON object, whose keys are set in the store's config."""

    file: bytes
