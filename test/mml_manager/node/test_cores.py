"""Which measure the arbiter's process takes for real detector processes."""

from sensor_msgs.msg import Image

DETECTOR = """
import sys, time, rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Header

def compute(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass

rclpy.init(args=[])
executor = SingleThreadedExecutor()
namespace, work, *names = sys.argv[1:]
for name in names:
    node = rclpy.create_node(name, namespace=namespace)
    found = node.create_publisher(Header, f"{name}/found", 10)
    answer = lambda image, found=found: (eval(work), found.publish(image.header))
    node.create_subscription(Image, f"{name}/in", answer, 1)
    executor.add_node(node)
try:
    executor.spin()
except (KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
    pass
"""


def test_cpu_time_is_charged_only_to_a_process_that_computes_for_one_module(graph):
    def start(work, *names):
        return graph.python("-c", DETECTOR, graph.namespace, work, *names)

    def cost(name):
        return float(graph.statuses["cpu"].get(f"{name}.cost", "nan"))

    modules = {
        name: {"input": "image", "output": f"{name}/in", "done": f"{name}/found", "timeout": 30}
        for name in ("alone", "gpu", "twin", "other_twin", "lodger", "timed")
    }
    modules["timed"]["cost"], modules["twin"]["cost"] = "delay", "cpu"
    graph.write(resources={"cpu": {"keep_free": 0, "window": 1, "modules": modules}})
    alone = start("(compute(0.03), time.sleep(0.02))", "alone")
    start("time.sleep(0.3)", "gpu")
    start("None", "twin", "other_twin")
    start("None", "lodger", "landlord")
    graph.stream("image", Image(height=1, width=1, encoding="mono8", data=[0]))
    graph.arbitrate()
    graph.shows("cpu", "alone.measure", f"CPU time of pid {alone.pid}")
    graph.until(lambda: 0.03 <= cost("alone") < 0.045)
    graph.shows("cpu", "gpu.measure", "delay: it mostly waits")
    graph.until(lambda: cost("gpu") >= 0.3)
    graph.shows("cpu", "twin.measure", "delay: its process also serves other_twin")
    graph.shows("cpu", "message", "twin is charged its delay, since")
    graph.shows("cpu", "lodger.measure", "delay: its process also runs the node landlord")
    assert graph.statuses["cpu"]["timed.measure"] == "delay"
    assert 0 <= float(graph.statuses["cpu"]["free cores"]) < 1000
    alone.terminate()
    again = start("compute(0.03)", "alone")
    graph.shows("cpu", "alone.measure", f"CPU time of pid {again.pid}")
