"""Keeps a log's folder within its size: it finishes files, and thins the oldest to summaries."""

import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from mml_core.errors import MmlError
from mml_ros.bags.mcap_file import McapFile
from mml_ros.bags.storage import Problems
from mml_ros.bags.writer import METADATA, write_metadata
from mml_ros.log.files import (
    FILE_NAME,
    FINISHED,
    NOTES,
    OPEN,
    THINNED,
    TOPICS,
    VERSION,
    Heading,
    Tables,
    TableWriter,
    file_name,
    heading_of,
    read_tables,
)
from mml_ros.log.records import Earnings, Failure, Trouble, Usage, Verdict
from mml_ros.log.tables import Names, Table, field, joined, merged, text_fields

# Parts of the log's size. What `KEPT` leaves over is for the open file and for drafts.
KEPT, FOR_SUMMARIES, FOR_ONE_FILE = 0.85, 0.2, 0.04
THINNED_FILE_BYTES = 200_000  # each thinning writes it anew
MOST_DETAILED_FILES = 500  # other readers open all the files of a bag at once
SUMMARIES = (Usage, Earnings, Trouble)
SLICES_OF_A_FILE = 128
USAGE_ROWS_OF_A_FILE = 2048
THINNED_PERIOD = 600.0
FAILURES_IN_A_THINNED_PERIOD = 20
DRAFT = ".mml-log-draft-"


class Folder:
    """It changes only files that have both a log's name and a log's heading.

    Raises:
        OSError: If the folder cannot be used, holds another bag, or has another writer.
    """

    def __init__(self, path: Path, most_bytes: float) -> None:
        self.path, self._most_bytes = path, most_bytes
        self._headings: dict[int, Heading] = {}
        self._next = 1
        self._tidying = threading.Lock()
        path.mkdir(parents=True, exist_ok=True)
        self._claim = os.open(path, os.O_RDONLY)
        try:
            self._take_over()
        except OSError:
            self.release()
            raise

    def release(self) -> None:
        os.close(self._claim)

    def is_gone(self) -> bool:
        """Whether a user has moved or deleted it."""
        return not (
            self.path.exists() and os.path.samestat(self.path.stat(), os.fstat(self._claim))
        )

    def start_file(self, node: str, config: str) -> tuple[int, TableWriter]:
        """It has its heading before it has its name, so a kill leaves no file of unknown origin."""
        while os.path.lexists(self.path / file_name(self._next)):
            self._next += 1
        number, self._next = self._next, self._next + 1
        with self._draft(number, Heading(OPEN, number, node, config)) as writer:
            writer.mcap.flush(sync=False)
        return number, writer

    def tidy(self, ended: int) -> None:
        """Finishes the open files up to this number, and makes room. Any thread may call it."""
        with self._tidying:
            self._tidy(ended)

    def finish(self, ended: int) -> None:
        """As with rosbag2, there is a metadata.yaml only while nothing is being recorded."""
        self.tidy(ended)
        paths = [self._path_of(number) for number in self._numbers(lambda _: True)]
        files = {path.name: McapFile(path, path.name, Problems()).contents for path in paths}
        files = {name: contents for name, contents in files.items() if contents.times}
        if files and not os.path.lexists(self.path / METADATA):
            write_metadata(self.path, files, {NOTES: str(VERSION)})

    def _take_over(self) -> None:
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise OSError("another arbiter keeps its log there") from error
        if (metadata := self.path / METADATA).exists():
            if f"{NOTES}: '".encode() not in metadata.read_bytes():
                raise OSError("the folder holds another bag")
            metadata.unlink()
        covered = 0
        for draft in self.path.glob(f"{DRAFT}*"):
            draft.unlink()
        named = (FILE_NAME.fullmatch(path.name) for path in self.path.iterdir())
        for number in sorted({int(match[1]) for match in named if match}):
            self._next = max(self._next, number + 1)
            with suppress(MmlError):  # a later release's file
                path = self._path_of(number)
                if path.is_symlink() or not (heading := heading_of(path)):
                    continue
                if heading.last >= number > covered:
                    self._headings[number], covered = heading, heading.last
                    self._next = max(self._next, covered + 1)
                elif heading.last == number == covered:  # it was thinned just before a kill
                    path.unlink()

    def _tidy(self, ended: int) -> None:
        for number in self._numbers(lambda heading: heading.state == OPEN):
            if number <= ended:
                self._finish(number)
        thinned = self._sizes(lambda heading: heading.state == THINNED)
        while sum(thinned.values()) > FOR_SUMMARIES * self._most_bytes:
            del thinned[oldest := min(thinned)]
            self._delete(oldest)
        detailed = self._sizes(lambda heading: heading.state == FINISHED)
        room = KEPT * self._most_bytes - sum(thinned.values())
        while sum(detailed.values()) > room or len(detailed) > MOST_DETAILED_FILES:
            del detailed[oldest := min(detailed)]
            self._thin(oldest)

    def _path_of(self, number: int) -> Path:
        return self.path / file_name(number)

    def _numbers(self, wanted: Callable[[Heading], bool]) -> list[int]:
        """A user may have taken files away."""
        numbers = (n for n, heading in sorted(self._headings.copy().items()) if wanted(heading))
        return [number for number in numbers if self._path_of(number).exists()]

    def _sizes(self, wanted: Callable[[Heading], bool]) -> dict[int, int]:
        return {number: self._path_of(number).stat().st_size for number in self._numbers(wanted)}

    def _delete(self, number: int) -> None:
        self._path_of(number).unlink(missing_ok=True)
        del self._headings[number]

    def _finish(self, number: int) -> None:
        """Gives the file its index, and fewer and larger messages, which compress far better."""
        names = Names()
        tables, _ = read_tables(self._path_of(number), TOPICS, names)
        times = np.concatenate([table[0] for table in tables.values()])
        if not times.size:
            self._delete(number)
            return
        kinds_of_rows = merged(Usage, tables[Usage]).shape[1]
        slices = np.clip(USAGE_ROWS_OF_A_FILE // max(1, kinds_of_rows), 1, SLICES_OF_A_FILE)
        period = max(1.0, np.ptp(times) / slices)
        tables |= {kind: merged(kind, tables[kind], period) for kind in SUMMARIES}
        self._rewrite(number, self._headings[number]._replace(state=FINISHED), tables, names)

    def _thin(self, number: int) -> None:
        """Adds the file's summaries to the thinned file before it, unless that is full."""
        before = self._sizes(lambda heading: heading.last < number)
        last = max(before, default=number)
        largest = min(THINNED_FILE_BYTES, FOR_ONE_FILE * self._most_bytes)
        has_room = before.get(last, np.inf) < largest + len(self._headings[last].config)
        sources = [last, number] if has_room and self._headings[last].state == THINNED else [number]
        names, kinds = Names(), (*SUMMARIES, Failure, Verdict)
        parts = [read_tables(self._path_of(each), kinds, names)[0] for each in sources]
        tables = {kind: joined(kind, (part[kind] for part in parts)) for kind in kinds}
        tables |= {kind: merged(kind, tables[kind], THINNED_PERIOD) for kind in SUMMARIES}
        tables[Failure] = _first_failures(tables[Failure])
        periods = tables[Verdict][0] // THINNED_PERIOD
        tables[Verdict] = tables[Verdict][:, np.diff(periods, append=np.inf) != 0]
        self._rewrite(sources[0], self._headings[number]._replace(state=THINNED), tables, names)
        if len(sources) > 1:
            self._delete(number)

    def _rewrite(self, number: int, heading: Heading, tables: Tables, names: Names) -> None:
        with self._draft(number, heading) as writer:
            for kind, table in tables.items():
                for each in np.unique(table[text_fields(kind)]).tolist():
                    writer.names[names.texts.get(each)]
            times = np.concatenate([table[0] for table in tables.values()])
            count = int(np.clip(np.ptp(times) / 10, 1, SLICES_OF_A_FILE / 4)) if times.size else 0
            ends = np.linspace(times.min(initial=np.inf), times.max(initial=0), count + 1)[1:-1]
            parts = {
                kind: np.split(table, np.maximum.accumulate(table[0]).searchsorted(ends), axis=1)
                for kind, table in tables.items()
            }
            for place in range(count):
                writer.write({kind: slices[place] for kind, slices in parts.items()})
            writer.mcap.close()

    @contextmanager
    def _draft(self, number: int, heading: Heading) -> Iterator[TableWriter]:
        """A reader, or a kill, finds the file as it was before or after."""
        draft = self.path / f"{DRAFT}{number}"
        file = draft.open("wb")
        try:
            yield TableWriter(file, heading)
            draft.replace(self._path_of(number))
        except BaseException:
            with suppress(OSError):
                file.close()
            draft.unlink(missing_ok=True)
            raise
        self._headings[number] = heading


def _first_failures(rows: Table) -> Table:
    moments = np.array([rows[0], field(Failure, rows, "number")])
    is_new = (np.diff(moments, prepend=-1) != 0).any(axis=0)
    counts, periods = is_new.cumsum(), rows[0] // THINNED_PERIOD
    places = counts - counts[periods.searchsorted(periods)]
    return rows[:, places < FAILURES_IN_A_THINNED_PERIOD]
