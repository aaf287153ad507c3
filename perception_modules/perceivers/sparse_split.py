"""Finds the few pixels whose weighted sum best divides a state, for all actions at once."""

from typing import NamedTuple

import numpy as np

from perception_modules.perceivers.tree import Floats, Indices, Perceiver, Readings

SHORTLIST = 8
CUTS = 32
LEAST_ROWS = 8
PRIOR_ROWS = 3.0  # shrinks the gain of a side that has seen an action only a few times


class Candidate(NamedTuple):
    gain: float  # the fall in squared error
    perceiver: Perceiver


def best_split(
    readings: Readings, targets: Floats, known: Floats, most_pixels: int
) -> Candidate | None:
    """`targets` has a column for each action, and `known` is 1 where that holds a sample.

    The pixels that correlate most with the targets are tried alone. Then the difference that the
    best makes to the targets is regressed on 2, 3, ... pixels, chosen one at a time.
    """
    if len(readings) < 2 * LEAST_ROWS:
        return None
    counts = known.sum(axis=0).clip(1)
    misses = ((targets - (targets * known).sum(axis=0) / counts) * known).astype(np.float32)
    origin = readings[0].astype(np.float64)
    values = np.subtract(readings, readings[0], dtype=np.result_type(readings, np.float32))
    values = values.astype(np.float32, copy=False)
    centre = values.mean(axis=0)
    values -= centre
    lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
    lengths[lengths == 0] = np.inf
    links = values.T @ misses / lengths[:, None]
    shortlist = np.argsort(-(links**2 / counts).sum(axis=1), kind="stable")[:SHORTLIST]
    options: list[tuple[Indices, Floats]] = [(np.array([pixel]), np.ones(1)) for pixel in shortlist]
    gains, cuts = _best_cuts(values[:, shortlist].T, misses, known)
    if most_pixels > 1:
        wanted = misses @ (links[shortlist[gains.argmax()]] / counts).astype(np.float32)
        mixes = _matching_pursuit(values, lengths, wanted, most_pixels)[1:]
        if mixes:
            sums = np.array([values[:, pixels] @ weights for pixels, weights in mixes])
            more_gains, more_cuts = _best_cuts(sums, misses, known)
            options += mixes
            gains, cuts = np.append(gains, more_gains), np.append(cuts, more_cuts)
    # The best of many useless pixels gains about this much by chance, so each must earn it.
    chance = 2 * np.log(CUTS * len(lengths)) * float((misses**2).sum() / known.sum())
    gains = gains - chance * np.array([len(pixels) for pixels, _ in options])
    best = gains.argmax()
    pixels, weights = options[best]
    bias = -float(cuts[best] + (origin + centre)[pixels] @ weights)
    return (
        Candidate(float(gains[best]), Perceiver(pixels, weights, bias)) if gains[best] > 0 else None
    )


def _matching_pursuit(
    values: Floats, lengths: Floats, wanted: Floats, most: int
) -> list[tuple[Indices, Floats]]:
    """Least-squares fits of `wanted` on 1, 2, ... columns, each adding the most useful one."""
    fits: list[tuple[Indices, Floats]] = []
    pixels: list[int] = []
    left = wanted
    for _ in range(most):
        links = np.abs(left @ values) / lengths
        links[pixels] = 0
        if not links.max() > 0:
            break
        pixels.append(int(links.argmax()))
        chosen = values[:, pixels].astype(np.float64) / lengths[pixels]
        weights = np.linalg.solve(chosen.T @ chosen + 1e-3 * np.eye(len(pixels)), wanted @ chosen)
        if not weights.any():
            break
        left = (wanted - chosen @ weights).astype(np.float32)
        weights /= lengths[pixels]
        fits.append((np.array(pixels), weights / np.abs(weights).max()))
    return fits


def _best_cuts(sums: Floats, misses: Floats, known: Floats) -> tuple[Floats, Floats]:
    """For each row of `sums`, the gain and place of its best threshold."""
    ordered = np.sort(sums, axis=1)
    count = sums.shape[1]
    ranks = np.unique(np.linspace(LEAST_ROWS, count - LEAST_ROWS, CUTS).astype(np.intp))
    cuts = (ordered[:, ranks - 1] + ordered[:, ranks]) / 2
    above = (sums[:, None, :] > cuts[:, :, None]).astype(np.float32)
    totals, counts = above @ misses, above @ known
    others = known.sum(axis=0) - counts
    gains = (totals**2 * (1 / (counts + PRIOR_ROWS) + 1 / (others + PRIOR_ROWS))).sum(axis=2)
    gains[above.sum(axis=2) < LEAST_ROWS] = 0
    best = gains.argmax(axis=1)
    rows = np.arange(len(sums))
    cut = cuts[rows, best][:, None]
    # Midway between the samples on either side, so that rounding moves none across.
    under = np.where(sums <= cut, sums, -np.inf).max(axis=1)
    over = np.where(sums > cut, sums, ordered[:, -1:]).min(axis=1)
    return gains[rows, best], (under.astype(np.float64) + over) / 2
