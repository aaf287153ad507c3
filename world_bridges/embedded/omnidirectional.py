"""The world of Ishiguro, Kamiharako and Ishida: a robot with a panoramic camera and 12 actions.

Lengths are in the pixels of the paper's 640x480 map. A pose is (x, y, heading), and every
function takes many poses at once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mml_core.records import Pixels
from mml_core.sampling import stream

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Actions = NDArray[np.intp]

SIZE = np.array([640.0, 480.0])
ROWS, COLUMNS = 18, 43
ACTIONS = 12
STRIDE, STRIDE_ERROR, TURN_ERROR = 15.0, 1.5, np.radians(3)
ROBOT_RADIUS, EYE_HEIGHT = 8.0, 20.0
BOXES, WALL_HEIGHT = 12, 35.0
GOAL_RADIUS, TOWER_RADIUS, TOWER_HEIGHT = 45.0, 30.0, 200.0
SKY, FLOOR, WALL, TOWER = 190.0, 130.0, 60.0, 250.0
TEXTURE_CELLS, TEXTURE_CELL = 64, 24.0
PIXEL_NOISE = 4.0

AZIMUTHS = np.arange(COLUMNS) * 2 * np.pi / COLUMNS
SLOPES = np.tan(np.radians(np.linspace(28, -57, ROWS))).astype(np.float32)[:, None]
FLOOR_DISTANCES = EYE_HEIGHT / np.abs(SLOPES)
POSES_AT_ONCE = 500
ATTEMPTS, STEPS_OF_AN_ATTEMPT = 100, 100


class Walks(NamedTuple):
    """One row for each step."""

    views: Pixels
    actions: Actions
    collided: Flags
    arrived: Flags
    next_views: Pixels


class OmnidirectionalWorld:
    """Boxes inside four walls, and a bright tower that marks the goal and shows above them.

    Args:
        layout: The seed of the map, which measures 640 by 480 units.
        textured: Whether the floor, walls and sky are patterned, so that their greys overlap.
        lighting: The factor on the brightness of every view.
    """

    def __init__(self, layout: int, textured: bool = False, lighting: float = 1.0) -> None:
        rng = stream(layout, "omnidirectional map")
        self.goal = rng.uniform(0.25, 0.75, 2) * SIZE
        boxes: list[Floats] = []
        while len(boxes) < BOXES:
            centre, half = rng.uniform(0.1, 0.9, 2) * SIZE, rng.uniform(15, 45, 2)
            if np.hypot(*np.maximum(abs(self.goal - centre) - half, 0)) > GOAL_RADIUS + STRIDE:
                boxes.append(np.array([centre - half, centre + half]))
        self._lows, self._highs = np.stack(boxes, axis=1)
        pattern = rng.uniform(-1, 1, (TEXTURE_CELLS, TEXTURE_CELLS)).astype(np.float32)
        self._texture = pattern * (45 if textured else 0)
        self._lighting = lighting

    def starts(self, count: int, rng: np.random.Generator) -> Floats:
        """Random poses, clear of the walls and the goal."""
        poses = rng.random((4 * count + 50, 3)) * (*SIZE, 2 * np.pi)
        return poses[~self._is_blocked(poses) & ~self._has_arrived(poses)][:count]

    def move(
        self, poses: Floats, actions: Actions, rng: np.random.Generator
    ) -> tuple[Floats, Flags, Flags]:
        """The new poses, who collided (and so only turned), and who is at the goal."""
        headings = poses[:, 2] + rng.normal(actions * 2 * np.pi / ACTIONS, TURN_ERROR)
        strides = rng.normal(STRIDE, STRIDE_ERROR, len(poses))
        x, y = poses[:, 0] + strides * np.cos(headings), poses[:, 1] + strides * np.sin(headings)
        moved = np.column_stack([x, y, headings])
        collided = self._is_blocked(moved)
        moved[collided, :2] = poses[collided, :2]
        return moved, collided, self._has_arrived(moved)

    def views(self, poses: Floats, rng: np.random.Generator) -> Pixels:
        """Grey panoramas, flattened row by row. Column 0 looks ahead."""
        chunks = np.split(poses, range(POSES_AT_ONCE, len(poses), POSES_AT_ONCE))
        return np.concatenate([self._render(chunk, rng) for chunk in chunks])

    def walk(self, steps: int, rng: np.random.Generator, length: int = 25) -> Walks:
        """Random walks, one after another. At the goal a walk starts anew.

        Args:
            steps: How many steps to take in all.
            rng: Draws the starts, the actions and the noise.
            length: The steps of one walk.

        Returns:
            For each step the view, the action, whether it collided or arrived, and the next view.
        """
        poses = self.starts(-(-steps // length), rng)
        record = []
        for _ in range(length):
            actions = rng.integers(ACTIONS, size=len(poses))
            moved, collided, arrived = self.move(poses, actions, rng)
            record.append((poses, actions, collided, arrived, moved))
            poses = np.where(arrived[:, None], self.starts(len(poses), rng), moved)
        poses, actions, collided, arrived, moved = (
            np.concatenate(np.stack(column, axis=1))[:steps] for column in zip(*record, strict=True)
        )
        views = self.views(poses, rng)
        next_views = np.roll(views, -1, axis=0)
        last = (moved != np.roll(poses, -1, axis=0)).any(axis=1)
        next_views[last] = self.views(moved[last], rng)
        return Walks(views, actions, collided, arrived, next_views)

    def success(self, policy: Callable[[Pixels], Actions], rng: np.random.Generator) -> float:
        """The percentage of random starts from which the policy reaches the goal in time."""
        poses = self.starts(ATTEMPTS, rng)
        for _ in range(STEPS_OF_AN_ATTEMPT):
            if len(poses):
                poses, _, arrived = self.move(poses, policy(self.views(poses, rng)), rng)
                poses = poses[~arrived]
        return 100 * (1 - len(poses) / ATTEMPTS)

    def _is_blocked(self, poses: Floats) -> Flags:
        places = poses[:, None, :2]
        gaps = np.maximum(np.maximum(self._lows - places, places - self._highs), 0)
        outside = (poses[:, :2] < ROBOT_RADIUS) | (poses[:, :2] > SIZE - ROBOT_RADIUS)
        return ((gaps**2).sum(axis=2) < ROBOT_RADIUS**2).any(axis=1) | outside.any(axis=1)

    def _has_arrived(self, poses: Floats) -> Flags:
        return np.hypot(*(poses[:, :2] - self.goal).T) < GOAL_RADIUS

    def _render(self, poses: Floats, rng: np.random.Generator) -> Pixels:
        """Arrays are indexed by pose, row and column."""
        angles = (poses[:, 2, None, None] + AZIMUTHS).astype(np.float32)
        x, y = poses[:, :2].T.astype(np.float32)[:, :, None, None]
        dx, dy = np.cos(angles), np.sin(angles)
        wall = self._wall_distances(x, y, dx, dy)
        goal_x, goal_y = self.goal.astype(np.float32)
        along = (goal_x - x) * dx + (goal_y - y) * dy
        aside = (goal_x - x) * dy - (goal_y - y) * dx
        on_wall = EYE_HEIGHT + SLOPES * wall
        on_tower = EYE_HEIGHT + SLOPES * along
        sees_wall = (on_wall >= 0) & (on_wall <= WALL_HEIGHT)
        sees_tower = (
            (along > 0) & (abs(aside) < TOWER_RADIUS) & (on_tower >= 0) & (on_tower <= TOWER_HEIGHT)
        ) & ((along < wall) | (on_wall > WALL_HEIGHT))
        grey = np.where(sees_wall, np.float32(WALL), np.where(SLOPES > 0, SKY, FLOOR).astype("f4"))
        if self._texture.any():
            distances = np.where(sees_wall, wall + TEXTURE_CELL, FLOOR_DISTANCES)
            cell_x = np.floor((x + distances * dx) / TEXTURE_CELL).astype(np.int32)
            cell_y = np.floor((y + distances * dy) / TEXTURE_CELL).astype(np.int32)
            grey += self._texture[cell_x % TEXTURE_CELLS, cell_y % TEXTURE_CELLS]
        grey[sees_tower] = TOWER
        grey = self._lighting * grey + PIXEL_NOISE * rng.standard_normal(grey.shape, np.float32)
        return grey.clip(0, 255).astype(np.uint8).reshape(len(poses), ROWS * COLUMNS)

    def _wall_distances(self, x: NDArray, y: NDArray, dx: NDArray, dy: NDArray) -> NDArray:
        """Along each ray, by the slab method."""
        with np.errstate(divide="ignore", invalid="ignore"):
            width, height = SIZE.tolist()
            nearest = np.fmin(
                np.fmax(-x / dx, (width - x) / dx), np.fmax(-y / dy, (height - y) / dy)
            )
            for (x0, y0), (x1, y1) in zip(self._lows.tolist(), self._highs.tolist(), strict=True):
                across, along = ((x0 - x) / dx, (x1 - x) / dx), ((y0 - y) / dy, (y1 - y) / dy)
                enters = np.fmax(np.fmin(*across), np.fmin(*along))
                leaves = np.fmin(np.fmax(*across), np.fmax(*along))
                nearest = np.where(
                    (enters > 0) & (enters < np.fmin(leaves, nearest)), enters, nearest
                )
        return nearest
