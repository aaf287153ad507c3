import cv2
import numpy as np
import pytest
import yaml

from mml_core.records import Frame
from perception_modules.blobs import HueFinder
from perception_modules.colour_correction import ColourCorrection, sampled_hue

# An orange, a teal and a purple object, and a truly red one that is none of them.
OBJECTS = {20: (20, 110, 180), 60: (130, 150, 20), 100: (150, 30, 110), 140: (20, 20, 170)}
WANTED = {0.0: 20, 120.0: 60, 240.0: 100}


def scene(light=(1, 1, 1)):
    pixels = np.full((120, 160, 3), (120, 128, 135), np.uint8)
    for column, colour in OBJECTS.items():
        cv2.circle(pixels, (column, 60), 9, colour, -1)
    noise = np.random.default_rng(0).normal(0, 1.5, pixels.shape)
    return np.clip(pixels * np.array(light) + noise, 0, 255).astype(np.uint8)


@pytest.mark.parametrize("light", [(1, 1, 1), (0.4, 0.4, 0.4), (0.55, 0.9, 1.3), (1.4, 1.0, 0.65)])
def test_sampled_objects_and_no_others_are_found_under_another_light(light):
    samples = {hue: sampled_hue(scene(), column, 60) for hue, column in WANTED.items()}
    frame = Frame(ColourCorrection(samples)(scene(light)).view)
    for hue, column in WANTED.items():
        (blob,) = HueFinder(hue).blobs(frame)
        assert blob.centre == pytest.approx((column, 60), abs=1)


def test_calibrate_prints_a_line_for_the_robots_file(mml, tmp_path):
    cv2.imwrite(str(tmp_path / "sample.png"), scene())
    printed = mml("calibrate", "sample.png", "--red", "20,60", "--blue", "100, 60").stdout
    hues = {"red": sampled_hue(scene(), 20, 60), "blue": sampled_hue(scene(), 100, 60)}
    assert yaml.safe_load(printed) == {"colours": hues}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--red", "5,5"], "too grey"),
        (["--red", "500,5"], "outside the picture"),
        (["--red", "20,60", "--green", "21,60"], "too alike"),
    ],
)
def test_calibrate_refuses_a_sample_that_cannot_work(mml, tmp_path, options, message):
    cv2.imwrite(str(tmp_path / "sample.png"), scene())
    refused = mml("calibrate", "sample.png", *options)
    assert refused.returncode == 1
    assert message in refused.stderr
