"""What comes before and after a run, whichever way its nodes are started."""

import os
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mml_analysis.tables import PEER_FOLDER, read_epochs
from mml_bringup.robots import ROBOT_WORLDS
from mml_bringup.scenarios import SCENARIOS, graph_of
from mml_bringup.scenarios.own_modules import parse_modules
from mml_bringup.settings import Settings, validated
from mml_bringup.worlds import PROBLEM_OF_WORLD, require_world
from mml_core import saved_locks
from mml_core.errors import MmlError, pick
from mml_core.files import expanded, new_folder
from mml_core.graph import Node
from mml_core.plugins import allow
from mml_core.yaml_files import load_yaml
from world_bridges.gazebo.availability import require_display

SCENARIO_FILE_ENDINGS = (".yaml", ".yml", ".json")
RUN_FILES = ("run.json", "epochs.csv", "policy.json", "film.json")
PATH_SETTINGS = ("strategy", "policy_file", "out")


def prepare(
    scenario: str,
    robot: str | Path | None = None,
    modules: Sequence[str] = (),
    beside: str | None = None,
    **options: Any,
) -> Settings:
    """Check everything that can be checked, and only then make the run's folder.

    `scenario` is a name or a scenario file, and `robot` a file of robot settings. `beside` is the
    learner of a `peer_of` run. Options that are None keep their defaults. The arguments are the
    user's own words, and may import code.
    """
    typed_modules = parse_modules(modules)
    allow(scenario, options.get("learner"), beside, *typed_modules.values())
    is_file = scenario.lower().endswith(SCENARIO_FILE_ENDINGS)
    values = _from_file(Path(scenario)) if is_file else {}
    values = values or {"scenario": scenario}
    values.update({key: value for key, value in options.items() if value is not None})
    values["modules"] = values.get("modules", {}) | typed_modules
    if robot:
        values["robot"] = load_yaml(expanded(robot))
    settings = _completed(validated(Settings, values, "setting"))
    _try_building(settings, "arbiter", "policy", *settings.modules)
    if settings.strategy and not settings.policy_file:
        settings = _with_policy_beside(settings.strategy, settings)
    if beside:
        _try_building(peer_of(settings, beside), "arbiter", "policy")
    require_world(settings.world)
    if settings.gui:
        if settings.world != "gazebo":
            raise MmlError(f"The {settings.world} world has no window: gui needs the world gazebo")
        require_display()
    return with_folder(settings)


def with_folder(settings: Settings) -> Settings:
    out = new_folder(settings.out, settings.scenario)
    settings = settings.model_copy(update={"out": out})
    settings.save(out / "run.json")
    return settings


def peer_of(settings: Settings, learner: str) -> Settings:
    """The same epochs, policy and guarantees under a new `learner`, inside the run's folder."""
    if settings.world in ROBOT_WORLDS:
        raise MmlError("A robot cannot play the same epochs twice, so leave out --beside")
    own: dict[str, Any] = {"learner": learner, "learner_options": {}, "strategy": None}
    unseen = {"out": settings.output(PEER_FOLDER), "record": False, "gui": False}
    return settings.model_copy(update=own | unseen)


def conclude(settings: Settings) -> str:
    """Write the report of whatever epochs were completed, and say where it is."""
    out = Path(str(settings.out))
    if not ((out / "epochs.csv").is_file() and read_epochs(out / "epochs.csv")):
        if (out / "strategy.json").exists():
            return f"No epoch was completed, so there is no report. What was learned is in {out}"
        if not (out / "bag").exists():
            for name in RUN_FILES:  # so that the same command can be tried again
                (out / name).unlink(missing_ok=True)
            shutil.rmtree(out / saved_locks.FOLDER, ignore_errors=True)
        return "No epoch was completed, so there is no report"
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        return f"Results: {settings.out} (for a report, install matplotlib and jinja2)"
    from mml_analysis.run_report import write_run_report

    return f"Report: {write_run_report(out)}"


def _try_building(settings: Settings, *names: str) -> None:
    for node in nodes_of(settings.model_copy(update={"out": None, "record": False})):
        if node.name in names:
            node.build()


def nodes_of(settings: Settings) -> list[Node]:
    """The run's graph, in a simulation or on a robot."""
    pick("world", settings.world, PROBLEM_OF_WORLD)
    if settings.world in ROBOT_WORLDS:
        from mml_bringup.robots.deployment import robot_graph

        return robot_graph(settings)
    if settings.robot:
        raise MmlError(f"Robot settings need the world {' or '.join(ROBOT_WORLDS)}")
    return graph_of(settings)


def _from_file(path: Path) -> dict[str, Any]:
    if path.suffix == ".json":
        return Settings.load(path).model_dump(exclude={"out"})
    settings = validated(Settings, load_yaml(path), f"key in {path}:")
    values = settings.model_dump(exclude_unset=True)
    for key in PATH_SETTINGS:
        if values.get(key):
            values[key] = path.parent / expanded(values[key])
    return values


def _completed(settings: Settings) -> Settings:
    preset = SCENARIOS.find(settings.scenario)
    update: dict[str, Any] = {
        key: Path(os.path.realpath(expanded(path)))  # Path.resolve raises for a loop of links
        for key in PATH_SETTINGS
        if (path := getattr(settings, key))
    }
    if "epochs" not in settings.model_fields_set:
        update["epochs"] = preset.epochs
    return settings.model_copy(update=update)


def _with_policy_beside(strategy: Path, settings: Settings) -> Settings:
    """The user asked for the strategy alone, so a policy that does not fit is only left out."""
    learned, run = strategy.with_name("policy.json"), strategy.with_name("run.json")
    if not learned.is_file():
        return settings
    with_policy = settings.model_copy(update={"policy_file": learned})
    try:
        if run.is_file() and (other := Settings.load(run).policy) != settings.policy:
            raise MmlError(f"it is the '{other}' policy's, and this run has '{settings.policy}'")
        _try_building(with_policy, "policy")
    except MmlError as error:
        print(f"Leaving out {learned}: {error}")
        return settings
    return with_policy
