"""The cues of thesis 4.1.1. Each gives the metres from the left eye to an object, or None."""

import math
from collections.abc import Callable, Iterable

import cv2
import numpy as np

from mml_core.errors import pick
from mml_core.geometry import Camera, Vector
from mml_core.records import Frame, Pixels
from perception_modules.depth.matching import BLOCK, ParallelPair, match
from perception_modules.depth.view import Sighting

CUES = ("vergence", "familiar-size", "active-stereo")
FIXATION_TOLERANCE = math.radians(0.5)
ACTIVE_SEARCH, STATIC_SEARCH = 32, 96  # disparities
LEAST_MATCHED_SHARE = 0.1
FARTHEST = 20.0


def _crossing(left: Camera, left_ray: Vector, right: Camera, right_ray: Vector) -> float | None:
    """How far along the left unit ray it comes nearest to the right one."""
    baseline = np.subtract(right.position, left.position)
    cosine = np.dot(left_ray, right_ray)
    along = float(baseline @ left_ray - cosine * (baseline @ right_ray))
    sine_squared = float(1 - cosine**2)
    return along / sine_squared if 0 < along < FARTHEST * sine_squared else None


def fixation_target(left: Sighting, right: Sighting) -> Vector | None:
    """Where to look next, so that both eyes centre the object.

    Args:
        left: The object as the left eye sees it.
        right: The object as the right eye sees it.

    Returns:
        A point in metres, or None if the two rays do not cross within 20 m.
    """
    distance = _crossing(left.camera, left.direction, right.camera, right.direction)
    return None if distance is None else left.at(distance)


def vergence(left: Sighting, right: Sighting) -> float | None:
    """The distance at which the optical axes cross (Eq 4.1, for any gaze).

    With unit axes l and r, and the baseline b from the left eye to the right one:

        distance = (b·l − (l·r)(b·r)) / (1 − (l·r)²)

    Args:
        left: The object as the left eye sees it.
        right: The object as the right eye sees it.

    Returns:
        Metres from the left eye, or None unless both eyes fixate the object.
    """
    if any(eye.camera.angle_to(eye.at(1.0)) > FIXATION_TOLERANCE for eye in (left, right)):
        return None
    return _crossing(left.camera, left.camera.ahead, right.camera, right.camera.ahead)


def familiar_size(seen: Sighting, width: float) -> float | None:
    """The distance of a round object from its solid angle Ω (Eq 4.3, for any gaze).

        distance = (width / 2) / sin(arccos(1 − Ω / 2π))

    Args:
        seen: The object as one eye sees it.
        width: Its diameter in metres.

    Returns:
        Metres from that eye, or None if the object is not seen whole.
    """
    if not seen.silhouette.is_whole:
        return None
    lens = seen.camera.lens
    off_axis = float(np.dot(seen.direction, seen.camera.ahead))
    solid_angle = seen.silhouette.area * off_axis**3 / (lens.fx * lens.fy)
    return width / 2 / math.sin(math.acos(1 - solid_angle / math.tau))


def active_stereo(left: Sighting, right_frame: Frame, right: Camera) -> float | None:
    """The distance f · baseline / disparity (Eq 4.2), sought near that of the fixation point.

    Args:
        left: The object as the left eye sees it.
        right_frame: The right eye's image.
        right: The right eye's lens and pose.

    Returns:
        Metres from the left eye, or None if too few of the object's pixels match.
    """
    pair = ParallelPair.facing(left.direction, left.camera, right)
    fixated = pair.column_of(left.camera.ahead) - pair.column_of(right.ahead)
    return _stereo(left, right_frame, right, pair, fixated - ACTIVE_SEARCH // 2, ACTIVE_SEARCH)


def read_cues(
    names: Iterable[str], left: Sighting, right: Sighting | None, width: float
) -> dict[str, float | None]:
    """Those of `CUES` that are named. Familiar size alone needs no right eye."""
    readers: dict[str, Callable[[], float | None]] = {
        "vergence": lambda: vergence(left, right) if right else None,
        "familiar-size": lambda: familiar_size(left, width),
        "active-stereo": lambda: active_stereo(left, right.frame, right.camera) if right else None,
    }
    return {name: pick("cue", name, readers)() for name in names}


def static_stereo(
    left: Sighting, right_frame: Frame, right: Camera, search: int = STATIC_SEARCH
) -> float | None:
    """The distance f · baseline / disparity (Eq 4.2), sought from zero as parallel cameras must.

    Args:
        left: The object as the left eye sees it.
        right_frame: The right eye's image.
        right: The right eye's lens and pose.
        search: How many disparities are tried, in pixels. It is a multiple of 16.

    Returns:
        Metres from the left eye, or None if too few of the object's pixels match.
    """
    pair = ParallelPair.facing(left.direction, left.camera, right)
    return _stereo(left, right_frame, right, pair, 0.0, search)


def _grey(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def _stereo(
    left: Sighting, right_frame: Frame, right: Camera, pair: ParallelPair, first: float, count: int
) -> float | None:
    """Eq 4.2, on the mean disparity of the object's pixels. Only a window round it is matched."""
    side = 2 * (math.ceil(math.sqrt(left.silhouette.area)) * 2 // 3 + BLOCK)
    size = side + count, side
    column = pair.column_of(left.direction) - count / 2  # the matcher skips `count` left columns
    disparities = match(
        pair.window(left.frame.derived(_grey), left.camera, column, size),
        pair.window(right_frame.derived(_grey), right, column - first, size),
        count,
    )
    on_object = disparities[pair.window(left.silhouette.mask, left.camera, column, size) > 127]
    matched = on_object[np.isfinite(on_object)]
    if len(matched) <= LEAST_MATCHED_SHARE * len(on_object):
        return None
    disparity = first + float(matched.mean())
    at_one_metre = pair.focal * pair.baseline / float(pair.axes[2] @ left.direction)
    return at_one_metre / disparity if disparity * FARTHEST > at_one_metre else None
