"""One node of a run on a robot: `python -m` this, with RUN_FOLDER SUPERVISOR_PID NODE FLAGS."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from mml_bringup.processes import LAST_WORD
from mml_bringup.robots.connection import connected
from mml_bringup.robots.deployment import robot_graph, robot_settings
from mml_bringup.robots.supervisor import MAY_MOVE, RESTARTED, WORLD
from mml_bringup.ros_graph import run_nodes
from mml_bringup.scenarios.reaching import HUES
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import Carries, Node, Topic
from mml_core.interrupts import stop_requests
from mml_core.records import Frame
from mml_ros.realtime import RealTimeNode
from mml_ros.spinning import spin
from perception_modules.colour_correction import ColourCorrection
from world_bridges.robot.conductor import Wiring
from world_bridges.robot.node import NAMESPACE, RobotNode
from world_bridges.robot.robot import RobotSettings
from world_bridges.world import Signals


def _optional_inputs(graph: Sequence[Node], name: str) -> set[Topic]:
    """Nobody waits for a module, and the journal waits only for what it writes down."""
    if name == LAST_WORD:
        everything = {topic for node in graph for topic in node.outputs}
        return everything - {topics.GRANT, topics.REWARD, topics.OUTCOME}
    modules = (node for node in graph if node.outputs[0].carries is Carries.REQUEST)
    return {topic for module in modules for topic in module.outputs}


def _wiring(graph: Sequence[Node]) -> Wiring:
    world, *others = graph
    commands = [t for t in world.subscriptions() if t not in (topics.OUTCOME, topics.EPOCHS_DONE)]
    awaited = {*commands, topics.GRANT, topics.OUTCOME}
    return Wiring(
        nodes=[node.name for node in others],
        watched=[node.name for node in others if node.name != LAST_WORD],  # its end ends the run
        commands=commands,
        awaited={t: node.name for node in others for t in node.outputs if t in awaited},
    )


def _corrector(settings: RobotSettings) -> Callable[[Signals], Signals]:
    if not settings.colours:
        return lambda senses: senses
    correct = ColourCorrection({HUES[name]: hue for name, hue in settings.colours.items()})
    return lambda senses: {
        **senses,
        topics.FRAME: Frame(partial(correct, senses[topics.FRAME].pixels)),
    }


def _run_world(run: Settings, flags: Collection[str], should_stop: Callable[[], bool]) -> None:
    graph, settings = robot_graph(run), robot_settings(run.world, run.robot)
    may_move = MAY_MOVE in flags
    with connected(WORLD, run.world, settings, may_move) as (node, inlets, robot):
        world = RobotNode(
            node,
            inlets,
            robot,
            settings,
            _wiring(graph),
            graph[0].outputs,
            _corrector(settings),
            may_move,
            RESTARTED in flags,
        )
        spin([node], lambda: should_stop() or world.ending is not None)
    if world.ending:
        raise world.ending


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
            else:
                graph = robot_graph(_resumed(run))
                shell = partial(RealTimeNode, optional=_optional_inputs(graph, name))
                run_nodes(graph, NAMESPACE, should_stop, name, shell)
        except MmlError as error:
            sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
