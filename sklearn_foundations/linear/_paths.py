"""The iterates that `keep_path` stores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_foundations._core.types import Matrix

MAX_PATH_BYTES = 2**30


class PathRecorder:
    """Collects weights, or drops them if no path was asked for."""

    def __init__(self, kept: bool, *earlier: Matrix) -> None:
        self.kept = kept
        self._pieces = list(earlier)
        self._n_bytes = sum(piece.nbytes for piece in earlier)

    def append(self, weights: Matrix) -> None:
        """A binary model's iterate is a row of the path, and a softmax model's a matrix."""
        self.extend(weights if len(weights) == 1 else weights[None])

    def extend(self, iterates: Matrix) -> None:
        if not self.kept:
            return
        self._n_bytes += iterates.nbytes
        require_room(self._n_bytes)
        self._pieces.append(iterates)


def require_room(n_bytes: int) -> None:
    if n_bytes > MAX_PATH_BYTES:
        raise ValueError(
            f"keep_path=True would store more than {MAX_PATH_BYTES / 2**30:g} GiB of weights. "
            "Allow fewer updates or iterations, or do without the path."
        )


def path_attributes(paths: Sequence[PathRecorder]) -> dict[str, Any]:
    """With one path the attributes are arrays; under one-vs-rest they are lists of arrays."""
    if not paths[0].kept:
        return {}
    each = [np.concatenate(path._pieces) for path in paths]
    parts = {"coef_path_": [one[..., :-1] for one in each], "intercept_path_": [one[..., -1] for one in each]}
    return {name: part[0] if len(paths) == 1 else part for name, part in parts.items()}


def joined(coef_path: Matrix, intercept_path: Matrix) -> Matrix:
    return np.concatenate([coef_path, intercept_path[..., None]], axis=-1)
