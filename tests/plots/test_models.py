"""What the pictures of fitted models draw, read back from their axes."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

from sklearn_foundations import (
    KernelSVC,
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LinearSVMClassifier,
    LogisticClassifier,
    PLAClassifier,
    PocketClassifier,
)
from sklearn_foundations.kernels import RBF, Linear
from sklearn_foundations.plots import LossCurveDisplay, MarginDisplay, PathDisplay, SearchDisplay
from tests.oracles import blobs, clusters, gaussian, separable

X, y = blobs(0, shift=2.0)


def curves(ax):
    """Return the points of each contour line."""
    sets = [item for item in ax.collections if isinstance(item, ContourSet) and not item.filled]
    return [path.vertices for contours in sets for path in contours.get_paths()]


def dots(ax):
    return {item.get_label(): item.get_offsets() for item in ax.collections if item.get_label()[0] != "_"}


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("svm", [KernelSVC(kernel="linear"), KernelSVC(gamma=0.3), SVC(kernel="linear")])
def test_margins_lie_at_scores_of_one_and_the_support_vectors_are_circled(svm):
    small = X / 1000
    model = make_pipeline(StandardScaler(), svm).fit(small, y)
    ax = MarginDisplay.from_estimator(model, small, y).ax_
    for curve, level in zip(curves(ax), (0, -1, 1), strict=True):
        np.testing.assert_allclose(model.decision_function(curve), level, atol=1e-3)
    np.testing.assert_array_equal(dots(ax)["support vector"], small[svm.support_])
    np.testing.assert_array_equal(dots(ax)["1"], small[y == 1])
    assert np.ptp(ax.get_xlim()) < 1.5 * np.ptp(small[:, 0])


def test_a_linear_svm_is_drawn_as_the_linear_kernel_is():
    svms = LinearSVMClassifier(loss="hinge", tol=1e-12), SVC(kernel="linear", tol=1e-9)
    models = [make_pipeline(StandardScaler(), svm).fit(X, y) for svm in svms]
    ax = MarginDisplay.from_estimator(models[0], X, y).ax_
    for curve, level in zip(curves(ax), (0, -1, 1), strict=True):
        np.testing.assert_allclose(models[1].decision_function(curve), level, atol=1e-3)
    np.testing.assert_array_equal(dots(ax)["support vector"], X[np.sort(svms[1].support_)])


def test_only_an_svm_has_margins_and_only_its_training_rows_are_circled():
    assert len(curves(MarginDisplay.from_estimator(LogisticClassifier().fit(X, y), X, y).ax_)) == 1
    ax = MarginDisplay.from_estimator(KernelSVC().fit(X, y), *blobs(1, shift=2.0)).ax_
    assert (len(curves(ax)), set(dots(ax))) == (3, {"-1", "1"})


def test_each_region_has_the_colour_of_its_class():
    points, labels = clusters(0, d=2)
    model = KernelSVC().fit(points, labels)
    ax = MarginDisplay.from_estimator(model, sparse.csr_array(points), labels).ax_
    mesh, *classes, _ = ax.collections
    corners = mesh.get_coordinates()
    centres = (corners[:-1:9, :-1:9] + corners[1::9, 1::9]).reshape(-1, 2) / 2
    colours = np.array([scatter.get_facecolor()[0] for scatter in classes])
    assert len(np.unique(colours, axis=0)) == 4
    drawn = mesh.to_rgba(mesh.get_array()[::9, ::9].ravel())
    np.testing.assert_array_equal(drawn, colours[model.predict(np.asarray(centres))])


def test_a_frames_names_and_labels_are_shown_as_they_are_and_a_display_can_be_drawn_again():
    frame, labels = pd.DataFrame(X, columns=[r"$\cost$", "age"]), np.where(y > 0, "_yes", "$_$")
    display = MarginDisplay.from_estimator(KernelSVC().fit(frame, labels), frame, labels)
    first, (figure, second) = display.ax_, plt.subplots()
    assert (display.plot(second).ax_, display.figure_, len(plt.get_fignums())) == (second, figure, 2)
    figure.canvas.draw()
    assert second.get_ylabel() == "age"
    assert " _yes" in [text.get_text() for text in second.get_legend().get_texts()]
    np.testing.assert_array_equal(curves(first)[0], curves(second)[0])


def test_the_path_shows_the_boundary_of_each_iterate():
    points, labels, _ = separable(1, n=12, d=2, margin=0.3)
    w, iterates = np.zeros(3), []
    for row, label in 20 * list(zip(np.column_stack([points, np.ones(len(points))]), labels, strict=True)):
        if (row @ w > 0) != (label > 0):
            iterates.append(w := w + label * row)
    ax = PathDisplay.from_estimator(PLAClassifier(keep_path=True).fit(points, labels), points, labels).ax_
    window = np.array([[a, b, 1] for a in ax.get_xlim() for b in ax.get_ylim()])
    visible = [weights for weights in [*iterates, w] if np.ptp(np.sign(window @ weights))]
    assert len(visible) > 2
    for curve, weights in zip(curves(ax), visible, strict=True):
        np.testing.assert_allclose(curve @ weights[:2] + weights[2], 0, atol=1e-12)


def test_a_path_behind_a_transform_is_drawn_in_the_plane_of_the_input():
    inside = (X**2).sum(axis=1) < 2
    model = make_pipeline(PolynomialFeatures(2), PLAClassifier(keep_path=True)).fit(X, inside)
    drawn = curves(PathDisplay.from_estimator(model, X, inside).ax_)
    assert 2 < len(drawn) <= 13
    np.testing.assert_allclose(model.decision_function(drawn[-1]), 0, atol=0.01)


@pytest.mark.parametrize("weights", [None, np.arange(40) % 3])
def test_the_pockets_error_is_the_least_of_plas_so_far(weights):
    points, labels = blobs(3)
    model = PocketClassifier(max_updates=50, keep_path=True, random_state=0).fit(points, labels, weights)
    pla, pocket = PathDisplay.from_estimator(model, points, labels, sample_weight=weights).ax_.lines
    is_wrong = (points @ model.coef_path_.T + model.intercept_path_ > 0) != (labels[:, None] > 0)
    errors = np.average(is_wrong, axis=0, weights=weights)
    np.testing.assert_allclose(pla.get_ydata(), errors)
    np.testing.assert_allclose(pocket.get_ydata(), [min(errors[: step + 1]) for step in range(51)])
    assert pocket.get_ydata()[-1] == pytest.approx(model.training_error_)


def test_a_path_too_long_to_score_is_refused(monkeypatch):
    monkeypatch.setattr("sklearn_foundations.plots._path.MAX_PRODUCTS", 100)
    with pytest.raises(ValueError, match="fewer rows"):
        PathDisplay.from_estimator(PocketClassifier(keep_path=True).fit(X, y), X, y)


def test_loss_curves_share_their_axes_and_show_the_cross_entropy():
    _, ax = plt.subplots()
    for name in (None, "slow"):
        model = LogisticClassifier(C=np.inf, solver="gd", max_iter=9, tol=0, keep_path=True).fit(X, y)
        LossCurveDisplay.from_estimator(make_pipeline(model), name=name, ax=ax)
    margins = y[:, None] * (X @ model.coef_path_.T + model.intercept_path_)
    np.testing.assert_allclose(
        ax.lines[1].get_xydata(), list(enumerate(np.log1p(np.exp(-margins)).mean(axis=0)))
    )
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["solver='gd'", "slow"]


def test_each_cell_of_the_heat_map_has_the_best_score_of_its_candidates():
    grid = {"C": [100, 0.001, 1], "gamma": ["scale", 30.0], "tol": [1e-3, 3.0], "degree": [2]}
    search = GridSearchCV(KernelSVC(), grid, cv=2).fit(X, y)
    ax = SearchDisplay.from_estimator(search).ax_
    assert (ticks(ax.xaxis), ticks(ax.yaxis)) == (["0.001", "1", "100"], ["30", "scale"])
    by_candidate = search.cv_results_["mean_test_score"].reshape(3, 2, 2)
    expected = by_candidate.max(axis=2)[[1, 2, 0]][:, [1, 0]].T
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert [float(text.get_text()) for text in ax.texts] == expected.round(3).ravel().tolist()
    column, row = ax.patches[0].get_center().astype(int)
    assert ([0.001, 1, 100][column], [30.0, "scale"][row]) == tuple(
        map(search.best_params_.get, ("C", "gamma"))
    )
    turned = SearchDisplay.from_estimator(search, x="gamma").ax_
    np.testing.assert_array_equal(turned.images[0].get_array(), expected.T)


def test_the_heat_map_takes_uneven_grids_and_several_scorers():
    grid = [{"kernel": [Linear()]}, {"kernel": [RBF(gamma=1)], "C": [1, 2]}]
    search = GridSearchCV(KernelSVC(), grid, cv=2, scoring=["accuracy", "roc_auc"], refit="roc_auc").fit(X, y)
    for score in (None, "accuracy"):
        ax = SearchDisplay.from_estimator(search, score=score).ax_
        linear, *rbf = search.cv_results_[f"mean_test_{score or 'roc_auc'}"]
        assert ticks(ax.yaxis) == ["Linear()", "RBF(gamma=1)"]
        np.testing.assert_array_equal(ax.images[0].get_array().filled(-1), [[-1, -1, linear], [*rbf, -1]])


def test_a_search_by_halving_shows_its_first_round():
    grid = {"alpha": [0.0, 1.0, 10.0, 1e3]}
    search = HalvingGridSearchCV(LeastSquaresClassifier(), grid, cv=2, random_state=0).fit(*blobs(0, n=120))
    results = getattr(search, "all_cv_results_", search.cv_results_)
    assert len(results["params"]) > len(ParameterGrid(grid))
    drawn = SearchDisplay.from_estimator(search).ax_.images[0].get_array()
    np.testing.assert_array_equal(drawn, [results["mean_test_score"][:4]])


@pytest.mark.parametrize(
    ("display", "estimator", "data", "options", "message"),
    [
        (MarginDisplay, KernelSVC(), blobs(0, d=3), {}, "2 features"),
        (MarginDisplay, LeastSquaresRegressor(), (X, y), {}, "classifier"),
        (MarginDisplay, KernelSVC(kernel="precomputed"), (X @ X.T, y), {}, "precomputed"),
        (MarginDisplay, KernelSVC(), (X, y), {"ax": []}, "ax must be"),
        (PathDisplay, PocketClassifier(), (X, y), {}, "keep_path=True"),
        (PathDisplay, PocketClassifier(keep_path=True), clusters(0), {}, "two classes"),
        (PathDisplay, PocketClassifier(keep_path=True), (X, y), {"kind": "film"}, "kind"),
        (LossCurveDisplay, KernelSVC(), (X, y), {}, "no loss_curve_"),
        (SearchDisplay, KernelSVC(), (X, y), {}, "must be a search"),
        (SearchDisplay, GridSearchCV(KernelSVC(), {"C": [1]}, cv=2), (X, y), {"y": "c"}, "y must be"),
        (
            SearchDisplay,
            GridSearchCV(KernelSVC(), {"C": [1]}, cv=2),
            (X, y),
            {"score": "f1"},
            "score must be",
        ),
    ],
)
def test_what_cannot_be_drawn_is_refused_and_leaves_no_figure(display, estimator, data, options, message):
    arguments = data if display in (MarginDisplay, PathDisplay) else ()
    with pytest.raises(ValueError, match=message):
        display.from_estimator(estimator.fit(*data), *arguments, **options)
    assert not plt.get_fignums()


@pytest.mark.parametrize("kind", [PLAClassifier, PocketClassifier, LogisticClassifier])
def test_the_path_under_a_kernel_is_drawn_from_its_dual_coefficients(kind):
    model = kind(kernel="rbf", gamma=5, keep_path=True, random_state=0).fit(X, y)
    scores = model.dual_coef_path_ @ gaussian(model.support_vectors_, X, 5) + model.intercept_path_[:, None]
    drawn = PathDisplay.from_estimator(model, X, y, kind="errors").ax_.lines[0].get_ydata()
    assert_allclose(drawn, ((scores > 0) != (y == model.classes_[1])).mean(axis=1))
    assert len(PathDisplay.from_estimator(model, X, y, kind="boundaries").ax_.collections) > 3
