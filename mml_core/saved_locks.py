"""Keeps engaged locks over a restart or a crash."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zlib import crc32

FOLDER = "engaged-locks"
LONGEST_NAME = 200


class SavedLocks:
    """A file for each topic whose lock is engaged, which holds the time at which that was sent.

    The file's presence is the state, so one that is cut short or damaged still locks. A thread
    writes them, since a slow disk must not delay a stop.
    """

    def __init__(self, state_folder: Path, read_only: bool = False) -> None:
        self.failure: str | None = None
        self._folder, self._read_only = state_folder / FOLDER, read_only
        self._writer = ThreadPoolExecutor(1, "locks")

    def engaged_at(self, topic: str) -> int | None:
        """In nanoseconds on the sender's clock, or 0 if that is unknown. None if it is open."""
        try:
            return int(self._path(topic).read_text())
        except FileNotFoundError:
            return None
        except (OSError, ValueError):
            return 0

    def save(self, topic: str, engaged_at: int | None) -> None:
        if not self._read_only:
            self._writer.submit(self._write, topic, engaged_at)

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, topic: str, engaged_at: int | None) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if engaged_at is None:
                self._path(topic).unlink(missing_ok=True)
            else:
                self._path(topic).write_text(str(engaged_at))
            for folder in (self._folder, self._folder.parent):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
            self.failure = None
        except OSError as error:
            self.failure = (
                f"the lock on {topic} would not outlive a restart: "
                f"cannot write in {self._folder}: {error.strerror}"
            )

    def _path(self, topic: str) -> Path:
        name = topic.strip("/").replace("/", ".")
        fits = len(name) <= LONGEST_NAME
        return self._folder / (name if fits else f"{name[:LONGEST_NAME]}-{crc32(name.encode())}")
