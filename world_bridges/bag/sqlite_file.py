"""rosbag2's SQLite files, whose two main tables are the same in every distro.

rosbags ignores the write-ahead log that a crash leaves, and refuses a file that is cut short.
"""

import os
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from mml_core.errors import MmlError
from mml_ros.bags.storage import Contents, Message, Problems, Storage, Stream

JOURNALS = ("-wal", "-journal")


class SqliteFile(Storage):
    def __init__(self, path: Path, name: str, problems: Problems) -> None:
        super().__init__(path, name, problems)
        with ExitStack() as opened:
            self._whole, page_size = _is_whole(path)
            journals = [file for end in JOURNALS if (file := Path(f"{path}{end}")).exists()]
            address = f"{path.resolve().as_uri()}?immutable=1"
            if journals or not self._whole:
                # Recovery writes, and the user's files stay as they are.
                scratch = Path(opened.enter_context(TemporaryDirectory()))
                copy, *_ = (shutil.copyfile(f, scratch / f.name) for f in (path, *journals))
                os.truncate(copy, copy.stat().st_size // page_size * page_size)
                address = copy.as_uri()
            self._database = opened.enter_context(closing(sqlite3.connect(address, uri=True)))
            try:
                # This also makes SQLite accept a file with fewer pages than its header states.
                self._database.execute("PRAGMA writable_schema = ON")
                rows = self._database.execute(
                    "SELECT id, name, type, serialization_format FROM topics"
                )
                self._streams = {number: Stream(*map(str, fields)) for number, *fields in rows}
            except sqlite3.Error as error:
                raise MmlError(f"{name} is damaged, or is no rosbag2 file: {error}") from error
            self._opened = opened.pop_all()
        if not self._whole:
            self.report_damage("it has fewer pages than its header states")

    def read(self, topics: Collection[str] | None) -> Iterator[Message]:
        wanted = [n for n, s in self._streams.items() if topics is None or s.topic in topics]
        # The index of times may lie in the part that is lost.
        order = "timestamp, id" if self._whole else "id"
        for number, time, data in self._database.execute(
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({','.join('?' * len(wanted))}) ORDER BY {order}",
            wanted,
        ):
            yield self._streams[number], time, data

    @cached_property
    def contents(self) -> Contents:
        contents = Contents()
        try:
            for number, count, *times in self._database.execute(
                "SELECT topic_id, count(*), min(timestamp), max(timestamp) FROM messages GROUP BY 1"
            ):
                contents.counts[self._streams[number]] += count
                contents.times += times
        except (sqlite3.Error, KeyError) as error:
            self._whole = False
            self.report_damage(error)
        if not self._whole:
            contents = Contents.counted(self.messages())
        contents.counts.update(dict.fromkeys(self._streams.values(), 0))
        return contents

    def close(self) -> None:
        self._opened.close()


def _is_whole(path: Path) -> tuple[bool, int]:
    """Whether the file has as many pages as its header states, and the size of a page."""
    with path.open("rb") as file:
        header = file.read(32)
    page_size = int.from_bytes(header[16:18], "big")
    page_size = page_size if page_size > 1 else 65536
    return path.stat().st_size >= page_size * int.from_bytes(header[28:], "big"), page_size
