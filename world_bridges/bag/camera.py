"""The frames of any bag's camera."""

from typing import Any

from mml_core.errors import MmlError
from mml_core.records import Frame
from mml_ros.bags.storage import Stream
from mml_ros.images import decode_image
from world_bridges.bag.reader import Bag, deserialize


class BagCamera:
    """Refuses a camera only if none of its frames can be decoded."""

    def __init__(self, bag: Bag, topic: str | None) -> None:
        self.topic = bag.camera(topic)
        self._problems = bag.problems
        cause = None
        for stream, _, data in bag.messages([self.topic]):
            try:
                self.shape = decode_image(deserialize(stream, data)).shape
                return
            except MmlError as error:
                cause = cause or f": {error}"
        raise MmlError(f"{self.topic} in {bag.path} has no frame that can be read{cause or ''}")

    def frame(self, stream: Stream, data: Any) -> Frame | None:
        """None for a damaged one, which is counted."""
        try:
            return Frame(decode_image(deserialize(stream, data)).view)
        except MmlError as error:
            self._problems.skip(f"frames of {self.topic}", error)
            return None
