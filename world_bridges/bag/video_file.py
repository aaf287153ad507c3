"""A video file, as a bag with one camera topic."""

from collections.abc import Collection, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import cv2

from mml_ros.bags.storage import NANOSECONDS, Message, Storage, Stream

ENDINGS = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".webm", ".wmv")
VIDEO = Stream("/video", "sensor_msgs/msg/Image", "video")
# Containers only estimate their length.
SECONDS_OF_SLACK = 1.0
MOST_DAMAGED_IN_A_ROW = 1000  # OpenCV tells a damaged frame from the end only by what follows


class VideoFile(Storage):
    def streams(self) -> Iterable[Stream]:
        return [VIDEO]

    def read(self, topics: Collection[str] | None) -> Iterator[Message]:
        if topics is not None and VIDEO.topic not in topics:
            return
        video = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)
        try:
            period = 1 / video.get(cv2.CAP_PROP_FPS)
            seconds = None
            for pixels in self._pictures(video):
                stated = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
                # Frames that the decoder gives out last may come with no time.
                seconds = stated if seconds is None or stated > seconds else seconds + period
                height, width, _ = pixels.shape
                image = SimpleNamespace(
                    encoding="bgr8", width=width, height=height, step=0, is_bigendian=0
                )
                image.data = pixels.reshape(-1)
                yield VIDEO, round(seconds * NANOSECONDS), image
            last = (video.get(cv2.CAP_PROP_FRAME_COUNT) - 1) * period
            if seconds is None or seconds < last - SECONDS_OF_SLACK:
                self.report_damage("it ends before the length that it states")
        finally:
            video.release()

    def _pictures(self, video: cv2.VideoCapture) -> Iterator[Any]:
        failed = damaged = 0
        while failed < MOST_DAMAGED_IN_A_ROW:
            if (pixels := video.read()[1]) is None:
                failed += 1
                continue
            damaged, failed = damaged + failed, 0
            # A video is read more than once, and each damaged frame counts once.
            while self.problems.skipped[things := f"frames of {self.name}"] < damaged:
                self.problems.skip(things, "OpenCV cannot decode it")
            yield pixels
