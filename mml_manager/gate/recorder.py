"""The flight recorder: it listens to a gate, sums up what happens, and hands that to the log."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from heapq import nlargest
from pathlib import Path
from typing import Self

import yaml

from mml_manager.gate.gate import NO_TIME, Gate
from mml_manager.gate.resource import ignore
from mml_manager.gate.tally import Tally
from mml_manager.gate.tapping import TappedAdviser
from mml_ros.log.records import (
    Cost,
    Earnings,
    Failure,
    Grant,
    Lesson,
    Row,
    Trouble,
    Usage,
    Verdict,
    gist,
)
from mml_ros.log.writer import LogWriter

SECONDS_BETWEEN_SUMMARIES = 1.0
LONGEST_TICK = 3600.0  # seconds by which the robot's clock can gain on the machine's without a jump
LARGEST_DRIFT = 5.0  # seconds by which the log's time may fall behind the date
MODULES_OF_A_FAILURE = 30


class Recorder:
    """Keeps the log of a gate. Use it in a `with` statement, or call `close`.

    Args:
        gate: The gate, before its first decision.
        folder: The log's folder, which may hold the log of earlier runs. With None, nothing is
            written, and only `on_summary` is called.
        node: The arbiter's name.
        live: Whether the gate runs in real time. Then the disk never holds it up, and the log
            follows the date and notes this process's CPU time. If not, as in a simulation, the
            log's time begins now and passes as the gate's clock does.
    """

    def __init__(
        self, gate: Gate, folder: str | Path | None, node: str = "/arbiter", live: bool = False
    ) -> None:
        self.on_summary: Callable[[list[Usage], Earnings], None] = ignore
        self.other_troubles: Iterable[tuple[str, str]] = ()  # each with its resource, or ""
        self.writer = None
        if folder is not None:
            keys = gate.config.model_dump(mode="json", exclude_unset=True)
            config = yaml.safe_dump(keys, sort_keys=False)
            self.writer = LogWriter(Path(folder), node, config, gate.config.log_megabytes, live)
        self._gate, self._live = gate, live
        self._records: list[Row | Lesson] = []
        self._started = self._steady = self._cut_at = gate.steady_time()
        # A robot may start with a date that is long past, and a log's times must not decrease.
        self._date = max(time.time(), self.writer.latest_time if self.writer else 0.0)
        self._robot_read, self._robot_seconds = gate.latest_time, 0.0
        self._task, self._arm = self._task_and_arm()
        self._rewards: list[float] = []
        self._last_reward, self._endings, self._failures = 0.0, list[float](), 0
        self._summed_up_at, self._summed_robot_seconds = self._started, 0.0
        self._cpu = time.process_time()
        self._troubles: dict[tuple[str, str], str] = {}
        self._verdict = ""
        self._tallies = {name: Tally(name, each) for name, each in gate.resources.items()}
        self._listen()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Writes what is left, and finishes the bag."""
        self.sum_up()
        if self.writer:
            self.writer.close()

    def sum_up(self) -> None:
        """The gate's events call it once a second. In real time, call it oftener yourself."""
        self._follow_clocks()
        if self._live and (drift := time.time() - self._time()) > LARGEST_DRIFT:
            self._date += drift
        seconds, self._summed_up_at = self._steady - self._summed_up_at, self._steady
        self._cut()
        if self.writer:
            self._records += self._troubles_of(seconds)
            comparison = self._gate.comparison
            if comparison and (verdict := comparison.standing().sentence()) != self._verdict:
                self._verdict = verdict
                self._records.append(Verdict(self._time(), verdict))
            self.writer.write(self._records)
        self._records.clear()

    def _listen(self) -> None:
        gate = self._gate
        gate.on_time.append(self._tick)
        gate.on_reward.append(self._rewarded)
        gate.on_episode_end.append(self._episode_ended)
        for name, resource in gate.resources.items():
            resource.on_decision.append(partial(self._decided, name))
            if self.writer:
                note = self._records.append
                resource.adviser = TappedAdviser(resource.adviser, name, self._moment, note)
        for name, budgeted in gate.budgeted.items():
            for module, runs in budgeted.runs.items():
                runs.on_cost = partial(self._spent, name, module)

    def _tick(self) -> None:
        self._follow_clocks()
        self._follow_task_and_arm()
        if self._steady >= self._summed_up_at + SECONDS_BETWEEN_SUMMARIES:
            self.sum_up()

    def _follow_clocks(self) -> None:
        """Jumps of the robot's clock, and the time before it starts, count as no time."""
        before, self._steady = self._steady, self._gate.steady_time()
        passed, self._robot_read = self._gate.latest_time - self._robot_read, self._gate.latest_time
        if 0 < passed < self._steady - before + LONGEST_TICK:
            self._robot_seconds += passed

    def _follow_task_and_arm(self) -> None:
        task, arm = self._task_and_arm()
        if task != self._task or arm != self._arm:
            self._cut()
            for name, tally in self._tallies.items() if task != self._task else ():
                tally.begin_task(self._now(name))
            self._task, self._arm = task, arm

    def _task_and_arm(self) -> tuple[str, str]:
        comparison = self._gate.comparison
        return self._gate.task or "", comparison.standing().arm if comparison else ""

    def _time(self) -> float:
        return self._date + (self._steady - self._started)

    def _moment(self) -> tuple[float, str]:
        return self._time(), self._arm

    def _now(self, resource: str) -> float:
        is_robots = resource in self._gate.exclusive
        return self._robot_seconds if is_robots else self._steady - self._started

    def _decided(self, name: str) -> None:
        self._follow_clocks()
        resource = self._gate.resources[name]
        self._tallies[name].decided(self._now(name))
        module = resource.holder or ""
        self._records.append(Grant(self._time(), name, module, resource.reason, self._task))
        if name in self._gate.budgeted and module:
            for payer, cost in self._gate.budgeted[name].config.modules[module].also_costs.items():
                self._spent(payer, module, cost)

    def _spent(self, resource: str, module: str, cost: float) -> None:
        self._tallies[resource].spent(module, cost)
        self._records.append(Cost(self._time(), resource, module, cost))

    def _rewarded(self, value: float) -> None:
        self._rewards.append(value)
        self._last_reward = value

    def _episode_ended(self) -> None:
        reward, self._last_reward = self._last_reward, 0.0
        self._endings.append(reward)
        for name, tally in self._tallies.items() if reward else ():
            tally.episode_ended(reward < 0, self._now(name))
        if reward < 0 and self.writer:
            self._failures += 1
            self._records += self._failure(reward)

    def _failure(self, reward: float) -> Iterator[Failure]:
        gaps = (
            (gap, name, module)
            for name, tally in self._tallies.items()
            for module, gap in tally.gaps(self._now(name)).items()
        )
        for gap, name, module in nlargest(MODULES_OF_A_FAILURE, gaps):
            grants = self._tallies[name].recent_grants(module, self._now(name))
            state = self._gate.resources[name].state_of(module, self._gates_time(name))
            moment = self._time(), self._failures, self._task, reward
            yield Failure(*moment, name, module, gap, grants, state)

    def _cut(self) -> None:
        """Sums up all since the last cut, which was in one task and one arm."""
        usage = [
            row
            for name, tally in self._tallies.items()
            for row in tally.summary(self._now(name), self._time(), self._task, self._arm)
        ]
        cpu, self._cpu = self._cpu, time.process_time() if self._live else self._cpu
        earnings = Earnings(
            time=self._time(),
            task=self._task,
            arm=self._arm,
            seconds=self._robot_seconds - self._summed_robot_seconds,
            rewards=len(self._rewards),
            total=math.fsum(self._rewards),
            episodes=len(self._endings),
            successes=sum(reward > 0 for reward in self._endings),
            failures=sum(reward < 0 for reward in self._endings),
            cpu=self._cpu - cpu,
            elapsed=self._steady - self._cut_at,
        )
        self._rewards, self._endings, self._summed_robot_seconds = [], [], self._robot_seconds
        self._cut_at = self._steady
        self._records += (*usage, earnings)
        self.on_summary(usage, earnings)

    def _troubles_of(self, seconds: float) -> Iterator[Trouble]:
        """A warning keeps its first words while it lasts, so that its rows add up."""
        found = dict.fromkeys(self.other_troubles, False)
        for name, resource in self._gate.resources.items():
            if (now := self._gates_time(name)) > NO_TIME:
                found |= {(name, text): True for text in resource.warnings(now)}
        before, self._troubles = self._troubles, {}
        for (name, text), is_guarantee in reversed(found.items()):
            if (key := (name, gist(text))) not in self._troubles:
                self._troubles[key] = before.get(key, text)
                yield Trouble(self._time(), name, self._troubles[key], is_guarantee, seconds)

    def _gates_time(self, resource: str) -> float:
        """Reading the robot's clock anew could restart a resource in the middle of its decision."""
        return self._gate.latest_time if resource in self._gate.exclusive else self._steady
