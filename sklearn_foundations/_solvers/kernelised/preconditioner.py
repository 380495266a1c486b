"""An approximation of K that is quick to invert. It speeds an iteration up, and does not change its answer.

K ≈ LLᵀ + a block diagonal. L comes from the columns of some *landmarks*, as in Nyström's method, and holds
what is smooth in K. Each block holds the rest among rows that lie near one another.
"""

from functools import partial

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.spatial.distance import squareform

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._linalg.inverses import Preconditioner, shifted_factor, solve_factored
from sklearn_foundations._linalg.partial_sums import sum_over

ROWS_PER_STRIP = 1024
#: Landmarks are chosen among so many times as many rows, which leaves out those that are nearly alike.
CANDIDATES_PER_LANDMARK = 2
#: A landmark must add this share of the greatest K(x, x), or its column would be mostly rounding.
LEAST_PIVOT = 1e-10
#: This share of K(x, x), times the root of a block's size, is far above the rounding of K − LLᵀ.
ROUNDING = 1e-9


class Approximation:
    def __init__(self, matrix: KernelMatrix, diagonal: Vector, rank: int, block_size: int) -> None:
        self._workers = matrix.workers
        n_rows = len(diagonal)
        candidates = np.sort(np.random.default_rng(0).permutation(n_rows)[: CANDIDATES_PER_LANDMARK * rank])
        gram = matrix.block(candidates, candidates)
        chosen, triangle = _landmarks(gram, rank)
        lengths = np.sqrt(np.where(gram.diagonal() > 0.0, gram.diagonal(), 1.0))
        #: L, and last a column of ones for the intercept.
        self._columns = np.ones((n_rows, len(chosen) + 1))
        nearest = np.zeros(n_rows, dtype=np.intp)

        def write(strip: slice) -> None:
            values = matrix.block(np.arange(strip.start, strip.stop), candidates)
            solved = solve_triangular(triangle, values.take(chosen, axis=1).T, lower=True, check_finite=False)
            self._columns[strip, :-1] = solved.T
            nearest[strip] = np.divide(values, lengths, out=values).argmax(axis=1)

        self._strips = spans(n_rows, ROWS_PER_STRIP)
        self._workers.run(write, self._strips if len(chosen) else [])
        order = np.argsort(_places_in_tree(gram / lengths / lengths[:, None])[nearest], kind="stable")
        n_blocks = -(-n_rows // block_size)
        #: The rows of each block. The last blocks are filled up with repeats, which get no weight.
        self._blocks = np.resize(order, (n_blocks, -(-n_rows // n_blocks)))
        self._places = np.argsort(order)
        self._groups = spans(n_blocks, max(ROWS_PER_STRIP // block_size, 1))
        self._unexplained = np.empty((*self._blocks.shape, self._blocks.shape[1]))
        least = max(ROUNDING, 100.0 * matrix.precision) * self._blocks.shape[1] ** 0.5

        def subtract(block: int) -> None:
            rows = self._blocks[block]
            features = self._columns[rows, :-1]
            rest = matrix.block(rows, rows) - features @ features.T
            self._unexplained[block] = rest + np.diag(least * diagonal[rows])

        self._workers.run(subtract, range(n_blocks))

    def inverse(self, roots: Matrix, shift: float, constant: float) -> Preconditioner:
        """Invert R (K + constant) R + shift · I by Woodbury's identity, for each row of `roots` as R.

        An infinite constant keeps the result orthogonal to `roots`. `LinAlgError` means that K is indefinite.
        """
        size = self._blocks.shape[1]
        inverses = np.empty((len(roots), *self._unexplained.shape))
        cores = [
            self._core(*pair, shift, constant) for pair in zip(self._by_block(roots), inverses, strict=True)
        ]

        def by_blocks(vectors: Matrix) -> Matrix:
            solved = inverses @ self._by_block(vectors)[..., None]
            return solved.reshape(len(vectors), len(self._blocks) * size)[:, self._places]

        def add_sums(vectors: Matrix, strip: slice, total: Matrix) -> None:
            total += vectors[:, strip] @ self._columns[strip]

        def write_scores(weights: Matrix, scores: Matrix, strip: slice) -> None:
            scores[:, strip] = weights @ self._columns[strip].T

        def solve(vectors: Matrix) -> Matrix:
            first = by_blocks(vectors)
            shape = len(vectors), self._columns.shape[1]
            sums = sum_over(self._strips, partial(add_sums, roots * first), shape, self._workers)
            if len(cores) == 1:
                solved = solve_factored(cores[0], sums.T).T
            else:
                solved = np.array(list(map(solve_factored, cores, sums)))
            if not constant:
                solved[:, -1] = 0.0
            scores = np.empty(vectors.shape)
            self._workers.run(partial(write_scores, solved, scores), self._strips)
            return first - by_blocks(roots * scores)

        return solve

    def _by_block(self, vectors: Matrix) -> Matrix:
        arranged = np.zeros((len(vectors), self._blocks.size))
        arranged[:, self._places] = vectors
        return arranged.reshape(len(vectors), *self._blocks.shape)

    def _core(self, roots: Matrix, inverses: Matrix, shift: float, constant: float) -> Matrix:
        """Write D⁻¹ for each block D of R (K − LLᵀ) R + shift · I. Return a factor of I + LᵀRD⁻¹RL."""
        width = self._columns.shape[1]

        def add(group: slice, total: Matrix) -> None:
            own = roots[group]
            blocks = own[:, :, None] * self._unexplained[group] * own[:, None, :] + shift * np.eye(
                own.shape[1]
            )
            whitening = np.linalg.inv(np.linalg.cholesky(blocks))
            inverses[group] = whitening.transpose(0, 2, 1) @ whitening
            scaled = ((whitening * own[:, None, :]) @ self._columns[self._blocks[group]]).reshape(-1, width)
            total += scaled.T @ scaled

        core = sum_over(self._groups, add, (width, width), self._workers)
        shifts = np.ones(width)
        if constant:
            shifts[-1] = 1.0 / constant
        else:
            core[-1] = core[:, -1] = 0.0
        return shifted_factor(core, shifts, core.diagonal())


def _landmarks(gram: Matrix, most: int) -> tuple[Indices, Matrix]:
    """Return some rows, and the Cholesky factor of their part of the Gram matrix."""
    factor, order, n_found, _ = dpstrf(gram.T, lower=True, tol=LEAST_PIVOT * gram.diagonal().max())
    rank = min(most, n_found)
    return order[:rank] - 1, np.asfortranarray(factor[:rank, :rank])


def _places_in_tree(cosines: Matrix) -> Indices:
    """Number some samples so that those of each cluster, at any scale, stand together."""
    if len(cosines) < 2:
        return np.arange(1)
    distances = np.maximum(1.0 - squareform(cosines, checks=False), 0.0)
    return np.argsort(leaves_list(linkage(distances, "average")))
