from collections import Counter

from geometry_msgs.msg import PointStamped
from rcl_interfaces.msg import Log
from std_msgs.msg import Empty, Header, String


def test_a_bad_learner_is_replaced_by_the_baseline(graph):
    names = "useless", "useful"
    modules = {name: {"topic": name, "timeout": 60.0} for name in names}
    graph.write(
        learner="fixed",
        learner_options={"schedule": [0]},
        compare="round-robin",
        seed=0,
        reward={"success": "won", "failure": "lost"},
        resources={"gaze": {"output": "look_at", "period": 0.01, "modules": modules}},
    )
    for name in names:
        graph.stream(name, PointStamped(header=Header(frame_id=name)), period=0.2)
    commands = graph.listen("look_at", PointStamped)
    grants = graph.listen("arbiter/gaze/grant", String)
    outcomes = [graph.node.create_publisher(Empty, topic, 100) for topic in ("lost", "won")]

    def judge(_):
        """An episode is three steps, and is lost if the useful module had none of them."""
        if len(grants) % 3 == 0:
            outcomes["useful" in {grant.data for grant in grants[-3:]}].publish(Empty())

    graph.node.create_subscription(String, "arbiter/gaze/grant", judge, 100)
    graph.arbitrate()
    graph.shows("", "comparison.verdict", "worse")
    graph.logs(Log.WARN, "the learner is worse than round-robin, which has taken over")
    graph.logs(Log.INFO, "Comparison: worse than round-robin")
    assert graph.statuses[""]["level"] == "WARN"
    graph.shows("gaze", "reason", "the baseline chose it")
    assert "which has taken over" in graph.statuses[""]["message"]
    graph.more(commands, 20, lambda command: command.header.frame_id == "useful")
    shares = Counter(grant.data for grant in graph.more(grants, 40)[:40])
    assert min(shares[name] for name in names) >= 18
    assert graph.call("compare").success
    graph.shows("", "comparison", "too early, about")
    told = [line.msg.split()[1] for line in graph.log if line.msg.startswith("Comparison: ")]
    assert told[:2] == ["too", "worse"] and len(told) <= 3
