"""Arrays that come from stored files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def checked_array(values: Any, *shape: int) -> NDArray[np.float64]:
    """A stored array, refused unless it is finite and has this shape."""
    array = np.array(values, dtype=np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"expected {' x '.join(map(str, shape))} finite numbers")
    return array
