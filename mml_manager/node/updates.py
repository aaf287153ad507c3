"""Says when the gate decides: after each message, but only once for a frame and its doubt."""

import time
from collections.abc import Callable

SECONDS_FOR_DOUBT = 0.01  # the longest that a decision waits for the memory's thread


class Updates:
    """`update` is the gate's, and returns the seconds until it is due again."""

    def __init__(self, update: Callable[[], float]) -> None:
        self._update = update
        self._due, self._is_put_off = 0.0, False

    def now(self) -> None:
        self._due = time.monotonic() + self._update()
        self._is_put_off = False

    def after_doubt(self) -> None:
        """A frame has come, and the memory's thread will wake the node when it has seen it."""
        self._due = min(self._due, time.monotonic() + SECONDS_FOR_DOUBT)
        self._is_put_off = True

    def seconds_to_wait(self) -> float:
        """Call it whenever the node wakes."""
        if not (self._is_put_off and time.monotonic() < self._due):
            self.now()
        self._is_put_off = False
        return self._due - time.monotonic()
