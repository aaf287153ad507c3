import os
import socket
import subprocess
import sys
from functools import partial

import psutil
import pytest

from mml_ros import network

NODE = "import rclpy; rclpy.init(); node = rclpy.create_node('n'); print(flush=True); input()"
BASE = """import sys, rclpy, std_msgs.msg as m
rclpy.init(); node = rclpy.create_node('base'); out = node.create_publisher(m.Bool, sys.argv[1], 1)
node.create_timer(0.05, lambda: out.publish(m.Bool()))
rclpy.spin_until_future_complete(node, rclpy.Future(), timeout_sec=90)"""
ROBOT = """import sys, rclpy, std_msgs.msg as m, mml_ros.network
getattr(mml_ros.network, sys.argv[2])()
rclpy.init(); node, heard = rclpy.create_node('robot'), rclpy.Future()
node.create_subscription(m.Bool, sys.argv[1], heard.set_result, 1)
rclpy.spin_until_future_complete(node, heard, timeout_sec=60)
print(heard.done(), flush=True); input()"""
# It has no transport but UDP, and sends its discovery to loopback alone.
OWN_PROFILE = """<dds xmlns="http://www.eprosima.com"><profiles>
  <participant profile_name="own" is_default_profile="true"><rtps><builtin>
    <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
    <initialPeersList><locator><udpv4><address>127.0.0.1</address></udpv4></locator>
    </initialPeersList>
  </builtin></rtps></participant>
</profiles></dds>"""
USERS_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def sockets_of(process):
    return [each for each in psutil.net_connections() if each.pid == process.pid]


@pytest.fixture
def own_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def test_a_simulation_stays_on_loopback_whatever_profiles_are_around(tmp_path, own_port):
    for name in USERS_FILES:
        (tmp_path / name).write_text(OWN_PROFILE)
    (tmp_path / "dds.json").write_text(
        f'{{"ROS_DISCOVERY_SERVER": "TCPv4:[127.0.0.1]:{own_port}"}}'
    )
    users = {
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(tmp_path / USERS_FILES[0]),
        "FASTDDS_DEFAULT_PROFILES_FILE": str(tmp_path / USERS_FILES[1]),
        "FASTDDS_ENVIRONMENT_FILE": str(tmp_path / "dds.json"),
        "FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA",
        "SKIP_DEFAULT_XML_FILE": "0",
    }
    environment = os.environ | users | network.private_environment()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", NODE], cwd=tmp_path, env=environment, **pipes
    ) as n:
        n.stdout.readline()
        sockets = sockets_of(n)
        n.communicate(b"\n")
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


@pytest.fixture
def plain_shell(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.chdir(tmp_path)
    return os.environ


def test_a_robot_behind_a_discovery_server_keeps_off_shared_memory(plain_shell):
    plain_shell["ROS_DISCOVERY_SERVER"] = "127.0.0.1:11811"
    network.keep_off_shared_memory()
    assert {plain_shell[name] for name in network.PROFILE_VARIABLES} == {str(network.ROBOT_PROFILE)}


@pytest.mark.parametrize("name", USERS_FILES)
def test_a_robot_keeps_the_users_own_profile(plain_shell, tmp_path, name):
    (tmp_path / name).write_text(OWN_PROFILE)
    network.keep_off_shared_memory()
    assert not plain_shell.keys() & {*network.PROFILE_VARIABLES}


@pytest.mark.parametrize(
    "only_here", [{"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, {"ROS_LOCALHOST_ONLY": "1"}]
)
@pytest.mark.parametrize(
    ("setup", "shared_mb"), [("keep_off_shared_memory", 0), ("make_room_for_large_frames", 16)]
)
def test_a_node_in_the_localhost_range_gets_its_transport_and_stays_on_loopback(
    tmp_path, only_here, setup, shared_mb
):
    users = {k: v for k, v in os.environ.items() if k not in network.PROFILE_VARIABLES} | only_here
    topic = f"{network.private_namespace()}/odom"
    start = partial(subprocess.Popen, cwd=tmp_path, env=users, text=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        start([sys.executable, "-c", BASE, topic]) as base,
        start([sys.executable, "-c", ROBOT, topic, setup], **pipes) as robot,
    ):
        heard = robot.stdout.readline()
        base.terminate()
        sockets = sockets_of(robot)
        mapped = psutil.Process(robot.pid).memory_maps()
        robot.communicate("\n")
    assert heard == "True\n"
    shared = [each.size for each in mapped if each.path.startswith("/dev/shm/fast")]
    assert (max(shared, default=0) // 2**20, bool(shared)) == (shared_mb, bool(shared_mb))
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
