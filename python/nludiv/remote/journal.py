"""The answers that a server has given so far, so that a stopped run resumes."""

import hashlib
import re
from pathlib import Path

from nludiv.tables import files


def key_of(question: str) -> str:
    """What a question's answer is kept under. It does not reveal the question."""
    return hashlib.sha256(question.encode()).hexdigest()[:32]


class Journal:
    """A file that only its owner can read, with a line for each answer. With no path, nothing is kept.

    Each answer is written as it comes, so none is lost however the process ends.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path

    def read(self) -> dict[str, str]:
        """The answers by their keys. If the file is not writable, this fails before any call is paid for."""
        if not self.path:
            return {}
        with files.naming(self.path):
            self.path.touch(0o600)
            with self.path.open("rb+") as file:
                lines = file.read()
                # A process that was killed may have left half a line.
                file.truncate(lines.rfind(b"\n") + 1)
        return dict(re.findall(r"([0-9a-f]{32}) (.+?)\r?\n", lines.decode("latin-1")))

    def add(self, key: str, answer: str) -> None:
        """Keep an answer, which must be one line of ASCII."""
        if self.path:
            with files.naming(self.path), self.path.open("a", encoding="ascii") as file:
                file.write(f"{key} {answer}\n")

    def clear(self) -> None:
        """Forget every answer."""
        if self.path:
            self.path.unlink(missing_ok=True)
