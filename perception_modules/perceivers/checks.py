"""Turns users' arrays into experience, or says what is wrong with them."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from mml_core.errors import MmlError
from perception_modules.perceivers.planning import Experience
from perception_modules.perceivers.tree import Flags, Indices, Readings

MOST_ACTIONS = 256
MOST_FEATURES = 20_000
LARGEST_VALUE = 1e15


class DataError(MmlError, ValueError):
    """Also a ValueError, which is what scikit-learn's users expect."""


def require_range(name: str, value: object, low: float, high: float, whole: bool = False) -> None:
    if not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
        kind = "a whole number" if whole else "a number"
        raise DataError(f"{name} must be {kind} from {low} to {high}, not {value!r}")


def _numbers(values: ArrayLike, name: str) -> Readings:
    if hasattr(values, "toarray"):
        raise DataError(f"{name} is sparse. Pass a dense array")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise DataError("Complex data not supported")
        return array if array.dtype.kind in "uif" else array.astype(np.float64)
    except ValueError as error:
        raise DataError(f"{name} must be an array of numbers: {error}") from error


def as_readings(values: ArrayLike, features: int | None = None, user: str = "") -> Readings:
    """Checks the shape alone, so that no pixel is read."""
    readings = _numbers(values, "X")
    if readings.ndim != 2:
        raise DataError(
            f"X needs one row for each sample, but has shape {readings.shape}. "
            "Reshape your data: X.reshape(len(X), -1) for images, X.reshape(1, -1) for one sample"
        )
    if features is not None and readings.shape[1] != features:
        raise DataError(
            f"X has {readings.shape[1]} features, "
            f"but {user} is expecting {features} features as input"
        )
    return readings


def _column(values: ArrayLike, name: str, count: int) -> Readings:
    column = _numbers(values, name)
    if column.shape not in ((count,), (count, 1)):
        raise DataError(f"{name} needs one value for each of {count} samples, not {column.shape}")
    return column.ravel()


def _finite(values: Readings, name: str) -> Readings:
    if not -LARGEST_VALUE <= float(values.min()) <= float(values.max()) <= LARGEST_VALUE:
        raise DataError(f"{name} holds NaN, inf, or a value beyond ±{LARGEST_VALUE:g}")
    return values


def _flags(values: ArrayLike, name: str, count: int) -> Flags:
    column = _column(values, name, count)
    if not np.isin(column, (0, 1)).all():
        raise DataError(f"{name} must hold only true and false, or 1 and 0")
    return column == 1


def column_names(table: object) -> list[str] | None:
    """Those of a data frame, if all are text, as in scikit-learn."""
    names = list(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def require_columns(table: object, name: str, expected: list[str] | None) -> None:
    pairs = zip(column_names(table) or (), expected or (), strict=False)
    for number, (found, wanted) in enumerate(pairs):
        if found != wanted:
            raise DataError(f"Column {number} of {name} is '{found}', where '{wanted}' is expected")


def as_actions(values: ArrayLike, count: int, choices: int = MOST_ACTIONS) -> Indices:
    actions = _column(values, "actions", count)
    if not np.isin(actions, np.arange(choices)).all():
        raise DataError(f"actions must be whole numbers from 0 to {choices - 1}")
    return actions.astype(np.intp)


def as_experience(
    readings: ArrayLike,
    rewards: ArrayLike | None,
    actions: ArrayLike | None,
    next_readings: ArrayLike | None,
    ended: ArrayLike | None,
) -> Experience:
    """Copies, since `partial_fit` needs them after the caller may have reused its buffers."""
    sensed = as_readings(readings)
    count, features = sensed.shape
    if not count or not features:
        empty = "feature" if count else "sample"
        raise DataError(
            f"X has 0 {empty}(s) (shape={sensed.shape}) while a minimum of 1 is required."
        )
    if features > MOST_FEATURES:
        raise DataError(
            f"X has {features} features; the limit is {MOST_FEATURES}. Shrink the images"
        )
    if rewards is None:
        raise DataError("Fitting requires y to be passed, but the target y is None")
    following = None
    if next_readings is not None:
        require_columns(next_readings, "next_readings", column_names(readings))
        following = _finite(_numbers(next_readings, "next_readings"), "next_readings").copy()
        if following.shape != sensed.shape:
            raise DataError(f"next_readings has shape {following.shape}, and X {sensed.shape}")
    elif ended is not None:
        raise DataError("ended has a meaning only with next_readings")
    return Experience(
        _finite(sensed, "X").copy(),
        np.zeros(count, np.intp) if actions is None else as_actions(actions, count),
        _finite(_column(rewards, "y", count), "y").astype(np.float64),
        following,
        np.zeros(count, bool) if ended is None else _flags(ended, "ended", count),
    )
