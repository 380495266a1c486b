"""The orders in which rows are visited."""

import numpy as np

from sklearn_foundations._core.types import Indices, Vector

LEAST_DRAWS = 256


class Cycle:
    """One fixed order, over and over."""

    def __init__(self, order: Indices) -> None:
        self._order = order
        self._n_served = 0

    def upcoming(self, at_most: int) -> Indices:
        """Return the next rows to visit. They grow in number, so that a long run makes few calls."""
        size = min(at_most, max(self._n_served, len(self._order)))
        start = self._n_served % len(self._order)
        self._n_served += size
        if start + size <= len(self._order):
            return self._order[start : start + size]
        return np.resize(np.roll(self._order, -start), size)

    def next_among(self, wrong: Indices) -> Indices:
        """Return the next rows to visit, now that these are known to be the only mistakes."""
        return self.upcoming(len(self._order))


class RandomDraws:
    """Independent draws in proportion to weight. The first mistake among them is a random mistake."""

    def __init__(self, weights: Vector, rng: np.random.Generator) -> None:
        self._weights = weights
        self._rng = rng
        self._n_served = 0
        self._cumulative_excess = np.cumsum(weights - weights.min())
        self._excess_share = self._cumulative_excess[-1] / weights.sum()

    def draw(self, size: int) -> Indices:
        """Draw uniformly for the weight that all rows have, and search only for what some have beyond it."""
        rows = self._rng.integers(len(self._weights), size=size)
        if self._excess_share > 0.0:
            redrawn = np.flatnonzero(self._rng.random(size) < self._excess_share)
            levels = self._rng.random(len(redrawn)) * self._cumulative_excess[-1]
            rows[redrawn] = np.searchsorted(self._cumulative_excess, levels)
        return rows

    def upcoming(self, at_most: int) -> Indices:
        size = min(at_most, max(self._n_served, len(self._weights), LEAST_DRAWS))
        self._n_served += size
        return self.draw(size)

    def next_among(self, wrong: Indices) -> Indices:
        self._n_served = 0
        return self._rng.choice(wrong, 1, p=self._weights[wrong] / self._weights[wrong].sum())
