"""The errors that a user can fix, which the command line prints as one line."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from pydantic import ValidationError

T = TypeVar("T")
MOST_CHOICES_LISTED = 30


class MmlError(Exception):
    """Bad input or a missing dependency. The message names the cause."""


class UnknownNameError(MmlError):
    choices: list[str]


def unknown(what: str, name: object, choices: Iterable[str]) -> UnknownNameError:
    """An error that gives the nearest valid spelling and lists the choices."""
    valid = list(choices)
    nearest = get_close_matches(str(name), valid, n=1)
    guess = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listed = ", ".join(valid[:MOST_CHOICES_LISTED])
    more = ", ..." if len(valid) > MOST_CHOICES_LISTED else ""
    error = UnknownNameError(f"Unknown {what} '{name}'.{guess} Choose from: {listed}{more}")
    error.choices = valid
    return error


def install_hint(extra: str) -> str:
    return f'Install the "{extra}" extra; from a checkout: pip install ".[{extra}]"'


def pick(what: str, name: str, choices: Mapping[str, T]) -> T:
    if name not in choices:
        raise unknown(what, name, choices)
    return choices[name]


def describe_invalid(error: "ValidationError") -> str:
    """Each of pydantic's findings as `key: problem`, on one line."""
    findings = (
        (".".join(map(str, finding["loc"])), finding["msg"].removeprefix("Value error, "))
        for finding in error.errors()[:5]
    )
    return "; ".join(f"{key}: {problem}" if key else problem for key, problem in findings)
