"""Finding out a function whose entries depend on the block in which they are asked for."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from sklearn import config_context

from sklearn_foundations._core.types import Indices, Mask, Matrix, Reals, Vector
from sklearn_foundations.kernels._mercer_report import SLIGHT_FAULT, apparent_precision, entry_error

#: The square block stands first, because a function that mirrors a triangle may raise on the others.
OTHER_BLOCKS = ((20, 20), (12, 5), (1, 20))


# If the function calls scikit-learn, that has checked these samples already, which is most of a small call.
@config_context(assume_finite=True, skip_parameter_validation=True)
def depends_on_block(gram: Reals, precision: float, block_at: Callable[[Indices, Indices], Reals]) -> bool:
    """Ask for a few entries of a Gram matrix again, in other blocks."""
    for position, (some, others) in enumerate(_other_blocks(len(gram))):
        again = block_at(some, others)
        before = gram[some[:, None], others].astype(np.float64)
        if (np.abs(again - before) <= 4.0 * entry_error(precision) * np.abs(before)).all():
            continue
        allowed = _allowed_changes(gram, precision, some, others)
        # A function that returns the transpose is left to the next block, whose wrong shape tells more.
        readings = (again, again.T) if position == 0 else (again,)
        if all(_differs(one - before, allowed, some[:, None] == others) for one in readings):
            return True
    return False


@lru_cache
def _other_blocks(n_rows: int) -> list[tuple[Indices, Indices]]:
    """The same samples stand on both sides, one place apart, since a narrow kernel is zero between others."""
    rng = np.random.default_rng(0)
    blocks = []
    for height, width in OTHER_BLOCKS:
        drawn = rng.permutation(n_rows)[: max(height, width)]
        blocks.append((drawn[:height], np.roll(drawn, 1)[:width]))
    return blocks


def _allowed_changes(gram: Reals, precision: float, some: Indices, others: Indices) -> Matrix:
    precision = max(apparent_precision(gram), precision)
    values = gram.astype(np.float64)
    # The root of a rounded distance keeps only half of its digits, so the tolerance is generous.
    spread = np.ptp(values) / (np.abs(values).max() or 1.0)
    tolerance = max(max(SLIGHT_FAULT, precision ** (1 / 3)) * spread, 4.0 * entry_error(precision))
    # √(Kᵢᵢ Kⱼⱼ) bounds an entry of a Mercer kernel, so large samples hide no fault among small ones.
    lengths = _lengths(values)
    bounds = np.outer(lengths[some], lengths[others])
    return tolerance * np.maximum(bounds, np.abs(values[some[:, None], others]))


def _differs(changes: Matrix, allowed: Matrix, is_same_sample: Mask) -> bool:
    """A sample's distance from itself may be all rounding, so K(x, x) counts only if all change alike."""
    is_off = ~(np.abs(changes) <= allowed)
    is_offset = (
        is_same_sample.sum() == max(changes.shape)
        and is_off[is_same_sample].all()
        and np.ptp(changes[is_same_sample]) <= allowed.max()
    )
    return bool(is_off[~is_same_sample].any() or is_offset)


def _lengths(gram: Matrix) -> Vector:
    """Return √|K(x, x)|, above a floor, since a small value may be the rounded difference of larger ones."""
    sizes = np.abs(gram)
    typical = max(np.median(sizes.diagonal()), np.median(sizes)) or sizes.max()
    return np.sqrt(np.maximum(sizes.diagonal(), typical))
