"""The steps by which AutoSVC and AutoSVR encode an array of numbers, in float64.

skl2onnx's converters of these steps round to float32, and take many seconds over a QuantileTransformer.
"""

from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer, QuantileTransformer, StandardScaler

from sklearn_foundations._core.types import EPSILON, Indices, Matrix
from sklearn_foundations.onnx._graph import Tensor, integers, side_by_side


def encoded(table: Tensor, step: Any) -> Tensor:
    match step:
        case Pipeline():
            for _, inner in step.steps:
                table = encoded(table, inner)
            return table
        case SimpleImputer():
            return _imputed(table, step)
        case QuantileTransformer():
            return _ranked(table, step.quantiles_.T)
        case StandardScaler():
            return (table - step.mean_) / step.scale_
        case Normalizer():
            lengths = (table * table).sum(step.n_features_in_, keepdims=True).apply("Sqrt")
            return table / (lengths > 10.0 * EPSILON).apply("Where", lengths, 1.0)
    assert step == "passthrough"
    return table


def _imputed(table: Tensor, imputer: SimpleImputer) -> Tensor:
    is_missing = table.apply("IsNaN")
    filled = is_missing.apply("Where", imputer.statistics_, table)
    # Ranking would hide an infinity.
    filled = filled.unless_nan_in(filled)
    if not imputer.add_indicator:
        return filled
    return side_by_side([filled, is_missing.as_numbers().take(imputer.indicator_.features_)])


def _ranked(table: Tensor, quantiles: Matrix) -> Tensor:
    """Interpolate between a column's quantiles, given in a row. Equal quantiles share their middle rank."""
    n_quantiles = quantiles.shape[1]
    # A binary search needs a power of two, and no cell reaches an infinite quantile.
    length = 2 ** n_quantiles.bit_length()
    padded = np.pad(quantiles, ((0, 0), (0, length - n_quantiles)), constant_values=np.inf)
    runs = table.graph.constant(padded.ravel())
    starts = integers(length * np.arange(len(quantiles)))
    below = _last_not_above(table, runs, starts, length)
    lower = below.pick_from(runs)
    upper = (below + integers(1)).pick_from(runs)
    last = (below - starts).as_numbers()
    first = below.pick_from(np.concatenate([np.searchsorted(row, row) for row in padded])).as_numbers()
    between = last + (table - lower) / (upper - lower)
    ranks = (table > lower).apply("Where", between, (first + last) * 0.5) / (n_quantiles - 1.0)
    capped = (table < quantiles[:, -1]).apply("Where", ranks, 1.0)
    return (table > quantiles[:, 0]).apply("Where", capped, 0.0)


def _last_not_above(table: Tensor, runs: Tensor, starts: Indices, length: int) -> Tensor:
    """Search for each column's cells in its own sorted run of that length."""
    positions = table.graph.constant(starts)
    while length := length // 2:
        further = positions + integers(length)
        positions = (table < further.pick_from(runs)).apply("Where", positions, further)
    return positions
