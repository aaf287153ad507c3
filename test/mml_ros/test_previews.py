from array import array

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import serialize_message
from sensor_msgs.msg import CompressedImage, Image

from mml_core.errors import MmlError
from mml_ros.previews import FrameReader, preview

READ = FrameReader()
GREY = np.tile(np.linspace(0, 255, 1283).astype(np.uint8), (721, 1))
BGR = np.dstack([GREY] * 3)


def raw(values, encoding):
    height, width = values.shape[:2]
    data = array("B", values.tobytes())
    image = Image(
        height=height, width=width, encoding=encoding, step=len(data) // height, data=data
    )
    return "sensor_msgs/msg/Image", serialize_message(image)


def compressed(data):
    image = CompressedImage(format="jpeg", data=array("B", bytes(data)))
    return "sensor_msgs/msg/CompressedImage", serialize_message(image)


JPEG = cv2.imencode(".jpg", BGR)[1].tobytes()
FRAMES = {
    "rgb8": raw(BGR, "rgb8"),
    "mono8": raw(GREY, "mono8"),
    "bgra8": raw(np.dstack([GREY] * 4), "bgra8"),
    "bayer": raw(GREY, "bayer_rggb8"),
    "thermal": raw(GREY.astype(np.uint16) + 29000, "mono16"),
    "depth": raw(GREY.astype(np.float32) / 100 + 1, "32FC1"),
    "jpeg": compressed(JPEG),
    "png": compressed(cv2.imencode(".png", BGR)[1]),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_preview_has_the_picture_at_full_contrast_and_the_full_size(name):
    pixels, size = preview(READ(*FRAMES[name]), 320)
    assert size == (1283, 721)
    assert pixels.dtype == np.uint8
    assert pixels.shape[1] >= 320
    row = np.atleast_3d(pixels)[5, :, 0]
    assert row == pytest.approx(np.linspace(0, 255, len(row)), abs=8)


def test_raw_pixels_are_not_copied_and_a_jpeg_is_decoded_small():
    kind, data = FRAMES["rgb8"]
    assert np.shares_memory(preview(READ(kind, data), 320).pixels, np.frombuffer(data, np.uint8))
    assert preview(READ(*FRAMES["jpeg"]), 320).pixels.shape == (181, 321)


@given(st.integers(0, len(JPEG) - 10))
def test_a_frame_that_is_cut_short_is_refused(length):
    for frame in (compressed(JPEG[:length]), (FRAMES["rgb8"][0], FRAMES["rgb8"][1][:length])):
        with pytest.raises(MmlError):
            preview(READ(*frame), 320)


def test_a_compressed_frame_of_an_unknown_mosaic_is_refused():
    png = array("B", cv2.imencode(".png", GREY)[1].tobytes())
    with pytest.raises(MmlError, match="Unknown image encoding 'bayer_rgbw8'"):
        preview(CompressedImage(format="bayer_rgbw8; png", data=png), 320)
