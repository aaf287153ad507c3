"""One node of a run on a robot: `python -m` this, with RUN_FOLDER SUPERVISOR_PID NODE FLAGS."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from mml_bringup.processes import LAST_WORD
from mml_bringup.recording import RECORDER
from mml_bringup.robots import deployment_of
from mml_bringup.robots.connection import colour_corrector, connected, own_node
from mml_bringup.robots.deployment import robot_graph, robot_settings
from mml_bringup.robots.supervisor import MAY_MOVE, RESTARTED
from mml_bringup.ros_graph import run_nodes
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Carries, Node
from mml_core.interrupts import stop_requests
from mml_core.records import Frame
from mml_ros.realtime import RealTimeNode, WritingNode
from mml_ros.spinning import spin
from world_bridges.robot.conductor import Wiring
from world_bridges.robot.guard import Guard
from world_bridges.robot.node import NAMESPACE, RobotNode
from world_bridges.robot.robot import GUARD, WORLD, RobotSettings
from world_bridges.world import Signals


def _shell(graph: Sequence[Node], name: str) -> Callable[..., RealTimeNode]:
    """Nobody waits for a module. What writes the run down needs only the senses of a step."""
    if name in (LAST_WORD, RECORDER):
        return partial(WritingNode, optional={t for node in graph[1:] for t in node.outputs})
    modules = (node for node in graph if node.outputs[0].carries is Carries.REQUEST)
    return partial(RealTimeNode, optional={topic for node in modules for topic in node.outputs})


def _wiring(graph: Sequence[Node], may_move: bool) -> Wiring:
    world, *others = graph
    commands = [t for t in world.subscriptions() if t not in (topics.OUTCOME, topics.EPOCHS_DONE)]
    awaited = {*commands, topics.GRANT, topics.OUTCOME}
    names = [*(node.name for node in others), *[GUARD] * may_move]
    return Wiring(
        nodes=names,
        watched=[name for name in names if name != LAST_WORD],  # its end ends the run
        commands=commands,
        awaited={t: node.name for node in others for t in node.outputs if t in awaited},
    )


def _corrector(settings: RobotSettings) -> Callable[[Signals], Signals]:
    correct = colour_corrector(settings)
    return lambda senses: {
        **senses,
        topics.FRAME: Frame(partial(correct, senses[topics.FRAME].pixels)),
    }


def _run_world(run: Settings, flags: Collection[str], should_stop: Callable[[], bool]) -> None:
    graph, settings = robot_graph(run), robot_settings(run.world, run.robot)
    may_move = MAY_MOVE in flags
    with connected(WORLD, run.world, settings, may_move, run.out) as (node, inlets, robot):
        world = RobotNode(
            node,
            inlets,
            robot,
            settings,
            _wiring(graph, may_move),
            graph[0].outputs,
            _corrector(settings),
            may_move,
            RESTARTED in flags,
        )
        spin([node], lambda: should_stop() or world.ending is not None)
    if world.ending:
        raise world.ending


def _run_guard(run: Settings, should_stop: Callable[[], bool]) -> None:
    settings = robot_settings(run.world, run.robot)
    with own_node(GUARD) as node, closing(deployment_of(run.world).brake(node, settings)) as brake:
        Guard(node, brake)
        spin([node], should_stop)


def _resumed(run: Settings) -> Settings:
    """A restarted node goes on from what it last saved."""
    saved = {"strategy": run.output("strategy.json"), "policy_file": run.output("policy.json")}
    update: dict[str, Any] = {key: at for key, at in saved.items() if at and at.exists()}
    if "strategy" in update:
        update["learner_options"] = {}  # the strategy holds them
    return run.model_copy(update=update)


def main() -> None:
    # The supervisor is named, not looked up: it may have died during the imports above.
    folder, supervisor, name, *flags = sys.argv[1:]
    cv2.setNumThreads(0)
    with stop_requests() as stop:

        def should_stop() -> bool:
            return stop.is_set() or os.getppid() != int(supervisor)

        try:
            run = Settings.load(Path(folder) / "run.json")
            if name == WORLD:
                _run_world(run, flags, should_stop)
            elif name == GUARD:
                _run_guard(run, should_stop)
            else:
                graph = robot_graph(_resumed(run))
                run_nodes(graph, NAMESPACE, should_stop, name, _shell(graph, name))
        except MmlError as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
