"""The rate at which episodes end in one way, well or badly, and its posterior.

    rate = pace(stage of the episode) × (background + Σ weight[module, curve] × curve(clock))

This is Aalen's additive hazard model. A module matters with some chance, and then by one curve,
with a log-normal weight. The endings and the exposure, which is each curve summed over all steps,
are the whole evidence. Both add up over robots.
"""

import math
from typing import Any

import numpy as np

from mml_core.arrays import checked_array
from mml_manager.learners.base import Floats
from mml_manager.learners.staleness import hyperparameters as hyper
from mml_manager.learners.staleness.curves import ABSENT, CLOCKS, READINGS, Curves

# A stage begins at each deadline, so that a time limit is not blamed on modules that never ran.
STAGES = np.array([1, *hyper.DEADLINES, 100, 150, 250])
SHARES = np.array([0.03, 0.07, 0.15, 0.3, 0.5, 0.72, 0.92])  # the grid of the posterior
WIDTHS = np.gradient(np.log(SHARES))[:, None, None] / math.sqrt(2 * math.pi)
MOST_ENDINGS = 3 * hyper.ENDINGS_REMEMBERED
CELLS_IN_A_SWEEP = 100_000  # endings × modules × curves; this bounds the time of one
BY_ENDING = ("clocks", "stages", "outcomes", "counts")
CHANCE, WEIGHT, SHARE, SQUARED_SHARE = range(4)


class Endings:
    """Methods replace arrays and never write into them, so a shallow copy is a snapshot."""

    def __init__(self, curves: Curves, modules: int) -> None:
        self.curves = curves
        shape = modules, len(curves.all)
        self.clocks = np.zeros((0, modules, len(CLOCKS)), dtype=np.intp)
        self.stages = np.zeros(0, dtype=np.intp)
        self.outcomes, self.counts = np.zeros(0), np.zeros(0)  # a count falls from 1 with age
        self.steps, self.pace = np.zeros(len(STAGES)), np.ones(len(STAGES))
        self.exposure = np.zeros((len(STAGES), *shape))
        self.posterior = np.zeros((4, *shape))  # means, from CHANCE to SQUARED_SHARE
        self.inherited = np.zeros((2, *shape))  # chances and costs from another task or time
        self.turn = np.zeros((), dtype=np.intp)  # the module with which the next sweep starts

    def expose(self, stages: Any, clocks: Any, lengths: Floats) -> None:
        """Steps of these lengths passed, at these stages of an episode and with these clocks.

        A negative length corrects a step that was counted as too long.
        """
        in_stage = lengths * (stages == np.arange(len(STAGES))[:, None])
        self.steps = (self.steps + in_stage.sum(axis=1)).clip(0)
        self.exposure = (self.exposure + np.tensordot(in_stage, self.curves.at(clocks), 1)).clip(0)

    def count(self, stage: int, clocks: Any, outcome: float) -> None:
        """Evidence fades by endings and not by time, so that of a rare failure lasts."""
        kept = 1 - 1 / hyper.ENDINGS_REMEMBERED
        self.counts, self.steps = kept * self.counts, kept * self.steps
        self.exposure = kept * self.exposure
        for name, new in zip(BY_ENDING, (clocks, stage, outcome, 1.0), strict=True):
            setattr(self, name, np.concatenate([getattr(self, name)[1 - MOST_ENDINGS :], [new]]))

    def add(self, other: "Endings") -> None:
        """Past the bound on endings, an even sample of them and of the exposure is kept."""
        total = self.counts.sum() + other.counts.sum()
        rows = len(self.counts) + len(other.counts)
        sample = np.linspace(0, rows - 1, min(rows, MOST_ENDINGS)).round().astype(np.intp)
        for name in BY_ENDING:
            setattr(self, name, np.concatenate([getattr(self, name), getattr(other, name)])[sample])
        kept = self.counts.sum() / total if total else 1.0
        self.steps = kept * (self.steps + other.steps)
        self.exposure = kept * (self.exposure + other.exposure)
        self.inherited = self.inherited if self.inherited.any() else other.inherited

    def revise(self, sizes: Floats, round_steps: float, sweeps: int) -> None:
        """An ending counts by its size, as in a compound Poisson process."""
        if not (spread := self.counts @ sizes**2) > 0:
            self.posterior = np.zeros_like(self.posterior)
            return
        counts = self.counts * sizes * (self.counts @ sizes) / spread
        features, curves = self.curves.at(self.clocks).astype(np.float32), self.curves
        matters = hyper.MATTERING / (hyper.MATTERING + features.shape[1])
        inherited = self.inherited[CHANCE] / 2
        prior = inherited + (1 - inherited.sum(axis=1, keepdims=True)) * matters * curves.chances
        rate = counts.sum() / self.steps.sum()
        in_a_round = curves.values[:, : max(2, round(round_steps))].mean(axis=1).clip(1e-3)
        # Missing a deadline may end an episode at once, or only add to its risk.
        typical = np.where(
            curves.is_deadline, rate**0.5, hyper.TYPICAL_SHARE[0] * rate / in_a_round
        )
        for _ in range(sweeps):
            self._sweep(features, counts, prior, typical)

    def _sweep(self, features: Any, counts: Floats, prior: Floats, typical: Floats) -> None:
        """Moves each module's posterior halfway to what it is, given the others' mean weights.

        If a cause takes a share g of the endings and the others keep their proportions, the
        likelihood is Π (1 − g + g × its density / their density), over the endings.
        """
        total, weights = counts.sum(), self.posterior[WEIGHT]
        exposure = np.tensordot(self.pace, self.exposure, 1) + 1e-9
        caused = (weights * exposure).sum(axis=1)
        unexplained = max(total - caused.sum(), total / (total + 2))
        background = unexplained / (self.pace @ self.steps)
        rates = np.einsum("emc,mc->em", features, weights)
        size = min(len(caused), CELLS_IN_A_SWEEP // features[:, 0].size)
        block = (self.turn + np.arange(size)) % len(caused)
        self.turn = np.array(block[-1] + 1)
        others = (rates.sum(axis=1, keepdims=True) - rates[:, block]).clip(0) + background
        others /= caused.sum() - caused[block] + unexplained
        ratios = features[:, block] / (others[..., None] * exposure[block])
        shares = SHARES[:, None, None]
        mixed = ratios.astype(np.float32).reshape(len(counts), -1) * shares.astype(np.float32)
        mixed += 1 - shares.astype(np.float32)
        likelihood = (counts.astype(np.float32) @ np.log(mixed)).reshape(len(SHARES), size, -1)
        grid = shares * total / exposure[block]
        spread = hyper.TYPICAL_SHARE[1] * (1 + self.curves.is_deadline / 2)
        evidence = (likelihood - (np.log(grid / typical) / spread) ** 2 / 2).clip(max=600)
        odds = np.exp(evidence) * WIDTHS / spread * prior[block]
        chances = odds / (1 - prior[block].sum(axis=1) + odds.sum(axis=(0, 2)))[:, None]
        means = [(chances * of).sum(axis=0) for of in (1, grid, shares, shares**2)]
        self.posterior = self.posterior.copy()
        self.posterior[:, block] = (self.posterior[:, block] + means) / 2

        # The pace has a gamma prior, whose variance is estimated from the endings' stages.
        expected = np.tensordot(self.exposure, self.posterior[WEIGHT], 2) + background * self.steps
        seen = np.bincount(self.stages, counts, len(STAGES))
        even = total * self.steps / self.steps.sum()
        variance = max(((seen - even) ** 2 - seen).sum() / (even @ even), 0.0)
        self.pace = (variance * seen + 1) / (variance * expected * total / expected.sum() + 1)

    def add_module(self) -> None:
        self.clocks = np.pad(self.clocks, ((0, 0), (0, 1), (0, 0)), constant_values=ABSENT)
        for name in ("exposure", "posterior", "inherited"):
            setattr(self, name, np.pad(getattr(self, name), ((0, 0), (0, 1), (0, 0))))

    def state(self) -> dict[str, Any]:
        return {name: array.tolist() for name, array in vars(self).items() if name != "curves"}

    def restore(self, state: dict[str, Any]) -> None:
        rows = min(len(state["counts"]), MOST_ENDINGS)
        limits = {"clocks": READINGS - 1, "stages": len(STAGES) - 1, "counts": 1}
        for name in self.state():
            empty = getattr(self, name)
            if rows if name in BY_ENDING else empty.size:
                shape = (rows, *empty.shape[1:]) if name in BY_ENDING else empty.shape
                array = checked_array(state[name], *shape)
                size = abs(array) if name == "outcomes" else array
                if not ((size >= 0) & (size <= limits.get(name, 1e60))).all():
                    raise ValueError(f"the {name} of its endings make no sense")
                setattr(self, name, array.astype(empty.dtype))
        is_unexposed = rows and not self.pace @ self.steps > 0
        if is_unexposed or (self.inherited[CHANCE].sum(axis=1) > 1.5).any():
            raise ValueError("its endings make no sense")
