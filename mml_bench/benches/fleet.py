"""What the logs of twenty robots teach, where one robot's goals are too few."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import parallel_config

from mml_analysis.results import Row
from mml_bench.benches import goals
from mml_bench.experiment import Experiment, Measured, Trials, rows_of
from mml_core.records import STEP_SECONDS
from mml_manager import Arbiter
from mml_manager.gate.config import Config
from mml_manager.gate.gate import Gate
from mml_manager.gate.recorder import Recorder
from mml_replay.fleet import learn_from_logs

CASE = goals.CASES["2-of-8"]
GOALS_OF_A_ROBOT, GOALS_TO_JUDGE = 50, 100
FLEETS = {"1-robot": 1, "5-robots": 5, "20-robots": 20}


class Renamed:
    """Stands for an `Arbiter` in `goals.pursue`, whose modules have names that no file allows."""

    def __init__(self, grant: Any, reward: Any, end_episode: Any) -> None:
        self.modules = goals.names_of(CASE)
        self.in_file = [name.replace(" ", "_") for name in self.modules]
        self._grant, self.reward, self.end_episode = grant, reward, end_episode

    def grant(self, requests: Mapping[str, float]) -> str:
        return str(self._grant(dict.fromkeys(self.in_file, 1.0))).replace("_", " ")


def run_robot(folder: Path, mattering: list[int], seed: int) -> Path:
    """A robot with the default learner pursues its goals, and leaves its log in the folder."""
    now = 0.0

    def grant(requests: Mapping[str, float]) -> str | None:
        nonlocal now
        now += STEP_SECONDS
        return gate.step("gaze", requests, None, None)  # type: ignore[arg-type]

    names = [name.replace(" ", "_") for name in goals.names_of(CASE)]
    gaze = {"output": "/look_at", "modules": {name: {"topic": f"/{name}"} for name in names}}
    keys = {"resources": {"gaze": gaze}, "reward": {"action": "/goal"}, "seed": seed}
    gate = Gate(Config.model_validate(keys), lambda: now)
    robot: Any = Renamed(grant, gate.reward, gate.end_episode)
    with Recorder(gate, folder):
        sum(islice(goals.pursue(CASE, robot, mattering, seed), GOALS_OF_A_ROBOT))
    return folder


def frozen_success(strategy: Path, mattering: list[int], seed: int) -> float:
    arbiter = Arbiter.load(strategy)
    arbiter.learner.frozen = True
    robot: Any = Renamed(arbiter.grant, arbiter.reward, arbiter.end_episode)
    risks = islice(goals.pursue(CASE, robot, mattering, seed), GOALS_TO_JUDGE)
    return 100 * (1 - sum(risks) / GOALS_TO_JUDGE)


def run(method: str, seed: int) -> Measured:
    if method not in FLEETS:
        success = goals.success(CASE, method, seed, GOALS_TO_JUDGE)
        return Measured(rows_of("fleet", method, seed, {"success": success}))
    mattering = goals.those_that_matter(CASE, seed)
    with TemporaryDirectory() as scratch, parallel_config(n_jobs=1):
        robots = range(1000 * (seed + 1), 1000 * (seed + 1) + FLEETS[method])
        logs = [run_robot(Path(scratch, str(robot)), mattering, robot) for robot in robots]
        learn_from_logs(logs).arbiters["gaze"].save(strategy := Path(scratch, "strategy.json"))
        success = frozen_success(strategy, mattering, seed)
    return Measured(rows_of("fleet", method, seed, {"success": success}))


def compare(trials: Trials) -> list[Row]:
    success = {key: trial.rows[0].value for key, trial in trials.items()}
    rows = []
    for (method, seed), value in success.items():
        least, most = success.get(("round-robin", seed)), success.get((goals.EXPERT, seed))
        if method in FLEETS and least and most:
            closed = 100 * (value - least) / (most - least)
            rows += rows_of("fleet", method, seed, {"gap_closed": closed})
    return rows


EXPERIMENT = Experiment(
    about="The case of `goals` in which 2 of 8 modules matter. Each robot pursues "
    f"{GOALS_OF_A_ROBOT} goals with a new default learner, and writes a log. One strategy is "
    f"fitted to the log files, saved, and run frozen for {GOALS_TO_JUDGE} new goals. Success is "
    f"the expected %, and gap_closed is the % of the way from round-robin to the {goals.EXPERT}.",
    run=run,
    methods=("round-robin", *FLEETS, goals.EXPERT),
    seeds=range(20),
    compare=compare,
)
