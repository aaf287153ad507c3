"""Counts what each module of a resource gets: the one source of rates, gaps and costs."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.resource import BY_MAX_WAIT, BY_WAIT_BOUND, LATENESS, Resource
from mml_ros.log.records import SECONDS_BEFORE_A_FAILURE, Usage


@dataclass(slots=True)
class Counts:
    grants: int = 0
    forced: int = 0
    held: float = 0.0
    cost: float = 0.0
    longest_gap: float = 0.0
    longest_wait: float = 0.0
    late: int = 0
    gap_at_failures: float = 0.0
    gap_at_successes: float = 0.0
    squared_gaps: float = 0.0


@dataclass(slots=True)
class History:
    served_at: float  # when its last run began, or it last held the resource
    grants: deque[float] = field(default_factory=deque)  # the times of the latest


class Tally:
    """Each `now` is in seconds from the start, on a clock that never goes back.

    A task's gaps and waits count from the task's start, since a module may be off in another.
    """

    def __init__(self, name: str, resource: Resource) -> None:
        self._name, self._resource = name, resource
        self._budget = resource.budget if isinstance(resource, BudgetedResource) else None
        self._history = {module: History(0.0) for module in resource.modules}
        self._charged: dict[str, None] = {}  # by `also_costs`, also modules of other resources
        self._holder: str | None = None
        self._task_began = self._decided_at = 0.0
        self._begin(0.0)

    def decided(self, now: float) -> None:
        """Call it after each decision of the resource."""
        self._hold_until(now)
        name = self._resource.holder
        self._holder = None if self._budget else name
        if name is None:
            return
        counts, history = self._counts[name], self._history_of(name, now)
        counts.grants += 1
        counts.forced += self._resource.reason in (BY_MAX_WAIT, BY_WAIT_BOUND)
        waited = self._note_waiting(name, self._resource.waits.last_wait, now)
        counts.late += name in self._limits and waited > self._limits[name] + LATENESS
        history.served_at = now
        history.grants.append(now)
        while history.grants[0] < now - SECONDS_BEFORE_A_FAILURE:
            history.grants.popleft()

    def spent(self, name: str, cost: float) -> None:
        self._counts[name].cost += cost
        self._charged[name] = None

    def episode_ended(self, has_failed: bool, now: float) -> None:
        self._failures += has_failed
        self._successes += not has_failed
        for name, gap in self.gaps(now).items():
            self._counts[name].squared_gaps += gap**2
            if has_failed:
                self._counts[name].gap_at_failures += gap
            else:
                self._counts[name].gap_at_successes += gap

    def gaps(self, now: float) -> dict[str, float]:
        """The seconds since each module's last grant, in any task."""
        self._hold_until(now)
        return {n: now - self._history_of(n, now).served_at for n in self._resource.modules}

    def recent_grants(self, name: str, now: float) -> int:
        return sum(time >= now - SECONDS_BEFORE_A_FAILURE for time in self._history[name].grants)

    def summary(self, now: float, time: float, task: str, arm: str) -> list[Usage]:
        """Of all since the last summary. `time` is the log's."""
        self._hold_until(now)
        rows = list(self._rows(now, (time, self._name), (task, arm)))
        self._begin(now)
        return rows

    def begin_task(self, now: float) -> None:
        self._task_began = now

    def _rows(self, now: float, where: tuple[float, str], when: tuple[str, str]) -> Iterator[Usage]:
        seconds = now - self._began
        if not (seconds or self._counts):
            return
        for name in self._resource.modules:
            self._note_waiting(name, self._resource.waits.asked_for(name), now)
        for name in dict.fromkeys([*self._resource.modules, *self._charged]):
            own = self._counts[name]
            yield Usage(
                *where,
                name,
                *when,
                self._limits.get(name, 0.0),
                seconds,
                own.grants,
                own.forced,
                own.held,
                own.cost,
                self._rate * seconds,
                own.longest_gap,
                own.longest_wait,
                own.late,
                self._failures,
                own.gap_at_failures,
                self._successes,
                own.gap_at_successes,
                own.squared_gaps,
            )

    def _begin(self, now: float) -> None:
        """Settings are read now, since by the summary another task may have changed them."""
        self._began, self._failures, self._successes = now, 0, 0
        self._counts: dict[str, Counts] = defaultdict(Counts)
        modules = self._resource.modules.items()
        self._limits = {name: wait for name, keys in modules if (wait := keys.promised_wait)}
        self._rate = self._budget.rate if self._budget else 0.0

    def _note_waiting(self, name: str, waited: float, now: float) -> float:
        counts, in_task = self._counts[name], now - self._task_began
        gap = min(now - self._history_of(name, now).served_at, in_task)
        counts.longest_gap = max(counts.longest_gap, gap)
        counts.longest_wait = max(counts.longest_wait, waited := min(waited, gap))
        return waited

    def _hold_until(self, now: float) -> None:
        if self._holder and now > self._decided_at:
            self._counts[self._holder].held += now - self._decided_at
            self._history[self._holder].served_at = now
        self._decided_at = now

    def _history_of(self, name: str, now: float) -> History:
        return self._history.get(name) or self._history.setdefault(name, History(now))
