"""The rig of thesis 4.1: a patterned object on a rail before the iCub's eyes, and a wall behind."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mml_core import icub
from mml_core.geometry import Camera, Lens, Vector
from mml_core.records import Frame, Pixels
from world_bridges.embedded.canvas import colour_of_hue
from world_bridges.embedded.eye_encoders import as_measured, eye_cameras

LENS = Lens.with_view(320, 240, 50.0)  # the iCub's
EYES_X, _, EYES_Z = icub.BETWEEN_EYES
WALL_X, WALL_TEXEL = 2.2, 0.008
PATTERN_CELLS = 9  # across an object
PIXEL_NOISE = 2.0

# Fitted, with the encoders' noise, so that the cues err about as in Table 4.1.
HUES = (20, 200)  # the darker hues are as grey as the wall, which defeats the matcher
WIDTHS = (0.05, 0.07)
FLATNESS = 0.8  # thickness over width
STATED_WIDTH = (1.13, 0.01)  # mean and deviation, over the width of the coloured part
WALL_GREYS = (0, 80)
CONTRAST = 0.3
BLUR = 1.7  # pixels


class Thing(NamedTuple):
    """A flattened ball, round as the eyes see it."""

    hue: float
    width: float
    stated_width: float  # what the robot is told
    pattern: NDArray[np.float32]
    wall_shift: float  # metres, so that each has another background

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Thing":
        width = rng.uniform(*WIDTHS)
        cells = 1 + CONTRAST * rng.uniform(-1, 1, (PATTERN_CELLS, PATTERN_CELLS))
        stated = width * rng.normal(*STATED_WIDTH)
        hue = float(2 * round(rng.uniform(*HUES) / 2))
        return cls(hue, width, stated, cells.astype(np.float32), rng.uniform(-0.5, 0.5))


class StereoLook(NamedTuple):
    """Frames as the eyes really point, and cameras as the encoders say they do."""

    left_frame: Frame
    left: Camera
    right_frame: Frame
    right: Camera


def on_rail(depth: float) -> Vector:
    """The point this far ahead of the middle of the baseline."""
    return EYES_X + depth, 0.0, EYES_Z


def look(thing: Thing, depth: float, gaze: Vector | None, rng: np.random.Generator) -> StereoLook:
    """Without a `gaze` the eyes are parallel and rigid, so that encoders play no part."""
    head = icub.fixate(gaze) if gaze else icub.Head(0, 0, 0, 0, 0)
    left, right = eye_cameras(as_measured(head, rng) if gaze else head, LENS)
    frames = [render(camera, thing, on_rail(depth), rng) for camera in eye_cameras(head, LENS)]
    return StereoLook(Frame(frames[0].view), left, Frame(frames[1].view), right)


def render(camera: Camera, thing: Thing, centre: Vector, rng: np.random.Generator) -> Pixels:
    lens, wall = camera.lens, _wall()
    to_rays = np.array([camera.right, camera.down, camera.ahead]).T @ np.linalg.inv(lens.matrix)
    x, y, z = np.add(camera.position, (0, thing.wall_shift, 0))
    away, middle = (WALL_X - x) / WALL_TEXEL, len(wall) / 2
    to_wall = [
        [middle + y / WALL_TEXEL, away, 0],
        [middle + (z - EYES_Z) / WALL_TEXEL, 0, away],
        [1, 0, 0],
    ]
    size, flags = (lens.width, lens.height), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.cvtColor(
        cv2.warpPerspective(wall, to_wall @ to_rays, size, flags=flags), cv2.COLOR_GRAY2BGR
    )
    _draw(pixels, camera, to_rays, thing, centre)
    start = rng.integers(pixels.size)
    grain = _grain(2 * pixels.size)[start : start + pixels.size].reshape(pixels.shape)
    return cv2.add(cv2.GaussianBlur(pixels, (0, 0), BLUR), grain, dtype=cv2.CV_8U)


def _draw(pixels: Pixels, camera: Camera, to_rays: NDArray, thing: Thing, centre: Vector) -> None:
    """Casts rays in the space where the thing is a unit ball. Its edge covers pixels in part."""
    if (place := camera.project(centre)) is None:
        return
    radius = camera.lens.fx * thing.width / 2 / place[2]
    (left, top), (right, bottom) = (
        np.clip(np.add(place[:2], reach), 0, pixels.shape[1::-1]).astype(int)
        for reach in (-1.3 * radius - 2, 1.3 * radius + 3)
    )
    if left == right or top == bottom:
        return
    half_axes = np.array([FLATNESS, 1, 1]) * thing.width / 2
    rows, columns = np.mgrid[top:bottom, left:right]
    rays = np.tensordot(to_rays / half_axes[:, None], [columns, rows, np.ones_like(rows)], 1)
    rays /= np.linalg.norm(rays, axis=0)
    eye = (np.subtract(camera.position, centre) / half_axes)[:, None, None]
    nearest = eye - (eye * rays).sum(axis=0) * rays
    misses = np.linalg.norm(nearest, axis=0)
    surface = nearest - np.sqrt((1 - misses**2).clip(0)) * rays
    cells = ((surface[1:] + 1) / 2 * (PATTERN_CELLS - 1)).astype(np.float32)
    shade = cv2.remap(thing.pattern, *cells, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    cover = ((1 - misses) * radius + 0.5).clip(0, 1)[..., None]
    behind = pixels[top:bottom, left:right]
    colour = 0.8 * shade[..., None] * colour_of_hue(thing.hue)
    behind[:] = (cover * colour + (1 - cover) * behind).round().clip(0, 255)


@cache
def _wall() -> Pixels:
    cells = np.random.default_rng(0).integers(*WALL_GREYS, (128, 128), dtype=np.uint8)
    return cv2.resize(cells, (512, 512), interpolation=cv2.INTER_NEAREST)


@cache
def _grain(count: int) -> NDArray[np.int16]:
    """Frames take their noise from a random place in this: drawing it anew is slow."""
    return np.random.default_rng(0).normal(0, PIXEL_NOISE, count).round().astype(np.int16)
