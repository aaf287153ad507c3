from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Runner(StrEnum):
    ROS = "ros"
    PROCESSES = "processes"
    DIRECT = "direct"


def command(
    scenario: Annotated[
        str | None,
        Argument(help="A name, MODULE:NAME or a YAML file. Leave it out to list the names."),
    ] = None,
    out: Annotated[Path | None, Option(help="An empty folder. [default: under runs/]")] = None,
    world: Annotated[
        str | None, Option(help="embedded (the default), gazebo, base or yarp.")
    ] = None,
    learner: Annotated[
        str | None, Option(help="default, mml, round-robin, random, ..., or MODULE:CLASS.")
    ] = None,
    beside: Annotated[
        str | None,
        Option(metavar="LEARNER", help="Also play the same epochs with this one, for the report."),
    ] = None,
    module: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]MODULE:CLASS",
            help="Add your perception module, or replace NAME. Repeatable.",
        ),
    ] = None,
    epochs: Annotated[int | None, Option(help="[default: the scenario's]")] = None,
    seed: Annotated[int | None, Option(help="Decides the setup and every epoch.")] = None,
    strategy: Annotated[Path | None, Option(help="Go on from this strategy.json.")] = None,
    policy: Annotated[str | None, Option(help="default, thesis, ...")] = None,
    policy_file: Annotated[
        Path | None, Option(help="Go on from this policy.json. [default: the strategy's neighbour]")
    ] = None,
    memory: Annotated[str | None, Option(help="default or thesis.")] = None,
    record: Annotated[bool, Option("--record", help="Write a bag of the run.")] = False,
    gui: Annotated[bool, Option("--gui", help="Open Gazebo's window.")] = False,
    robot: Annotated[Path | None, Option(help="A real robot's settings, as YAML.")] = None,
    enable_motion: Annotated[
        bool, Option("--enable-motion", help="Let a real robot move.")
    ] = False,
    runner: Annotated[
        Runner, Option(help="ROS nodes in one process, a process for each, or calls with no ROS.")
    ] = Runner.ROS,
) -> None:
    """Run a scenario, and write epochs.csv, strategy.json and report.html."""
    import os

    from mml_bringup.scenarios import listing

    if scenario is None:
        print(f"{listing()}\n\nRun one with: mml run NAME")
        return

    from mml_bringup.robots import ROBOT_WORLDS
    from mml_bringup.runners import run
    from mml_bringup.runs import conclude, peer_of, prepare, with_folder
    from mml_bringup.worlds import ros_problem
    from mml_core.errors import MmlError
    from mml_core.interrupts import stop_requests
    from mml_ros.network import private_environment

    if (record or runner != Runner.DIRECT) and (problem := ros_problem()):
        raise MmlError(problem if record else f"{problem}. Or pass --runner direct")
    settings = prepare(
        scenario,
        robot=robot,
        modules=module or (),
        beside=beside,
        out=out,
        world=world,
        learner=learner,
        epochs=epochs,
        seed=seed,
        strategy=strategy,
        policy=policy,
        policy_file=policy_file,
        memory=memory,
        record=record or None,
        gui=gui or None,
    )
    if settings.world not in ROBOT_WORLDS:
        os.environ.update(private_environment())
        if runner != Runner.DIRECT:
            print(f"To watch it: ROS_DOMAIN_ID={os.environ['ROS_DOMAIN_ID']} mml watch", flush=True)
    with stop_requests() as stop:
        try:
            run(settings, runner, stop, enable_motion)
            if beside and not stop.is_set():
                print(f"The same epochs, with {beside}:", flush=True)
                run(with_folder(peer_of(settings, beside)), Runner.DIRECT, stop)
        finally:
            print(conclude(settings))
    if stop.is_set():
        raise KeyboardInterrupt
