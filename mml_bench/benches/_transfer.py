"""Carries what was learned in the embedded world over to Gazebo."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mml_bringup.direct import RunResult, open_loop, run_direct
from mml_bringup.settings import Settings
from task_policies.policy import Policy
from task_policies.q_table import save_tables


@contextmanager
def learned_in_embedded(settings: Settings) -> Iterator[Settings]:
    """Runs `settings`, and gives those that go on from its saved strategy and policy."""
    parts = run_direct(settings).parts
    with tempfile.TemporaryDirectory() as folder:
        files = {"strategy": Path(folder, "strategy.json")}
        parts["arbiter"].arbiter.save(files["strategy"])
        if isinstance(policy := parts["policy"], Policy) and policy.tables():
            files["policy_file"] = Path(folder, "policy.json")
            save_tables(files["policy_file"], policy.tables())
        yield settings.model_copy(update=files)


def run_unseen(learned: Settings, world: str, epochs: int, **changes: Any) -> RunResult:
    """The epochs after those it learned from, so that it has met none of their layouts."""
    settings = learned.model_copy(update={"world": world, "epochs": epochs, **changes})
    with open_loop(settings) as loop:
        result = RunResult.of(loop)
        result.parts["world"].world.scene.epoch = learned.epochs - 1
        loop.run()
    return result


def in_both_worlds(
    learned: Settings, epochs: int, outcomes: Sequence[str], **changes: Any
) -> dict[str, float]:
    """Each outcome's percentage in Gazebo, and the success of the same epochs when embedded."""
    in_gazebo = run_unseen(learned, "gazebo", epochs, **changes)
    return {
        **{outcome: in_gazebo.percent(outcome) for outcome in outcomes},
        "embedded_success": run_unseen(learned, "embedded", epochs, **changes).percent(),
    }
