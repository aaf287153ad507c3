"""Ties budgets to real cores: a meter for each module's process, and `keep_free`."""

import time
from collections.abc import Iterator

from rclpy.node import Node

from mml_core.errors import MmlError
from mml_manager.cpu.free_cores import FreeCores
from mml_manager.cpu.meter import LocalProcess, Meter
from mml_manager.gate.gate import Gate
from mml_manager.gate.keep_free import KeepFree
from mml_manager.node.processes import Endpoints, Processes, Topics, endpoints_of, pid_of

SECONDS_BETWEEN_SEARCHES = 30.0  # while no node seems to come or go
LEAST_SECONDS_OF_LOAD = 0.3  # the kernel counts idle time in steps of 10 ms
NOTABLE_CORES = 0.05
Module = tuple[str, str]  # resource and name


class Cores:
    def __init__(self, node: Node, gate: Gate) -> None:
        self._node, self._gate = node, gate
        self._workers = {
            (resource, name): worker
            for resource, budgeted in gate.budgeted.items()
            for name, worker in budgeted.config.modules.items()
        }
        resolve = node.resolve_topic_name
        self._topics = {
            module: Topics(resolve(w.input), resolve(w.output), resolve(w.done) if w.done else "")
            for module, w in self._workers.items()
        }
        self._metered = [m for m, w in self._workers.items() if w.cost in (None, "cpu")]
        self._processes: dict[Module, bytes] = {}
        self._obstacles = dict.fromkeys(self._metered, "its node is not found")
        self._searched_at, self._present = 0.0, dict[Module, tuple[int, int]]()
        self._nodes = 0
        self._keepers = {
            name: KeepFree(budgeted, budgeted.config.keep_free, time.monotonic())
            for name, budgeted in gate.budgeted.items()
            if budgeted.config.keep_free is not None
        }
        self._loaded_at = time.monotonic()
        self._free_cores = FreeCores() if self._keepers else None

    def follow_load(self) -> None:
        """Call it twice a second, or more often."""
        if self._free_cores and time.monotonic() > self._loaded_at + LEAST_SECONDS_OF_LOAD:
            self._loaded_at = time.monotonic()
            free = self._free_cores()
            for keeper in self._keepers.values():
                keeper.follow(free, time.monotonic())

    def follow_graph(self) -> Iterator[None]:
        """Searches seldom, since on a large graph that takes milliseconds."""
        count_done, count_output = self._node.count_publishers, self._node.count_subscribers
        topics = ((module, self._topics[module]) for module in self._metered)
        present = {m: (count_done(t.done), count_output(t.output)) for m, t in topics}
        nodes = self._node.count_publishers("/rosout")
        is_old = time.monotonic() > self._searched_at + SECONDS_BETWEEN_SEARCHES
        is_due = is_old or nodes != self._nodes
        if present == self._present and not (is_due and any(map(all, present.values()))):
            return
        self._searched_at, self._present, self._nodes = time.monotonic(), present, nodes
        endpoints: dict[Module, Endpoints] = {}
        for module, own in self._topics.items():
            endpoints[module] = endpoints_of(self._node, own)
            yield None
        processes = Processes(self._node, endpoints)
        for module in self._metered:
            self._identify(module, processes)
            yield None

    def values(self, resource: str) -> dict[str, str]:
        """For diagnostics."""
        found = {f"{m[1]}.measure": self._measure(m) for m in self._workers if m[0] == resource}
        if keeper := self._keepers.get(resource):
            found["free cores"] = f"{keeper.free:.2f}"
        return found

    def warnings(self, resource: str) -> list[str]:
        found = []
        for module in (module for module in self._metered if module[0] == resource):
            meter, name = self._meter(module), module[1]
            if meter and meter.uncharged_cores > NOTABLE_CORES and not meter.waits:
                found.append(f"{name} also uses CPU between its runs, which no budget can limit")
            is_present = all(self._present.get(module, [0]))
            if not meter and is_present and self._workers[module].cost == "cpu":
                found.append(f"{name} is charged its delay, since {self._obstacles[module]}")
        if (keeper := self._keepers.get(resource)) and keeper.is_short:
            found.append("keep_free is not met, though the modules get only their floor of runs")
        return found

    def _meter(self, module: Module) -> Meter | None:
        meter = self._gate.budgeted[module[0]].runs[module[1]].meter
        return meter if isinstance(meter, Meter) else None

    def _measure(self, module: Module) -> str:
        if module not in self._obstacles:
            return "stated" if self._workers[module].stated_cost else "delay"
        if (meter := self._meter(module)) is None:
            return f"delay: {self._obstacles[module]}"
        return "delay: it mostly waits" if meter.waits else f"CPU time of pid {meter.process.pid}"

    def _identify(self, module: Module, processes: Processes) -> None:
        runs = self._gate.budgeted[module[0]].runs[module[1]]
        try:
            process = processes.serving(module)
            if runs.meter is None or process != self._processes[module]:
                always = self._workers[module].cost == "cpu"
                runs.measure_with(Meter(LocalProcess(pid_of(process)), always))
                self._processes[module] = process
        except MmlError as error:
            self._obstacles[module] = str(error)
            if runs.meter:
                runs.measure_with(None)
