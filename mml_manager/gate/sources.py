"""Where an arbiter's keys come from: its file, ROS parameter files, and single parameters."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mml_core.errors import MmlError, shown
from mml_core.files import expanded
from mml_core.yaml_files import load_yaml, parse_yaml

PARAMETERS = "ros__parameters"
FILE_FLAG, KEY_FLAGS = "--params-file", ("-p", "--param")


class Source(NamedTuple):
    """`path` is None unless it is a file that will still be there at the next start."""

    document: dict[str, Any]
    label: str = ""
    path: Path | None = None
    is_one_key: bool = False


def file_source(path: Path) -> Source:
    return Source(load_yaml(path), str(path), path)


def parameter_sources(ros_arguments: Sequence[str]) -> list[Source]:
    """In the order given, which is the order in which ROS applies them."""
    return [
        _parameter_file(expanded(value)) if flag == FILE_FLAG else _parameter(value)
        for flag, value in _split(ros_arguments)[0]
    ]


def without_parameters(ros_arguments: Sequence[str]) -> list[str]:
    """What rclpy still has to read. Its parser refuses anchors, mixed lists and lists of keys."""
    return _split(ros_arguments)[1]


def _split(ros_arguments: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    parameters, others = [], []
    remaining = iter(ros_arguments)
    for argument in remaining:
        if argument not in (FILE_FLAG, *KEY_FLAGS):
            others.append(argument)
        elif (value := next(remaining, None)) is None:
            raise MmlError(f"{argument} needs a value after it")
        else:
            parameters.append((argument, value))
    return parameters, others


def _parameter_file(path: Path) -> Source:
    """For a dictionary, or a file with substitutions, launch makes a new file at each start."""
    if not path.suffix and path.parent == Path(tempfile.gettempdir()):
        return Source(load_yaml(path), f"the launch file's parameters ({path})")
    return file_source(path)


def _parameter(rule: str) -> Source:
    if not (parts := re.fullmatch(r"(?:(\w+):)?([^:]+):=(.*)", rule, re.S)):
        raise MmlError(f"-p {shown(rule)}: write a parameter as KEY:=VALUE")
    node, key, text = parts.groups()
    label = f"-p {shown(key)}"
    section = f"/**/{node}" if node else "/**"
    value = parse_yaml(text.encode(errors="surrogateescape"), label)
    return Source({section: {PARAMETERS: {key: value}}}, label, is_one_key=True)
