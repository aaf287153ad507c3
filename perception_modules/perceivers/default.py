"""The default learner: perceivers of a few pixels each, chosen for all actions at once."""

import heapq
from functools import partial

import numpy as np

from mml_core.sampling import stream
from perception_modules.perceivers.base import StateSpace
from perception_modules.perceivers.checks import require_range
from perception_modules.perceivers.planning import Experience
from perception_modules.perceivers.sparse_split import best_split
from perception_modules.perceivers.teacher import Teacher
from perception_modules.perceivers.tree import Floats, Indices, Perceiver, Readings, Tree

# A split is sought on a sample of its leaf: so many values, but at least so many rows.
VALUES_SEARCHED, ROWS_SEARCHED = 18_000, 1500
SCOUT_STATES = 32
SHARPNESS = 2.0
LEAST_KEPT = 0.85  # of the explained variance, for a tree that holds under other lighting


class Perceivers(StateSpace):
    """Grows the split that most reduces the squared error of all actions' values, again and again.

    A perceiver answers yes if w·x + b ≥ 0, for a few pixels x of a reading. This is a regression
    tree with one target for each action a. It takes the split of a leaf with the largest

        gain = Σ_a (SSE_a(leaf) − SSE_a(yes) − SSE_a(no))

    where SSE is the sum of squared errors round the mean. The problem is that of Ishiguro,
    Kamiharako and Ishida (see `PaperPerceivers`); this way of solving it is our own.

    A sample shows the reward of one action only. So a network first learns to estimate every
    action's value from all pixels; the tree is grown on those estimates, and the network dropped.

    Args:
        max_states: The most leaves, from 1 to 4,096.
        most_pixels: The most pixels that one perceiver reads.
        lighting_range: Readings of type uint8 may be pictures, so a second tree is grown on them
            made up to this many times darker or brighter. It is kept unless it does clearly
            worse, which shows that brightness itself matters. With 1 there is no second tree.
        discount: The factor γ on a reward for each step of delay, from 0 to 0.999.
        random_state: The seed of the network and of the lighting.

    Raises:
        DataError: From `fit`, if an argument is out of its range or the samples are unusable.
    """

    def __init__(
        self,
        max_states: int = 128,
        most_pixels: int = 3,
        lighting_range: float = 1.6,
        discount: float = 0.9,
        random_state: int = 0,
    ) -> None:
        self.max_states = max_states
        self.most_pixels = most_pixels
        self.lighting_range = lighting_range
        self.discount = discount
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_range("most_pixels", self.most_pixels, 1, 100, whole=True)
        require_range("lighting_range", self.lighting_range, 1, 100)
        require_range("random_state", self.random_state, 0, 2**63, whole=True)

    def _learn(self, experience: Experience, incremental: bool) -> tuple[Indices, Floats]:
        """Growth is quick, so `partial_fit` too starts from the root and undoes early mistakes."""
        rng = stream(self.random_state, "perceivers")
        readings, values = experience.readings, self._values_of_all_actions(experience, rng)
        targets = values
        if experience.next_readings is not None and values.shape[1] > 1:
            targets = _preferences(values)
        grow = partial(_grown, targets, np.ones_like(targets), self.max_states, self.most_pixels)
        self.tree_, leaves = grow(readings)
        if self.lighting_range > 1 and readings.dtype == np.uint8:
            gains = self.lighting_range ** rng.uniform(-1, 1, (len(readings), 1))
            tree, relit_leaves = grow((readings * gains.astype("f4")).clip(max=255).astype("u1"))
            if _explained(targets, relit_leaves) >= LEAST_KEPT * _explained(targets, leaves):
                self.tree_, leaves = tree, relit_leaves
        return np.arange(self.tree_.leaf_count), _leaf_means(values, leaves)

    def _values_of_all_actions(self, experience: Experience, rng: np.random.Generator) -> Floats:
        readings, actions, rewards, next_readings, _ = experience
        if next_readings is None and not actions.any():
            return rewards[:, None]
        taken = np.eye(actions.max() + 1)[actions]
        # Principal components miss a lone sensor that matters. A tree on the raw rewards finds it.
        scout, _ = _grown(taken * rewards[:, None], taken, SCOUT_STATES, 1, readings)
        telling = np.unique([perceiver.pixels[0] for perceiver in scout.perceivers])
        return Teacher(experience, telling, self.discount, rng).values(readings)


def _preferences(values: Floats) -> Floats:
    """A softmax at each sample's own scale: far from a goal values are tiny, but still matter."""
    spreads = values.std(axis=1, keepdims=True)
    spreads[spreads == 0] = 1
    weights = np.exp((values - values.max(axis=1, keepdims=True)) / spreads * SHARPNESS)
    return weights / weights.sum(axis=1, keepdims=True)


def _leaf_means(values: Floats, leaves: Indices) -> Floats:
    sums = np.column_stack([np.bincount(leaves, column) for column in values.T])
    return sums / np.bincount(leaves)[:, None]


def _explained(targets: Floats, leaves: Indices) -> float:
    return float(_leaf_means(targets, leaves)[leaves].var(axis=0).sum())


def _grown(
    targets: Floats, known: Floats, most_leaves: int, most_pixels: int, readings: Readings
) -> tuple[Tree, Indices]:
    """A tree, and each sample's leaf."""
    tree, leaves = Tree(), np.zeros(len(readings), dtype=np.intp)
    targets = (targets - targets.mean()) / (targets.std() or 1.0)
    most_rows = max(ROWS_SEARCHED, VALUES_SEARCHED // targets.shape[1])
    queue: list[tuple[float, int, Perceiver, Indices]] = []

    def examine(leaf: int, rows: Indices) -> None:
        leaves[rows] = leaf
        searched = rows[np.linspace(0, len(rows) - 1, min(len(rows), most_rows), dtype=int)]
        if found := best_split(readings[searched], targets[searched], known[searched], most_pixels):
            gain = found.gain * len(rows) / len(searched)
            heapq.heappush(queue, (-gain, leaf, found.perceiver, rows))

    examine(0, np.arange(len(readings)))
    while queue and tree.leaf_count < most_leaves:
        _, leaf, perceiver, rows = heapq.heappop(queue)
        yes = perceiver.answers(readings, rows)
        if yes.any() and not yes.all():
            tree.split(leaf, perceiver)
            examine(leaf, rows[~yes])
            examine(tree.leaf_count - 1, rows[yes])
    return tree, leaves
