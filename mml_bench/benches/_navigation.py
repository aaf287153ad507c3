"""What the benches of the rover share."""

from mml_bench.benches._methods import outcome_metrics, success_curve
from mml_bringup.direct import RunResult
from mml_core.records import COLLISION, SUCCESS
from task_policies.navigation_monitor import TIME_OUT

EPOCHS, FIRST_LATE = 1000, 800
OUTCOMES = (SUCCESS, COLLISION, TIME_OUT)


def driving_metrics(result: RunResult, early: int) -> dict[str, float]:
    return outcome_metrics(result, OUTCOMES, FIRST_LATE, early) | success_curve(result)
