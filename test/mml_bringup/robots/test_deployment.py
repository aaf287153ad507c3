import json

import pytest

from mml_bringup.robots import ROBOT_WORLDS, deployment_of
from mml_bringup.robots.deployment import robot_graph
from mml_bringup.runs import prepare
from mml_bringup.scenarios import graph_of
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.errors import MmlError
from mml_core.files import shared_file
from mml_core.graph import DirectLoop
from mml_core.records import ProtoObject, Tick
from mml_core.yaml_files import load_yaml

BASE = shared_file("config/base.yaml")


@pytest.mark.parametrize("world", ROBOT_WORLDS)
def test_the_shipped_settings_give_a_graph_in_which_nothing_reads_the_truth(world):
    deployment = deployment_of(world)
    robot = load_yaml(shared_file(f"config/{deployment.example}"))
    graph = robot_graph(Settings(scenario=deployment.scenario, world=world, robot=robot))
    assert not any(topics.TRUTH in node.subscriptions() for node in graph)
    assert all(node.build() for node in graph[1:])


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ("navigation", {"world": "base"}, "needs --robot FILE"),
        ("reaching", {"world": "base", "robot": BASE}, "runs the scenario 'navigation'"),
        ("navigation", {"world": "base", "robot": BASE, "learner": "perfect"}, "ground truth"),
        ("navigation", {"robot": BASE}, "Robot settings need the world base"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_a_folder_is_made(
    scenario, options, message, tmp_path
):
    with pytest.raises(MmlError, match=message):
        prepare(scenario, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("enable_motion: true", "Unknown robot setting 'enable_motion'"),
        ("max_sped: 1", "Did you mean 'max_speed'"),
        ("max_speed: 20", "max_speed"),
        ("cmd_vel: cmd_vel", "cmd_vel"),
    ],
)
def test_a_wrong_setting_is_named(line, message, tmp_path):
    file = tmp_path / "robot.yaml"
    file.write_text(f"camera_position: [0, 0, 1]\ncamera_tilt_degrees: 30\n{line}\n")
    with pytest.raises(MmlError, match=message):
        prepare("navigation", world="base", robot=file, out=tmp_path / "out")


@pytest.mark.parametrize(
    ("scenario", "policy"),
    [("navigation", "thesis"), ("reaching", "thesis"), ("reaching", "default")],
)
def test_frozen_parts_learn_nothing(scenario, policy):
    def learned():
        tables = parts["policy"].tables().values()
        rows = [{k: [*row] for k, row in table.rows.items() if any(row)} for table in tables]
        return rows, json.dumps(parts["arbiter"].arbiter.strategy().state, default=list)

    settings = Settings(scenario=scenario, policy=policy, learner="mml", epochs=3)
    with DirectLoop(graph_of(settings)) as loop:
        parts = loop.parts
        for part in parts.values():
            part.freeze()
        before = learned()
        loop.run(lambda: False)
        assert learned() == before


def test_the_right_arms_policy_goes_for_what_the_right_arm_can_reach():
    def target_of(arm):
        robot = {"table_above_waist": 0.05, "arm": arm}
        graph = robot_graph(Settings(scenario="reaching", world="yarp", robot=robot))
        policy = next(node for node in graph if node.name == "policy").build()
        return policy.step(Tick(0.0, True), memory, (0.3, 0.0, 0.75), 0.0, None)[0]

    left, right = (0.42, 0.15, 0.7), (0.42, -0.15, 0.7)
    memory = [ProtoObject(*at, 0, hue, 0.01, 0, 1, 0, 0) for at, hue in ((left, 0), (right, 120))]
    assert target_of("left") == pytest.approx(left)
    assert target_of("right") == pytest.approx(right)
