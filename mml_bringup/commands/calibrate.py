import re
from itertools import combinations
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mml_core.errors import MmlError

MOST_BYTES = 256 * 2**20
Pixel = Annotated[str | None, Option(metavar="COLUMN,ROW", help="A pixel of that object.")]


def command(
    picture: Annotated[
        Path, Argument(help="A frame of the robot's camera that shows the objects.")
    ],
    red: Pixel = None,
    green: Pixel = None,
    blue: Pixel = None,
) -> None:
    """Print the `colours` line of a robot's file: which real objects stand for each colour."""
    import cv2
    import numpy as np

    from mml_core.files import read_limited
    from mml_core.records import hue_difference
    from perception_modules.colour_correction import CAPTURE, sampled_hue

    content = np.frombuffer(read_limited(picture, MOST_BYTES, "picture"), np.uint8)
    try:
        pixels = cv2.imdecode(content, cv2.IMREAD_COLOR)
    except cv2.error:  # it is empty, or claims over 2^30 pixels
        pixels = None
    if pixels is None:
        raise MmlError(f"{picture} is not a picture that OpenCV can read")
    hues = {}
    for name, text in {"red": red, "green": green, "blue": blue}.items():
        if text is not None:
            if not (pixel := re.fullmatch(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*", text)):
                raise MmlError(f"--{name} takes COLUMN,ROW, such as 120,85, not '{text}'")
            hues[name] = sampled_hue(pixels, int(pixel[1]), int(pixel[2]))
    if not hues:
        raise MmlError("Say where an object is, with --red, --green or --blue")
    for one, other in combinations(hues, 2):
        if hue_difference(hues[one], hues[other]) < 2 * CAPTURE:
            raise MmlError(f"The objects for {one} and {other} are too alike in hue to tell apart")
    print(f"colours: {{{', '.join(f'{name}: {hue}' for name, hue in hues.items())}}}")
