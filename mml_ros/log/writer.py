"""Takes records from the thread that decides, and does all the work with the disk elsewhere."""

import math
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from mml_ros.bags.writer import check_room
from mml_ros.log.files import TableWriter, file_name
from mml_ros.log.folder import FOR_ONE_FILE, Folder
from mml_ros.log.reader import latest_time
from mml_ros.log.records import EpisodeEnd, Lesson, Reward, Row, Step
from mml_ros.log.tables import InputRow, Kind, LessonRow, lesson_tables, to_table

DEFAULT_MEGABYTES = 200.0
SECONDS_BETWEEN_TRIES = 30.0
SECONDS_TO_CLOSE = 5.0
LONGEST_BACKLOG = 50_000  # records
RECORDS_AT_A_TIME = 2000

LESSONS = (Step, Reward, EpisodeEnd)
Batch = Sequence[Row | Lesson]


class LogWriter:
    """Adds to the log in `path`. If the disk fails, `failure` says why, and nothing is raised.

    Args:
        path: The log's folder.
        node: The arbiter's name.
        config: Its configuration, as YAML.
        megabytes: The size that the folder stays under.
        in_background: If so, `write` never waits, and drops what a slow disk cannot take. If not,
            as in a simulation, nothing is dropped and no thread is started.
    """

    def __init__(
        self,
        path: Path,
        node: str,
        config: str,
        megabytes: float = DEFAULT_MEGABYTES,
        in_background: bool = False,
    ) -> None:
        self.path = path
        self.failure: str | None = None
        self.latest_time = 0.0  # of the records that earlier runs left
        self._node, self._config, self._most_bytes = node, config, megabytes * 1e6
        self._folder: Folder | None = None
        self._file: TableWriter | None = None
        self._number = 0  # of the open file
        self._run, self._lessons = secrets.randbits(48), 0
        self._taken = self._stored = 0
        self._next_try = -math.inf
        self._waiting: list[Row | Lesson] = []
        self._writer = _Worker("log", in_background)
        self._tidier = _Worker("log tidier", in_background)  # it must not hold up a flush
        self._least_batch = 1 if in_background else RECORDS_AT_A_TIME
        with suppress(OSError):
            self.latest_time = latest_time(path)
        self._writer.post(partial(self._guarded, self._start_file))

    def write(self, records: Batch) -> None:
        self._waiting += records
        if len(self._waiting) >= self._least_batch:
            self._hand_over()

    def close(self) -> None:
        """Finishes the bag. A disk that hangs is given `SECONDS_TO_CLOSE`."""
        self._hand_over()
        self._writer.post(self._close)
        self._writer.end(SECONDS_TO_CLOSE)

    def _hand_over(self) -> None:
        batch, self._waiting = self._waiting, []
        first = self._lessons
        self._lessons += sum(type(record) in LESSONS for record in batch)
        if self._taken - self._stored > LONGEST_BACKLOG:
            self.failure = f"the disk is too slow for the log in {self.path}, which has a gap"
        else:
            self._taken += len(batch)
            self._writer.post(lambda: self._store(batch, first))

    def _store(self, batch: Batch, first_lesson: int) -> None:
        if not self._file and time.monotonic() >= self._next_try:
            self._guarded(self._try_again)
        if file := self._file:
            self._guarded(lambda: self._append(file, batch, first_lesson))
        self._stored += len(batch)

    def _try_again(self) -> None:
        """While the files so far cannot be finished and thinned, no more are added."""
        if self._folder and not self._folder.is_gone():
            self._folder.tidy(self._number)
        self._start_file()

    def _start_file(self) -> None:
        if self._folder and self._folder.is_gone():
            self._folder.release()
            self._folder = None
        folder = self._folder = self._folder or Folder(self.path, self._most_bytes)
        check_room(self.path)
        self._number, self._file = folder.start_file(self._node, self._config)
        self._tidier.post(partial(self._tidy, folder, self._number - 1))

    def _append(self, file: TableWriter, batch: Batch, first_lesson: int) -> None:
        lessons: list[Lesson] = []
        rows: dict[Kind, list] = defaultdict(list, dict.fromkeys(LESSONS, lessons))
        for record in batch:
            rows[type(record)].append(record)
        steps, inputs = lesson_tables(enumerate(lessons, first_lesson), self._run, file.names)
        tables = {InputRow: inputs, LessonRow: steps}
        others = {kind: records for kind, records in rows.items() if records is not lessons}
        file.write(tables | {kind: to_table(kind, others[kind], file.names) for kind in others})
        file.mcap.flush(sync=False)
        self.failure = None
        is_deleted = not (self.path / file_name(self._number)).exists()
        if is_deleted or file.size > FOR_ONE_FILE * self._most_bytes:
            self._end_file()
            self._start_file()
        check_room(self.path)

    def _end_file(self) -> None:
        """As a kill would leave it, so that one mechanism finishes every file."""
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.mcap.file.close()

    def _tidy(self, folder: Folder, ended: int) -> None:
        """A log that cannot be kept within its size stops."""
        try:
            folder.tidy(ended)
        except Exception as error:
            self._writer.post(partial(self._stop, error))

    def _close(self) -> None:
        self._end_file()
        self._tidier.end()
        if folder := self._folder:
            self._guarded(partial(folder.finish, self._number))
            folder.release()

    def _guarded(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:  # whatever is wrong with the log, the robot goes on
            self._stop(error)

    def _stop(self, error: Exception) -> None:
        self._end_file()
        self._next_try = time.monotonic() + SECONDS_BETWEEN_TRIES
        cause = error.strerror or error if isinstance(error, OSError) else repr(error)
        self.failure = f"the log in {self.path} has stopped: {cause}"


class _Worker:
    """Runs jobs in order: on a thread that never keeps the process alive, or else at once."""

    def __init__(self, name: str, has_thread: bool) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(None, self._work, name, daemon=True) if has_thread else None
        if self._thread:
            self._thread.start()

    def post(self, job: Callable[[], None]) -> None:
        if self._thread:
            self._jobs.put(job)
        else:
            job()

    def end(self, patience: float | None = None) -> None:
        if self._thread:
            self._jobs.put(None)
            self._thread.join(patience)

    def _work(self) -> None:
        while job := self._jobs.get():
            job()
