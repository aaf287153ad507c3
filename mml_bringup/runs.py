"""What comes before and after a run, whichever way its nodes are started."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mml_bringup.robots import ROBOT_WORLDS
from mml_bringup.scenarios import PRESETS, graph_of
from mml_bringup.settings import Settings, validated
from mml_bringup.worlds import PROBLEM_OF_WORLD, require_world
from mml_core.errors import MmlError, pick
from mml_core.files import new_folder
from mml_core.graph import Node
from mml_core.yaml_files import load_yaml

SCENARIO_FILE_ENDINGS = (".yaml", ".yml")
PATH_SETTINGS = ("strategy", "policy_file", "out")


def prepare(scenario: str, robot: str | Path | None = None, **options: Any) -> Settings:
    """Check everything that can be checked, and only then make the run's folder.

    `scenario` is a name or a scenario file, and `robot` a file of robot settings. Options that
    are None keep their defaults.
    """
    values = _from_file(Path(scenario)) if scenario.endswith(SCENARIO_FILE_ENDINGS) else {}
    values = values or {"scenario": scenario}
    values.update({key: value for key, value in options.items() if value is not None})
    if robot:
        values["robot"] = load_yaml(Path(robot).expanduser())
    settings = _completed(validated(Settings, values, "setting"))
    for node in _trial_graph(settings.model_copy(update={"out": None, "record": False})):
        if node.name in ("arbiter", "policy"):
            node.build()
    require_world(settings.world)
    out = new_folder(settings.out, settings.scenario)
    settings = settings.model_copy(update={"out": out})
    settings.save(out / "run.json")
    return settings


def conclude(settings: Settings) -> str:
    """Write the report of whatever epochs were completed, and say where it is."""
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        return f"Results: {settings.out} (for a report, install matplotlib and jinja2)"
    from mml_analysis.run_report import write_run_report

    report = write_run_report(Path(str(settings.out)))
    return f"Report: {report}" if report else "No epoch was completed, so there is no report"


def _trial_graph(settings: Settings) -> list[Node]:
    pick("world", settings.world, PROBLEM_OF_WORLD)
    if settings.world in ROBOT_WORLDS:
        from mml_bringup.robots.deployment import robot_graph

        return robot_graph(settings)
    if settings.robot:
        raise MmlError(f"Robot settings need the world {' or '.join(ROBOT_WORLDS)}")
    return graph_of(settings)


def _from_file(path: Path) -> dict[str, Any]:
    settings = validated(Settings, load_yaml(path), f"key in {path}:")
    values = settings.model_dump(exclude_unset=True)
    for key in PATH_SETTINGS:
        if values.get(key):
            values[key] = path.parent / values[key].expanduser()
    return values


def _completed(settings: Settings) -> Settings:
    preset = pick("scenario", settings.scenario, PRESETS)
    update: dict[str, Any] = {
        key: path.expanduser().resolve()
        for key in PATH_SETTINGS
        if (path := getattr(settings, key))
    }
    if "epochs" not in settings.model_fields_set:
        update["epochs"] = preset.epochs
    if settings.strategy and not settings.policy_file:
        learned_with_it = update["strategy"].with_name("policy.json")
        update["policy_file"] = learned_with_it if learned_with_it.is_file() else None
    return settings.model_copy(update=update)
