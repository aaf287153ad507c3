"""Checks a learner's options, which may come from a file, against its annotations."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from pydantic import ConfigDict, ValidationError, validate_call

from mml_core.errors import MmlError, describe_invalid

Init = TypeVar("Init", bound=Callable[..., None])
CONFIG = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)


def checked_options(init: Init) -> Init:
    validating = validate_call(config=CONFIG)(init)

    @wraps(init)
    def checked(*arguments: Any, **options: Any) -> None:
        try:
            validating(*arguments, **options)
        except ValidationError as error:
            raise MmlError(f"Wrong learner option {describe_invalid(error)}") from error
        except ValueError as error:
            raise MmlError(f"Wrong learner option: {error}") from error

    return cast(Init, checked)
