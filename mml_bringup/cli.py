"""The `mml` command. Each file in commands/ defines one `command`, named after the file."""

import os
import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from mml_bringup import commands
from mml_core.errors import MmlError

INTERRUPTED = 130


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Learn from task reward who gets the camera and the CPU.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for found in iter_modules(commands.__path__):
        app.command(found.name)(import_module(f"{commands.__name__}.{found.name}").command)
    return app


def main() -> None:
    # After each small matrix product, idle BLAS threads spin on the other cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        sys.exit(build_app()(sys.argv[1:] or ["--help"], prog_name="mml", standalone_mode=False))
    except (MmlError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. `mml doctor` says how to get what is missing")
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(INTERRUPTED)
    except typer.TyperException as error:
        sys.exit(f"error: {error.format_message()}")


if __name__ == "__main__":
    main()
