from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

# What needs each optional package, and the extra that installs it.
EXTRAS = {
    "reports": (("matplotlib", "jinja2"), "report"),
    "mml replay": (("scipy",), "report"),
    "mml bench": (("joblib", "gymnasium", "sklearn"), "bench"),
    "mml bench --cluster": (("distributed",), "cluster"),
    "the ppo peer": (("stable_baselines3",), "ppo"),
}


def command(
    world: Annotated[
        str | None, Option(help="Check this world alone; fail if it cannot run.")
    ] = None,
    robot: Annotated[Path | None, Option(help="The settings of the robot to check.")] = None,
    frame: Annotated[
        Path | None, Option(help="Save the robot's view as this PNG file, for `mml calibrate`.")
    ] = None,
) -> None:
    """Say which worlds can run here, and how to get the rest."""
    from mml_bringup.robots import ROBOT_WORLDS
    from mml_bringup.worlds import PROBLEM_OF_WORLD, ros_problem
    from mml_core.errors import MmlError, install_hint, pick

    if (robot or frame) and world not in ROBOT_WORLDS:
        raise MmlError(f"--robot and --frame need --world {' or '.join(ROBOT_WORLDS)}")
    problems = {"ROS 2": ros_problem()}
    for name in [world] if world else PROBLEM_OF_WORLD:
        problems[f"world {name}"] = pick("world", name, PROBLEM_OF_WORLD)()
    if not world:
        problems["ros2 launch"] = (
            None if find_spec("launch_ros") else "Source ROS 2 Jazzy. `mml run` works without it"
        )
        for use, (packages, extra) in EXTRAS.items():
            present = all(map(find_spec, packages))
            problems[use] = None if present else install_hint(extra)
    for subject, problem in problems.items():
        print(f"missing  {subject}: {problem}" if problem else f"ok       {subject}")
    if world and any(problems.values()):
        raise Exit(1)
    if world in ROBOT_WORLDS:
        _check_robot(str(world), robot, frame)


def _check_robot(world: str, file: Path | None, frame: Path | None) -> None:
    import cv2

    from mml_bringup.robots import deployment_of
    from mml_bringup.robots.checkup import checkup
    from mml_bringup.robots.deployment import robot_settings
    from mml_core.files import shared_file
    from mml_core.yaml_files import load_yaml
    from world_bridges.robot.robot import Finding

    deployment = deployment_of(world)
    example = shared_file(f"config/{deployment.example}")
    values = load_yaml(file or example)
    if not file:
        fields = deployment.settings.model_fields
        values = {key: value for key, value in values.items() if fields[key].is_required()}
    findings, pixels = checkup(world, robot_settings(world, values))
    if not file:
        text = f"not given, so the default names were checked. Start from {example}"
        findings.append(Finding("--robot FILE", text, False))
    for subject, text, ok, *_ in findings:
        print(f"{'ok' if ok else 'missing':9}{subject}: {text}")
    if frame and pixels is not None:
        with frame.open("xb") as picture:
            picture.write(cv2.imencode(".png", pixels)[1].tobytes())
    if not all(finding.ok for finding in findings):
        raise Exit(1)
