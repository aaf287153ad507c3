"""What all policies share: keeping what they learned."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mml_core.graph import Part, Wrapper
from task_policies.q_table import QTable, save_tables

SECONDS_BETWEEN_SAVES = 10.0


class Policy(Part):
    frozen = False

    def freeze(self) -> None:
        self.frozen = True

    def tables(self) -> dict[str, QTable]:
        """What the policy learns, by name. A programmed policy learns nothing."""
        return {}


class SavedPolicy(Wrapper):
    """Runs a policy, and saves its tables now and then, so that a crash loses little."""

    part: Policy

    def __init__(self, policy: Policy, path: Path) -> None:
        super().__init__(policy)
        self._path, self._saved_at = path, time.monotonic()

    def step(self, *inputs: Any) -> Sequence[Any]:
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self._save()
        return self.part.step(*inputs)

    def close(self) -> None:
        self._save()

    def _save(self) -> None:
        if not self.part.frozen:
            save_tables(self._path, self.part.tables())
        self._saved_at = time.monotonic()
