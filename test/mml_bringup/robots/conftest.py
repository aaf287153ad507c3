import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from statistics import median

import psutil
import pytest
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mml_ros.spinning import ros_context
from world_bridges.robot.node import STATUS_QOS


class Operator:
    """Starts the `mml` command, watches its status and calls its services."""

    def __init__(self, folder):
        self.folder = folder
        self.node = rclpy.create_node("operator")
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.state = self.reason = ""
        self.node.create_subscription(DiagnosticArray, "/mml/status", self._note, STATUS_QOS)

    def _note(self, report):
        self.state, self.reason = report.status[0].name, report.status[0].message

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, (self.state, self.reason)
            self.executor.spin_once(0.01)

    def watch(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def call(self, service):
        client = self.node.create_client(Trigger, f"/mml/{service}")
        try:
            self.until(client.service_is_ready)
            answer = client.call_async(Trigger.Request())
            self.until(answer.done)
            return answer.result()
        finally:
            self.node.destroy_client(client)

    def until_armed(self, condition):
        """Arms it whenever it stops, as it rightly does when a busy machine stalls a node."""

        def holds():
            assert self.run.poll() is None
            if self.state == "stopped":
                self.call("arm")
                self.watch(0.2)
            return self.state in ("homing", "running") and condition()

        self.until(holds, 180)

    def refusal(self):
        """Why it cannot be armed. It is an error if it can."""
        answer = self.call("arm")
        assert not answer.success
        return answer.message

    def is_told(self, cause):
        """A busy machine may have stopped it just before. It then names `cause` to the arm call."""
        self.until(lambda: self.state == "stopped")
        deadline = time.monotonic() + 0.5
        self.until(lambda: cause in self.reason or time.monotonic() > deadline)
        return cause in self.reason or cause in self.call("arm").message

    @contextmanager
    def mml(self, *arguments):
        command = [sys.executable, "-m", "mml_bringup.cli", *map(str, arguments)]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as run:
            self.run = run
            try:
                yield run
            finally:
                run.send_signal(signal.SIGINT)
                self.until(lambda: run.poll() is not None)

    def keeps_max_wait(self, scenario, neglected, *arguments):
        """Under a learner that never chooses it, a module is served and shows in `mml watch`."""
        arbiter = {"resources": {"gaze": {"modules": {neglected: {"max_wait": 2.5}}}}}
        keys = {"scenario": scenario, "learner": "fixed", "learner_options": {"schedule": [0]}}
        (self.folder / "run.yaml").write_text(yaml.dump(keys | {"arbiter": arbiter}))
        grants = []

        def note(grant):
            grants.append((time.monotonic(), grant.data))

        self.node.create_subscription(String, "/mml/grant", note, 50)
        watch = [sys.executable, "-m", "mml_bringup.cli", "watch", "--once"]
        with self.mml("run", "run.yaml", "--out=out", *arguments), ThreadPoolExecutor() as pool:
            self.until(lambda: grants)
            screen = pool.submit(subprocess.check_output, watch, text=True)
            self.until(lambda: len(grants) >= 18 and screen.done())
        assert re.search(rf"/mml/arbiter: gaze.*{neglected} +\d+%", screen.result(), re.DOTALL)
        served = "".join("x" if name == neglected else "." for _, name in grants if name)
        step = median(after[0] - before[0] for before, after in pairwise(grants))
        assert 0 < max(map(len, served.split("x"))) * step <= 2.5

    def process_of(self, node):
        (process,) = (p for p in psutil.Process(self.run.pid).children() if p.name() == node)
        return process


@pytest.fixture
def operator(tmp_path):
    with ros_context():
        operator = Operator(tmp_path)
        yield operator
        operator.executor.shutdown()
        operator.node.destroy_node()
