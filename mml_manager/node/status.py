"""Says who won, why the others lost and what is wrong, as diagnostic statuses."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from mml_core.errors import printable
from mml_manager.arbiter import Arbiter
from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.config import Reward
from mml_manager.gate.gate import NO_TIME, Gate
from mml_manager.gate.learning import Learning
from mml_manager.gate.recent import Recent
from mml_manager.gate.recorder import Recorder
from mml_manager.gate.standing import Standing
from mml_ros.log.records import Usage

HARDWARE_ID = "mml_arbiter"


def _worth(arbiter: Arbiter) -> dict[str, float]:
    return dict(zip(arbiter.modules, arbiter.learner.worth().tolist(), strict=True))


class Problem(NamedTuple):
    """An error is a guarantee or a connection that is broken. A warning is one that is in doubt."""

    text: str
    is_error: bool = False


class Status:
    """`inspect` adds problems that a gate cannot see: of a resource, or with "" of the whole.

    `describe` adds values to a resource's status. `recorder` is given if there is a log.
    """

    def __init__(
        self,
        node_name: str,
        gate: Gate,
        learning: Learning,
        inspect: Callable[[str], Iterable[Problem]] = lambda _: (),
        describe: Callable[[str], dict[str, str]] = lambda _: {},
        recorder: Recorder | None = None,
    ) -> None:
        self._describe = describe
        self._node_name, self._gate = node_name, gate
        self._learning, self._inspect = learning, inspect
        self._recorder, self._recent = recorder or Recorder(gate, None), Recent()
        self._recorder.on_summary = self._recent.add
        self._asked: dict[str, Future[Any]] = {}

    def decision(self, name: str) -> DiagnosticStatus:
        return self._status(name, self._headline(name), self._states(name))

    def report(self) -> list[DiagnosticStatus]:
        """The arbiter as a whole, then each resource."""
        gate, learning = self._gate, self._learning
        values = {
            "learner": gate.config.learner,
            "task": printable(gate.task or ""),
            "rewards": gate.rewards_taken,
            "rewards refused": gate.rewards_refused,
            "time jumps": gate.time_jumps,
            "state_dir": learning.store.folder,
            **({"log": self._recorder.writer.path} if self._recorder.writer else {}),
            **self._reward_trend(),
            **(gate.comparison.standing().values() if gate.comparison else {}),
        }
        problems = self.problems()
        # Whoever reads only the first status must not see OK while a resource is in trouble.
        problems[""] += [
            Problem(f"see {name}", any(each.is_error for each in problems[name]))
            for name in gate.resources
            if problems[name]
        ]
        whole = self._status("", self._mode(), values, problems[""])
        usage = self._recent.usage()
        return [whole, *(self._resource(name, problems[name], usage) for name in gate.resources)]

    def problems(self) -> dict[str, list[Problem]]:
        """By resource, and under "" those of the whole. Errors come first."""
        found = {"": self._of_whole(), **{n: self._of_resource(n) for n in self._gate.resources}}
        return {
            name: sorted(dict.fromkeys([*own, *self._inspect(name)]), key=lambda p: not p.is_error)
            for name, own in found.items()
        }

    def standing(self) -> Standing | None:
        """Of the live comparison, if there is one."""
        return self._gate.comparison.standing() if self._gate.comparison else None

    def record(self, problems: Mapping[str, Sequence[Problem]]) -> None:
        """Call it at a steady rate, so that the log goes on while the gate has no events."""
        self._recorder.other_troubles = [(n, p.text) for n, own in problems.items() for p in own]
        self._recorder.sum_up()

    def ask_learners(self) -> None:
        """For each module's worth. A report leaves out what is not answered, and never waits."""
        for name, adviser in self._learning.advisers.items():
            if name not in self._asked or self._asked[name].done():
                self._asked[name] = adviser.call(_worth)

    def learners_have_answered(self) -> bool:
        return all(asked.done() for asked in self._asked.values())

    def _of_whole(self) -> Iterator[Problem]:
        if self._gate.robot_time() == NO_TIME:
            yield Problem("use_sim_time is set, but /clock was never heard", is_error=True)
        if self._learning.save_failure:
            yield Problem(self._learning.save_failure, is_error=True)
        if (comparison := self._gate.comparison) and comparison.standing().verdict == "worse":
            yield Problem(f"the learner is {comparison.standing().sentence()}")
        for baseline in self._learning.baselines.values():
            if baseline.failure:
                yield Problem(f"the baseline failed: {baseline.failure}", is_error=True)
        if self._gate.task_count.warning:
            yield Problem(self._gate.task_count.warning)
        if self._recorder.writer and (failure := self._recorder.writer.failure):
            yield Problem(failure)
        if self._gate.rewards_refused:
            yield Problem("rewards that were NaN or past reward.limit were refused")

    def _of_resource(self, name: str) -> Iterator[Problem]:
        resource, adviser = self._gate.resources[name], self._learning.advisers[name]
        now = self._gate.now(name)
        if adviser.failure:
            yield Problem(f"the learner failed: {adviser.failure}", is_error=True)
        if adviser.lessons_lost:
            yield Problem("the learner fell so far behind that it missed steps or rewards")
        for lock, keys in self._gate.config.resources[name].locks.items():
            if resource.locks.is_silent(lock, now):
                yield Problem(f"lock {lock} is engaged until a message comes on {keys.topic}")
        yield from map(Problem, resource.warnings(now))

    def _mode(self) -> str:
        if self._gate.config.shadow:
            return "shadow: nothing is sent or learned"
        if self._learning.frozen:
            return "frozen"
        if self._gate.config.reward == Reward():
            return "no reward is configured"
        return "learning" if self._gate.rewards_taken else "no reward yet"

    def _headline(self, name: str) -> str:
        resource = self._gate.resources[name]
        return f"{resource.holder}: {resource.reason}" if resource.holder else resource.reason

    def _states(self, name: str) -> dict[str, Any]:
        # Reading the robot's clock here could restart a resource in the middle of its decision.
        gate, resource = self._gate, self._gate.resources[name]
        now = gate.latest_time if name in gate.exclusive else gate.now(name)
        states = {f"{module}.state": resource.state_of(module, now) for module in resource.modules}
        return {"winner": resource.holder or "", "reason": resource.reason, **states}

    def _resource(
        self, name: str, problems: Sequence[Problem], usage: Sequence[Usage]
    ) -> DiagnosticStatus:
        resource, values = self._gate.resources[name], self._states(name)
        values["choices missed"] = self._learning.advisers[name].choices_missed
        values |= self._achieved(name, usage)
        values |= {f"{module}.grants": resource.grants[module] for module in resource.modules}
        worths = self._worths(name).items()
        values |= {f"{m}.worth": f"{worth:.3g}" for m, worth in worths if m in resource.modules}
        if isinstance(resource, BudgetedResource):
            budget = resource.budget
            values["budget"] = f"{budget.rate:.4g}"
            values["spent"] = f"{budget.used(self._gate.now(name)) / budget.window:.3g}"
            costs = {module: runs.known_cost for module, runs in resource.runs.items()}
            values |= {f"{module}.cost": f"{cost:.3g}" for module, cost in costs.items() if cost}
            values |= self._describe(name)
        return self._status(name, self._headline(name), values, problems)

    def _achieved(self, name: str, usage: Sequence[Usage]) -> dict[str, str]:
        modules, values = self._gate.resources[name].modules, {}
        rows = [row for row in usage if row.resource == name and row.module in modules]
        total = sum(row.grants for row in rows)
        for row in rows:
            values[f"{row.module}.share"] = f"{row.grants / (total or 1):.0%}"
            values[f"{row.module}.rate"] = f"{row.rate:.3g}"
            values[f"{row.module}.gap"] = f"{row.longest_gap:.3g}"
        return values

    def _reward_trend(self) -> dict[str, str]:
        trend = self._recent.trend()
        if not trend.values.any():
            return {}
        return {"reward per": trend.per, "reward trend": " ".join(f"{v:.3g}" for v in trend.values)}

    def _worths(self, name: str) -> dict[str, float]:
        asked = self._asked.get(name)
        return asked.result() if asked and asked.done() and not asked.exception() else {}

    def _status(
        self, name: str, headline: str, values: dict[str, Any], problems: Sequence[Problem] = ()
    ) -> DiagnosticStatus:
        milder = DiagnosticStatus.WARN if problems else DiagnosticStatus.OK
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if any(each.is_error for each in problems) else milder,
            name=f"{self._node_name}: {name}" if name else self._node_name,
            message="; ".join([headline, *(each.text for each in problems)]),
            hardware_id=HARDWARE_ID,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
