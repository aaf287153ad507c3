"""Says who won, why the others lost and what is wrong, as diagnostic statuses."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from mml_core.errors import printable
from mml_manager.arbiter import Arbiter
from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.config import Reward
from mml_manager.gate.gate import NO_TIME, Gate
from mml_manager.gate.learning import Learning

HARDWARE_ID = "mml_arbiter"
SHARE_KEPT = 0.95  # of the earlier grants, at each report


def _worth(arbiter: Arbiter) -> dict[str, float]:
    return dict(zip(arbiter.modules, arbiter.learner.worth().tolist(), strict=True))


class Problem(NamedTuple):
    """An error is a guarantee or a connection that is broken. A warning is one that is in doubt."""

    text: str
    is_error: bool = False


class Status:
    """`inspect` adds problems that a gate cannot see: of a resource, or with "" of the whole.

    `describe` adds values to a resource's status.
    """

    def __init__(
        self,
        node_name: str,
        gate: Gate,
        learning: Learning,
        inspect: Callable[[str], Iterable[Problem]] = lambda _: (),
        describe: Callable[[str], dict[str, str]] = lambda _: {},
    ) -> None:
        self._describe = describe
        self._node_name, self._gate = node_name, gate
        self._learning, self._inspect = learning, inspect
        self._counted = {name: Counter[str]() for name in gate.resources}
        self._recent: dict[str, dict[str, float]] = {name: {} for name in gate.resources}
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
        return [whole, *(self._resource(name, problems[name]) for name in gate.resources)]

    def problems(self) -> dict[str, list[Problem]]:
        """By resource, and under "" those of the whole. Errors come first."""
        found = {"": self._of_whole(), **{n: self._of_resource(n) for n in self._gate.resources}}
        return {
            name: sorted(dict.fromkeys([*own, *self._inspect(name)]), key=lambda p: not p.is_error)
            for name, own in found.items()
        }

    def count_grants(self) -> None:
        """Call it at a steady rate: shares are those of the latest calls."""
        for name, resource in self._gate.resources.items():
            new, self._counted[name] = resource.grants - self._counted[name], resource.grants.copy()
            before = self._recent[name]
            self._recent[name] = {
                module: SHARE_KEPT * before.get(module, 0.0) + new[module]
                for module in resource.modules
            }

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

    def _resource(self, name: str, problems: Sequence[Problem]) -> DiagnosticStatus:
        resource, values = self._gate.resources[name], self._states(name)
        values["choices missed"] = self._learning.advisers[name].choices_missed
        values |= {f"{module}.share": f"{s:.0%}" for module, s in self._shares(name).items()}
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

    def _shares(self, name: str) -> dict[str, float]:
        total = sum(self._recent[name].values())
        return {module: grants / (total or 1) for module, grants in self._recent[name].items()}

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
