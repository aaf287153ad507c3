"""How boxes move from one grey frame to the next, by sparse optical flow."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float64]


def grid(side: int, margin: float) -> Floats:
    """Points that cover a box of size 1 around the origin, but for a margin."""
    steps = np.linspace(margin - 0.5, 0.5 - margin, side)
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)


POINTS = grid(4, margin=0.2)  # the rim of a box is mostly background
LUCAS_KANADE = {
    "winSize": (8, 8),
    "maxLevel": 3,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 4, 0.1),
    "flags": cv2.OPTFLOW_USE_INITIAL_FLOW | cv2.OPTFLOW_LK_GET_MIN_EIGENVALS,
}
REACH = 56  # pixels around a point that its flow may depend on
STIFFNESS = 2.0  # in square pixels: a box of a few pixels cannot show that it grows
MOST_GROWTH = 0.15  # in one step


def box_motion(before: Pixels, after: Pixels, boxes: Floats, expected: Floats) -> Floats:
    """By how much each box's four edges move, in pixels, given a guess of that.

    Pyramidal Lucas-Kanade flow (Bouguet, 2000) gives a shift f at each point x of a grid in the
    box. The box takes the shift t and growth g that minimise Σ w |f − t − g x|². The weights
    w = (1 + |f − median f|²)⁻² leave out the points that lie on something else.
    """
    sizes = boxes[:, 2:] - boxes[:, :2]
    offsets = POINTS * sizes[:, None]
    starts = (offsets + (boxes[:, :2] + sizes / 2)[:, None]).astype(np.float32)
    guesses = starts + ((expected[:, :2] + expected[:, 2:]) / 2).astype(np.float32)[:, None]
    flow = _flow(before, after, starts.reshape(-1, 2), guesses.reshape(-1, 2)).reshape(starts.shape)
    spread = flow - np.sort(flow, axis=1)[:, None, len(POINTS) // 2]
    weights = (1 + (spread * spread).sum(axis=2, dtype=float)[:, None]) ** -2
    weights /= weights.sum(axis=2, keepdims=True)
    middle = weights @ offsets
    offsets -= middle
    moments = (weights @ (offsets * flow)).sum(axis=2), (weights @ (offsets * offsets)).sum(axis=2)
    growth = np.minimum(
        np.maximum(moments[0] / (moments[1] + STIFFNESS), -MOST_GROWTH), MOST_GROWTH
    )
    shift, swell = (weights @ flow)[:, 0] - growth * middle[:, 0], growth * sizes / 2
    return np.concatenate([shift - swell, shift + swell], axis=1)


def _flow(before: Pixels, after: Pixels, starts: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    """Most of the cost is in the pyramids, so they are built around the points alone."""
    left, top, width, height = cv2.boundingRect(starts)
    x, y = (
        max(0, min(at, side) - REACH)
        for at, side in zip((left, top), after.shape[::-1], strict=True)
    )
    part = slice(y, max(0, top + height) + REACH), slice(x, max(0, left + width) + REACH)
    corner = np.array([x, y], np.float32)
    starts = starts - corner
    ends = cv2.calcOpticalFlowPyrLK(
        before[part], after[part], starts, guesses - corner, **LUCAS_KANADE
    )[0]
    return ends - starts
