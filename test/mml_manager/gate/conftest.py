import heapq
import random
from collections import Counter
from functools import partial

import pytest

from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from scene_memory.detections import Detection


class Unruly:
    """Prefers one module for ever, or names anyone or nobody, whether they ask or not."""

    def __init__(self, wild):
        self._rng, self._wild, self.grants = random.Random(0), wild, {}

    def situation(self, requests, *_):
        return requests

    def suggest(self, requests):
        return self._rng.choice([*"abcd", None]) if self._wild else min(requests, default=None)

    def __getattr__(self, name):
        return lambda *_: None


class Rig:
    """A gate on a clock of its own, with pretend nodes around it."""

    Unruly = Unruly

    def __init__(self, resources, advisers=None, locks_open=True, **keys):
        self.now = 0.0
        config = Config.model_validate({"resources": resources, "learner": "round-robin", **keys})
        self.gate = Gate(config, lambda: self.now, advisers=advisers)
        for name, resource in config.resources.items() if locks_open else ():
            for lock in (lock for lock, own in resource.locks.items() if not own.timeout):
                self.gate.lock(name, lock, False)
        self.sent = []  # (time, message), with "stop" for a stop
        self.runs = []  # (time, module)
        self.seconds = {}  # how long each module's runs take; the others stay silent
        self.points = {}
        self._events = []
        self._count = 0
        for resource in (each for each in self.gate.exclusive.values() if each.config.output):
            resource.forward = lambda message: self.sent.append((self.now, message))
            resource.stop = lambda: self.sent.append((self.now, "stop"))
        for name, resource in self.gate.budgeted.items():
            resource.relay = partial(self._run, name)

    def at(self, time, action):
        self._count += 1
        heapq.heappush(self._events, (time, self._count, action))

    def every(self, period, action, start=0.0, stop=1e9):
        def repeat(number):
            if start + number * period < stop:
                action()
                self.at(start + (number + 1) * period, lambda: repeat(number + 1))

        self.at(start, lambda: repeat(0))

    def asks(self, name, start=0.0, stop=1e9, resource="gaze"):
        self.every(0.1, lambda: self.gate.request(resource, name, name), start, stop)

    def camera(self, resource="cpu", **when):
        def frame():
            for name in self.gate.budgeted[resource].modules:
                self.gate.offer(resource, name, self.now, stamp=self.now)

        self.every(0.05, frame, **when)

    def run(self, until, check=lambda: None):
        while True:
            due = self.now + self.gate.update() + 1e-10
            check()
            self.now = min(due, self._events[0][0] if self._events else until, until)
            if self.now >= until:
                return self
            if self._events and self._events[0][0] <= self.now:
                heapq.heappop(self._events)[2]()

    def heard(self, start=0.0, stop=1e9):
        return [message for time, message in self.sent if start <= time < stop]

    def ran(self, start=0.0, stop=1e9):
        return Counter(name for time, name in self.runs if start <= time < stop)

    def _run(self, resource, name, stamp):
        self.runs.append((self.now, name))
        if name in self.seconds:
            seen = [Detection(place=(*point, 0.0)) for point in self.points.get(name, list)()]
            done = partial(self.gate.done, resource, name, stamp, seen)
            self.at(self.now + self.seconds[name], done)


@pytest.fixture(scope="session")
def rig():
    return Rig


@pytest.fixture(scope="session")
def gaze():
    """The keys of an exclusive resource, from its modules' own."""

    def keys(modules, **others):
        listed = {name: {"topic": f"/{name}", **own} for name, own in modules.items()}
        return {"output": "/look_at", "modules": listed, **others}

    return keys


@pytest.fixture(scope="session")
def cpu():
    def keys(budget, modules, **others):
        listed = {
            name: {"input": "/image", "output": f"/{name}/image", "done": f"/{name}/done", **own}
            for name, own in modules.items()
        }
        return {"budget": budget, "modules": listed, **others}

    return keys
