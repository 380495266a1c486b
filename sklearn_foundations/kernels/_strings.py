"""Kernels on strings."""

import numpy as np
from scipy import sparse

from sklearn_foundations._core.types import Indices, Samples, Table, Vector
from sklearn_foundations._gram.forms import Centres, Form, FormOf, linear_form
from sklearn_foundations._inputs.missing import refuse_missing
from sklearn_foundations._inputs.parameters import check_count
from sklearn_foundations._inputs.samples import is_two_dimensional
from sklearn_foundations._inputs.storage import squared_lengths
from sklearn_foundations._plan.entries import stored_alike
from sklearn_foundations.kernels._tiled_kernel import TiledKernel


class Spectrum(TiledKernel):
    """The spectrum kernel on strings, K(x, z) = Σₛ count(s in x) · count(s in z), for all s of length k.

    Substrings may overlap, and case matters. A string shorter than k has none.

    Parameters
    ----------
    k : int, default=3
        The length of the substrings.

    Examples
    --------
    >>> from sklearn_foundations.kernels import Spectrum
    >>> Spectrum(k=2)(["banana"], ["nana", "kiwi"])
    array([[6., 0.]])
    """

    _takes_sparse = False

    def __init__(self, *, k: int = 3) -> None:
        self.k = k

    def _check_parameters(self) -> None:
        check_count(self.k, "k", least=1)

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Samples:
        samples = super()._checked(X, lists_stay_lists=True)
        is_table = is_two_dimensional(samples)
        if sparse.issparse(samples) or (is_table and samples.shape[1] != 1):
            raise ValueError(
                f"The kernel Spectrum needs one string for each sample, but got a table of shape "
                f"{samples.shape}. Pass a list of strings, or choose their column with OnColumns."
            )
        for sample in _strings(samples):
            if not isinstance(sample, str):
                refuse_missing(_strings(samples), "X")
                raise ValueError(
                    f"The kernel Spectrum needs strings, but got a sample of type {type(sample).__name__}. "
                    "Convert the samples with str, or for numbers use a kernel such as RBF."
                )
        return samples

    def _forms(self, centres: Samples) -> FormOf:
        def form_of(X: Samples | None) -> Form:
            # The columns are numbered anew for each X, since it may have other substrings.
            strings = [] if X is None else _strings(X)
            counts = _substring_counts(strings + _strings(centres), self.k)
            return linear_form(
                *stored_alike(None if X is None else counts[: len(X)], Centres(counts[len(strings) :]))
            )

        return form_of

    def _diagonal(self, X: Samples) -> Vector:
        return squared_lengths(_substring_counts(_strings(X), self.k))


def _strings(samples: Samples) -> list[str]:
    return samples if isinstance(samples, list) else np.asarray(samples).ravel().tolist()


def _substring_counts(strings: list[str], k: int) -> Table:
    """Return a row for each string, with a column for each substring that occurs in any of them."""
    k = int(k)
    lengths = np.fromiter(map(len, strings), dtype=np.intp, count=len(strings))
    letters = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), dtype="<u4")
    owners = np.repeat(np.arange(len(strings)), lengths)
    starts = np.flatnonzero(np.arange(len(letters)) + k <= np.cumsum(lengths)[owners])
    columns = _substring_ranks(letters, starts, k) if len(starts) else starts
    shape = (len(strings), int(columns.max(initial=0)) + 1)
    return sparse.coo_array((np.ones(len(starts)), (owners[starts], columns)), shape=shape).tocsr()


def _substring_ranks(letters: Indices, starts: Indices, k: int) -> Indices:
    """Number the distinct substrings: read each as a numeral, and renumber before that can overflow."""
    digits = np.cumsum(np.bincount(letters) > 0)[letters] - 1
    base = int(digits.max()) + 1
    codes = np.zeros(len(starts), dtype=np.int64)
    n_codes = 1
    for offset in range(k):
        if n_codes * base >= 2**63:
            codes = np.unique(codes, return_inverse=True)[1]
            n_codes = len(starts)
        codes = codes * base + digits[starts + offset]
        n_codes = n_codes * base
    return np.unique(codes, return_inverse=True)[1]
