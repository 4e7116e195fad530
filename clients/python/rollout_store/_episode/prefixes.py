"""The tree of an episode's tokens. It keeps a few bytes for each record, however long that is."""

from dataclasses import dataclass, field
from hashlib import sha256

TOKEN_BYTES = 4
_TAIL_BYTES = 16 * TOKEN_BYTES


@dataclass(eq=False)
class End:
    """Where one record's tokens end. The root is the empty sequence, and has no record."""

    id: str | None = None
    length: int = 0
    # Of the tokens that it adds.
    tail: bytes = b""
    digest: bytes = b""
    # For each tensor that follows the whole sequence, how many rows are stored up to here.
    rows: dict[str, int] = field(default_factory=dict)
    after: list["End"] = field(default_factory=list)

    def extend(self, id: str, tokens: bytes) -> "End":
        length = self.length + len(tokens) // TOKEN_BYTES
        self.after.append(End(id, length, tokens[-_TAIL_BYTES:], sha256(tokens).digest(), dict(self.rows)))
        return self.after[-1]

    def prefixes_of(self, prompt: bytes) -> list["End"]:
        """All that the prompt starts with, this one among them. The tail rules out most, with no pass over the rest."""
        found, view = [self], memoryview(prompt)
        for before in found:
            for end in before.after:
                start, stop = before.length * TOKEN_BYTES, end.length * TOKEN_BYTES
                if (
                    prompt.startswith(end.tail, stop - len(end.tail))
                    and sha256(view[start:stop]).digest() == end.digest
                ):
                    found.append(end)
        return found
