from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import loguniform, uniform
from sklearn.exceptions import FitFailedWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_foundations import AutoSVC, KernelSVC, PathSearchCV
from sklearn_foundations.kernels import RBF
from sklearn_foundations.plots import SearchDisplay
from tests.oracles import blobs

X, y = blobs(0, n=60, shift=1.0)
SCALED_SVM = Pipeline([("scale", StandardScaler()), ("svm", KernelSVC())])
TWO_VALUES = {
    "scale__with_mean": [True, False],
    "svm__C": [1, 10],
    "svm__class_weight": [None, "balanced"],
    "svm__gamma": [0.1, 1],
    "svm__kernel__gamma": [0.1, 1],
}


def random_search(distributions, n_iter=12):
    return PathSearchCV(KernelSVC(), distributions, n_iter=n_iter, cv=2, random_state=0).fit(X, y)


def drawn_points(ax):
    """Return x, y and the score of each point, in the order of drawing."""
    points = ax.collections[0]
    return [
        (*place, score)
        for place, score in zip(points.get_offsets().tolist(), points.get_array(), strict=True)
    ]


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (["scale__with_mean", "svm__C", "svm__class_weight", "svm__gamma"], {}, ("svm__C", "svm__gamma")),
        (["scale__with_mean", "svm__C", "svm__kernel__gamma"], {}, ("svm__C", "svm__kernel__gamma")),
        (["scale__with_mean", "svm__class_weight", "svm__gamma"], {}, ("scale__with_mean", "svm__gamma")),
        (["scale__with_mean", "svm__C", "svm__gamma"], {"x": "svm__gamma"}, ("svm__gamma", "svm__C")),
        (["scale__with_mean", "svm__C", "svm__gamma"], {"y": "svm__C"}, ("svm__gamma", "svm__C")),
        (["svm__gamma"], {}, ("svm__gamma", "")),
    ],
)
def test_c_and_gamma_are_drawn_in_preference_to_other_parameters(names, options, expected):
    grid = {name: TWO_VALUES[name] for name in names}
    if "svm__kernel__gamma" in grid:
        grid["svm__kernel"] = [RBF()]
    search = PathSearchCV(SCALED_SVM, grid, cv=2).fit(X, y)
    ax = SearchDisplay.from_estimator(search, **options).ax_
    assert (ax.get_xlabel(), ax.get_ylabel()) == expected


@pytest.mark.parametrize(
    "kind",
    [
        partial(PathSearchCV, n_iter=12),
        partial(RandomizedSearchCV, n_iter=12),
        partial(HalvingRandomSearchCV, n_candidates=12, min_resources=20),
    ],
)
def test_a_random_search_has_a_point_at_each_candidates_values(kind):
    distributions = {"C": loguniform(0.01, 100), "gamma": loguniform(0.01, 100)}
    search = kind(KernelSVC(), distributions, cv=2, random_state=0).fit(X, y)
    results = getattr(search, "all_cv_results_", search.cv_results_)
    columns = [results[name][:12].tolist() for name in ("param_C", "param_gamma", "mean_test_score")]
    expected = list(zip(*columns, strict=True))

    ax = SearchDisplay.from_estimator(search).ax_
    assert not ax.images
    assert sorted(drawn_points(ax)) == sorted(expected)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    best = max(expected, key=lambda candidate: candidate[2])
    assert_array_equal(ax.collections[1].get_offsets(), [best[:2]])


def test_uniform_draws_keep_a_linear_axis_although_they_span_decades():
    search = random_search({"C": uniform(0, 10), "gamma": loguniform(0.01, 100)}, n_iter=30)
    Cs = search.cv_results_["param_C"]
    assert Cs.max() > 20 * Cs.min()
    ax = SearchDisplay.from_estimator(search).ax_
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")


def test_random_draws_of_one_parameter_are_drawn_against_the_score():
    search = random_search({"C": loguniform(0.01, 100)})
    ax = SearchDisplay.from_estimator(search).ax_
    expected = zip(search.cv_results_["param_C"], search.cv_results_["mean_test_score"], strict=True)
    assert sorted(point[:2] for point in drawn_points(ax)) == sorted(expected)
    assert ax.get_ylabel() == "mean validation score"


def test_random_draws_of_names_get_labels_and_the_best_of_equal_points_is_on_top():
    lists = {"C": [0.01, 1, 100], "gamma": ["scale", 30.0], "kernel": ["rbf", "laplacian"]}
    search = random_search(lists, n_iter=12)
    ax = SearchDisplay.from_estimator(search).ax_
    labels = [label.get_text() for label in ax.get_yticklabels()]
    on_top = {(C, labels[int(row)]): score for C, row, score in drawn_points(ax)}
    expected = {}
    for params, score in zip(
        search.cv_results_["params"], search.cv_results_["mean_test_score"], strict=True
    ):
        key = (params["C"], "scale" if params["gamma"] == "scale" else "30")
        expected[key] = max(score, expected.get(key, 0.0))
    assert on_top == expected


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_random_draw_that_failed_is_a_cross():
    with pytest.warns(FitFailedWarning):
        search = random_search({"C": uniform(-1, 3), "gamma": uniform(0.1, 1)})
    ax = SearchDisplay.from_estimator(search).ax_
    (crosses,) = (item for item in ax.collections if item.get_label() == "no score")
    Cs = np.array(search.cv_results_["param_C"])
    assert_array_equal(crosses.get_offsets()[:, 0], Cs[Cs < 0])
    assert sorted(point[0] for point in drawn_points(ax)) == sorted(Cs[Cs > 0])


def test_an_auto_model_is_refused_since_it_keeps_no_scores():
    with pytest.raises(ValueError, match="AutoSVC keeps no validation scores"):
        SearchDisplay.from_estimator(AutoSVC().fit(X, y))
