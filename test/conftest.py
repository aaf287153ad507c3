import fcntl
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from mml_ros.network import private_environment

# Linux hands their ports to no other program, and no simulation draws one of them.
TEST_DOMAINS = range(215, 233)


def free_domain():
    """One that no other worker or run of the tests has, for as long as this process lives."""
    for domain in TEST_DOMAINS:
        name = Path(tempfile.gettempdir(), f"mml-test-domain-{domain}")
        claim = os.open(name, os.O_CREAT | os.O_RDONLY, 0o644)
        with suppress(BlockingIOError):
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return str(domain)
    pytest.exit("Other runs of the tests hold every ROS domain that is kept for tests")


# rclpy then refuses an int in a float field, which it would otherwise send as garbage.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ.update(private_environment(), ROS_DOMAIN_ID=free_domain())
# Idle BLAS threads would spin on the cores of the other workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_ros_home(tmp_path_factory):
    """An arbiter keeps its strategies and its log there, and ROS its own logs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_HOME", str(tmp_path_factory.mktemp("ros_home")))
        yield


MML = [sys.executable, "-m", "mml_bringup.cli"]


@pytest.fixture
def mml(tmp_path):
    """Runs the `mml` command in a scratch folder."""

    def run(*arguments, timeout=300):
        command = [*MML, *map(str, arguments)]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=timeout
        )

    return run


@pytest.fixture
def discovery_server(monkeypatch):
    """Fast DDS's own server, on loopback. ROS contexts that start afterwards are its clients."""
    program = shutil.which("fast-discovery-server", path=Path(sys.executable).parent)
    if not (program := program or shutil.which("fast-discovery-server")):
        pytest.skip("needs Fast DDS's fast-discovery-server")
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    # The wheels keep the server's libraries in folders of their own.
    bundled = Path(sys.prefix).glob("lib/python*/site-packages/ros_*fastrtps*.libs")
    libraries = os.pathsep.join([os.getenv("LD_LIBRARY_PATH", ""), *map(str, bundled)])
    # From Kilted on, the program takes the number of its command first. 42 is "be a server".
    serve = ["42"] if int(version("rclpy").partition(".")[0]) >= 9 else []
    command = [program, *serve, "-i", "0", "-l", "127.0.0.1", "-p", port]
    with subprocess.Popen(command, env={**os.environ, "LD_LIBRARY_PATH": libraries}) as server:
        monkeypatch.setenv("ROS_DISCOVERY_SERVER", f"127.0.0.1:{port}")
        monkeypatch.setenv("ROS_SUPER_CLIENT", "False")  # as a TurtleBot 4's services have it
        yield
        server.terminate()
