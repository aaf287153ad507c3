"""Writes the same things again and again by changing their numbers in the serialised message."""

from collections.abc import Callable, Sequence
from operator import is_
from typing import Any

import numpy as np

from mml_manager.adapters.adapter import Adapter, Element, put
from scene_memory.detections import Track

ENCAPSULATION = 4  # bytes, from which CDR aligns each number to its size
# Arbitrary values, by which the coordinates and the stamps are found among the bytes.
MARK, MARKED_STAMP = 0x41D7_93C5, (0x6B3D_91A7, 0x2E5F_C483)


class Template:
    """A message that was serialised with marks in place of its coordinates and its stamps.

    Attributes:
        works: Whether every mark was found. They are in messages whose coordinates are float64.
    """

    def __init__(
        self,
        adapter: Adapter,
        tracks: Sequence[Track],
        answer: Any,
        serialise: Callable[[Any], bytes],
        time: Callable[..., Any],
    ) -> None:
        self._adapter, self._answer = adapter, answer
        self._originals: list[Element] = [track.detection.item for track in tracks]
        moving = [adapter.coordinates_of(e) if e.shown_at else [] for e in self._originals]
        coordinates = [each for own in moving for each in own]
        self.works = adapter.moves_only_coordinates and not any(c.is_whole for c in coordinates)
        if not self.works:
            return
        marks = np.arange(len(coordinates), dtype=np.uint64) + np.uint64(MARK << 32)
        try:
            for coordinate, mark in zip(coordinates, marks.view(float).tolist(), strict=True):
                put(coordinate, mark)
            stamp = time(sec=MARKED_STAMP[0], nanosec=MARKED_STAMP[1])
            self._data = bytearray(serialise(adapter.message(tracks, answer, stamp)))
        finally:
            for coordinate in coordinates:
                put(coordinate, coordinate.value)
            for track in tracks:
                track.detection.item.shown_at = track.detection.box
        self._is_repeatable, self._is_spent = adapter.is_repeatable, False
        self._words, doubles = self._view(np.uint32), self._view(np.uint64)
        is_stamp = (self._words[:-1] == MARKED_STAMP[0]) & (self._words[1:] == MARKED_STAMP[1])
        self._stamps = np.add.outer(np.flatnonzero(is_stamp), [0, 1])
        found = np.flatnonzero(doubles >> np.uint64(32) == MARK)
        found = found[np.argsort(doubles[found])]
        self.works = np.array_equal(doubles[found], marks)
        numbers, places = doubles.view(float), iter(found.tolist())
        self._elements = [
            Element(None, None, e.metres_per_pixel, [c.kept_in(numbers, next(places)) for c in own])
            for e, own in zip(self._originals, moving, strict=True)
            if self.works
        ]

    def fits(self, tracks: Sequence[Track], answer: Any) -> bool:
        """Whether these are the things that it was made of."""
        return (
            not self._is_spent
            and answer is self._answer
            and len(tracks) == len(self._originals)
            and all(map(is_, (track.detection.item for track in tracks), self._originals))
        )

    def write(self, tracks: Sequence[Track], stamp: Any) -> bytes:
        """The bytes of the message that `Adapter.write` would give."""
        self._adapter.move(tracks, self._elements)
        self._words[self._stamps] = stamp.sec % 2**32, stamp.nanosec
        self._adapter.sent()
        self._is_spent = not self._is_repeatable
        return bytes(self._data)

    def _view(self, kind: Any) -> np.ndarray:
        count = (len(self._data) - ENCAPSULATION) // np.dtype(kind).itemsize
        return np.frombuffer(self._data, kind, count, ENCAPSULATION)


class Writer:
    """Serialises one module's tracks. A template spares rclpy's walk through every field.

    Args:
        serialise: Gives the CDR of a message, in this machine's byte order.
        time: The class of a stamp.
    """

    def __init__(
        self, adapter: Adapter, serialise: Callable[[Any], bytes], time: Callable[..., Any]
    ) -> None:
        self._adapter, self._serialise, self._time = adapter, serialise, time
        self._template: Template | None = None

    def template_for(self, tracks: Sequence[Track], answer: Any) -> Template | None:
        """The last one if it fits, or else a new one. None if this type cannot have any."""
        adapter, template = self._adapter, self._template
        if not adapter.fields.list:
            return None
        if template is None or (template.works and not template.fits(tracks, answer)):
            template = Template(adapter, tracks, answer, self._serialise, self._time)
            self._template = template
        return template if template.works else None

    def messages(self, tracks: Sequence[Track], answer: Any, stamp: Any) -> list[bytes]:
        """A type that holds one thing takes a message for each, as the detector's did."""
        if template := self.template_for(tracks, answer):
            return [template.write(tracks, stamp)]
        adapter = self._adapter
        apart = [] if adapter.fields.list else [[track] for track in tracks]
        stamp = self._time(sec=stamp.sec, nanosec=stamp.nanosec)
        written = (adapter.write(some, answer, stamp) for some in apart or [list(tracks)])
        return [self._serialise(message) for message in written if message is not None]
