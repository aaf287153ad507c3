"""What the readers of every kind of file have in common."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

NANOSECONDS = 10**9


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

    @abstractmethod
    def read(self, topics: Collection[str] | None) -> Iterator[Message]:
        """The messages of these topics, or of all. Raises where the file is damaged."""

    def messages(self, topics: Collection[str] | None = None) -> Iterator[Message]:
        """As `read`, but damage ends the file with a warning."""
        try:
            yield from self.read(topics)
        # Parsers and decompressors raise errors of every kind on damaged bytes.
        except Exception:
            self.report_damage()

    def report_damage(self) -> None:
        self.problems.report(f"{self.name} is cut short or damaged. It is read up to that point.")

    @cached_property
    def contents(self) -> Contents:
        return Contents.counted(self.messages())

    def streams(self) -> Iterable[Stream]:
        """Those that have messages."""
        return +self.contents.counts

    def close(self) -> None:  # noqa: B027 - some files are open only while they are read
        """Release the file."""
