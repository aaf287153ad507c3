"""The signals that would otherwise end or suspend the arbiter while its last command stands."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Signals:
    """Notes Ctrl-Z and Ctrl-\\ for the main loop, which sends its stops before it obeys."""

    def __init__(self) -> None:
        self.suspend_asked = self.quit_asked = False

    @contextmanager
    def handled(self) -> Iterator[None]:
        numbers = (signal.SIGTSTP, signal.SIGCONT, signal.SIGQUIT)
        before = {number: signal.signal(number, self._note) for number in numbers}
        try:
            yield
        finally:
            for number, earlier in before.items():
                signal.signal(number, earlier)

    def suspend(self) -> None:
        """Returns when the process is continued, or at once if it has been already."""
        if self.suspend_asked:
            self.suspend_asked = False
            os.kill(os.getpid(), signal.SIGSTOP)

    def _note(self, number: int, _: object) -> None:
        if number == signal.SIGQUIT:
            self.quit_asked = True
        else:
            self.suspend_asked = number == signal.SIGTSTP
