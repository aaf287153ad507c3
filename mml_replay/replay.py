"""What every kind of replay gives, and the results that are written from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from threading import Event

from rich.console import Console
from rich.live import Live

from mml_analysis.attention_log import AttentionLog
from mml_analysis.comparison import Comparison
from mml_analysis.moments import Claim, Moment


class Replay(ABC):
    claims: Sequence[Claim]
    sources: Sequence[str] = ()  # the names of the memory's inputs
    reward_is = ""  # in a sentence, where the reward comes from
    radius = 0.0  # within which two places are the same
    began = 0.0  # on the recording's clock; known after the first moment

    @abstractmethod
    def moments(self) -> Iterator[Moment]:
        """Runs the replay, a step at a time."""

    @abstractmethod
    def verdict(self) -> str:
        """What was run and what came of it, for the terminal and the report."""

    def cores(self) -> float | None:
        """The modules' busy seconds for each second so far, where that is measured."""
        return None

    def save(self, folder: Path) -> None:  # noqa: B027
        """Keep what was learned, if that is anything new."""


def watched(moments: Iterable[Moment], stop: Event, seconds: float | None) -> Iterator[Moment]:
    """Until the user stops it or `seconds` are over, with the time shown in a terminal."""
    now = 0.0
    console = Console(stderr=True)
    with Live(get_renderable=lambda: f"{now:.0f} s replayed", console=console, transient=True):
        for moment in moments:
            now = moment.time
            yield moment
            if stop.is_set() or (seconds is not None and now >= seconds):
                return


def analyse(replay: Replay, moments: Iterable[Moment], out: Path) -> AttentionLog:
    """Writes the CSV files."""
    with closing(AttentionLog(out, replay.claims, replay.sources)) as log:
        for moment in moments:
            log.add(moment)
    replay.save(out)
    return log


def write_report(
    out: Path,
    title: str,
    summary: Sequence[str],
    found: AttentionLog | Comparison,
    reward: str = "",
) -> str:
    """Says where the results are."""
    if not (found.steps and find_spec("matplotlib") and find_spec("jinja2")):
        return f"Results: {out} (a report needs a step, matplotlib and jinja2)"
    from mml_analysis.attention_report import attention_sections, comparison_sections
    from mml_analysis.page import write_page

    if isinstance(found, AttentionLog):
        sections = attention_sections(found, reward)
    else:
        sections = comparison_sections(found)
    return f"Report: {write_page(out / 'report.html', title, ' '.join(summary), sections)}"
