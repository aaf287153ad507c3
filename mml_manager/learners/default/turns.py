"""Whose turn it is where the rules say nothing: round robin, weighted by memory and hints."""

from typing import Any

import numpy as np

from mml_manager.learners.base import Floats, Situation, checked_array

LEAST_WEIGHT = 0.01
FRUITFUL = 0.2  # a module whose grants leave memory this sure, in the mean, has its full turn
REMEMBERED_GRANTS = 30
UNHINTED = 0.03  # the hint that a policy's module has when the policy does not want it


class Turns:
    def __init__(self, modules: int) -> None:
        self._asked = np.zeros(modules)  # steps in which it asked, since its last grant
        self._grants = np.zeros(modules)
        self._fruit = np.full(modules, FRUITFUL)
        self._hinted = np.zeros(modules)  # 1 for the modules that a policy has ever hinted at
        self.weights = np.ones(modules)

    def shares(self, situation: Situation) -> Floats:
        """Each module's due part of the grants now."""
        weights = self.weights * (situation.activity > 0)
        if situation.hints is not None:
            # Hints move turns among the modules that a policy knows, and take none from the rest.
            wanted = (situation.hints + UNHINTED) * self._hinted
            if total := weights @ wanted:
                weights *= wanted * (weights @ self._hinted / total) + (1 - self._hinted)
        return weights / weights.sum()

    def claims(self, situation: Situation) -> Floats:
        """About 1 for a module whose turn has come."""
        claims = (self._asked + 1) * self.shares(situation)
        return claims if situation.context is None else claims * (1.02 - situation.context)

    def advance(self, situation: Situation, granted: int | None) -> None:
        self._asked += situation.activity > 0
        if granted is not None:
            self._asked[granted] = 0

    def learn(self, situation: Situation, finished: int | None) -> None:
        """`finished` had the grant before this decision."""
        if situation.hints is not None:
            self._hinted[situation.hints > 0] = 1
        if finished is not None and situation.context is not None:
            grants = self._grants[finished] = min(self._grants[finished] + 1, REMEMBERED_GRANTS)
            fruit = self._fruit[finished]
            self._fruit[finished] += (situation.context[finished] - fruit) / (grants + 1)
            self._weigh()

    def _weigh(self) -> None:
        self.weights = ((self._fruit / FRUITFUL) ** 2).clip(LEAST_WEIGHT, 1)

    def add_module(self) -> None:
        for name, new in vars(Turns(1)).items():
            setattr(self, name, np.append(getattr(self, name), new))

    def state(self) -> dict[str, Any]:
        return {
            "grants": self._grants.tolist(),
            "fruit": self._fruit.tolist(),
            "hinted": self._hinted.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        modules = len(self.weights)
        self._grants = checked_array(state["grants"], modules).clip(0, REMEMBERED_GRANTS)
        self._fruit = checked_array(state["fruit"], modules).clip(0, 1)
        self._hinted = checked_array(state["hinted"], modules).clip(0, 1)
        self._weigh()
