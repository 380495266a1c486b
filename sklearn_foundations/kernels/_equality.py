"""Whether two kernels are the same."""

from collections.abc import Callable, Mapping
from typing import Any

import joblib
import numpy as np


def are_equal(first: Any, second: Any, state_of: Callable[[Any], Mapping[str, Any]] = vars) -> bool:
    """Say whether two kernels, or two of their parameters, are certainly equal in what `state_of` gives."""
    if first is second:
        return True
    if hasattr(first, "get_params"):
        return type(first) is type(second) and are_equal(state_of(first), state_of(second), state_of)
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(
            are_equal(first[key], second[key], state_of) for key in first
        )
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(are_equal, first, second, [state_of] * len(first)))
    if all(isinstance(one, np.ndarray) and one.dtype == object for one in (first, second)):
        return first.shape == second.shape and are_equal(list(first.flat), list(second.flat), state_of)
    if any(hasattr(one, "shape") and not isinstance(one, np.ndarray | np.generic) for one in (first, second)):
        # Frames and sparse matrices.
        return bool(joblib.hash(first) == joblib.hash(second))
    try:
        return np.array_equal(first, second)
    except (TypeError, ValueError):
        # A user's objects may refuse to be compared, as a dataclass that holds arrays does.
        return False
