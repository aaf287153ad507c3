"""Whether Gazebo can run here, found out without importing it."""

import os
from importlib.util import find_spec
from pathlib import Path

from mml_core.errors import MmlError

PYTHON_MODULES = ("gz.sim", "gz.transport", "gz.msgs", "icub_models")
EGL_VENDOR_FOLDERS = (Path("/usr/share/glvnd/egl_vendor.d"), Path("/etc/glvnd/egl_vendor.d"))
HOW_TO_INSTALL = "Run `make setup-robots` in the repository, then use .robots/bin/mml"
HOW_TO_RENDER = "Install Mesa: sudo apt install libegl-mesa0 libgl1-mesa-dri"


def _installed(module: str) -> bool:
    package = module.partition(".")[0]
    return find_spec(package) is not None and find_spec(module) is not None


def require_display() -> None:
    if not os.getenv("DISPLAY"):
        raise MmlError("Gazebo's window needs a display, and DISPLAY is not set")


def problem() -> str | None:
    """Returns what is missing and how to get it, in one line, or None if Gazebo can run."""
    if missing := [module for module in PYTHON_MODULES if not _installed(module)]:
        return f"Gazebo is missing (this Python has no {missing[0]}). {HOW_TO_INSTALL}"
    if not any(any(folder.glob("*.json")) for folder in EGL_VENDOR_FOLDERS):
        return f"Gazebo has no EGL driver to render with. {HOW_TO_RENDER}"
    return None
