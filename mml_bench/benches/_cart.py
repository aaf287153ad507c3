"""The perceivers' peer: one of scikit-learn's regression trees for each action.

Of the designs tried, this beat one tree with an output for each action. Its sizes were tuned on
seed 1000. Delayed rewards are learned by fitted Q-iteration.
"""

from typing import Any, Self

import numpy as np

IMMEDIATE = {"max_leaf_nodes": 4, "min_samples_leaf": 5}
DELAYED = {"max_leaf_nodes": 16, "min_samples_leaf": 10, "max_features": "sqrt"}
ROUNDS, DISCOUNT = 8, 0.9


class Cart:
    def fit(
        self, views: Any, rewards: Any, actions: Any, next_views: Any = None, ended: Any = None
    ) -> Self:
        from sklearn.tree import DecisionTreeRegressor

        sizes, rounds = (IMMEDIATE, 1) if next_views is None else (DELAYED, ROUNDS)
        taken = [actions == action for action in range(actions.max() + 1)]
        targets = rewards
        for number in range(rounds):
            if number:
                targets = rewards + DISCOUNT * ~ended * self._values(next_views).max(axis=1)
            self.trees: list[Any] = [
                DecisionTreeRegressor(random_state=number, **sizes).fit(views[rows], targets[rows])
                for rows in taken
            ]
        return self

    def predict(self, views: Any, actions: Any) -> Any:
        return self._values(views)[np.arange(len(views)), actions]

    def act(self, views: Any) -> Any:
        return self._values(views).argmax(axis=1)

    def pixels_per_decision(self, views: Any) -> float:
        read = np.zeros(views.shape, dtype=bool)
        for tree in self.trees:
            rows, nodes = tree.decision_path(views).nonzero()
            pixels = tree.tree_.feature[nodes]
            read[rows[pixels >= 0], pixels[pixels >= 0]] = True
        return float(read.sum(axis=1).mean())

    def _values(self, views: Any) -> Any:
        floats = views.astype(np.float32)
        return np.column_stack([tree.predict(floats, check_input=False) for tree in self.trees])
