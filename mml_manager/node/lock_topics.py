"""Follows the topic of a lock, for every resource that it closes."""

import math
import time

from mml_core.saved_locks import SavedLocks
from mml_manager.gate.gate import Gate
from mml_manager.node.inlet import Inlet

# For so long a message may be overtaken. After that, an earlier time means another clock.
SECONDS_OF_OVERTAKING = 1.0


class LockTopic:
    """Saves the lock's state, and lets no `false` release it that was sent before its `true`."""

    def __init__(self, inlet: Inlet, gate: Gate, saved: SavedLocks) -> None:
        self.inlet = inlet
        self._gate, self._saved = gate, saved
        self._locks: list[tuple[str, str]] = []
        self._engaged_at = saved.engaged_at(inlet.topic)
        self._arrived = -math.inf
        self.restored = self._engaged_at is not None  # and not heard since
        inlet.listeners.append(self._hear)

    def add(self, resource: str, lock: str) -> None:
        self._locks.append((resource, lock))
        if self.restored:
            self._gate.lock(resource, lock, True)

    def _hear(self, data: bytes) -> None:
        engaged, sent_at = self.inlet.decoded(data).data, self.inlet.sent_at
        if not engaged and self._is_outdated(sent_at):
            return
        if engaged != (self._engaged_at is not None):
            self._engaged_at = sent_at if engaged else None
            self._saved.save(self.inlet.topic, self._engaged_at)
        if engaged:
            self._engaged_at = max(sent_at, self._engaged_at or 0)
            self._arrived = time.monotonic()
        self.restored = False
        for resource, lock in self._locks:
            self._gate.lock(resource, lock, engaged)

    def _is_outdated(self, sent_at: int) -> bool:
        recent = time.monotonic() < self._arrived + SECONDS_OF_OVERTAKING
        return sent_at < (self._engaged_at or 0) and (recent or self.inlet.channel.latched)
