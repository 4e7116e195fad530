"""Names that sort by the time when they were made."""

from threading import Lock
from time import time_ns
from uuid import uuid4


class Names:
    """Each is later than the one before, whatever the clock does."""

    def __init__(self) -> None:
        self.maker = uuid4().hex[:12]
        self._micros = 0
        self._lock = Lock()

    def next(self) -> str:
        with self._lock:
            self._micros = max(self._micros + 1, time_ns() // 1000)
            return f"{self._micros:016d}-{self.maker}"


def secs_of(name: str) -> float:
    return int(name[:16]) / 1e6
