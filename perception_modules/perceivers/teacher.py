"""A small network that reads every pixel, and estimates what the untried actions would earn."""

import numpy as np

from perception_modules.perceivers.discriminant import Components, sample_of
from perception_modules.perceivers.planning import Experience
from perception_modules.perceivers.tree import Floats, Indices, Readings

COMPONENTS = 96
HIDDEN = 128
BATCH = 256
LEARNING_RATE = 3e-3
PASSES, PASSES_IF_DELAYED = 20, 30
FEWEST_UPDATES, MOST_UPDATES = 750, 2000
UPDATES_PER_BACKUP = 40
ROWS_AT_ONCE = 256


class Teacher:
    """One hidden layer, on the principal components and on some telling pixels.

    Delayed rewards are learned by double Q-learning, with a frozen copy of the weights.
    """

    def __init__(
        self, experience: Experience, telling: Indices, discount: float, rng: np.random.Generator
    ) -> None:
        readings, actions, rewards, next_readings, ended = experience
        self._choose_inputs(readings, telling)
        inputs = self._inputs(readings)
        next_inputs = None if next_readings is None else self._inputs(next_readings)
        # The network learns only how values differ from the usual reward, earned for ever.
        usual = float(np.median(rewards))
        self._base = usual if next_inputs is None else usual / (1 - discount)
        unusual = rewards - usual - discount * self._base * ended
        self._unit = float(np.abs(unusual).max()) or 1.0
        scaled = (unusual / self._unit).astype(np.float32)
        width, outputs = inputs.shape[1], int(actions.max()) + 2
        self._layers = [
            rng.standard_normal((width, HIDDEN), np.float32) / width**0.5,
            *(np.zeros(shape, np.float32) for shape in (HIDDEN, (HIDDEN, outputs), outputs)),
        ]
        passes = PASSES if next_inputs is None else PASSES_IF_DELAYED
        updates = int(np.clip(passes * len(inputs) / BATCH, FEWEST_UPDATES, MOST_UPDATES))
        if next_inputs is not None:
            updates = max(updates, MOST_UPDATES // 2)  # rewards travel one step a backup
        adam = _Adam(self._layers)
        for update in range(updates):
            rows = rng.integers(len(inputs), size=BATCH)
            wanted = scaled[rows]
            if next_inputs is not None:
                if update % UPDATES_PER_BACKUP == 0:
                    frozen = [layer.copy() for layer in self._layers]
                best = _forward(self._layers, next_inputs[rows])[1].argmax(axis=1)
                ahead = _forward(frozen, next_inputs[rows])[1][np.arange(BATCH), best]
                wanted = wanted + discount * ~ended[rows] * ahead
            rate = LEARNING_RATE * min(1, 2 * (1 - update / updates))
            adam.descend(self._gradients(inputs[rows], actions[rows], wanted), rate)

    def values(self, readings: Readings) -> Floats:
        outputs = _forward(self._layers, self._inputs(readings))[1]
        return self._base + self._unit * outputs.astype(np.float64)

    def _choose_inputs(self, readings: Readings, telling: Indices) -> None:
        """Each sensor is standardised. Components are then whitened half way."""
        sample = sample_of(readings).astype(np.float64)
        self._mean, spread = sample.mean(axis=0), sample.std(axis=0)
        self._scale = 1 / np.where(spread > 0, spread, np.inf)
        _, axes, variances = Components.of((sample - self._mean) * self._scale)
        spreads = np.sqrt(variances[:COMPONENTS]) + 1e-6
        picks = np.arange(len(spread))[:, None] == telling
        whitened = axes[:, :COMPONENTS] / np.sqrt(spreads * spreads.mean())
        self._projection = np.hstack([whitened, picks]).astype(np.float32)

    def _inputs(self, readings: Readings) -> Floats:
        chunks = np.split(readings, range(ROWS_AT_ONCE, len(readings), ROWS_AT_ONCE))
        standard = (((chunk - self._mean) * self._scale).astype(np.float32) for chunk in chunks)
        return np.concatenate([chunk @ self._projection for chunk in standard])

    def _gradients(self, inputs: Floats, actions: Indices, wanted: Floats) -> list[Floats]:
        hidden, values = _forward(self._layers, inputs)
        rows = np.arange(len(inputs))
        misses = np.zeros((len(inputs), values.shape[1] + 1), np.float32)
        misses[:, 0] = misses[rows, actions + 1] = values[rows, actions] - wanted
        blame = misses @ self._layers[2].T * (hidden > 0)
        return [inputs.T @ blame, blame.sum(axis=0), hidden.T @ misses, misses.sum(axis=0)]


def _forward(layers: list[Floats], inputs: Floats) -> tuple[Floats, Floats]:
    """The first output is shared by all actions, so that each sample teaches them all."""
    hidden = np.maximum(inputs @ layers[0] + layers[1], 0)
    outputs = hidden @ layers[2] + layers[3]
    return hidden, outputs[:, :1] + outputs[:, 1:]


class _Adam:
    def __init__(self, layers: list[Floats]) -> None:
        self._slots = [(layer, np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
        self._updates = 0

    def descend(self, gradients: list[Floats], rate: float) -> None:
        self._updates += 1
        for (layer, mean, square), gradient in zip(self._slots, gradients, strict=True):
            # The tiny terms keep a dead unit's averages from decaying into slow, denormal floats.
            mean += 0.1 * (gradient + 1e-20 - mean)
            square += 0.01 * (gradient**2 + 1e-16 - square)
            layer -= rate * mean / np.sqrt(square / (1 - 0.99**self._updates))
