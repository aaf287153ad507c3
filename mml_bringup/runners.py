"""The three ways to run a scenario.

`python -m mml_bringup.runners RUN_FOLDER NAMESPACE FLAGS` supervises a process for each node,
which is what `ros2 launch` starts.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event

from mml_bringup.robots import MAY_MOVE, ROBOT_WORLDS
from mml_bringup.runs import conclude, nodes_of
from mml_bringup.scenarios import graph_of
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.graph import DirectLoop, Node
from mml_core.interrupts import stop_requests
from mml_core.supervisor import PYTHON, RestartPolicy, Supervisor
from mml_ros.network import free_dead_segments, keep_off_shared_memory, private_namespace
from world_bridges.robot.robot import GUARD

RESTARTS_ON_A_ROBOT = 3
GAVE_UP = 1  # the exit code after an error that the node has explained


def run(
    settings: Settings,
    runner: str,
    stop: Event | None = None,
    may_move: bool = False,
    namespace: str | None = None,
) -> None:
    """Runs to the last epoch, or until `stop` is set.

    `runner` is "direct", "ros" (nodes in this process) or "processes", which a robot always has.
    Those are copies of this process, so it must never have started rclpy.
    """
    stop, namespace = stop or Event(), namespace or private_namespace()
    if runner == "processes" or settings.world in ROBOT_WORLDS:
        _supervise(settings, namespace, stop, may_move)
    elif runner == "direct":
        with DirectLoop(graph_of(settings)) as loop:
            loop.run(stop.is_set)
    else:
        from mml_bringup.ros_graph import run_nodes

        run_nodes(graph_of(settings), namespace, stop.is_set)


def supervisor_command(settings: Settings, namespace: str, may_move: bool) -> list[object]:
    return [*PYTHON, __spec__.name, settings.out, namespace, *[MAY_MOVE] * may_move]


def _policy(node: Node, restarts: int) -> RestartPolicy:
    if topics.EPOCHS_DONE in node.outputs:
        return RestartPolicy(ends_run=True)
    return RestartPolicy(
        restarts,
        gave_up=GAVE_UP if topics.TICK in node.outputs else None,
        # A recorder may hold steps that a slow disk has yet to take.
        may_be_killed=topics.RECORDED not in node.outputs,
    )


def _supervise(settings: Settings, namespace: str, stop: Event, may_move: bool) -> None:
    on_robot, suspended = settings.world in ROBOT_WORLDS, Event()
    restarts = RESTARTS_ON_A_ROBOT if on_robot else 0
    policies = {node.name: _policy(node, restarts) for node in nodes_of(settings)}
    with ExitStack() as ending:
        ending.callback(free_dead_segments)
        if on_robot:
            keep_off_shared_memory()
            # Ctrl-Z would suspend this process alone, and leave a moving robot deaf to Ctrl-C.
            before = signal.signal(signal.SIGTSTP, lambda *_: suspended.set())
            ending.callback(signal.signal, signal.SIGTSTP, before)
            if may_move:
                policies[GUARD] = RestartPolicy(restarts)
            else:
                print("Motion is not enabled: the robot gets no command", file=sys.stderr)
        supervisor = ending.enter_context(closing(Supervisor()))
        run_node = _node_runner(settings, namespace, stop)
        for name, policy in policies.items():
            supervisor.fork(name, partial(run_node, name, *[MAY_MOVE] * may_move), policy)
        supervisor.supervise(lambda: stop.is_set() or suspended.is_set())


def _node_runner(settings: Settings, namespace: str, stop: Event) -> Callable[..., None]:
    """What a node's process does. All that is imported here is loaded once, for all nodes."""
    from mml_bringup.ros_graph import run_nodes

    on_robot = settings.world in ROBOT_WORLDS
    if on_robot:
        from mml_bringup.robots.node_process import run_robot_node

    def run_node(name: str, *flags: str) -> None:
        # In a group of its own a node hears of Ctrl-C from us alone, after we know of it.
        # A session also gives it a share of the CPU that `nice` cannot lower, as a robot needs.
        (os.setsid if on_robot else os.setpgrp)()
        with _as_a_program() as asked:

            def should_stop() -> bool:
                return asked.is_set() or stop.is_set()  # `stop` took the signals until now

            if on_robot:
                run_robot_node(settings, name, flags, should_stop)
            else:
                run_nodes(graph_of(settings), namespace, should_stop, name)

    return run_node


@contextmanager
def _as_a_program() -> Iterator[Event]:
    with stop_requests() as stop, suppress(KeyboardInterrupt):
        try:
            yield stop
        except MmlError as error:
            sys.exit(f"error: {error}")


def main() -> None:
    folder, namespace, *flags = sys.argv[1:]
    with _as_a_program() as stop:
        settings = Settings.load(Path(folder) / "run.json")
        try:
            run(settings, "processes", stop, MAY_MOVE in flags, namespace)
        finally:
            print(conclude(settings), flush=True)


if __name__ == "__main__":
    main()
