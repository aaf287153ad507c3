"""Runs a scenario's parts as ROS 2 nodes in this process."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from mml_bringup.tapping import Tap, without_recorder
from mml_core.graph import Finished, Node, delayed_inputs
from mml_core.topics import RECORDED
from mml_ros.lockstep import LockStepNode
from mml_ros.spinning import ros_context, spin


def run_nodes(
    graph: Sequence[Node],
    namespace: str,
    should_stop: Callable[[], bool],
    only: str | None = None,
    shell: Callable[..., LockStepNode] | None = None,
) -> None:
    shell = shell or partial(LockStepNode, receivers={})
    recorder = None if only else next((node for node in graph if RECORDED in node.outputs), None)
    graph = without_recorder(graph) if recorder else graph
    with ros_context(), ExitStack() as running, suppress(Finished):
        shells = []
        for node in graph:
            if only in (None, node.name):
                part = node.build()
                running.callback(part.close)
                shells.append(shell(node, part, delayed_inputs(graph, node), namespace))
                running.callback(shells[-1].destroy_node)
                if node.serve:
                    running.enter_context(node.serve(shells[-1], part))
        if recorder:
            tap = Tap(recorder)
            running.callback(tap.part.close)
            for started in shells:
                started.on_answer = tap.take
        for started in shells:
            started.step_while_ready()
        spin(shells, lambda: should_stop() or any(started.ending for started in shells))
        for started in shells:
            if started.ending:
                raise started.ending
