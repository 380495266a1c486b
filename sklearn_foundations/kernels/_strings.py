"""Kernels on strings, and on other sequences of tokens."""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.types import Indices, Mask, Matrix, Samples, Table, Vector
from sklearn_foundations._gram.forms import Centres, Distances, Form, FormOf, linear_form
from sklearn_foundations._inputs.parameters import check_count
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.storage import squared_lengths
from sklearn_foundations._plan.entries import stored_alike
from sklearn_foundations.kernels._sequences import letters_of, require_sequences, sequences_in
from sklearn_foundations.kernels._tiled_kernel import TiledKernel


class SequenceKernel(TiledKernel):
    _takes_sparse = False
    _takes_any_length = True

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Samples:
        samples = super()._checked(X, lists_stay_lists=True)
        require_sequences(samples, type(self).__name__)
        return samples

    def _columns_used_in(self, table: Samples, by_user: bool = False) -> Mask | bool:
        return not (by_user and self._keeps_formula)


class Spectrum(SequenceKernel):
    """The spectrum kernel, K(x, z) = Σₛ count(s in x) · count(s in z), for all substrings s of length k.

    A sample is a string, or a list of tokens that are strings or integers. Substrings may overlap, and case
    matters. A sample shorter than k has none.

    Parameters
    ----------
    k : int, default=3
        The length of the substrings.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Spectrum
    >>> Spectrum(k=2)(["banana"], ["nana", "kiwi"])
    array([[6., 0.]])
    >>> Spectrum(k=2)(["to be or not to be".split()], [["to", "be"]])
    array([[2.]])
    """

    def __init__(self, *, k: int = 3) -> None:
        self.k = k

    def _check_parameters(self) -> None:
        check_count(self.k, "k", least=1)

    def _forms(self, centres: Samples) -> FormOf:
        def form_of(X: Samples | None) -> Form:
            # The columns are numbered anew for each X, since it may have other substrings.
            new = [] if X is None else sequences_in(X)
            counts = _substring_counts(new + sequences_in(centres), self.k)
            rows = None if X is None else counts[: len(new)]
            return linear_form(*stored_alike(rows, Centres(counts[len(new) :])))

        return form_of

    def _diagonal(self, X: Samples) -> Vector:
        return squared_lengths(_substring_counts(sequences_in(X), self.k))


class WeightedDegree(SequenceKernel):
    """The weighted degree kernel of Rätsch and Sonnenburg (2004), for samples of one length.

    K(x, z) = Σₖ 2(D − k + 1) / (D(D + 1)) · Mₖ, for k from 1 to the degree D, where Mₖ counts the positions
    at which x and z have the same substring of length k. Choose it where position matters, as in aligned DNA.
    A sample is a string, or a list of tokens that are strings or integers.

    Parameters
    ----------
    degree : int, default=3
        The length of the longest substrings.

    Examples
    --------
    Three letters and one pair of letters agree, so the value is ⅔ · 3 + ⅓ · 1:

    >>> from sklearn_foundations.kernels import WeightedDegree
    >>> WeightedDegree(degree=2)(["ACGT"], ["ACCT"]).round(2)
    array([[2.33]])
    """

    def __init__(self, *, degree: int = 3) -> None:
        self.degree = degree

    def _check_parameters(self) -> None:
        check_count(self.degree, "degree", least=1)

    def _forms(self, centres: Samples) -> FormOf:
        def form_of(X: Samples | None) -> Form:
            new = [] if X is None else sequences_in(X)
            table = _aligned_letters(new + sequences_in(centres))
            prepared = Centres(table[len(new) :])
            rows = prepared.table if X is None else table[: len(new)]
            return Distances(rows, prepared, X is None, "matches", degree=int(self.degree))

        return form_of

    def _diagonal(self, X: Samples) -> Vector:
        length = _aligned_letters(sequences_in(X)).shape[1]
        degree = int(self.degree)
        total = sum((degree - k + 1) * (length - k + 1) for k in range(1, min(degree, length) + 1))
        return np.full(count(X), total * (2.0 / (degree * (degree + 1))))


def _aligned_letters(sequences: list[Any]) -> Matrix:
    """Return a row of numbers for each sequence."""
    letters, lengths = letters_of(sequences)
    if lengths.min() < lengths.max():
        raise ValueError(
            "The kernel WeightedDegree compares position by position, so all samples need one length; these "
            f"have from {lengths.min()} to {lengths.max()}. Align or pad them, or use Spectrum."
        )
    return letters.astype(np.float64).reshape(len(lengths), lengths[0])


def _substring_counts(sequences: list[Any], k: int) -> Table:
    """Return a row for each sequence, with a column for each substring that occurs in any of them."""
    k = int(k)
    letters, lengths = letters_of(sequences)
    owners = np.repeat(np.arange(len(sequences)), lengths)
    starts = np.flatnonzero(np.arange(len(letters)) + k <= np.cumsum(lengths)[owners])
    columns = _substring_ranks(letters, starts, k) if len(starts) else starts
    shape = (len(sequences), int(columns.max(initial=0)) + 1)
    return sparse.coo_array((np.ones(len(starts)), (owners[starts], columns)), shape=shape).tocsr()


def _substring_ranks(letters: Indices, starts: Indices, k: int) -> Indices:
    """Number the distinct substrings: read each as a numeral, and renumber before that can overflow."""
    digits = _ranks(letters)
    base = int(digits.max()) + 1
    codes = np.zeros(len(starts), dtype=np.int64)
    n_codes = 1
    for offset in range(k):
        if n_codes * base >= 2**63:
            codes = np.unique(codes, return_inverse=True)[1]
            n_codes = len(starts)
        codes = codes * base + digits[starts + offset]
        n_codes = n_codes * base
    return _ranks(codes) if n_codes <= 8 * len(codes) else np.unique(codes, return_inverse=True)[1]


def _ranks(small_numbers: Indices) -> Indices:
    """Counting is quicker than sorting."""
    return np.cumsum(np.bincount(small_numbers) > 0)[small_numbers] - 1
