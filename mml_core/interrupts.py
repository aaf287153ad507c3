"""Turns Ctrl-C into a request, so that work stops between steps and results stay whole."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def stop_requests() -> Iterator[Event]:
    """An event that is set by Ctrl-C, `kill` or a closed terminal."""
    stop = Event()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in STOP_SIGNALS}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
