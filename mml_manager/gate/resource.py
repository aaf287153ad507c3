"""What exclusive and budgeted resources have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from mml_core.errors import shown
from mml_core.locks import Locks
from mml_manager.arbiter import ByModule
from mml_manager.gate.config import Module, Shared
from mml_manager.waits import Waits

BY_LEARNER = "the learner chose it"
BY_BASELINE = "the baseline chose it"
BY_MAX_WAIT = "its max_wait was due"
BY_WAIT_BOUND = "it had waited long enough"
BY_OVERRIDE = "it is an override"
NOBODY_ASKS = "nobody asks"
NEVER_HEARD = "never heard"
LATENESS = 0.1  # seconds past a limit that are put down to the operating system


class Adviser(Protocol):
    """The part of `Arbiter` that a resource uses."""

    @property
    def grants(self) -> Mapping[str, int]: ...
    def situation(
        self,
        requests: ByModule,
        hints: ByModule | None = None,
        context: ByModule | None = None,
        costs: ByModule | None = None,
        task: str | None = None,
        importance: ByModule | None = None,
    ) -> Any: ...
    def suggest(self, situation: Any) -> str | None: ...
    def record(self, situation: Any, granted: str | None, time: float) -> None: ...
    def reward(self, value: float) -> None: ...
    def end_episode(self) -> None: ...
    def add_module(self, name: str) -> None: ...


def ignore(*_: Any) -> None:
    """What a resource does with its messages and decisions until somebody listens."""


class Listeners(list[Callable[..., None]]):
    """Calling it calls each of them, in order."""

    def __call__(self, *arguments: Any) -> None:
        for listener in self:
            listener(*arguments)


class Resource(ABC):
    """Events only change its state. `update` acts on them, at the time that it is given."""

    def __init__(
        self, config: Shared, modules: Mapping[str, Module], adviser: Adviser, own_turn: bool
    ) -> None:
        self.adviser = adviser
        self.modules = dict(modules)
        self.locks = Locks(
            {name: lock.timeout for name, lock in config.locks.items()},
            {name: set(lock.spares) for name, lock in config.locks.items()},
        )
        self.task: str | None = None
        self.importance: ByModule = {}  # of the modules that do not have 1
        self.waits = Waits({}, config.max_wait_factor, own_turn)
        self.holder: str | None = None  # of the latest grant
        self.reason = NOBODY_ASKS
        self.chooser = BY_LEARNER  # or the baseline, in its stretches of a comparison
        self.grants: Counter[str] = Counter()
        self.suspended = False  # by a lock or an override, so rewards are none of the learner's
        self.hints: dict[str, float] = {}
        self.context: Callable[[float], ByModule | None] = ignore
        self.needed: dict[str, list[Resource]] = {}
        self.on_decision = Listeners()
        self._overrides = [name for name, module in modules.items() if module.override]
        self._activity: dict[str, float] = {}
        self._off: dict[str, str] = {}  # with the reason, as in the next
        self._barred: dict[str, str] = {}  # off, or locked while others go on
        self._has_new_settings = False

    def configure(self, keys: Any, task: str | None, now: float) -> None:
        """Takes the resource's `keys` as they are in `task`. The next `update` acts on them."""
        self.task, self._has_new_settings = task, True
        self.modules.update(keys.modules)
        modules = self.modules.items()
        self.waits.limits = {name: m.max_wait for name, m in modules if m.max_wait}
        self.importance = {name: m.importance for name, m in modules if m.importance != 1}
        when = "while no task runs" if task is None else f"in task '{shown(task)}'"
        self._off = {name: f"it is off {when}" for name, m in modules if not m.enabled}

    @abstractmethod
    def update(self, now: float) -> float:
        """Do what is due. Returns the time at which to call again if nothing happens before."""

    @abstractmethod
    def state_of(self, name: str, now: float) -> str:
        """In words, what a module is doing, or why it has no grant."""

    @abstractmethod
    def restart_clock(self) -> None:
        """Time has jumped back. What was learned stays."""

    @abstractmethod
    def warnings(self, now: float) -> list[str]:
        """The guarantees that are broken now, or that cannot be verified, each with its cause."""

    def set_activity(self, name: str, activity: float, now: float) -> None:
        self._activity[name] = activity if activity > 0 else 0.0

    def reward(self, value: float) -> None:
        if not self.suspended:
            self.adviser.reward(value)

    def _bar(self, now: float) -> str | None:
        """Notes who is off or locked. Returns why no module is left to the learner, if by locks."""
        for name in self._barred:
            self.waits.excuse_past(name)
        self._barred = self._off
        if not (lock := self.locks.closed_by(now)):
            return None
        locked = {name: why for name in self.modules if (why := self.locks.closed_by(now, name))}
        is_closed = not self.modules.keys() - {*locked, *self._off, *self._overrides}
        # While it is closed, all waiting clocks stand still, so the learner's modules go on asking.
        barred = {n: why for n, why in locked.items() if n in self._overrides or not is_closed}
        self._barred = self._off | barred
        return lock if is_closed else None

    def _reason_for(self, winner: str | None, choice: str | None) -> str:
        if winner == choice:
            return self.chooser
        return BY_MAX_WAIT if winner in self.waits.limits else BY_WAIT_BOUND

    def _kept_waiting(self, name: str) -> str:
        limit = "its max_wait" if name in self.waits.limits else "max_wait_factor rounds"
        return f"{name} has waited longer than {limit}"

    def _missing_need(self, name: str) -> bool:
        return name in self.needed and any(other.holder != name for other in self.needed[name])

    def _excuse(self, name: str) -> str | None:
        if name in self._barred:
            return self._barred[name]
        if self._activity.get(name) == 0:
            return "its activity is 0"
        if self._missing_need(name):
            return f"needs {' and '.join(self.modules[name].needs)}"
        return None
