"""The process behind `Recorder`. It reads batches of steps from its input until that is closed."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rclpy.serialization import serialize_message

from mml_core.errors import MmlError
from mml_core.graph import Carries, Topic
from mml_core.records import Frame
from mml_ros.bags.storage import NANOSECONDS
from mml_ros.bags.writer import BagWriter, check_room
from mml_ros.codecs import CODECS, to_stamp, wires_of
from world_bridges.bag.recorder import NOTES, recorded_name

SECONDS_BETWEEN_FLUSHES = 0.5


class StepWriter:
    """A step's messages share one time. The tick comes last, and shows that the step is whole.

    Empty answers are left out.
    """

    def __init__(self, bag: BagWriter, topics: Sequence[Topic]) -> None:
        self._bag = bag
        self._time = -1
        self._topics = [
            (
                topic.carries,
                CODECS[topic.carries]().encode,
                [bag.add_topic(recorded_name(name), _type_name(t)) for name, t in wires_of(topic)],
            )
            for topic in reversed(topics)
        ]

    def write(self, values: list[Any]) -> None:
        tick = values[0]
        stamp = to_stamp(tick.time)
        # Steps stay apart and in order, even if the robot's clock stands still or jumps back.
        self._time = max(self._time + 1, round(tick.time * NANOSECONDS))
        for (carries, encode, channels), value in zip(self._topics, values[::-1], strict=True):
            if value is None or (carries is Carries.OBSERVATIONS and not value):
                continue
            record = Frame(value.view) if carries is Carries.FRAME else value
            for channel, message in zip(channels, encode(record, stamp), strict=True):
                self._bag.write(channel, self._time, serialize_message(message))


def _type_name(message_type: type) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def _arrivals(source: Connection) -> Iterator[list[Any] | None]:
    """Each step, and None whenever it is time to flush, even while no steps come."""
    while True:
        yield None
        due = time.monotonic() + SECONDS_BETWEEN_FLUSHES
        while (left := due - time.monotonic()) > 0 and source.poll(left):
            try:
                batch = source.recv()
            except (EOFError, OSError):
                return
            yield from batch


def record(source: Connection, folder: Path, topics: list[Topic], notes: dict[str, str]) -> None:
    with closing(BagWriter(folder, {NOTES: notes})) as bag:
        steps = StepWriter(bag, topics)
        for values in _arrivals(source):
            if values is not None:
                steps.write(values)
            else:
                check_room(folder)
                bag.flush()


def main() -> None:
    source = Connection(sys.stdin.fileno(), writable=False)
    folder, topics, notes = source.recv()
    try:
        record(source, folder, topics, notes)
    except (MmlError, OSError) as error:
        sys.exit(f"warning: cannot record to {folder}: {error}")


if __name__ == "__main__":
    main()
