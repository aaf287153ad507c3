"""Most messages of a step repeat the last step's, and building a Python message is slow."""

from collections.abc import Callable
from typing import Any

from mml_ros.stamps import STAMP_BYTES, has_header

NO_BYTES = slice(0, 0)


class LastMessage:
    """Of one ROS topic of type `kind`. It is for codecs, which never read a `header`'s stamp."""

    def __init__(self, kind: Any) -> None:
        self._stamp = STAMP_BYTES if has_header(kind) else NO_BYTES
        self._data, self._message = b"", None

    def read(self, data: bytes, deserialize: Callable[[bytes], Any]) -> Any:
        """`deserialize(data)`, or the last message again if only the stamp is new."""
        last = memoryview(self._data)
        is_repeat = (
            len(data) == len(last) > 0
            and data.endswith(last[self._stamp.stop :])
            and data.startswith(last[: self._stamp.start])
        )
        if not is_repeat:
            self._data, self._message = data, deserialize(data)
        return self._message
