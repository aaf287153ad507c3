"""One file for each `mml` command. Heavy imports stay inside the functions."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from mml_core.files import expanded


def with_homes_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Every path that any command takes may start with `~`."""

    def expand(value: Any) -> Any:
        if isinstance(value, list):
            return [expand(each) for each in value]
        return expanded(value) if isinstance(value, Path) else value

    @wraps(command)
    def expanding(**options: Any) -> None:
        command(**{name: expand(value) for name, value in options.items()})

    return expanding
