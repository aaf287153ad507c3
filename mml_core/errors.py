"""The errors that a user can fix, which the command line prints as one line."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from pydantic import ValidationError

T = TypeVar("T")
MOST_CHOICES_LISTED = 30
LONGEST_SHOWN = 80


class MmlError(Exception):
    """Bad input or a missing dependency. The message names the cause."""


class UnknownNameError(MmlError):
    """A name leads to nothing that can be used."""


def unknown(what: str, name: object, choices: Iterable[str], other: str = "") -> UnknownNameError:
    """An error that gives the nearest valid spelling and lists the choices, with `other` last."""
    valid, name = list(choices), shown(name)
    nearest = get_close_matches(name, valid, n=1)
    guess = f" Did you mean '{nearest[0]}'?" if nearest else ""
    more = "..." if len(valid) > MOST_CHOICES_LISTED else ""
    listed = ", ".join(filter(None, [*valid[:MOST_CHOICES_LISTED], more, other])) or "nothing"
    return UnknownNameError(f"Unknown {what} '{name}'.{guess} Choose from: {listed}")


def shown(value: object, longest: int = LONGEST_SHOWN) -> str:
    """A user's text for a message: short, on one line, and with no control character."""
    text = str(value)
    return printable(text if len(text) <= longest else f"{text[:longest]}...")


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


@contextmanager
def blaming(path: object) -> Iterator[None]:
    """Around code that takes a stored file's content apart: what it trips over is damage."""
    try:
        yield
    except UnknownNameError as error:
        raise MmlError(f"Cannot use {path}: {error}") from error
    except KeyError as error:
        raise MmlError(f"{path} is damaged: it lacks {shown(error)}") from error
    except (MmlError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        cause = describe_invalid(error) if hasattr(error, "errors") else str(error)  # type: ignore[arg-type]
        raise MmlError(f"{path} is damaged: {shown(cause, 5 * LONGEST_SHOWN)}") from error


def install_hint(extra: str) -> str:
    return f'Install the "{extra}" extra; from a checkout: pip install ".[{extra}]"'


def require_extra(extra: str, package: str) -> None:
    if find_spec(package) is None:
        raise MmlError(f"{package} is missing. {install_hint(extra)}")


def pick(what: str, name: str, choices: Mapping[str, T]) -> T:
    if name not in choices:
        raise unknown(what, name, choices)
    return choices[name]


def describe_invalid(error: "ValidationError") -> str:
    """Each of pydantic's findings as `key: problem`, on one line."""
    findings = (
        (".".join(map(shown, finding["loc"])), finding["msg"].removeprefix("Value error, "))
        for finding in error.errors()[:5]
    )
    return "; ".join(f"{key}: {problem}" if key else problem for key, problem in findings)
