import os
import secrets
import signal
import subprocess
import sys
import time

import pytest
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import Log
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

PATIENCE = 90


class Graph:
    """The user's side of a real ROS graph, in a namespace of its own."""

    def __init__(self, context, folder):
        self.namespace, self.folder = f"/test_{secrets.token_hex(4)}", folder
        self.node = rclpy.create_node("user", namespace=self.namespace, context=context)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.file, self.processes, self.statuses = folder / "arbiter.yaml", [], {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note, 10)
        self.log = self.listen("/rosout", Log, QoSProfile(depth=100, durability=1))

    def write(self, **parameters):
        document = {f"{self.namespace}/arbiter": {"ros__parameters": parameters}}
        self.file.write_text(yaml.safe_dump(document, sort_keys=False))

    def start(self, *arguments):
        environment = {**os.environ, "ROS_HOME": str(self.folder), "OPENBLAS_NUM_THREADS": "1"}
        self.processes.append(subprocess.Popen(list(map(str, arguments)), env=environment))
        return self.processes[-1]

    def python(self, *arguments):
        return self.start(sys.executable, *arguments)

    def arbitrate(self, *options):
        self.statuses.clear()
        return self.python("-m", "mml_bringup.cli", "arbitrate", self.file, *options)

    def stream(self, topic, message, qos=10, period=0.03):
        publisher = self.node.create_publisher(type(message), topic, qos)
        return self.node.create_timer(period, lambda: publisher.publish(message))

    def listen(self, topic, kind, qos=100):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.statuses
            self.executor.spin_once(0.02)

    def more(self, heard, count, matching=lambda message: True):
        before = len(heard)
        self.until(lambda: sum(map(matching, heard[before:])) >= count)
        return heard[before:]

    def shows(self, part, key, text):
        """Waits until that value of a status, or its `message`, contains the text."""
        self.until(lambda: text in self.statuses.get(part, {}).get(key, ""))

    def logs(self, level, text):
        self.until(lambda: any(text in line.msg and line.level == level for line in self.log))

    def call(self, service):
        client = self.node.create_client(Trigger, f"arbiter/{service}")
        self.until(client.service_is_ready)
        answer = client.call_async(Trigger.Request())
        self.until(answer.done)
        return answer.result()

    def _note(self, array):
        for status in array.status:
            if status.name.startswith(self.namespace):
                values = {pair.key: pair.value for pair in status.values}
                self.statuses[status.name.partition(": ")[2]] = {
                    "message": status.message,
                    "level": ("OK", "WARN", "ERROR")[ord(status.level)],
                    **values,
                }


@pytest.fixture
def graph(tmp_path):
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    graph = Graph(context, tmp_path)
    yield graph
    for process in graph.processes:
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGINT)
    try:
        for process in graph.processes:
            process.wait(PATIENCE)
    finally:
        for process in graph.processes:
            process.kill()
        graph.executor.shutdown()
        graph.node.destroy_node()
        context.shutdown()
