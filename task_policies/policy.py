"""What all policies share: keeping what they learned."""

from pathlib import Path

from mml_core.graph import Part
from task_policies.q_table import QTable, load_tables, save_tables


class Policy(Part):
    _save_to: Path | None = None

    def tables(self) -> dict[str, QTable]:
        """What the policy learns, by name. A programmed policy learns nothing."""
        return {}

    def use_files(self, load_from: Path | None, save_to: Path | None) -> None:
        if load_from and self.tables():
            load_tables(load_from, self.tables())
        self._save_to = save_to

    def close(self) -> None:
        if self._save_to and self.tables():
            save_tables(self._save_to, self.tables())
