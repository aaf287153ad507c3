"""Reads an arbiter's log, also while it is being written. It needs no ROS."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from mml_core.errors import MmlError
from mml_core.files import expanded
from mml_ros.bags.storage import Problems
from mml_ros.bags.writer import METADATA
from mml_ros.log.files import (
    FILE_NAME,
    THINNED,
    Heading,
    Tables,
    file_name,
    heading_of,
    read_tables,
)
from mml_ros.log.records import Break, Earnings, Lesson
from mml_ros.log.tables import InputRow, Kind, LessonRow, Names, R, from_table, lessons_of

FOLDER_IN_STATE_DIR = "log"


class Log:
    """The log of one arbiter, through all its restarts.

    Damage that leaves something to read is no error: it is logged, and listed in `problems`.

    Args:
        path: The log's folder, the `state_dir` that holds it, or one of its files.

    Raises:
        MmlError: If there is no log at the path, or it is of a later release.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = _folder_or_file(path)
        self.problems = Problems()
        self.names = Names()
        self.files: dict[Path, Heading] = {}
        if not self.path.exists():
            raise MmlError(f"There is no log at {self.path}")
        candidates, covered, is_thinned = _candidates(self.path), 0, False
        headings = {file: heading_of(file) for file in candidates}
        if not any(headings.values()):
            raise MmlError(_why_no_log(self.path, candidates))
        for file, heading in headings.items():
            if heading is None:
                self.problems.report(f"{file.name} is damaged or is no log. It is left out.")
            elif heading.last > covered:
                self.files[file], covered = heading, heading.last
                is_thinned = heading.state == THINNED
            # After a kill, a file may be left whose summaries the thinned one has already.
            elif not (is_thinned and file.name == file_name(heading.last)):
                self.problems.report(
                    f"{file.name} was written as {file_name(heading.last)}, so it is a copy or "
                    "another arbiter's. It is left out. Keep each log in a folder of its own."
                )
        self._latest = list(self.files.values())[-1]
        self.node = self._latest.node

    @property
    def config(self) -> dict[str, Any]:
        """The keys of the arbiter's file at its latest start, for `Config.model_validate`."""
        with suppress(yaml.YAMLError, RecursionError):
            if isinstance(keys := yaml.safe_load(self._latest.config), dict):
                return keys
        raise MmlError(f"{self.path} is damaged: its configuration cannot be read")

    def lessons(self) -> Iterator[Lesson | Break]:
        """Reads all that the learners were told, in their order, as far as it is not thinned.

        Yields:
            Each `Step`, `Reward` and `EpisodeEnd`, and a `Break` before each unbroken run of them.
        """
        files = self.tables((LessonRow, InputRow), detailed_only=True)
        return lessons_of((tables[LessonRow], tables[InputRow], self.names) for tables in files)

    def rows(self, kind: type[R]) -> Iterator[R]:
        """Reads the records of one kind.

        Args:
            kind: `Grant`, `Cost`, `Usage`, `Earnings`, `Failure`, `Trouble` or `Verdict`.

        Yields:
            The records, oldest first.
        """
        for tables in self.tables([kind]):
            yield from from_table(kind, tables[kind], self.names)

    def tables(self, kinds: Collection[Kind], detailed_only: bool = False) -> Iterator[Tables]:
        """Each file's tables of these kinds. `names` then has the texts for their numbers."""
        for file, heading in self.files.items():
            if not (detailed_only and heading.state == THINNED):
                yield self.tables_of(file, kinds)

    def tables_of(self, file: Path, kinds: Collection[Kind]) -> Tables:
        tables, is_damaged = read_tables(file, kinds, self.names)
        if not file.exists():
            self.problems.report(f"{file.name} was thinned or deleted while the log was read.")
        elif is_damaged:
            self.problems.report(f"{file.name} is cut short or damaged. What can be read is used.")
        return tables


def is_log(path: str | Path) -> bool:
    """Whether there is an arbiter's log at the path, and not another bag or nothing."""
    return any(map(heading_of, _candidates(_folder_or_file(path))))


def logs_in(path: Path) -> list[Path]:
    """The folders in a folder of logs, or else the path itself."""
    folder = expanded(path)
    inner = sorted(folder.glob("[!.]*/")) if folder.is_dir() and not is_log(folder) else []
    return inner if any(map(is_log, inner)) else [path]


def latest_time(path: Path) -> float:
    """Of the log's last summary, or 0."""
    with suppress(MmlError):
        for file in reversed(_candidates(path)):
            if heading_of(file):
                times = read_tables(file, [Earnings], Names())[0][Earnings][0]
                if times.size:
                    return float(times.max())
    return 0.0


def _folder_or_file(given: str | Path) -> Path:
    path = expanded(given)
    if path.name == METADATA:
        return path.parent
    inner = path / FOLDER_IN_STATE_DIR
    return inner if inner.is_dir() and not _candidates(path) else path


def _candidates(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    named = ((FILE_NAME.fullmatch(file.name), file) for file in path.iterdir())
    return [file for _, file in sorted((int(match[1]), file) for match, file in named if match)]


def _why_no_log(path: Path, candidates: list[Path]) -> str:
    advice = "`mml arbitrate` names the folder of its log as it starts"
    if (inner := logs_in(path)) != [path]:
        first = next(filter(is_log, inner))
        return f"{path} is a folder of logs. Name one of them, such as {first}"
    if not candidates:
        what = "other files" if any(path.iterdir()) else "nothing"
        return f"{path} is no arbiter's log: it holds {what}, and no log_000001.mcap. {advice}"
    if not any(file.stat().st_size for file in candidates):
        return f"{candidates[0]} is empty"
    return f"{candidates[0]} is no arbiter's log, or its start is damaged. {advice}"
