"""What the arbiter adds to an action's goal and result, beside a client of the server itself."""

import sys
import time
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import yaml

from mml_bench.experiment import Experiment, Measured, private_folder, rows_of
from mml_bringup.worlds import ros_problem
from mml_core.errors import MmlError
from mml_core.supervisor import MML

HEAD_NODES = (sys.executable, "-m", "mml_bench.benches._head_nodes")
MODULES = ("faces", "sounds", "explore")
GOALS, WARM_UP = 600, 30
SECONDS_OF_A_GOAL = SECONDS_BETWEEN_GOALS = 0.01
SECONDS_TO_ANSWER = 60.0


def head_file(learner: str = "default") -> str:
    modules = {name: {"action": f"/{name}/look"} for name in MODULES}
    keys = {"resources": {"head": {"action": "/look", "modules": modules}}, "learner": learner}
    return yaml.safe_dump(
        {"arbiter": {"ros__parameters": {**keys, "reward": {"topic": "/reward"}}}}
    )


def run(method: str, seed: int) -> Measured:
    from rclpy.action import ActionClient
    from std_msgs.msg import Float64

    from mml_bench.benches._head_nodes import Look
    from mml_bench.benches._rig import Rig

    with private_folder() as folder, Rig(folder) as rig:
        (folder / "arbiter.yaml").write_text(head_file(method))
        rig.processes.start("head", [*HEAD_NODES, "head", "/look", "/direct/look"])
        rig.processes.start("arbiter", [*MML, "arbitrate", "arbiter.yaml"])
        clients = {n: ActionClient(rig.node, Look, f"/{n}/look") for n in (*MODULES, "direct")}
        rewards = rig.node.create_publisher(Float64, "/reward", 10)
        if not rig.until(lambda: all(c.server_is_ready() for c in clients.values()), 60.0):
            raise MmlError("The arbiter or the head did not start")
        trip, rng, trips = partial(_trip, rig), np.random.default_rng(seed), []
        for name in rng.choice(MODULES, WARM_UP + GOALS):
            trips.append([trip(clients[name])])
            rewards.publish(Float64(data=float(name == MODULES[0]) + rng.normal(0, 0.3)))
            trips[-1].append(trip(clients["direct"]))
    metrics = {}
    for path, times in zip(("", "direct_"), np.swapaxes(trips[WARM_UP:], 0, 1), strict=True):
        for leg, milliseconds in zip(("goal", "result"), times.T, strict=True):
            for percentile in (50, 99):
                metrics[f"{path}{leg}_p{percentile}_ms"] = np.percentile(milliseconds, percentile)
    metrics["goal_over_direct"] = metrics["goal_p50_ms"] / metrics["direct_goal_p50_ms"]
    return Measured(rows_of("actions", method, seed, metrics))


def _trip(rig: Any, client: Any) -> tuple[float, float]:
    """The milliseconds of a goal's way to the server, and of its result's way back."""
    from mml_bench.benches._head_nodes import goal_of

    def answer_to(future: Any) -> Any:
        if not rig.until(future.done, SECONDS_TO_ANSWER):
            raise MmlError("A goal got no answer")
        return future.result()

    rig.wait(SECONDS_BETWEEN_GOALS)
    goal, sent = goal_of(SECONDS_OF_A_GOAL), time.monotonic_ns()
    handle = answer_to(client.send_goal_async(goal))
    times = answer_to(handle.get_result_async()).result.nested_field if handle.accepted else None
    if not (times and times.int64_value):
        raise MmlError("A goal was rejected or aborted")
    return (times.int64_value - sent) / 1e6, (time.monotonic_ns() - times.uint64_value) / 1e6


def problem() -> str | None:
    return ros_problem() or (None if find_spec("test_msgs") else "it needs ROS's test_msgs")


EXPERIMENT = Experiment(
    about=f"Milliseconds from a client's call until the action server has the goal, and from the "
    f"goal's end until the client has the result. {GOALS} goals of three modules pass the arbiter "
    "while it learns, in turn with as many that go to the server directly.",
    run=run,
    methods=("default",),
    other_methods=("round-robin",),
    seeds=range(3),
    timed=True,
    problem=problem,
)
