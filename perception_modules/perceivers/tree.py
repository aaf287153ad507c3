"""Perceivers, and the tree in which their answers name a state."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Readings = NDArray[Any]  # one row of sensor values for each sample


class Perceiver(NamedTuple):
    """Answers whether weights · reading[pixels] + bias ≥ 0. It touches no other pixel."""

    pixels: Indices
    weights: Floats
    bias: float

    def answers(self, readings: Readings, rows: Indices) -> Flags:
        sums = readings[rows[:, None], self.pixels] @ self.weights
        if not np.isfinite(sums).all():
            raise FloatingPointError("a value that a perceiver reads is NaN or inf")
        return sums + self.bias >= 0


class Split(NamedTuple):
    leaf: int
    perceiver: int


class Tree:
    """Starts as leaf 0. Split k moves the part of its leaf that answers yes to a new leaf, k + 1.

    Splits stay in the order of growth, so the first few are the tree as it once was.
    """

    def __init__(self) -> None:
        self.perceivers: list[Perceiver] = []
        self.splits: list[Split] = []
        self._splits_of_leaf: list[list[int]] = [[]]

    @property
    def leaf_count(self) -> int:
        return len(self.splits) + 1

    @property
    def weight_count(self) -> int:
        return sum(len(perceiver.pixels) for perceiver in self.perceivers)

    def split(self, leaf: int, perceiver: Perceiver) -> None:
        known = (number for number, old in enumerate(self.perceivers) if old is perceiver)
        number = next(known, len(self.perceivers))
        if number == len(self.perceivers):
            self.perceivers.append(perceiver)
        self._splits_of_leaf[leaf].append(len(self.splits))
        self._splits_of_leaf.append([])
        self.splits.append(Split(leaf, number))

    def first(self, leaves: int) -> "Tree":
        """The tree when it had this many leaves."""
        young = Tree()
        for leaf, number in self.splits[: leaves - 1]:
            young.split(leaf, self.perceivers[number])
        return young

    def leaves(self, readings: Readings, earlier: Indices | None = None, then: int = 1) -> Indices:
        """Each row's leaf. `earlier` saves work: the answer when the tree had `then` leaves."""
        found = np.zeros(len(readings), dtype=np.intp) if earlier is None else earlier.copy()
        pending = [(leaf, np.flatnonzero(found == leaf)) for leaf in range(then)]
        while pending:
            leaf, rows = pending.pop()
            for number in self._splits_of_leaf[leaf]:
                if len(rows) and number + 1 >= then:
                    yes = self.perceivers[self.splits[number].perceiver].answers(readings, rows)
                    if yes.any():
                        pending.append((number + 1, rows[yes]))
                        rows = rows[~yes]
            found[rows] = leaf
        return found

    def pixels_of_leaves(self) -> list[frozenset[int]]:
        """All that is read on the way to each leaf."""
        read: list[frozenset[int]] = [frozenset()]
        for leaf, number in self.splits:
            read[leaf] = read[leaf].union(self.perceivers[number].pixels.tolist())
            read.append(read[leaf])
        return read

    def paths(self) -> Iterator[tuple[tuple[bool, ...], Perceiver]]:
        """Each split's perceiver, with the answers that lead to it."""
        answers: list[tuple[bool, ...]] = [()]
        for leaf, number in self.splits:
            yield answers[leaf], self.perceivers[number]
            answers.append((*answers[leaf], True))
            answers[leaf] = (*answers[leaf], False)
