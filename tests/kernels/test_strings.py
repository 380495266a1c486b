import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sklearn_foundations import KernelSVC
from sklearn_foundations.kernels import Spectrum, _strings
from tests.oracles import spectrum


@pytest.mark.parametrize("k", [1, 2, 3, 25, 70])
@pytest.mark.parametrize("alphabet", ["a", "aA", "aaaaaaaab \n\0é😀"])
def test_spectrum_matches_its_definition(k, alphabet):
    rng = np.random.default_rng(k)
    strings = [
        "",
        *(
            "".join(alphabet[i] for i in rng.integers(len(alphabet), size=n))
            for n in rng.integers(90, size=30)
        ),
    ]
    expected = spectrum(strings, strings, k)
    assert_array_equal(Spectrum(k=k)(strings[:9], strings), expected[:9])
    assert_array_equal(Spectrum(k=k).diag(strings), expected.diagonal())


def test_strings_shorter_than_k_have_no_substrings():
    assert_array_equal(Spectrum(k=5)(["", "abc"], ["abc"]), [[0], [0]])


@pytest.mark.parametrize("container", [tuple, np.array, pd.Series, pd.DataFrame])
def test_strings_may_come_in_any_sequence_or_a_single_column(container):
    words = ["banana", "bandana"]
    assert_array_equal(Spectrum()(container(words), words), spectrum(words, words))


@pytest.mark.parametrize(
    "X", [[1, 2], np.eye(2), np.ones((2, 1)), sparse.eye(2), [b"ab", b"cd"], [["a"], ["b"]]]
)
def test_anything_else_is_refused_by_name(X):
    with pytest.raises(ValueError, match="Spectrum needs"):
        KernelSVC(kernel=Spectrum()).fit(X, [0, 1])


def test_substrings_are_not_counted_again_for_each_block(monkeypatch):
    rng = np.random.default_rng(0)
    strings, sizes = ["".join(rng.choice(list("acgt"), 30)) for _ in range(1500)], []
    count = _strings._substring_counts
    monkeypatch.setattr(
        _strings, "_substring_counts", lambda texts, k: sizes.append(len(texts)) or count(texts, k)
    )
    assert KernelSVC(kernel=Spectrum() * Spectrum()).fit(strings, rng.integers(2, size=1500)).n_iter_ > 1
    # Each factor counts for its diagonal, and for its matrix.
    assert sizes == [1500] * 4
