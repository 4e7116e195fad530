"""The spool of one store of one service. `clients/typescript/spool/folder.ts` describes the files."""

import errno
import gzip
import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from .._errors import RolloutStoreError, invalid
from .._limits import DECODED_BYTES, MIB

FORMAT = 1
WAITING, REFUSED = ".jsonl.gz", ".refused.gz"
# Left free, or a twentieth of a smaller disk: the trainer's checkpoints may go to the same one.
RESERVE_BYTES = 1024 * MIB


class Entry(NamedTuple):
    head: dict[str, Any]
    body: bytes


class Spool:
    def __init__(self, url: str, store: str) -> None:
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        root = os.environ.get("ROLLOUT_SPOOL_DIR") or Path(state, "rollout-store", "spool")
        self._about = {"url": url, "store": store}
        self.path = Path(root, sha256(f"{url}\n{store}".encode()).hexdigest()[:16]).absolute()

    def names(self, ending: str = WAITING) -> list[str]:
        """Oldest first. A spool that this user cannot have written is empty."""
        try:
            self._require_own()
            # A listing may miss a file that arrives meanwhile and have a later one. The next has both.
            seen = os.listdir(self.path)
            last = max((file for file in seen if file.endswith(ending)), default="")
            files = [file for file in os.listdir(self.path) if file.endswith(ending) and file <= last]
        except OSError:
            return []
        return sorted(file.removesuffix(ending) for file in files)

    def is_waiting(self, name: str) -> bool:
        return (self.path / f"{name}{WAITING}").exists()

    def read(self, name: str, ending: str = WAITING) -> Entry | None:
        """None if another process has dealt with it."""
        try:
            with gzip.open(self.path / f"{name}{ending}") as file:
                content = file.read(DECODED_BYTES + 1)
            first, _, body = content.partition(b"\n")
            head = json.loads(first)
            if len(content) > DECODED_BYTES or not isinstance(head, dict):
                raise ValueError("not an entry")
        except FileNotFoundError:
            return None
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError) as error:
            raise invalid(f"The file is torn or damaged ({error}); zcat shows what is left of it") from None
        if head.get("format") != FORMAT:
            raise RolloutStoreError("INTERNAL", f"{self.path} has a file of a later format; upgrade rollout-store")
        return Entry(head, body)

    def write(
        self, name: str, head: Mapping[str, object], lines: Iterable[bytes], why: RolloutStoreError | None = None
    ) -> None:
        """Given a reason, the entry is never sent."""
        packed = gzip.compress(b"".join([_json({"format": FORMAT, **head}), *lines]), compresslevel=1)
        self._make()
        total, _, free = shutil.disk_usage(self.path)
        if free - len(packed) < min(RESERVE_BYTES, total // 20):
            raise OSError(errno.ENOSPC, "The disk is nearly full")
        self._put(f"{name}{REFUSED if why else WAITING}", packed, os.replace)
        if why:
            self._explain(name, why)

    def remove(self, name: str) -> None:
        (self.path / f"{name}{WAITING}").unlink(missing_ok=True)

    def set_aside(self, name: str, why: RolloutStoreError) -> bool:
        """Keeps the entry, never to be sent again. False if another process has dealt with it."""
        try:
            os.replace(self.path / f"{name}{WAITING}", self.path / f"{name}{REFUSED}")
        except FileNotFoundError:
            return False
        self._explain(name, why)
        return True

    def why(self, name: str) -> RolloutStoreError:
        return RolloutStoreError(**self.note(f"{name}.why") or {"code": "INVALID_REQUEST", "message": "It was refused"})

    def note(self, file: str) -> Any:
        try:
            return json.loads((self.path / file).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError:
            raise invalid(f"Its note {file} is damaged") from None

    def pin(self, file: str, value: Mapping[str, object]) -> Any:
        """Writes a note unless it is there, and answers the one that stands."""
        if self.note(file) is None:
            self._make()
            with suppress(FileExistsError):
                self._put(file, _json(value), os.link)
        return self.note(file)

    def note_attempt(self, member: str, attempt: int | None) -> int | None:
        """Answers the attempt that stands. Sending is what frees a full disk, so it must go on without the note."""
        if attempt is not None:
            with suppress(OSError):
                attempt = self.pin(f"{member}.attempt", {"attempt": attempt})["attempt"]
        return attempt

    def _explain(self, name: str, why: RolloutStoreError) -> None:
        with suppress(OSError):
            self.pin(f"{name}.why", {"code": why.code, "message": str(why)})

    def _make(self) -> None:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.path.mkdir(0o700, exist_ok=True)
        self._require_own()
        if not (self.path / "about.json").exists():
            self._put("about.json", _json(self._about), os.replace)

    def _require_own(self) -> None:
        owner = self.path.stat().st_uid
        if os.name == "posix" and owner != os.geteuid():
            raise PermissionError(errno.EPERM, "It belongs to another user")

    def _put(self, file: str, content: bytes, move: Callable[[Path, Path], None]) -> None:
        part = self.path / f"{file}.{uuid4().hex[:8]}.part"
        try:
            with open(part, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
                output.write(content)
                output.flush()
                os.fsync(output.fileno())
            move(part, self.path / file)
        finally:
            part.unlink(missing_ok=True)


def _json(value: Mapping[str, object]) -> bytes:
    return f"{json.dumps(value)}\n".encode()
