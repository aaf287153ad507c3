"""What robot_state_publisher is given. It comes only with a distro, so the test does its sums."""

import math
from importlib.util import find_spec
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState

from mml_bringup.body_node import ALL_JOINTS, BodyPublisher, model_of
from mml_bringup.scenarios import graph_of
from mml_bringup.settings import Settings
from mml_core import topics
from mml_core.graph import DirectLoop
from mml_ros.codecs import CODECS, JointsCodec, to_stamp, wires_of
from world_bridges.gazebo.description import numbers

NEEDS_ICUB = [
    pytest.mark.robots,
    pytest.mark.skipif(not find_spec("icub_models"), reason="needs make setup-robots"),
]


def poses_of_links(urdf, angles):
    """In the frame `world`. Every link must hang from there, by joints that are told."""
    robot = ElementTree.fromstring(urdf)
    above = {joint.find("child").get("link"): joint for joint in robot.findall("joint")}

    def pose_of(link):
        if link == "world":
            return np.zeros(3), Rotation.identity()
        joint = above[link]
        place, turn = pose_of(joint.find("parent").get("link"))
        place = place + turn.apply(numbers(joint, "origin", "xyz"))
        turn = turn * Rotation.from_euler("xyz", numbers(joint, "origin", "rpy"))
        if joint.get("type") == "fixed":
            return place, turn
        motion = angles[joint.get("name")] * numbers(joint, "axis", "xyz")
        if joint.get("type") == "prismatic":
            return place + turn.apply(motion), turn
        return place, turn * Rotation.from_rotvec(motion)

    return {link.get("name"): pose_of(link.get("name")) for link in robot.findall("link")}


def assert_places_the_camera(poses, camera, metres=0.002, degrees=0.2):
    place, turn = poses["camera_optical"]
    assert math.dist(place, camera.position) < metres
    assert math.degrees((turn.inv() * Rotation.from_quat(camera.orientation)).magnitude()) < degrees


@pytest.mark.parametrize(
    ("scenario", "robot", "body"),
    [
        ("navigation", "rover", [topics.ODOMETRY]),
        pytest.param("reaching", "icub", [topics.JOINTS, topics.HAND], marks=NEEDS_ICUB),
    ],
)
def test_the_tree_puts_every_link_where_the_run_has_the_robot(operator, scenario, robot, body):
    def is_told():
        for topic, publisher in publishers.items():
            publisher.publish(*CODECS[topic.carries]().encode(senses[topic], to_stamp(3.0)))
        operator.watch(0.06)
        return len(told) > 1

    node, told, settings = operator.node, [], Settings(scenario=scenario, learner="round-robin")
    model = model_of(robot, settings)
    BodyPublisher(node, model)
    publishers = {t: node.create_publisher(*wires_of(t)[0][::-1], 1) for t in body}
    node.create_subscription(JointState, ALL_JOINTS, told.append, 1)
    with DirectLoop(graph_of(settings)) as loop:
        for _ in range(5):
            loop.step()
        # The embedded hand also goes where no arm's joints could put it.
        senses = {topic: loop[topic] for topic in body} | {topics.HAND: (0.3, 0.15, 0.75)}
        operator.until(is_told)
        poses = poses_of_links(model.urdf, JointsCodec().decode(told[-1]))
        assert_places_the_camera(poses, loop[topics.CAMERA])
        if topics.HAND in body:
            assert math.dist(poses["l_hand_dh_frame"][0], senses[topics.HAND]) < 0.01
    assert told[-1].header.stamp.sec == 3
