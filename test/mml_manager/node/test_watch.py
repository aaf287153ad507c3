from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rich.console import Console, Group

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
        "Reward an episode since the start: -1 ▁▆▆█ 0.4",
        "Comparison: better than [b]old.json",
        "/arbiter: gaze",
        "module rate (Hz) gap (s)",
        "faces 1.5 2.25",
    ]
