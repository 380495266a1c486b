import math
import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.pipeline import make_pipeline as chain
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    PolynomialFeatures,
    QuantileTransformer,
    StandardScaler,
    scale,
)
from sklearn.svm import SVC

from sklearn_foundations import (
    KernelFeatures,
    KernelSVC,
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LinearSVMClassifier,
    LogisticClassifier,
    PocketClassifier,
)
from sklearn_foundations.datasets import make_disc
from sklearn_foundations.kernels import RBF, Linear, Normalized, Polynomial, Spectrum
from sklearn_foundations.theory import generalization_report
from tests.oracles import blobs, clusters, dot, indefinite

X, y = blobs(0, n=60, d=3, shift=2.0)
X_test, y_test = blobs(1, n=200, d=3, shift=2.0)
Fit = LeastSquaresClassifier


def report_on(estimator, X=X, y=y, **weights):
    return generalization_report(clone(estimator).fit(X, y, **weights), X, y)


def text_of(report):
    return " ".join(str(report).split())


def search(estimator, **grid):
    return GridSearchCV(estimator, grid, cv=2)


def test_the_numbers_are_the_textbooks():
    model = KernelSVC(kernel="linear").fit(X, y)
    report = generalization_report(model, X, y, X_test, y_test, delta=0.1)
    e_in, e_test = 1 - model.score(X, y), 1 - model.score(X_test, y_test)
    growth = sum(math.comb(120, i) for i in range(5))
    assert (report.training_error, report.test_error, report.d_vc) == pytest.approx((e_in, e_test, 4))
    assert {kind: bound.value for kind, bound in report.bounds.items()} == pytest.approx(
        {
            "vc": e_in + math.sqrt(8 / 60 * math.log(4 * growth / 0.1)),
            "leave_one_out": len(model.support_) / 60,
            "test_set": e_test + math.sqrt(math.log(2 / 0.1) / 400),
        }
    )
    assert [bound.vacuous for bound in report.bounds.values()] == [True, False, False]
    assert text_of(report).count("vacuous") == 1
    assert "15.0 rows per dimension, which meets" in text_of(report)
    assert "6.0 rows per dimension, which falls short" in text_of(
        report_on(chain(PolynomialFeatures(), Fit()))
    )
    assert pickle.loads(pickle.dumps(report)) == report


@pytest.mark.parametrize(
    ("estimator", "d_vc"),
    [
        (PocketClassifier(max_updates=5), 4),
        (LogisticClassifier(fit_intercept=False, class_weight="balanced"), 3),
        # Centring gives the model an intercept that depends on the data.
        (chain(StandardScaler(), Fit(fit_intercept=False)), 4),
        (chain(PolynomialFeatures(2), Fit()), 10),
        (chain(PolynomialFeatures(2), Fit(fit_intercept=False)), 10),
        (chain(StandardScaler(), PolynomialFeatures((1, 3)), MinMaxScaler(), Fit()), 20),
        (chain(chain(PolynomialFeatures(2), "passthrough"), chain(None, Fit())), 10),
        (KernelSVC(kernel="poly", degree=2, coef0=1), 10),
        (chain(PolynomialFeatures(2), KernelSVC(kernel="poly", degree=2)), 35),
        (Fit(kernel="poly"), 20),
        (Fit(kernel=(Linear() + 1) * Polynomial(degree=2)), 20),
        (chain(KernelFeatures(Polynomial(degree=2)), Fit()), 10),
        # The data choose the one feature, so all three count.
        (chain(PCA(1), Fit()), 4),
        (chain(SelectKBest(k=1), Fit()), 4),
        (chain(make_column_transformer((PolynomialFeatures(2), [0]), remainder=PCA(1)), Fit()), 10),
        (chain(FunctionTransformer(lambda X: X[:, :2] ** 2), StandardScaler(), Fit()), 3),
        (chain(Normalizer(), PolynomialFeatures(2), Fit()), 10),
        (search(KernelSVC(kernel="linear"), C=[0.1, 1]), 4),
        (chain(StandardScaler(), search(KernelSVC(kernel="poly", coef0=1), degree=[1, 4])), 35),
        (search(chain(PolynomialFeatures(), Fit()), polynomialfeatures__degree=[1, 5]), 56),
        (search(chain(Normalizer(), Fit()), normalizer__norm=["l1", "l2"]), 4 + 4),
    ],
)
def test_the_vc_dimension_counts_all_that_the_data_could_have_chosen(estimator, d_vc):
    report = report_on(estimator)
    assert report.d_vc == d_vc
    assert "vc" in report.bounds


@pytest.mark.parametrize(
    ("estimator", "d_vc", "reason"),
    [
        (KernelSVC(), math.inf, "shatter"),
        (Fit(kernel=RBF(), alpha=1), math.inf, "shatter"),
        (search(KernelSVC(gamma=1e3), kernel=["linear", "rbf"]), math.inf, "that the search tried"),
        (KernelSVC(kernel=dot), None, "no known finite dimension"),
        (KernelSVC(kernel=Normalized(Polynomial(coef0=1))), None, "no known finite dimension"),
        (chain(KernelFeatures(max_rank=3), Fit()), None, "KernelFeatures"),
        (chain(QuantileTransformer(n_quantiles=9), Fit()), None, "QuantileTransformer"),
        (chain(MinMaxScaler(clip=True), Fit()), None, "MinMaxScaler"),
        (chain(StandardScaler(), Normalizer(), Fit()), None, "Normalizer"),
        (chain(FunctionTransformer(scale), Fit()), None, "other company"),
        (search(Pipeline([("last", Fit())]), last=[Fit(), SVC(gamma=1e3)]), None, "SVC is not known"),
    ],
)
def test_there_is_no_vc_bound_without_a_fixed_set_of_finite_dimension(estimator, d_vc, reason):
    report = report_on(estimator)
    assert (report.d_vc, "vc" in report.bounds) == (d_vc, False)
    assert reason in text_of(report)


def test_a_search_that_holds_its_estimators_parameters_itself_is_read_by_them():
    class OwnSearch(ClassifierMixin, BaseEstimator):
        def __init__(self, kernel="rbf"):
            self.kernel = kernel

        def fit(self, X, y):
            self.cv_results_ = {"params": [{"kernel": "linear"}, {"C": 2.0}]}
            self.best_estimator_ = KernelSVC(kernel="linear").fit(X, y)
            return self

        def predict(self, X):
            return self.best_estimator_.predict(X)

    assert [report_on(OwnSearch(kernel)).d_vc for kernel in ("rbf", "poly", "linear")] == [math.inf, 20, 4]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:One or more of the test")
def test_a_candidate_with_invalid_parameters_costs_only_the_vc_bound():
    report = report_on(search(KernelSVC(), kernel=["linear", "polly"]))
    assert list(report.bounds) == ["leave_one_out"]
    assert "got 'polly'" in text_of(report)


def test_a_dimension_beyond_float64_is_exact_and_shown_briefly():
    wide = np.random.default_rng(0).normal(size=(6, 3000))
    report = report_on(KernelSVC(kernel="poly", degree=200, gamma=1e-4, coef0=1), wide, y[:6])
    assert report.d_vc == math.comb(3200, 200)
    assert report.bounds["vc"].vacuous
    assert "at most about 2.37e+323" in str(report)


def test_picking_among_noise_features_does_not_fool_the_bounds():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(60, 2000)), np.resize([0, 1], 60)
    report = report_on(chain(SelectKBest(k=20), KernelSVC(kernel="linear")), noise, labels)
    assert report.training_error < 0.05
    assert report.d_vc == 2001
    assert [bound.vacuous for bound in report.bounds.values()] == [True]
    assert "SelectKBest may have learned from the labels" in text_of(report)


def test_the_bounds_on_the_true_error_hold_in_simulation():
    all_X, all_y = make_disc(140_000, flip=0.05, random_state=0)
    excess = []
    for rows in np.split(np.arange(100_000), 20):
        training, test = (all_X[rows[100:]], all_y[rows[100:]]), (all_X[rows[:100]], all_y[rows[:100]])
        model = chain(PolynomialFeatures(2), Fit()).fit(*training)
        bounds = generalization_report(model, *training, *test).bounds
        assert not any(bound.vacuous for bound in bounds.values())
        e_out = 1 - model.score(all_X[100_000:], all_y[100_000:])
        excess.append([e_out - bounds["vc"].value, e_out - bounds["test_set"].value])
    assert (np.mean(np.greater(excess, 0), axis=0) <= 0.05).all()


@pytest.mark.parametrize(
    ("svm", "data"),
    [
        (KernelSVC(kernel="linear", C=np.inf), blobs(19, n=24, shift=5.0)),
        (KernelSVC(kernel="linear", C=0.01), blobs(2, n=24)),
        (KernelSVC(gamma=5.0, C=100, class_weight={1: 3}), blobs(3, n=24)),
        (KernelSVC(gamma=0.3, C=10), clusters(0, n=24, n_classes=3)),
        (KernelSVC(kernel="precomputed"), (dot(X[:24], X[:24]), y[:24])),
    ],
)
def test_the_support_vector_bound_is_above_the_error_of_really_leaving_each_row_out(svm, data):
    is_wrong = cross_val_predict(svm, *data, cv=LeaveOneOut()) != data[1]
    bound = report_on(svm, *data).bounds["leave_one_out"]
    assert set(np.flatnonzero(is_wrong)) <= set(clone(svm).fit(*data).support_)
    assert is_wrong.mean() <= bound.value
    assert "chosen on all rows" not in bound.assumption


@pytest.mark.parametrize(
    "settings", [{}, {"loss": "hinge"}, {"intercept_scaling": 2, "class_weight": {1: 3}}], ids=str
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_linear_svm_is_bounded_by_the_rows_whose_absence_would_lower_its_objective(settings, n_classes):
    points, labels = clusters(0, n=45, n_classes=n_classes)
    svm = LinearSVMClassifier(tol=1e-13, **settings).fit(points, labels)
    refits = [clone(svm).fit(points, labels, np.arange(45) != row) for row in range(45)]
    moves = [refit.certificate_.primal < svm.certificate_.primal - 1e-9 for refit in refits]
    report = generalization_report(svm, points, labels)
    assert report.bounds["leave_one_out"].value == pytest.approx(np.mean(moves))
    assert report.d_vc == (4 if n_classes == 2 else None)
    assert "leave_one_out" not in generalization_report(svm, points + 0.1, labels).bounds


def test_a_class_without_weight_counts_in_a_linear_svms_bound_as_mistakes():
    points, labels = clusters(0, n=45, n_classes=3)
    svm = LinearSVMClassifier(tol=1e-12, class_weight={1: 0}).fit(points, labels)
    report = generalization_report(svm, points, labels)
    assert report.training_error <= report.bounds["leave_one_out"].value < 1.0


def test_there_is_no_support_vector_bound_under_the_l1_penalty():
    report = report_on(LinearSVMClassifier(penalty="l1"))
    assert list(report.bounds) == ["vc"]
    assert "many optima" in text_of(report)


def test_a_mistake_without_weight_counts_in_the_support_vector_bound():
    points, labels = [[-2], [-1], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0, 0]
    report = report_on(KernelSVC(kernel="linear"), points, labels, sample_weight=[1, 1, 1, 1, 0, 0, 0])
    assert (report.training_error, report.bounds["leave_one_out"].value) == (3 / 7, 5 / 7)


@pytest.mark.parametrize(
    ("estimator", "held"),
    [
        (KernelSVC(), "the kernel RBF(gamma=0."),
        (KernelSVC(kernel=RBF() + 1), "RBF(gamma=0."),
        (KernelSVC(gamma=1, class_weight="balanced"), "balanced class weights"),
        (chain(StandardScaler(), KernelSVC(gamma=1)), "StandardScaler"),
        (search(KernelSVC(gamma=1), C=[1, 2]), "the search picked"),
    ],
)
def test_the_support_vector_bound_names_what_it_holds_fixed(estimator, held):
    assert held in report_on(estimator).bounds["leave_one_out"].assumption


def test_there_is_no_support_vector_bound_short_of_the_optimum():
    with pytest.warns(ConvergenceWarning):
        unconverged = report_on(KernelSVC(solver="qp", max_iter=1, C=100))
    for report, reason in (
        (unconverged, "KKT violation"),
        (report_on(KernelSVC(tol=5.0)), "KKT violation"),
        (report_on(KernelSVC(kernel=indefinite, mercer="ignore")), "not a Mercer kernel"),
    ):
        assert "leave_one_out" not in report.bounds
        assert reason in text_of(report)


def test_there_is_no_support_vector_bound_for_other_rows():
    model = KernelSVC().fit(X, y)
    for rows, labels in ((X_test, y_test), (X_test[:60], y), (X[::-1], y[::-1])):
        assert "leave_one_out" not in generalization_report(model, rows, labels).bounds


@pytest.mark.parametrize("hold", [np.asarray, np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_training_rows_are_no_test_set(hold):
    model = Fit().fit(hold(X), y)
    mixed = np.vstack([X[:30], X_test[:30]]), y
    for rows, labels in ((X, y), (X[5:15], y[5:15]), mixed):
        assert "test_set" not in generalization_report(model, hold(X), y, hold(rows), labels).bounds


def test_discrete_rows_that_repeat_by_chance_are_a_test_set():
    for step in (0.5, 1, 100):
        rows, test_rows = (X / step).round(), (X_test / step).round()
        assert "test_set" in generalization_report(Fit().fit(rows, y), rows, y, test_rows, y_test).bounds


def test_many_classes_foreign_classifiers_and_regressors_get_only_what_holds():
    points, labels = clusters(0)
    halves = points[:60], labels[:60], points[60:], labels[60:]
    for estimator, kinds in (
        (KernelSVC(kernel="linear"), ["leave_one_out", "test_set"]),
        (LogisticClassifier(), ["test_set"]),
        (SVC(), ["test_set"]),
        (LeastSquaresRegressor(), []),
    ):
        report = generalization_report(estimator.fit(*halves[:2]), *halves)
        assert (list(report.bounds), report.d_vc) == (kinds, None)
    design = np.column_stack([halves[0], np.ones(60)])
    assert report.training_error == pytest.approx(np.linalg.lstsq(design, halves[1], rcond=None)[1][0] / 60)
    assert "Training MSE" in str(report)


@pytest.mark.parametrize(
    "hold",
    [np.ndarray.tolist, sparse.coo_array, pl.DataFrame, lambda X: pd.DataFrame(X, columns=list("abc"))],
)
def test_data_as_users_hold_it_gives_the_same_report(hold):
    def numbers(report):
        return [report.training_error, report.test_error, *(bound.value for bound in report.bounds.values())]

    model = chain(Normalizer(), KernelSVC(kernel="linear", tol=1e-8))
    expected = numbers(generalization_report(model.fit(X, y), X, y, X_test, y_test))
    names, test_names = (pd.Series(labels).map({-1: "ham", 1: "spam"}) for labels in (y, y_test))
    report = generalization_report(model.fit(hold(X), names), hold(X), names, hold(X_test), list(test_names))
    assert numbers(report) == expected
    assert len(expected) == 5


def test_strings_get_the_support_vector_bound():
    words, labels = ["banana", "cabana", "bandana", "pepper", "copper", "hopper"], list("aaappp")
    assert list(report_on(KernelSVC(kernel=Spectrum(k=2)), words, labels).bounds) == ["leave_one_out"]


def test_a_users_text_is_escaped_in_a_notebook_and_the_rest_suits_any_terminal():
    class Cells(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)

        def handle_data(self, data):
            texts.append(data)

    tags, texts = set(), []
    report = report_on(Pipeline([("<b>&amp;", KernelSVC(kernel=lambda A, B: A @ B.T))]))
    Cells().feed(report._repr_html_())
    assert tags == {"table", "caption", "code", "tr", "th", "td"}
    assert sum("<lambda>" in text for text in texts) == 2
    assert any("<b>&amp;" in text for text in texts)
    assert str(report).isascii()
    assert max(map(len, str(report).splitlines())) < 80


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"delta": 1}, "delta"),
        ({"X_test": X_test}, "y_test"),
        ({"y": y[1:]}, "y has shape"),
        ({"y": y > 0}, "y has the label False"),
        ({"X_test": X_test, "y_test": y}, "y_test has shape"),
        ({"X_test": X_test, "y_test": (y_test + 1) // 2}, "y_test has the label 0"),
        ({"estimator": StandardScaler().fit(X)}, "estimator must be"),
        ({"estimator": GridSearchCV(Fit(), {"alpha": [1]}, refit=False).fit(X, y)}, "refit=True"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        generalization_report(**{"estimator": Fit().fit(X, y), "X": X, "y": y} | arguments)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        generalization_report(chain(StandardScaler(), Fit()), X, y)


def test_a_search_by_halving_counts_the_candidates_that_it_dropped():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    y = X[:, 0] > X[:, 1]
    pipeline = chain(PolynomialFeatures(), LeastSquaresClassifier())
    search = HalvingGridSearchCV(
        pipeline,
        {"polynomialfeatures__degree": range(1, 10)},
        scoring=lambda model, X, y: -model[0].degree,
        cv=2,
        random_state=0,
    )
    assert generalization_report(search.fit(X, y), X, y).d_vc == math.comb(9 + 2, 2) == 55
