"""Says who won, why the others lost and what is wrong, as diagnostic statuses."""

from collections import Counter
from concurrent.futures import Future
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from mml_manager.arbiter import Arbiter
from mml_manager.gate.budgeted import BudgetedResource
from mml_manager.gate.config import Reward
from mml_manager.gate.gate import NO_TIME, Gate
from mml_manager.gate.learning import Learning
from mml_manager.node.wiring import Wiring

HARDWARE_ID = "mml_arbiter"
SHARE_KEPT = 0.95  # of the earlier grants, at each report
LATENESS = 0.1  # seconds past max_wait that are put down to the operating system


def _worth(arbiter: Arbiter) -> dict[str, float]:
    return dict(zip(arbiter.modules, arbiter.learner.worth().tolist(), strict=True))


class Status:
    def __init__(self, node_name: str, gate: Gate, learning: Learning, wiring: Wiring) -> None:
        self._node_name, self._gate = node_name, gate
        self._learning, self._wiring = learning, wiring
        self._counted = {name: Counter[str]() for name in gate.resources}
        self._recent: dict[str, dict[str, float]] = {name: {} for name in gate.resources}
        self._worths: dict[str, dict[str, float]] = {name: {} for name in gate.resources}
        self._asked: dict[str, Future[Any]] = {}

    def decision(self, name: str) -> DiagnosticStatus:
        return self._status(name, self._headline(name), self._states(name))

    def report(self) -> list[DiagnosticStatus]:
        """The arbiter as a whole, then each resource."""
        gate, learning = self._gate, self._learning
        values = {
            "learner": gate.config.learner,
            "rewards": gate.rewards_taken,
            "rewards refused": gate.rewards_refused,
            "time jumps": gate.time_jumps,
            "state_dir": learning.store.folder,
        }
        whole = self._status("", self._mode(), values, self.errors(""), self.warnings(""))
        return [whole, *map(self._resource, gate.resources)]

    def errors(self, name: str) -> list[str]:
        """Those of one resource, or with "" those of the whole."""
        found = self._wiring.problems(name)
        if name:
            failure = self._learning.advisers[name].failure
            return found + ([f"the learner failed: {failure}"] if failure else [])
        if self._gate.robot_time() == NO_TIME:
            found.append("use_sim_time is set, but /clock was never heard")
        return found + ([self._learning.save_failure] if self._learning.save_failure else [])

    def warnings(self, name: str) -> list[str]:
        if not name:
            refusing = self._gate.rewards_refused
            return ["rewards that were NaN or past reward.limit were refused"] if refusing else []
        resource = self._gate.resources[name]
        found = [
            f"{module} has waited past its max_wait"
            for module, limit in resource.waits.limits.items()
            if resource.waits.waited(module) > limit + LATENESS
        ]
        for module, runs in resource.runs.items() if isinstance(resource, BudgetedResource) else ():
            if runs.silent and not runs.known_cost:
                found.append(f"{module} has never answered, so each run costs its whole timeout")
            elif runs.known_cost and runs.known_cost > self._gate.budgeted[name].budget.allowance:
                found.append(f"one run of {module} is over the budget of a window")
        return found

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

    def _resource(self, name: str) -> DiagnosticStatus:
        resource, values = self._gate.resources[name], self._states(name)
        values["choices missed"] = self._learning.advisers[name].choices_missed
        values |= {f"{module}.share": f"{s:.0%}" for module, s in self._shares(name).items()}
        values |= {f"{module}.grants": resource.grants[module] for module in resource.modules}
        worths = self._latest_worths(name).items()
        values |= {f"{m}.worth": f"{worth:.3g}" for m, worth in worths if m in resource.modules}
        if isinstance(resource, BudgetedResource):
            budget = resource.budget
            values["budget"] = f"{budget.rate:g}"
            values["spent"] = f"{budget.spent(self._gate.now(name)) / budget.window:.3g}"
            costs = {module: runs.known_cost for module, runs in resource.runs.items()}
            values |= {f"{module}.cost": f"{cost:.3g}" for module, cost in costs.items() if cost}
        return self._status(
            name, self._headline(name), values, self.errors(name), self.warnings(name)
        )

    def _shares(self, name: str) -> dict[str, float]:
        resource, before = self._gate.resources[name], self._recent[name]
        new, self._counted[name] = resource.grants - self._counted[name], resource.grants.copy()
        recent = {m: SHARE_KEPT * before.get(m, 0.0) + new[m] for m in resource.modules}
        self._recent[name], total = recent, sum(recent.values())
        return {module: grants / (total or 1) for module, grants in recent.items()}

    def _latest_worths(self, name: str) -> dict[str, float]:
        """As of the report before, so that no report waits for a learner."""
        asked = self._asked.get(name)
        if asked is None or asked.done():
            if asked and not asked.exception():
                self._worths[name] = asked.result()
            self._asked[name] = self._learning.advisers[name].call(_worth)
        return self._worths[name]

    def _status(
        self,
        name: str,
        headline: str,
        values: dict[str, Any],
        errors: list[str] | None = None,
        warnings: list[str] | None = None,
    ) -> DiagnosticStatus:
        milder = DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if errors else milder,
            name=f"{self._node_name}: {name}" if name else self._node_name,
            message="; ".join([headline, *(errors or ()), *(warnings or ())]),
            hardware_id=HARDWARE_ID,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
