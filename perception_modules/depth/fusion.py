"""Learns how each cue errs at each range, and weighs the cues accordingly."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mml_core.arrays import checked_array
from mml_core.errors import MmlError, blaming, unknown
from mml_core.files import load_versioned, save_versioned

Readings = Mapping[str, float | None]  # by cue, in metres; None where it gave nothing

KIND, VERSION = "fusion", 1
KNOTS = 7
FEWEST_LOOKS = 10
OUTLIER = 4.0  # standard deviations
BLUNDER = 50.0  # times the median miss: no noise, but a look at something else
SHRINKAGE = 0.05  # of the correlations, which few looks determine badly
LEAST_SIGMA = 1e-4  # at one metre


class Range(NamedTuple):
    metres: float
    sigma: float


class Fusion:
    """Weighs depth cues by how each errs at each range. Call it with a look to get a `Range`.

    At the true distance d, cue i reads z_i = d + b_i(d) + e_i. The bias b_i is a quadratic. The
    errors e have the covariance C(d) = d⁴ S(d), where S is learned at seven ranges and
    interpolated.
    The covariance matters: vergence and stereo share the encoders' noise. Fusing is generalised
    least squares, repeated three times because b and C depend on the answer:

        d = 1ᵀ C⁻¹ (z − b) / 1ᵀ C⁻¹ 1,    sigma = (1ᵀ C⁻¹ 1)^(−1/2)

    The cues are those of Karaoguz 2012, section 4.1. This way of fusing them is our own.

    Args:
        looks: For each look, the metres that each cue read, by its name; None where it had none.
        distances: The true metres of each look, found otherwise: by a rail, or by touch.
        removes_bias: Whether b is learned. Otherwise it is 0.

    Raises:
        MmlError: A distance is missing or not above 0, there are under three different ones, or
            a cue has under 10 readings.
    """

    def __init__(
        self, looks: Sequence[Readings], distances: Sequence[float], removes_bias: bool = True
    ) -> None:
        self.cues = list(dict.fromkeys(cue for look in looks for cue in look))
        truth = np.array(distances, dtype=np.float64)
        if truth.shape != (len(looks),) or not (np.isfinite(truth) & (truth > 0)).all():
            raise MmlError("Each look needs its true distance, in metres and above zero")
        if len(set(distances)) < 3:
            raise MmlError("The fusion needs looks at three or more different distances")
        errors = np.array([self._vector(look) for look in looks]) - truth[:, None]
        self._knots = np.linspace(truth.min(), truth.max(), KNOTS)
        self._biases = np.zeros((len(self.cues), 3))
        misses = np.full_like(errors, np.nan)
        for number, cue in enumerate(self.cues):
            self._biases[number], misses[:, number] = _fit(
                cue, truth, errors[:, number], removes_bias
            )
        self._covariances = np.array([self._covariance_near(k, truth, misses) for k in self._knots])

    def __call__(self, look: Readings) -> Range | None:
        """The distance from whichever cues gave one, or None if none did.

        If no two agree, any one of them may be right, so all are within two sigmas of the answer.
        """
        readings = self._vector(look)
        used = np.flatnonzero(np.isfinite(readings))
        if not len(used):
            return None
        distance = float(np.median(readings[used]))
        for _ in range(3):  # bias and weights depend on the answer
            powers = np.clip(distance, *self._knots[[0, -1]]) ** np.arange(3)
            corrected = readings - self._biases @ powers
            covariance = self.covariance(distance)
            agreeing = used[_has_ally(corrected[used], covariance[np.ix_(used, used)])]
            kept = agreeing if len(agreeing) else used
            weights = np.linalg.solve(covariance[np.ix_(kept, kept)], np.ones(len(kept)))
            distance = float(weights @ corrected[kept] / weights.sum())
        discord = 0.0 if len(agreeing) else np.abs(corrected[used] - distance).max() / 2
        return Range(distance, float(max(weights.sum() ** -0.5, discord))) if distance > 0 else None

    def covariance(self, distance: float) -> NDArray[np.float64]:
        shares = [np.interp(distance, self._knots, row) for row in np.eye(KNOTS)]
        return np.tensordot(shares, self._covariances, 1) * max(distance, self._knots[0]) ** 4

    def trust(self, distance: float) -> dict[str, float]:
        """Returns each cue's weight at this `distance` in metres. The weights sum to one."""
        weights = np.linalg.solve(self.covariance(distance), np.ones(len(self.cues)))
        return dict(zip(self.cues, (weights / weights.sum()).tolist(), strict=True))

    def save(self, path: str | Path) -> None:
        """Writes what was learned to `path`, as JSON. Raises an `MmlError` if it cannot."""
        learned = {"knots": self._knots, "biases": self._biases, "covariances": self._covariances}
        save_versioned(Path(path), KIND, VERSION, {"cues": self.cues, **learned})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Returns the fusion saved at `path`. Raises an `MmlError` if that file is damaged."""
        fusion = cls.__new__(cls)
        stored = load_versioned(Path(path), KIND, VERSION)
        with blaming(path):
            cues = fusion.cues = stored["cues"]
            if not (cues and cues == list(dict.fromkeys(map(str, cues)))):
                raise ValueError("its cues are no list of different names")
            fusion._knots = checked_array(stored["knots"], KNOTS)
            fusion._biases = checked_array(stored["biases"], len(cues), 3)
            fusion._covariances = checked_array(stored["covariances"], KNOTS, len(cues), len(cues))
            if not (np.diff(fusion._knots, prepend=0) > 0).all():
                raise ValueError("its knots do not rise from above zero")
            np.linalg.cholesky(fusion._covariances)
        return fusion

    def _vector(self, look: Readings) -> NDArray[np.float64]:
        for cue in look.keys() - self.cues:
            raise unknown("cue", cue, self.cues)
        readings = np.array([look.get(cue) for cue in self.cues], dtype=np.float64)
        return np.where(readings > 0, readings, np.nan)  # range sensors say "nothing" with zero

    def _covariance_near(self, knot: float, truth: NDArray, misses: NDArray) -> NDArray[np.float64]:
        nearness = np.exp(-(((truth - knot) / (self._knots[1] - self._knots[0])) ** 2)) + 1e-6
        present = np.isfinite(misses)
        # With gaps as zeros and this scaling, the matrix stays positive definite.
        scaled = np.where(present, misses, 0) / np.sqrt(nearness @ present)
        covariance = (scaled.T * nearness) @ scaled
        variances = np.diag(SHRINKAGE * covariance.diagonal() + LEAST_SIGMA**2)
        return (1 - SHRINKAGE) * covariance + variances


def _has_ally(readings: NDArray, covariance: NDArray) -> NDArray[np.bool_]:
    """For each cue, whether another agrees with it."""
    variances = covariance.diagonal()
    allowed = OUTLIER**2 * (variances[:, None] + variances - 2 * covariance)
    return ((readings[:, None] - readings) ** 2 < allowed).any(axis=1)


def _fit(cue: str, truth: NDArray, errors: NDArray, removes_bias: bool) -> tuple[NDArray, NDArray]:
    """The bias's coefficients, and what is left of each error over its distance squared."""
    present = np.isfinite(errors)
    if present.sum() < FEWEST_LOOKS:
        raise MmlError(
            f"'{cue}' gave a distance in {present.sum()} looks, and {FEWEST_LOOKS} are needed"
        )
    powers, scaled = truth[:, None] ** np.arange(-2, 1), errors / truth**2
    coefficients, kept = np.zeros(3), present
    for _ in range(3 if removes_bias else 0):
        coefficients = np.linalg.lstsq(powers[kept], scaled[kept], rcond=None)[0]
        sizes = np.abs(scaled - powers @ coefficients)
        kept = present & (sizes <= OUTLIER * 1.48 * np.nanmedian(sizes))
    misses = scaled - powers @ coefficients
    usual = max(float(np.nanmedian(np.abs(misses))), LEAST_SIGMA)
    return coefficients, np.where(np.abs(misses) <= BLUNDER * usual, misses, np.nan)
