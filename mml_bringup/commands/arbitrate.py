import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

CRASHED = 70  # the launch file restarts the arbiter after this, but not after bad input


def command(
    context: Context,
    file: Annotated[
        Path | None, Argument(help="The arbiter's YAML file, unless --params-file gives it.")
    ] = None,
    shadow: Annotated[
        bool, Option("--shadow", help="Send and learn nothing; only report the decisions.")
    ] = False,
    record: Annotated[
        bool, Option("--record", help="Write the modules' inputs and answers for `mml whatif`.")
    ] = False,
    probe: Annotated[
        float | None,
        Option(help="While it records, modules may use this many times their budget. [default: 4]"),
    ] = None,
    out: Annotated[
        Path | None, Option(help="An empty folder for the recording. [default: under runs/]")
    ] = None,
) -> None:
    """Run the arbiter in front of your own nodes, until Ctrl-C. It takes --ros-args."""
    from traceback import print_exc

    from mml_core.errors import MmlError
    from mml_core.interrupts import stop_requests

    with stop_requests() as stop:
        with _lasting_objects():
            from mml_manager.gate.loading import load_config

            loaded = load_config(file, context.obj)

            from mml_manager.node.arbiter_node import arbitrate
            from mml_manager.node.recording import record_for
        if shadow:
            loaded = loaded._replace(config=loaded.config.model_copy(update={"shadow": True}))
        if not record and (out or probe is not None):
            raise MmlError("--out and --probe are for --record")
        try:
            arbitrate(
                loaded, stop.is_set, record_for(loaded.config, out, probe) if record else None
            )
        except (MmlError, OSError):
            raise
        except Exception as error:
            print_exc()
            raise Exit(CRASHED) from error


@contextmanager
def _lasting_objects() -> Iterator[None]:
    """Searching imported modules for garbage would slow the start, and later pause the relay."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
