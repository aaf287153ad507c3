"""What all policies share: keeping what they learned."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mml_core.files import Autosave
from mml_core.graph import Part
from task_policies.q_table import QTable, save_tables


class Policy(Part):
    frozen = False

    def freeze(self) -> None:
        self.frozen = True

    def tables(self) -> dict[str, QTable]:
        """What the policy learns, by name. A programmed policy learns nothing."""
        return {}


class SavedPolicy(Part):
    """Runs a policy, and keeps its tables in a file."""

    def __init__(self, policy: Policy, path: Path) -> None:
        self._policy = policy
        self._path = path
        self._autosave = Autosave(self._save)

    def step(self, *inputs: Any) -> Sequence[Any]:
        self._autosave.if_due()
        return self._policy.step(*inputs)

    def freeze(self) -> None:
        self._policy.freeze()

    def close(self) -> None:
        self._save()

    def _save(self) -> None:
        if not self._policy.frozen:
            save_tables(self._path, self._policy.tables())
