"""Shows how far a run or a bench has come, and a run's success and shares."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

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
def progress(
    unit: str, total: int, details: Callable[[], str] = str
) -> Iterator[Callable[[], None]]:
    """A bar in a terminal, and ten plain lines in a log. Gives a function that counts one more."""
    console = Console()
    bar = Progress(unit, MofNCompleteColumn(), BarColumn(), TimeRemainingColumn())
    task = bar.add_task("", total=total)

    def advance() -> None:
        bar.advance(task)
        done = int(bar.tasks[0].completed)
        if not console.is_terminal and (done * LINES_IN_A_LOG) % total < LINES_IN_A_LOG:
            print(f"{unit} {done}/{total}: {details()}".removesuffix(": "), flush=True)

    live = Live(get_renderable=lambda: Group(bar, Text(details())), console=console)
    with live if console.is_terminal else nullcontext():
        yield advance


@contextmanager
def live_progress(epochs: int) -> Iterator[Callable[[EpochResult], None]]:
    recent: deque[EpochResult] = deque(maxlen=WINDOW)

    def show(result: EpochResult) -> None:
        recent.append(result)
        advance()

    with progress("epoch", epochs, lambda: summary(tuple(recent))) as advance:
        yield show
