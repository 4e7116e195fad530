from urllib.parse import quote

from ._errors import invalid
from ._http.transport import Transport
from ._membership import Membership, Memberships


class Store:
    """What every call on one store needs. The blocking and the asyncio client add the calls as their methods."""

    def __init__(self, transport: Transport, name: str, memberships: Memberships) -> None:
        self.name = name
        self._transport = transport
        self._path = store_path(name)
        self._memberships = memberships

    @property
    def attempt(self) -> int | None:
        """The attempt that this client writes in. None before its first add, rewind or `rejoin()`."""
        return self._membership.attempt

    @property
    def _membership(self) -> Membership:
        return self._memberships.setdefault(self.name, Membership())

    def _join(self, attempt: int | None) -> None:
        self._memberships[self.name] = Membership(attempt)


def store_path(name: str) -> str:
    # A URL drops these, and the request would go to another route.
    if name in ("", ".", ".."):
        raise invalid(f"name: {name!r} is not a store name; give one such as 'run-1'")
    return f"/rollouts/{quote(name, safe='')}"
