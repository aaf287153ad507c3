"""Shows a run's success and each module's share while it goes."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.text import Text

from mml_core.records import EpochResult, percent

WINDOW = 100
MOST_MODULES_SHOWN = 8
LINES_IN_A_LOG = 10


def summary(results: Sequence[EpochResult]) -> str:
    grants: Counter[str] = Counter()
    for result in results:
        grants.update(result.grants)
    shares = (
        f"{name} {count / max(1, grants.total()):.0%}"
        for name, count in grants.most_common(MOST_MODULES_SHOWN)
    )
    return f"success {percent(results):.0f}% in the last {len(results)} | {', '.join(shares)}"


@contextmanager
def live_progress(epochs: int) -> Iterator[Callable[[EpochResult], None]]:
    """A bar in a terminal, and ten plain lines in a log."""
    console = Console()
    recent: deque[EpochResult] = deque(maxlen=WINDOW)
    bar = Progress("epoch", MofNCompleteColumn(), BarColumn(), TimeRemainingColumn())
    task = bar.add_task("", total=epochs)

    def show(result: EpochResult) -> None:
        recent.append(result)
        done = result.epoch + 1
        bar.update(task, completed=done)
        if not console.is_terminal and (done * LINES_IN_A_LOG) % epochs < LINES_IN_A_LOG:
            print(f"epoch {done}/{epochs}: {summary(recent)}", flush=True)

    if console.is_terminal:
        with Live(get_renderable=lambda: Group(bar, Text(summary(tuple(recent)))), console=console):
            yield show
    else:
        yield show
