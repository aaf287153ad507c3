"""Shows the running arbiters in a terminal, from their diagnostics."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mml_core.errors import MmlError, printable
from mml_manager.gate.recent import SECONDS_SHOWN
from mml_manager.node.discovery import DECISIONS, arbiters_among
from mml_manager.node.status import HARDWARE_ID
from mml_ros.spinning import ros_context, spin

SECONDS_UNTIL_STALE = 3.0
SECONDS_FOR_OTHERS = 0.8  # after the first arbiter is heard
# The keys of each module in diagnostics, with their headings.
COLUMNS = {
    "share": "share",
    "grants": "grants",
    "rate": "rate (Hz)",
    "gap": "gap (s)",
    **{key: key for key in ("worth", "cost", "measure", "state")},
}
BARS = "▁▂▃▄▅▆▇█"
MOST_ROWS = 30
WIDTH_OF_A_FILE = 200
STYLES = {DiagnosticStatus.WARN: "bold yellow", DiagnosticStatus.ERROR: "bold red"}
LEGEND = f"Rates, shares and longest gaps are those of the last {SECONDS_SHOWN:g} s."
NOBODY = "No arbiter is heard on /diagnostics. Is it running, with this ROS_DOMAIN_ID?"


def watch(should_stop: Callable[[], bool], once: bool, patience: float) -> None:
    """Once, if asked to or if the output is no terminal."""
    console, heard = Console(), dict[str, tuple[float, list[DiagnosticStatus]]]()

    def hear(array: DiagnosticArray) -> None:
        if ours := [status for status in array.status if status.hardware_id == HARDWARE_ID]:
            heard[ours[0].name] = time.monotonic(), ours

    def hears_all(node: Node) -> bool:
        others = arbiters_among(dict(node.get_topic_names_and_types())) - heard.keys()
        return not any(node.count_publishers(name + DECISIONS[0]) for name in others)

    def screen() -> Group:
        parts = [part for _, arbiter in sorted(heard.items()) for part in _arbiter(*arbiter)]
        return Group(*parts, Text(LEGEND, "dim")) if parts else Group(Text(NOBODY))

    with ros_context():
        node = Node("_mml_watch", enable_rosout=False, start_parameter_services=False)
        node.create_subscription(DiagnosticArray, "/diagnostics", hear, qos_profile_sensor_data)
        if once or not console.is_terminal:
            deadline = time.monotonic() + patience
            spin([node], lambda: should_stop() or bool(heard) or time.monotonic() > deadline)
            if not heard:
                raise MmlError(NOBODY)
            soonest = time.monotonic() + SECONDS_FOR_OTHERS
            spin([node], lambda: should_stop() or time.monotonic() > soonest)
            deadline = time.monotonic() + patience
            spin([node], lambda: should_stop() or hears_all(node) or time.monotonic() > deadline)
            if not console.is_terminal:
                console.width = WIDTH_OF_A_FILE
            console.print(screen(), crop=False)
        else:
            with Live(get_renderable=screen, console=console):
                spin([node], should_stop)
        node.destroy_node()


def _arbiter(heard_at: float, statuses: Sequence[DiagnosticStatus]) -> Iterator[RenderableType]:
    if (silence := time.monotonic() - heard_at) > SECONDS_UNTIL_STALE:
        yield Text(f"{statuses[0].name} has been silent for {silence:.0f} s", "bold red")
    for status in statuses:
        modules: dict[str, dict[str, str]] = defaultdict(dict)
        for pair in status.values:
            module, _, column = pair.key.rpartition(".")
            modules[module][printable(column)] = printable(pair.value)
        own = modules.pop("", {})
        winner = own.pop("winner", "")
        sentences = list(_sentences(own))
        if "winner" not in {pair.key for pair in status.values}:
            modules.clear()  # the dotted keys of the whole are for programs, and repeat a sentence
        facts = [
            f"{key} {value}" for key, value in own.items() if key != "reason" and value.strip("0")
        ]
        yield Text(printable(f"{status.name}  {status.message}"), STYLES.get(status.level, "bold"))
        yield Text(f"  {', '.join(facts)}" if facts else "", "dim", end="\n" if facts else "")
        yield from (Padding(Text(sentence), (0, 0, 0, 2), expand=False) for sentence in sentences)
        if modules:
            yield _table(modules, winner)
        yield Text()


def _sentences(values: dict[str, str]) -> Iterator[str]:
    """Takes the values that have a line of their own."""
    per = values.pop("reward per", "")
    with suppress(ValueError):
        if trend := [float(value) for value in values.pop("reward trend", "").split()]:
            least, span = min(trend), max(trend) - min(trend) or math.inf
            bars = "".join(BARS[round((v - least) / span * (len(BARS) - 1))] for v in trend)
            yield f"Reward per {per} since the start: {trend[0]:g} {bars} {trend[-1]:g}"
    if verdict := values.pop("comparison", ""):
        yield f"Comparison: {verdict}"
    if log := values.pop("log", ""):
        yield f"Log: {log}"


def _table(modules: dict[str, dict[str, str]], winner: str) -> Table:
    columns = [column for column in COLUMNS if any(column in row for row in modules.values())]
    table = Table("module", *map(COLUMNS.__getitem__, columns), box=None, padding=(0, 0, 0, 2))
    for name, row in list(modules.items())[:MOST_ROWS]:
        cells = (printable(name), *(row.get(column, "") for column in columns))
        table.add_row(*map(Text, cells), style="green" if name == winner else None)
    if len(modules) > MOST_ROWS:
        table.add_row(f"and {len(modules) - MOST_ROWS} more")
    return table
