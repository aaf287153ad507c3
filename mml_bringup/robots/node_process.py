"""Runs one node of a run on a robot."""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2

from mml_bringup.robots import MAY_MOVE, deployment_of
from mml_bringup.robots.connection import colour_corrector, connected, own_node
from mml_bringup.robots.deployment import robot_graph, robot_settings
from mml_bringup.ros_graph import run_nodes
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.graph import Carries, Node, Part, producer
from mml_core.records import Frame
from mml_core.supervisor import RESTARTED
from mml_ros.realtime import RealTimeNode
from mml_ros.spinning import spin
from mml_ros.writing import WritingNode
from world_bridges.robot.conductor import ANSWER_DEADLINE, Wiring
from world_bridges.robot.guard import Guard
from world_bridges.robot.lock import Lock
from world_bridges.robot.node import NAMESPACE, RobotNode
from world_bridges.robot.robot import GUARD, WORLD, RobotSettings
from world_bridges.world import Signals


def _shell(graph: Sequence[Node], name: str) -> Callable[..., RealTimeNode]:
    """Nobody waits for a module. What writes the run down needs only the senses of a step."""
    outputs = next(node.outputs for node in graph if node.name == name)
    answers = {topic for node in graph[1:] for topic in node.outputs}
    if topics.EPOCHS_DONE in outputs:  # an outcome counts, however late it is
        return partial(WritingNode, optional=answers)
    if topics.RECORDED in outputs:  # the last step before a stop must not stay in its memory
        return partial(WritingNode, optional=answers, patience=2 * ANSWER_DEADLINE)
    modules = (node for node in graph if node.outputs[0].carries is Carries.REQUEST)
    return partial(RealTimeNode, optional={topic for node in modules for topic in node.outputs})


def _wiring(graph: Sequence[Node], may_move: bool) -> Wiring:
    world, *others = graph
    commands = [t for t in world.subscriptions() if t not in (topics.OUTCOME, topics.EPOCHS_DONE)]
    awaited = {*commands, topics.GRANT, topics.OUTCOME}
    names = [*(node.name for node in others), *[GUARD] * may_move]
    # The end of the node that counts the epochs ends the run, so it needs no watching.
    return Wiring(
        nodes=names,
        watched=[name for name in names if name != producer(graph, topics.EPOCHS_DONE).name],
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
            Lock(node, inlets, Path(str(run.out))),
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
    """A restarted policy goes on from what it last saved."""
    saved = run.output("policy.json")
    return run.model_copy(update={"policy_file": saved}) if saved and saved.exists() else run


def _frozen(build: Callable[[], Part]) -> Part:
    part = build()
    part.freeze()
    return part


def run_robot_node(
    run: Settings, name: str, flags: Collection[str], should_stop: Callable[[], bool]
) -> None:
    cv2.setNumThreads(0)
    if name == WORLD:
        _run_world(run, flags, should_stop)
    elif name == GUARD:
        _run_guard(run, should_stop)
    else:
        graph = robot_graph(_resumed(run))
        if MAY_MOVE not in flags:  # its decisions have no effect, so outcomes say nothing of them
            graph = [replace(node, build=partial(_frozen, node.build)) for node in graph]
        run_nodes(graph, NAMESPACE, should_stop, name, _shell(graph, name))
