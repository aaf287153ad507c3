"""Turns Ctrl-C into a request, so that work stops between steps and results stay whole."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def on_stop_signals(handler: Callable[..., object]) -> Iterator[None]:
    """Handles Ctrl-C, `kill` and, except under nohup, a closed terminal."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def stop_requests() -> Iterator[Event]:
    stop = Event()
    with on_stop_signals(lambda *_: stop.set()):
        yield stop


@contextmanager
def stops_deferred() -> Iterator[None]:
    """A signal to stop that comes meanwhile is acted on afterwards."""
    arrived: list[int] = []
    with on_stop_signals(lambda number, _: arrived.append(number)):
        yield
    for number in arrived:
        signal.raise_signal(number)
