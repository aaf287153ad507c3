"""The frames of any bag's camera, decoded only if somebody reads their pixels."""

from functools import partial
from typing import Any

import numpy as np

from mml_core.errors import MmlError
from mml_core.records import Frame, Pixels
from mml_ros.images import decode_image
from world_bridges.bag.reader import Bag, deserialize
from world_bridges.bag.storage import Stream


class BagCamera:
    """Refuses a camera whose first frame it cannot decode. A later one is reported, and black."""

    def __init__(self, bag: Bag, topic: str | None) -> None:
        self.topic = bag.camera(topic)
        self._problems = bag.problems
        first = next(bag.messages([self.topic]), None)
        if first is None:
            raise MmlError(f"{bag.path} has no frame that can be read")
        stream, _, data = first
        try:
            self.shape = decode_image(deserialize(stream, data)).shape
        except MmlError as error:
            raise MmlError(f"{self.topic} in {bag.path}: {error}") from error

    def frame(self, stream: Stream, data: Any) -> Frame:
        return Frame(partial(self._pixels, stream, data))

    def _pixels(self, stream: Stream, data: Any) -> Pixels:
        try:
            return decode_image(deserialize(stream, data))
        except MmlError as error:
            self._problems.report(f"A frame of {self.topic} is taken as black: {error}.")
            return np.zeros(self.shape, np.uint8)
