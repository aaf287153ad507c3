"""The `mml` command. Each file in commands/ defines one `command`, named after the file.

It imports next to nothing until `main` can answer Ctrl-C without a traceback.
"""

import os
import signal
import sys

INTERRUPTED = 130
TAKE_ROS_ARGUMENTS = ("arbitrate", "check", "explain", "watch")


def split_ros_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Ours, and those from each `--ros-args` to the next `--`. launch_ros always appends one."""
    ours: list[str] = []
    of_ros: list[str] = []
    current = ours
    for argument in arguments:
        if argument == "--ros-args":
            current = of_ros
        elif argument == "--" and current is of_ros:
            current = ours
        else:
            current.append(argument)
    return ours, of_ros


def run(arguments: list[str]) -> int | str | None:
    """The exit code, or the message of an error that the user can fix."""
    from importlib import import_module
    from pkgutil import iter_modules

    import typer

    from mml_bringup import commands
    from mml_core.errors import MmlError

    def print_version(is_asked: bool) -> None:
        if is_asked:
            from importlib.metadata import version

            print(f"mml_attention {version('mml_attention')}")
            raise typer.Exit

    def options(
        version: bool = typer.Option(
            False, "--version", callback=print_version, is_eager=True, help="Show the version."
        ),
    ) -> None:
        pass

    app = typer.Typer(
        help="Learn from task reward who gets the camera and the CPU.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(options)
    for found in iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{found.name}").command
        app.command(found.name)(commands.with_homes_expanded(command))
    ours, of_ros = split_ros_arguments(arguments)
    if of_ros and not set(ours[:1]) & set(TAKE_ROS_ARGUMENTS):
        return f"error: Only {', '.join(TAKE_ROS_ARGUMENTS)} take ROS arguments"
    try:
        return app(ours or ["--help"], prog_name="mml", standalone_mode=False, obj=of_ros)
    except (MmlError, OSError) as error:
        return f"error: {error}"
    except MemoryError:
        return "error: This machine has too little memory for that"
    except ModuleNotFoundError as error:
        return f"error: {error}. `mml doctor` says how to get what is missing"
    except typer.Abort:
        return INTERRUPTED
    except typer.TyperException as error:
        return f"error: {error.format_message()}"


def main(*first: str) -> None:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    # After each small matrix product, idle BLAS threads spin on the other cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        outcome = run([*first, *sys.argv[1:]])
    except (Exception, KeyboardInterrupt) as error:
        # A library that is interrupted while it is imported may raise any error instead.
        if not (interrupted or isinstance(error, KeyboardInterrupt)):
            raise
        outcome = INTERRUPTED
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(INTERRUPTED if interrupted else outcome)


def arbiter() -> None:
    """The executable that `ros2 run` and a launch file's `Node` start."""
    main("arbitrate")


if __name__ == "__main__":
    main()
