"""Tasks, a lock that spares a module and a shipped strategy, on a real graph."""

from action_msgs.msg import GoalStatus, GoalStatusArray
from geometry_msgs.msg import Twist, Vector3
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool, Float64, String

from mml_manager import Arbiter

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SPEEDS = {"slow": 1.0, "fast": 2.0}
NEEDS = {"dock": "slow", "go": "fast"}


def status(code):
    return GoalStatusArray(status_list=[GoalStatus(status=code)])


def test_a_shipped_strategy_follows_the_task_and_a_sparing_lock_outlives_a_crash(graph):
    arbiter = Arbiter(NEEDS.values())
    for task, needed in NEEDS.items():
        for _ in range(150):
            arbiter.reward(float(arbiter.grant({"slow": 1, "fast": 1}, task=task) == needed))
    (shipped := graph.folder / "shipped").mkdir()
    arbiter.save(strategy := shipped / "base.json")
    strategy.chmod(0o444)
    shipped.chmod(0o555)
    before = strategy.read_bytes(), strategy.stat().st_mtime_ns
    modules = {name: {"topic": name, "timeout": 5.0} for name in NEEDS.values()}
    modules["fast"]["tasks"] = {"去 talk": {"enabled": False}}
    base = {"output": "cmd_vel", "period": 0.03, "strategy": str(strategy), "modules": modules}
    base["locks"] = {"calm": {"topic": "calm", "spares": ["slow"]}}
    keys = {"resources": {"base": base}, "frozen": True}
    graph.write(task={"topic": "task"}, reward={"topic": "reward"}, **keys)
    task, lock = (
        graph.node.create_publisher(kind, name, LATCHED)
        for kind, name in ((String, "task"), (Bool, "calm"))
    )
    task.publish(String(data="去 talk"))
    lock.publish(Bool(data=False))
    for name in NEEDS.values():
        graph.stream(name, Twist(linear=Vector3(x=SPEEDS[name])))
    graph.stream("reward", Float64(data=-1.0))
    sent, grants = graph.listen("cmd_vel", Twist), graph.listen("arbiter/base/grant", String)
    process = graph.arbitrate()

    def share_of_fast():
        return sum(each.data == "fast" for each in graph.more(grants, 20)[-20:]) / 20

    assert {twist.linear.x for twist in graph.more(sent, 3)} == {SPEEDS["slow"]}
    graph.shows("base", "fast.state", "it is off in task '去 talk'")
    task.publish(String(data="dock"))
    graph.more(sent, 1, lambda twist: twist.linear.x == SPEEDS["fast"])
    graph.until(lambda: share_of_fast() <= 0.3)
    task.publish(String(data="go\n"))
    graph.until(lambda: share_of_fast() >= 0.7)
    task.publish(String(data="x" * 10**5))
    graph.shows("", "task", "xxx...")
    lock.publish(Bool(data=True))
    graph.shows("base", "fast.state", "lock calm is engaged")
    graph.until(lambda: any(graph.folder.rglob("engaged-locks/*")))
    graph.node.destroy_publisher(lock)
    process.kill()
    process.wait()

    # Now the running action is the task.
    modules["fast"]["tasks"] = {"dock": {"enabled": False}}
    graph.write(reward={"action": list(NEEDS)}, **keys)
    servers = {
        name: graph.node.create_publisher(GoalStatusArray, f"{name}/_action/status", LATCHED)
        for name in NEEDS
    }
    servers["go"].publish(status(GoalStatus.STATUS_EXECUTING))
    graph.arbitrate()
    graph.shows("", "task", "go")
    graph.shows("base", "message", "still engaged from before the restart")
    assert {twist.linear.x for twist in graph.more(sent, 10)} <= {SPEEDS["slow"], 0.0}
    servers["dock"].publish(status(GoalStatus.STATUS_EXECUTING))
    graph.shows("", "task", "dock")
    graph.node.destroy_publisher(servers["dock"])
    graph.shows("", "task", "go")
    servers["go"].publish(status(GoalStatus.STATUS_SUCCEEDED))
    graph.until(lambda: (graph.statuses[""]["task"], graph.statuses[""]["rewards"]) == ("", "1"))
    assert (strategy.read_bytes(), strategy.stat().st_mtime_ns) == before
    assert list(shipped.iterdir()) == [strategy]
    shipped.chmod(0o755)
