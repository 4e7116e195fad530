"""Brings the spools of a run's other machines to the first rank, whose rewind would otherwise fence what is in them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .._errors import RolloutStoreError
from .._spool.folder import Entry, Spool


class _Offer(NamedTuple):
    name: str
    entry: Entry
    notes: dict[str, Any]


def hand_over(spool: Spool, gather: Callable[[list[Any]], list[Any]], *, gives: bool, takes: bool) -> None:
    """Every rank calls it. A round moves one entry from each machine, and what cannot be moved stays where it is."""
    own = _offers(spool) if gives else iter(())
    while offers := gather([offer] if (offer := next(own, None)) else []):
        taken = gather([offer.name for offer in offers if takes and _take(spool, offer)])
        if offer and offer.name in taken:
            spool.remove(offer.name)


def _offers(spool: Spool) -> Iterator[_Offer]:
    for name in spool.names():
        with suppress(OSError, RolloutStoreError):
            if entry := spool.read(name):
                files = [f"{entry.head.get('member')}.{kind}" for kind in ("plan", "attempt")]
                yield _Offer(name, entry, {file: note for file in files if (note := spool.note(file))})


def _take(spool: Spool, offer: _Offer) -> bool:
    # The machines may share one folder.
    if spool.is_waiting(offer.name):
        return False
    try:
        for file, note in offer.notes.items():
            spool.pin(file, note)
        spool.write(offer.name, offer.entry.head, [offer.entry.body])
    except (OSError, RolloutStoreError):
        return False
    return True
