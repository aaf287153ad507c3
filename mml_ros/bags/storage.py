"""What the readers of every kind of file have in common."""

import heapq
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from mml_core.errors import shown

NANOSECONDS = 10**9


@cache
def standard_types(serialization: str = "cdr") -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC if serialization == "ros1" else Stores.ROS2_JAZZY)


class Stream(NamedTuple):
    topic: str
    type: str  # as ROS 2 spells it: sensor_msgs/msg/Image
    serialization: str = "cdr"


# The stream, the time of recording in nanoseconds, and the bytes.
Message = tuple[Stream, int, Any]


@dataclass
class Contents:
    counts: Counter[Stream] = field(default_factory=Counter)
    times: list[int] = field(default_factory=list)  # includes the first and the last

    @property
    def seconds(self) -> float:
        return (max(self.times, default=0) - min(self.times, default=0)) / NANOSECONDS

    @classmethod
    def counted(cls, messages: Iterable[Message]) -> "Contents":
        counts: Counter[Stream] = Counter()
        first, last = 2**64, 0
        for stream, time, _ in messages:
            counts[stream] += 1
            first, last = min(first, time), max(last, time)
        return cls(counts, [first, last] if counts else [])


class Problems(list[str]):
    """What is wrong with a recording that can still be read. Each is logged once."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()

    def skip(self, things: str, cause: object) -> None:
        """Counts one more of the `things` that are left out. The first one's cause is reported."""
        if things not in self.skipped:
            self.report(f"Damaged {things} are skipped. The first: {cause}.")
        self.skipped[things] += 1

    def tally(self) -> list[str]:
        return [f"Damaged {things} skipped: {count}." for things, count in self.skipped.items()]

    def report(self, problem: str) -> None:
        if problem not in self:
            self.append(problem)
            logging.getLogger(__name__).warning("warning: %s", problem)


class Storage(ABC):
    """One file. `name` is the user's name for it, as `path` may be an unpacked copy."""

    def __init__(self, path: Path, name: str, problems: Problems) -> None:
        self.path = path
        self.name = name
        self.problems = problems
        self._is_damaged = False

    @abstractmethod
    def read(self, topics: Collection[str] | None) -> Iterator[Message]:
        """The messages of these topics, or of all. Raises where the file is damaged."""

    def messages(self, topics: Collection[str] | None = None) -> Iterator[Message]:
        """As `read`, but damage that cannot be passed ends the file with a warning."""
        return self.until_damage(self.read(topics))

    def until_damage(self, messages: Iterable[Message]) -> Iterator[Message]:
        try:
            yield from messages
        except (MemoryError, ImportError):
            raise
        # Parsers and decompressors raise errors of every kind on damaged bytes.
        except Exception as error:
            self.report_damage(error)

    def by_time(self, chunks: Iterable[tuple[int, Iterable[Message]]]) -> Iterator[Message]:
        """Merges chunks that come in the order of their first times, and may overlap.

        A message waits until no later chunk can precede it. Damage costs the rest of one chunk.
        """
        waiting: list[tuple[int, int, int, Message]] = []
        for place, (first_time, messages) in enumerate(chunks):
            while waiting and waiting[0][0] <= first_time:
                yield heapq.heappop(waiting)[-1]
            for number, message in enumerate(self.until_damage(messages)):
                heapq.heappush(waiting, (message[1], place, number, message))
        yield from (entry[-1] for entry in sorted(waiting))

    def report_damage(self, cause: Exception | str) -> None:
        """The first cause is shown, so that a library's own fault can be told from damage."""
        if not self._is_damaged:
            self._is_damaged = True
            said = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
            self.problems.report(
                f"{self.name} is cut short or damaged ({shown(said)}). What can be read is used."
            )

    @cached_property
    def contents(self) -> Contents:
        return Contents.counted(self.messages())

    def streams(self) -> Iterable[Stream]:
        """Those that have messages."""
        return +self.contents.counts

    def close(self) -> None:  # noqa: B027 - some files are open only while they are read
        """Release the file."""
