"""Sums over strips of rows that round in the same way on any number of threads."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import Matrix

N_PARTIAL_SUMS = 4
#: A sum with this many entries is cut into only two parts, which saves memory.
LARGE_SUM = 2**23
STRIPS_PER_ROUND = 32


def sum_over(
    strips: Sequence[slice], add: Callable[[slice, Matrix], None], shape: tuple[int, ...], workers: Workers
) -> Matrix:
    """Return the sum of what `add` adds to a total of this shape, for each strip of rows."""
    sums = np.zeros((min(N_PARTIAL_SUMS if math.prod(shape) < LARGE_SUM else 2, len(strips)), *shape))
    if len(strips) == 1:
        add(strips[0], sums[0])
        return sums[0]

    def add_up(positions: range) -> None:
        for position in positions:
            add(strips[position], sums[position % len(sums)])

    # Short rounds keep Ctrl-C prompt: a helper's task cannot be interrupted.
    for span in spans(len(strips), STRIPS_PER_ROUND):
        positions = range(span.start, span.stop)
        workers.run(add_up, [positions[part :: len(sums)] for part in range(len(sums))])
    return sums.sum(axis=0)
