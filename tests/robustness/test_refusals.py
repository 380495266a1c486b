"""Input that no learner can use is refused at once, with its cause and the way out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier

import sklearn_foundations as sf
from sklearn_foundations.kernels import OnColumns
from tests.oracles import blobs, output, peak_bytes

pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes")

X, y = blobs(0, n=20, shift=6.0)
DAYS = pd.date_range("2020-01-01", periods=20)
CLASSIFIERS = [
    sf.KernelSVC(),
    sf.KernelNuSVC(),
    sf.KernelSVCCV(),
    sf.PathSearchCV(sf.KernelSVC(), {"C": [1, 10]}, cv=2),
    sf.PathSearchCV(sf.LogisticClassifier(), {"C": [1, 10]}, cv=2),
    sf.LinearSVMClassifier(),
    sf.LogisticClassifier(),
    sf.LogisticClassifier(kernel="rbf"),
    sf.PLAClassifier(),
    sf.PocketClassifier(),
    sf.LeastSquaresClassifier(),
]


def test_a_column_of_dates_is_named(estimator):
    columns = (DAYS, DAYS.tz_localize("UTC"), DAYS - DAYS[0], DAYS.to_period("D"), DAYS.date)
    frames = [pd.DataFrame({"a": X[:, 0], "when": column}) for column in columns]
    frames += [pl.DataFrame({"a": X[:, 0], "when": column}) for column in (DAYS.to_numpy(), list(DAYS.date))]
    for frame in [*frames, pd.DataFrame({"when": DAYS})]:
        with pytest.raises(ValueError, match=r"dates or times in the columns \['when'\]\. Turn them into"):
            estimator.fit(frame, y)


def test_dates_among_objects_or_categories_are_named(estimator):
    cells = [[value, day] for value, day in zip(X[:, 0], DAYS.to_numpy(), strict=True)]
    categories = pd.DataFrame(cells).astype({1: "category"})
    for table in (cells, np.array(cells, dtype=object), categories):
        with pytest.raises(ValueError, match=r"dates or times in the columns \[1\]"):
            estimator.fit(table, y)


def test_a_column_of_dates_matters_only_to_a_kernel_that_reads_it():
    table = [[*row, day] for row, day in zip(X, DAYS.date, strict=True)]
    assert sf.KernelSVC(kernel=OnColumns("rbf", [0, 1])).fit(table, y).score(table, y) == 1.0
    with pytest.raises(ValueError, match=r"dates or times in the columns \[2\]"):
        sf.KernelSVC(kernel=OnColumns("rbf", [1, 2])).fit(table, y)


def refuses_lazy_frames(model):
    frame = pl.DataFrame(X, schema=["a", "b"], orient="row")
    with pytest.raises(TypeError, match=r"lazy frame.*X\.collect\(\)"):
        model.fit(frame.lazy(), y)
    with pytest.raises(TypeError, match=r"lazy frame.*X\.collect\(\)"):
        output(model.fit(frame, y), frame.lazy())


def test_a_lazy_frame_is_named(estimator):
    refuses_lazy_frames(estimator)


def test_a_search_names_a_lazy_frame():
    refuses_lazy_frames(sf.PathSearchCV(sf.KernelSVC(), {}))


@pytest.mark.parametrize("hold", [np.asarray, pd.DataFrame, np.ndarray.tolist, sparse.csr_array])
def test_several_columns_of_y_are_told_what_takes_them(every_estimator, hold):
    several = hold(np.column_stack([y > 0, y < 0]).astype(int))
    for classifier in filter(is_classifier, every_estimator):
        with pytest.raises(ValueError, match=r"shape \(20, 2\).*argmax.*OneVsRestClassifier"):
            classifier.fit(X, several)
    for regressor in (sf.KernelSVR(), sf.KernelNuSVR(), sf.LinearSVMRegressor()):
        with pytest.raises(ValueError, match=r"shape \(20, 2\).*MultiOutputRegressor"):
            regressor.fit(X, several)


@pytest.mark.parametrize(
    "labels", [np.arange(20_000), np.arange(50_000) % 11_602 + 326.0], ids=["ids", "prices"]
)
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
def test_labels_that_are_identifiers_or_prices_are_refused_in_little_memory(model, labels):
    table = np.random.default_rng(0).normal(size=(len(labels), 2))

    def fit():
        with pytest.raises(ValueError, match=r"classes, and \w+ takes at most .* use a regressor"):
            model.fit(table, labels)

    assert peak_bytes(fit) < 2**25


@pytest.mark.parametrize("model", CLASSIFIERS[:4], ids=lambda model: type(model).__name__)
def test_an_svm_with_a_problem_for_each_pair_of_classes_takes_fewer(model):
    for n_classes in (4001, 20_005):
        with pytest.raises(ValueError, match="at most 4,000"):
            model.fit(np.zeros((20_005, 1)), np.arange(20_005) % n_classes)


@pytest.mark.parametrize("kind", [sf.PLAClassifier, sf.LogisticClassifier])
def test_partial_fit_has_the_same_limit(kind):
    with pytest.raises(ValueError, match="at most 10,000"):
        kind().partial_fit(X, y, classes=np.arange(-1, 20_000))
