import array
import struct
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mml_core.errors import MmlError
from mml_ros.images import decode_image, image_values

WIDTH, HEIGHT = 12, 8
BGR = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), dtype=np.uint8)
GREY = BGR[..., 0]
GREY_AS_BGR = np.dstack([GREY] * 3)
ORANGE = np.full((HEIGHT, WIDTH, 3), (30, 120, 220), np.uint8)
Y, U, V = 135, 74, 179  # of ORANGE, by BT.601


def raw(values, encoding, padding=0, big_endian=False, height=HEIGHT):
    values = values.byteswap() if big_endian else values
    rows = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    return SimpleNamespace(
        encoding=encoding,
        width=WIDTH,
        height=height,
        step=rows.shape[1],
        is_bigendian=int(big_endian),
        data=array.array("B", rows.tobytes()),
    )


def compressed(values, extension, named, header=b""):
    return SimpleNamespace(format=named, data=header + cv2.imencode(extension, values)[1].tobytes())


def wide(values):
    return values.astype(np.uint16) * 257


def mosaic(pattern):
    tile = np.array([ORANGE[0, 0, "bgr".index(colour)] for colour in pattern]).reshape(2, 2)
    return np.tile(tile, (HEIGHT // 2, WIDTH // 2))


def repeated(cells, rows):
    return np.tile(np.array(cells, np.uint8), (rows, WIDTH // 2))


EXACT = {
    "bgr8": (BGR, BGR),
    "8UC3": (BGR, BGR),
    "rgb8": (BGR[..., ::-1], BGR),
    "bgra8": (np.dstack([BGR, GREY]), BGR),
    "rgba8": (np.dstack([BGR[..., ::-1], GREY]), BGR),
    "bgr16": (wide(BGR), BGR),
    "rgb16": (wide(BGR[..., ::-1]), BGR),
    "mono8": (GREY, GREY_AS_BGR),
    "8UC1": (GREY, GREY_AS_BGR),
    "mono16": (wide(GREY), GREY_AS_BGR),
    "16UC1": (wide(GREY), GREY_AS_BGR),
    "32FC1": ((wide(GREY) / 1000).astype(np.float32), GREY_AS_BGR),
    **{f"bayer_{p}8": (mosaic(p), ORANGE) for p in ("rggb", "bggr", "gbrg", "grbg")},
    "bayer_grbg16": (wide(mosaic("grbg")), ORANGE),
}
YUV = {
    "yuv422": repeated([U, Y, V, Y], HEIGHT),
    "yuv422_yuy2": repeated([Y, U, Y, V], HEIGHT),
    "nv12": np.vstack([repeated([Y, Y], HEIGHT), repeated([U, V], HEIGHT // 2)]),
    "nv21": np.vstack([repeated([Y, Y], HEIGHT), repeated([V, U], HEIGHT // 2)]),
}


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", EXACT)
def test_raw_images_give_their_pixels(encoding, padding, big_endian):
    values, expected = EXACT[encoding]
    pixels = decode_image(raw(values, encoding, padding, big_endian))
    assert pixels.dtype == np.uint8
    np.testing.assert_array_equal(pixels, expected)


@pytest.mark.parametrize("padding", [0, 4])
@pytest.mark.parametrize("encoding", YUV)
def test_yuv_images_give_their_colour(encoding, padding):
    pixels = decode_image(raw(YUV[encoding], encoding, padding))
    np.testing.assert_allclose(pixels.astype(int), ORANGE, atol=2)


def test_bgr8_is_not_copied():
    message = raw(BGR, "bgr8")
    assert np.shares_memory(decode_image(message), np.frombuffer(message.data, np.uint8))


def test_a_step_left_at_zero_means_no_padding():
    message = raw(BGR, "bgr8")
    message.step = 0
    np.testing.assert_array_equal(decode_image(message), BGR)


def test_unknown_depth_is_black():
    depth = np.resize(np.array([np.nan, np.inf, -np.inf], np.float32), (HEIGHT, WIDTH))
    assert not decode_image(raw(depth, "32FC1")).any()


@pytest.mark.parametrize(
    ("values", "extension", "named", "expected"),
    [
        (ORANGE, ".jpg", "rgb8; jpeg compressed bgr8", ORANGE),
        (ORANGE[..., 1], ".jpg", "jpg", np.full_like(ORANGE, 120)),
        (wide(GREY), ".png", "mono16; png compressed", GREY_AS_BGR),
        (wide(BGR), ".png", "png", BGR),
        (np.dstack([BGR, GREY]), ".png", "bgra8; png compressed bgra8", BGR),
        (mosaic("rggb"), ".png", "bayer_rggb8; png compressed ", ORANGE),
    ],
)
def test_compressed_images_give_their_pixels(values, extension, named, expected):
    pixels = decode_image(compressed(values, extension, named))
    assert pixels.shape == expected.shape
    np.testing.assert_allclose(pixels.astype(int), expected, atol=2 * (extension == ".jpg"))


def test_compressed_depth_keeps_its_units():
    millimetres = compressed(wide(GREY), ".png", "16UC1; compressedDepth png", bytes(12))
    np.testing.assert_array_equal(image_values(millimetres)[0], wide(GREY))
    inverse = np.array([[0, 40, 90]], np.uint16)
    metres = compressed(inverse, ".png", "32FC1; compressedDepth", struct.pack("<iff", 0, 100, -10))
    np.testing.assert_array_equal(image_values(metres)[0], [[np.nan, 2.0, 1.0]])


def cut(message):
    message.data = message.data[:-20]
    return message


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (raw(BGR, "hsv9"), "Unknown image encoding 'hsv9'"),
        (raw(BGR[..., :2], "8UC2"), "'8UC2' holds no picture"),
        (raw(BGR, "bgr8", height=0), "empty"),
        (raw(YUV["nv12"], "nv12", height=7), "'nv12' cannot have"),
        (cut(raw(BGR, "bgr8")), "cut short: 268 of 288 bytes"),
        (cut(compressed(BGR, ".png", "png")), "cut short"),
        (cut(compressed(BGR, ".jpg", "jpeg")), "cut short"),
        (SimpleNamespace(format="h264", data=b"\0\0\0\1abc"), "'h264'"),
        (SimpleNamespace(format="16UC1; compressedDepth rvl", data=b""), "rvl"),
    ],
)
def test_what_cannot_be_decoded_is_named(message, named):
    with pytest.raises(MmlError, match=named):
        decode_image(message)


@pytest.mark.parametrize("dropped", [0, 2], ids=["after its end marker", "in place of it"])
def test_a_jpeg_padded_with_zeros_is_whole(dropped):
    whole = compressed(BGR, ".jpg", "jpeg")
    data = bytes(whole.data)[: len(whole.data) - dropped] + bytes(100)
    assert (decode_image(SimpleNamespace(format="jpeg", data=data)) == decode_image(whole)).all()


def test_decoding_needs_no_ros():
    check = "import sys, mml_ros.images; sys.exit('rclpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
