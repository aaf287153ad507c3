"""The pieces of a commented YAML file, in which users' names stay text."""

import math
import re
from collections.abc import Container, Iterable
from itertools import count
from textwrap import wrap
from typing import Any, NamedTuple

import yaml

from mml_core.errors import printable

WIDTH = 90
LONGEST_NAME = 100


class Draft(NamedTuple):
    text: str
    summary: list[str]  # for the terminal


def entry(key: str, value: Any, remark: str = "") -> str:
    """`key: value` on one line."""
    line = yaml.safe_dump({key: value}, default_flow_style=True, sort_keys=False, width=math.inf)
    return line.strip()[1:-1] + (f"  # {printable(remark)}" if remark else "")


def block(key: str, lines: Iterable[str]) -> list[str]:
    return [entry(key, 0).removesuffix(" 0"), *(f"  {line}" if line else "" for line in lines)]


def comment(text: str) -> list[str]:
    lines = wrap(printable(text), WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def document(header: Iterable[str], node: str, lines: Iterable[str]) -> str:
    return "\n".join([*header, *block(node, block("ros__parameters", lines)), ""])


def free_name(wanted: str, taken: Container[str]) -> str:
    """A name that the file accepts, as near to `wanted` as it can be."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", wanted.strip("/"))[:LONGEST_NAME]
    name = name if re.match("[A-Za-z_]", name) and name != "ros__parameters" else f"_{name}"
    return numbered(name, taken)


def numbered(name: str, taken: Container[str]) -> str:
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(each for each in candidates if each not in taken)
