"""Finds the messages that belong together, by their stamps. Stamps are in nanoseconds."""

import struct
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

NANOSECONDS = 10**9
LATEST_SECOND = 2**31 - 1
SECONDS_KEPT = 1.0  # how far one input of a set may lag behind another
FEWEST_KEPT, MOST_KEPT = 4, 256
STAMPS_JUDGED = 16


class Stamped(NamedTuple):
    stamp: int
    message: Any


def stamp_of(data: bytes) -> int:
    """The stamp of a serialised ROS 2 message that starts with a header."""
    seconds, nanoseconds = struct.unpack_from(_layout(data), data, 4)
    return seconds * NANOSECONDS + nanoseconds


def restamped(data: bytes, stamp: int) -> bytes:
    seconds = min(stamp // NANOSECONDS, LATEST_SECOND)  # a garbled stamp has surplus nanoseconds
    return data[:4] + struct.pack(_layout(data), seconds, stamp - seconds * NANOSECONDS) + data[12:]


def _layout(data: bytes) -> str:
    return "<iI" if data[1] & 1 else ">iI"  # CDR's own header gives the byte order


class _Queue:
    """The messages of one input that are in no set yet, in the order of their stamps."""

    def __init__(self) -> None:
        self.waiting = deque[Stamped](maxlen=MOST_KEPT)
        self.stamps = deque[int](maxlen=STAMPS_JUDGED)
        self.period = 0  # until it is known

    def add(self, new: Stamped) -> None:
        waiting = self.waiting
        if self.stamps and new.stamp < self.stamps[-1]:  # as when a bag loops
            self.stamps.clear()
        while waiting and waiting[-1].stamp >= new.stamp:
            waiting.pop()
        waiting.append(new)
        oldest = new.stamp - SECONDS_KEPT * NANOSECONDS
        while len(waiting) > FEWEST_KEPT and waiting[0].stamp < oldest:
            waiting.popleft()
        self.stamps.append(new.stamp)
        # The lower quartile, since lost messages make gaps longer.
        gaps = sorted(later - earlier for earlier, later in pairwise(self.stamps))
        self.period = gaps[len(gaps) // 4] if gaps else 0

    def use(self, used: Stamped) -> None:
        while self.waiting.popleft() is not used:
            pass


class Sets:
    """Joins each message of a first input with the nearest message of each other input.

    A message is used once at most.

    Args:
        inputs: How many there are.
        slop: The most seconds between the stamps of a set. With None, a stamp must be within half
            a period of the first input's, by the faster of the two. So inputs that share their
            stamps are never joined with a neighbour in place of a lost message.
    """

    def __init__(self, inputs: int, slop: float | None = None) -> None:
        self._queues = [_Queue() for _ in range(inputs)]
        self._slop = None if slop is None else round(slop * NANOSECONDS)

    def add(self, index: int, new: Stamped) -> list[Stamped] | None:
        """The newest set that this message of input number `index` completes, or None."""
        self._queues[index].add(new)
        first, *others = self._queues
        for lead in reversed(first.waiting):
            found = [lead]
            for queue in others:
                if not (partner := self._partner(lead.stamp, queue)):
                    break
                found.append(partner)
            else:
                if self._is_narrow(found):
                    for queue, used in zip(self._queues, found, strict=True):
                        queue.use(used)
                    return found
        return None

    def _partner(self, stamp: int, queue: _Queue) -> Stamped | None:
        if not queue.waiting:
            return None
        nearest = min(queue.waiting, key=lambda each: abs(each.stamp - stamp))
        distance = abs(nearest.stamp - stamp)
        if not distance or 2 * distance < min(queue.period, self._queues[0].period):
            return nearest
        no_nearer_can_come = queue.stamps[0] <= stamp <= queue.stamps[-1]
        return nearest if self._slop and no_nearer_can_come else None

    def _is_narrow(self, found: Sequence[Stamped]) -> bool:
        stamps = [each.stamp for each in found]
        # Strictly less, as message_filters' ApproximateTimeSynchronizer has it.
        return self._slop is None or max(stamps) - min(stamps) < max(1, self._slop)


class Calibrated(NamedTuple):
    stamp: int
    image: Any
    info: bytes | None  # with the image's stamp


class Calibrations:
    """Gives each image of one camera its serialised `camera_info`.

    Where the camera stamps the two alike, an image waits for its own. Otherwise, or if that was
    lost, it gets the latest from before it, with the stamp changed, since synchronisers pair only
    equal stamps. Both methods return the images that are now ready, oldest first.
    """

    def __init__(self) -> None:
        self._infos = deque[Stamped](maxlen=MOST_KEPT)
        self._stamps = deque[int](maxlen=STAMPS_JUDGED)  # of images
        self._waiting = deque[Stamped](maxlen=STAMPS_JUDGED)

    def add_info(self, info: bytes) -> list[Calibrated]:
        stamp = stamp_of(info)
        while self._infos and self._infos[-1].stamp >= stamp:
            self._infos.pop()
        self._infos.append(Stamped(stamp, info))
        is_its_own = any(image.stamp == stamp for image in self._waiting)
        return self._release(stamp if is_its_own or self._is_in_step() else None)

    def add_image(self, image: Stamped, info_is_coming: bool) -> list[Calibrated]:
        """`info_is_coming` makes it wait for the very first `camera_info`."""
        waits = self._is_in_step() if self._infos else info_is_coming
        self._stamps.append(image.stamp)
        # Time has gone back, so their `camera_info` will not come. They must not hold up the rest.
        while self._waiting and self._waiting[-1].stamp > image.stamp:
            self._waiting.pop()
        self._waiting.append(image)
        if not waits:
            return self._release(None)
        return self._release(self._infos[-1].stamp) if self._infos else []

    def _is_in_step(self) -> bool:
        own = {info.stamp for info in self._infos}
        paired = sum(stamp in own for stamp in self._stamps)
        if len(self._stamps) < STAMPS_JUDGED:  # the infos of the first few may be on their way
            return paired > 0 and len(self._stamps) - paired <= FEWEST_KEPT
        return 2 * paired > STAMPS_JUDGED

    def _release(self, until: int | None) -> list[Calibrated]:
        ready = []
        while self._waiting and (until is None or self._waiting[0].stamp <= until):
            stamp, image = self._waiting.popleft()
            earlier = (info for info in reversed(self._infos) if info.stamp <= stamp)
            info = next(earlier, self._infos[-1] if self._infos else None)
            ready.append(Calibrated(stamp, image, restamped(info.message, stamp) if info else None))
        return ready
