import subprocess

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rich.console import Console, Group

from mml_core.supervisor import MML
from mml_manager.node.status import HARDWARE_ID
from mml_manager.node.watch import _arbiter


def test_it_shows_rates_gaps_the_trend_and_the_verdict_as_plain_text():
    def status(name, values):
        return DiagnosticStatus(name=name, values=[KeyValue(key=k, value=v) for k, v in values])

    whole = {
        "task": "[red]dock[/]\x1b[2J",
        "reward per": "episode",
        "reward trend": "-1 0 0 0.4",
        "comparison": "better than [b]old.json",
        "comparison.verdict": "better",
    }
    gaze = {"winner": "", "faces.rate": "1.5", "faces.gap": "2.25"}
    console = Console(width=120)
    with console.capture() as screen:
        statuses = [status("/arbiter", whole.items()), status("/arbiter: gaze", gaze.items())]
        console.print(Group(*_arbiter(float("inf"), statuses)))
    assert [" ".join(line.split()) for line in screen.get().splitlines() if line.strip()] == [
        "/arbiter",
        r"task [red]dock[/]\x1b[2J",
        "Reward per episode since the start: -1 ▁▆▆█ 0.4",
        "Comparison: better than [b]old.json",
        "/arbiter: gaze",
        "module rate (Hz) gap (s)",
        "faces 1.5 2.25",
    ]


def test_once_waits_for_an_arbiter_that_is_slow_to_report(graph):
    def reports(name, period):
        graph.node.create_publisher(DiagnosticArray, f"{name}/decisions", 1)
        status = DiagnosticStatus(name=f"{graph.namespace}/{name}", hardware_id=HARDWARE_ID)
        return graph.stream("/diagnostics", DiagnosticArray(status=[status]), period=period)

    reports("quick", 0.05)
    (slow := reports("slow", 3.0)).cancel()
    command = [*MML, "watch", "--once", "--wait", "60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        graph.until(lambda: "_mml_watch" in graph.node.get_node_names())
        slow.reset()
        graph.until(lambda: watch.poll() is not None)
        assert f"{graph.namespace}/slow" in watch.stdout.read()
