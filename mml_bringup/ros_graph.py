"""Runs a scenario's parts as ROS 2 nodes in this process.

`python -m mml_bringup.ros_graph RUN_FOLDER NAMESPACE STARTER_PID NODE` runs one, as launch does.
"""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from mml_bringup.processes import descends_from
from mml_bringup.scenarios import graph_of
from mml_bringup.settings import Settings
from mml_bringup.tapping import tapped
from mml_core.errors import MmlError
from mml_core.graph import Finished, Node, delayed_inputs
from mml_core.interrupts import stop_requests
from mml_ros.lockstep import LockStepNode
from mml_ros.spinning import ros_context, spin


def run_nodes(
    graph: Sequence[Node],
    namespace: str,
    should_stop: Callable[[], bool],
    only: str | None = None,
    shell: Callable[..., LockStepNode] = LockStepNode,
) -> None:
    graph = graph if only else tapped(graph)
    with ros_context(), ExitStack() as running, suppress(Finished):
        shells = []
        for node in graph:
            if only in (None, node.name):
                part = node.build()
                running.callback(part.close)
                shells.append(shell(node, part, delayed_inputs(graph, node), namespace))
                running.callback(shells[-1].destroy_node)
        for started in shells:
            started.step_while_ready()
        spin(shells, lambda: should_stop() or any(started.ending for started in shells))
        for started in shells:
            if started.ending:
                raise started.ending


def main() -> None:
    folder, namespace, starter, name = sys.argv[1:5]
    parent = os.getppid()
    if not descends_from(int(starter)):
        return  # nobody else would end this node
    with stop_requests() as stop, suppress(KeyboardInterrupt):
        try:
            graph = graph_of(Settings.load(Path(folder) / "run.json"))
            run_nodes(graph, namespace, lambda: stop.is_set() or os.getppid() != parent, name)
        except MmlError as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
