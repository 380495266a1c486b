"""What the pictures of the theory draw, read back from their axes."""

import math

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sklearn_foundations import KernelSVC, LeastSquaresClassifier
from sklearn_foundations.plots import SpectrumDisplay, plot_complexity, plot_growth, plot_losses
from sklearn_foundations.theory import PositiveRays
from tests.oracles import blobs, gaussian, indefinite


def lines(ax):
    return {line.get_label(): line.get_ydata() for line in ax.lines if line.get_label()[0] != "_"}


def test_each_loss_is_drawn_by_its_formula():
    ax = plot_losses()
    m = ax.lines[0].get_xdata()
    expected = [m <= 0, -m * (m < 0), (1 - m) * (m < 1), np.exp(-m), np.log2(1 + np.exp(-m)), (1 - m) ** 2]
    assert list(lines(ax)) == ["0/1", "perceptron", "hinge", "exponential", "logistic", "squared"]
    np.testing.assert_allclose(list(lines(ax).values()), expected)


def test_growth_functions_are_drawn_with_their_break_points():
    ax = plot_growth(max_points=5)
    assert {name: list(values) for name, values in lines(ax).items()} == {
        "$2^N$": [2, 4, 8, 16, 32],
        "ConvexSets()": [2, 4, 8, 16, 32],
        "Perceptrons(d=2)": [2, 4, 8, 14, 22],
        "PositiveIntervals()": [2, 4, 7, 11, 16],
        "PositiveRays()": [2, 3, 4, 5, 6],
    }
    assert ax.collections[0].get_offsets().tolist() == [[4, 14], [3, 7], [2, 3]]
    widest = plot_growth(PositiveRays(), max_points=500)
    widest.figure.canvas.draw()
    assert widest.lines[0].get_ydata()[-1] == 2**500


def test_errors_and_the_bound_are_drawn_in_the_order_of_complexity():
    (X, y), test = blobs(0), blobs(1)
    models = [make_pipeline(PolynomialFeatures(q), LeastSquaresClassifier()).fit(X, y) for q in (1, 2, 3)]
    ax = plot_complexity(reversed(models), X, y, *test, delta=0.1)
    e_in, e_test = (np.array([1 - model.score(*data) for model in models]) for data in ((X, y), test))
    growth = np.array([float(sum(math.comb(80, i) for i in range(d + 1))) for d in (3, 6, 10)])
    assert list(ax.lines[0].get_xdata()) == [3, 6, 10]
    bounds = e_in + np.sqrt(8 / 40 * np.log(4 * growth / 0.1))
    np.testing.assert_allclose(list(lines(ax).values()), [e_in, e_test, bounds])
    assert ax.get_ylim()[1] > bounds.max()


def test_the_spectrum_shows_its_negative_part():
    X, _ = blobs(15)
    for kernel, samples in ((indefinite, X.tolist()), ("precomputed", indefinite(X, X))):
        positive, negative = lines(SpectrumDisplay.from_kernel(kernel, samples).ax_).values()
        assert (positive[0], negative[-1]) == pytest.approx((21.5248175, -17.7271499))
        assert positive.min() > 0 > negative.max()
        np.testing.assert_allclose([*positive, *negative], np.linalg.eigvalsh(indefinite(X, X))[::-1])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_is_no_negative_part(dtype):
    X, _ = blobs(0, n=100)
    gram = gaussian(X, X, gamma=0.01).astype(dtype)
    (values,) = lines(SpectrumDisplay.from_kernel("precomputed", gram).ax_).values()
    assert values.min() < 0
    assert values.sum() == pytest.approx(100)


def test_the_spectrum_says_when_it_is_that_of_the_symmetric_part():
    ax = SpectrumDisplay.from_kernel("precomputed", [[2, 2], [0, 2]]).ax_
    assert "asymmetric" in ax.get_ylabel()
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [3, 1])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot_growth(max_points=0), "max_points"),
        (lambda: plot_growth(max_points=501), "max_points"),
        (lambda: plot_growth([PositiveRays]), "hypothesis_sets"),
        (lambda: plot_complexity([], *blobs(0)), "estimators"),
        (
            lambda: plot_complexity([KernelSVC().fit(*blobs(0))], *blobs(0)),
            r"estimators\[0\] has no VC bound",
        ),
        (lambda: SpectrumDisplay.from_kernel("precomputed", blobs(0)[0]), "square"),
    ],
)
def test_a_bad_argument_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
