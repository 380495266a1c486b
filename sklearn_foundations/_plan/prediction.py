"""How a fitted model computes its sums."""

from enum import Enum, auto

#: Below this many kernel values, starting a thread costs more than it saves.
ENTRIES_WORTH_THREADS = 2**17
#: So many products are summed before a sparse matrix is set up, and so many calls of BLAS are made.
FEW_TERMS = 2**14
FEW_RUNS = 10
#: A call of BLAS saves its own cost on this many products.
TERMS_WORTH_BLAS = 2**14


class Summation(Enum):
    """How a tile's product with β is summed over each run of its columns."""

    ELEMENTWISE = auto()
    BLAS = auto()
    SPARSE = auto()


def is_worth_threads(n_rows: int, n_centres: int) -> bool:
    return n_rows * n_centres > ENTRIES_WORTH_THREADS


def summation(n_runs: int, n_terms: int, has_empty_run: bool) -> Summation:
    if n_terms <= FEW_TERMS and not has_empty_run:
        return Summation.ELEMENTWISE
    return Summation.BLAS if n_runs <= FEW_RUNS or n_terms > TERMS_WORTH_BLAS * n_runs else Summation.SPARSE


def is_worth_sparse_matrix(n_terms: int) -> bool:
    return n_terms > FEW_TERMS
