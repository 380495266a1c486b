import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC
from sklearn_foundations.kernels import Normalized, OnColumns, Spectrum, WeightedDegree, _strings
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
    "X", [[1, 2], np.eye(2), np.ones((2, 1)), sparse.eye(2), [b"ab", b"cd"], [[0.5], [1.5]], [{"a"}, {"b"}]]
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


def weighted_degree(A, B, degree):
    def entry(x, z):
        return sum(
            2 * (degree - k + 1) / (degree * (degree + 1))
            for k in range(1, degree + 1)
            for start in range(len(x) - k + 1)
            if x[start : start + k] == z[start : start + k]
        )

    return np.array([[entry(x, z) for z in B] for x in A], dtype=float)


def random_strings(n, length, alphabet="aaaaaab😀"):
    return ["".join(row) for row in np.random.default_rng(n).choice(list(alphabet), (n, length))]


@pytest.mark.parametrize("degree", [1, 3, 20])
@pytest.mark.parametrize("length", [0, 1, 2, 12])
@pytest.mark.parametrize("n", [9, 450])
def test_weighted_degree_equals_a_naive_count(n, length, degree):
    strings, kernel = random_strings(n, length), WeightedDegree(degree=degree)
    expected = weighted_degree(strings, strings[:7], degree)
    assert_allclose(kernel(strings, strings[:7]), expected, rtol=1e-13)
    assert_allclose(kernel.diag(strings[:7]), expected.diagonal(), rtol=1e-13)


def test_weighted_degree_refuses_samples_of_another_length():
    with pytest.raises(ValueError, match=r"one length; these have from 2 to 3.*Spectrum"):
        KernelSVC(kernel=WeightedDegree()).fit(["ab", "abc"], [0, 1])
    with pytest.raises(ValueError, match="one length"):
        KernelSVC(kernel=WeightedDegree()).fit(["ab", "cd"], [0, 1]).predict(["abc"])


def test_weighted_degree_finds_splice_sites(data_folder):
    with np.load(data_folder / "splice.npz") as arrays:
        X, y = arrays["X"], arrays["y"]
    folds = StratifiedKFold(shuffle=True, random_state=0)
    assert cross_val_score(KernelSVC(kernel=WeightedDegree(degree=6)), X, y, cv=folds).mean() > 0.96


TOKENS = {
    "words": lambda strings: [[f"<{letter}>" for letter in one] for one in strings],
    "tuples of integers": lambda strings: [tuple(map(ord, one)) for one in strings],
    "arrays": lambda strings: [np.array(list(one)) for one in strings],
    "table of integers": lambda strings: np.array([list(map(ord, one)) for one in strings]),
    "table of letters": lambda strings: np.array(list(map(list, strings))),
    "pandas": lambda strings: pd.Series(list(map(list, strings))),
    "polars": lambda strings: pl.Series(list(map(list, strings))),
    "column": lambda strings: pd.DataFrame({"tokens": list(map(list, strings))}),
}


@pytest.mark.parametrize("kind", TOKENS)
@pytest.mark.parametrize(
    ("kernel", "naive"),
    [
        (Spectrum(k=2), lambda A, B: spectrum(A, B, 2)),
        (WeightedDegree(), lambda A, B: weighted_degree(A, B, 3)),
    ],
    ids=["spectrum", "weighted degree"],
)
def test_tokens_give_the_model_of_svc_on_their_strings(kernel, naive, kind):
    strings, new, y = random_strings(30, 6), random_strings(5, 6, "aabz"), np.arange(30) % 2
    model = KernelSVC(kernel=kernel, tol=1e-8).fit(TOKENS[kind](strings), y)
    peer = SVC(kernel="precomputed", tol=1e-8).fit(naive(strings, strings), y)
    expected = peer.decision_function(naive(new, strings))
    assert_allclose(model.decision_function(TOKENS[kind](new)), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", [Spectrum(k=2), Normalized(Spectrum(k=2)) ** 2])
def test_after_token_lists_of_one_length_any_other_is_predicted(kernel):
    model = KernelSVC(kernel=kernel).fit([[1, 2, 3], [7, 8, 9]], ["low", "high"])
    assert_array_equal(model.predict([[1, 2], [8, 9]]), ["low", "high"])
    assert_array_equal(model.predict([[1, 2, 3, 4], [8, 9]]), ["low", "high"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_tokens_can_be_chosen_from_a_frame(frame):
    table = frame({"size": [1.0, 2.0], "words": [["to", "be", "to", "be"], ["to", "be"]]})
    assert_array_equal(OnColumns(Spectrum(k=2), "words")(table, table), [[5, 2], [2, 1]])


def test_a_missing_token_is_named():
    with pytest.raises(ValueError, match="missing value in row 1"):
        KernelSVC(kernel=Spectrum()).fit([["a"], ["b", None]], [0, 1])


@pytest.mark.parametrize("C", [1, 100])
def test_long_substrings_need_no_newton_steps(C):
    strings = random_strings(1700, 60, "ACGT")
    strings[1:40:2] = strings[0:40:2]
    model = KernelSVC(kernel=Spectrum(k=6), C=C).fit(strings, np.arange(1700) % 2)
    assert model.certificate_.converged
    assert not any("Newton" in method for method in model.certificate_._methods)
