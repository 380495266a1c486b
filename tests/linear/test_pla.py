import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations import PLAClassifier
from sklearn_foundations.linear import _paths
from tests.oracles import blobs, clusters, separable

XOR = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]


def naive_pla(X, y, rate=1.0, x0=1.0, n_passes=10**6):
    """Return every iterate, with the intercept last."""
    path = [np.zeros(X.shape[1] + 1)]
    for _ in range(n_passes):
        before = len(path)
        for x, sign in zip(np.column_stack([X, np.full(len(X), x0)]), y, strict=True):
            if (1 if sum(path[-1] * x) > 0 else -1) != sign:
                path.append(path[-1] + rate * sign * x)
        if len(path) == before:
            break
    return np.array(path)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("rate", "fit_intercept"), [(1.0, True), (0.3, True), (0.5, False)])
@pytest.mark.parametrize("seed", range(4))
def test_every_update_equals_a_naive_loop(container, rate, fit_intercept, seed):
    # Tenths make many scores that are zero but for rounding.
    X = np.random.default_rng(seed).integers(-3, 4, (80, 20)) / 10
    score = X @ np.arange(20) + 0.75 * fit_intercept
    X, y = X[np.abs(score) > 0.01], np.sign(score[np.abs(score) > 0.01])
    path = naive_pla(X, y, rate, float(fit_intercept))
    model = PLAClassifier(learning_rate=rate, fit_intercept=fit_intercept, keep_path=True).fit(
        container(X), y
    )
    assert_array_equal(np.column_stack([model.coef_path_, model.intercept_path_]), path)
    assert_array_equal(np.append(model.coef_, model.intercept_), path[-1])
    assert (model.n_updates_, model.converged_) == (len(path) - 1, True)


@pytest.mark.parametrize("order", ["cyclic", "shuffled", "random"])
@pytest.mark.parametrize("seed", range(5))
def test_it_ends_without_error_within_the_convergence_bound(order, seed):
    X, y, normal = separable(seed)
    augmented = np.column_stack([X, np.ones(len(X))])
    bound = (augmented**2).sum(axis=1).max() / (y * (augmented @ normal)).min() ** 2
    model = PLAClassifier(order=order, random_state=seed).fit(X, y)
    assert model.score(X, y) == 1.0
    assert 0 < model.n_updates_ <= bound


def test_a_random_mistake_is_uniform_among_the_mistakes():
    X, y = np.array([[1.0], [-1], [-2], [-3], [-4], [2], [3]]), [1, 0, 0, 0, 0, 1, 1]
    model = PLAClassifier(order="random", keep_path=True, random_state=np.random.RandomState(0))
    firsts = [model.fit(X, y).coef_path_[1, 0] for _ in range(600)]
    assert_allclose(np.bincount(np.array(firsts, dtype=int)) / 600, [0, 1 / 3, 1 / 3, 1 / 3], atol=0.06)


@pytest.mark.parametrize("max_updates", [None, 7])
def test_inseparable_data_ends_with_a_pointer_to_pocket(max_updates):
    with pytest.warns(ConvergenceWarning, match="PocketClassifier"):
        model = PLAClassifier(max_updates=max_updates).fit(*XOR)
    assert (model.n_updates_, model.converged_) == (max_updates or 10**6, False)


def test_a_budget_that_is_just_enough_converges():
    X, y, _ = separable(0)
    assert PLAClassifier(max_updates=len(naive_pla(X, y)) - 1).fit(X, y).converged_


@pytest.mark.filterwarnings("ignore:PLA still makes mistakes")
def test_many_classes_are_each_told_from_the_rest():
    X, y = clusters(0)
    model = PLAClassifier(max_updates=40, keep_path=True).fit(X, y)
    alone = [PLAClassifier(max_updates=40, keep_path=True).fit(X, y == label) for label in range(4)]
    assert_array_equal(model.coef_, np.vstack([one.coef_ for one in alone]))
    assert model.n_updates_ == sum(one.n_updates_ for one in alone)
    assert_array_equal(model.coef_path_[2], alone[2].coef_path_)


def test_partial_fit_in_batches_is_one_pass_and_goes_on_from_fit():
    X, y = blobs(0, n=60)
    model = PLAClassifier(keep_path=True)
    for rows in [[0], [1], *np.split(np.arange(2, 60), 2)]:
        model.partial_fit(X[rows], y[rows], classes=[-1, 1])
    expected = naive_pla(X, y, n_passes=1)
    assert_array_equal(model.coef_path_, expected[:, :-1])
    assert (model.n_updates_, model.converged_) == (len(expected) - 1, False)

    X, y, _ = separable(1)
    n_updates = model.fit(X, y).n_updates_
    assert (model.partial_fit(X, y).n_updates_, model.converged_) == (n_updates, True)


def test_a_path_that_would_fill_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(_paths, "MAX_PATH_BYTES", 1000)
    with pytest.raises(ValueError, match="keep_path=True would store more"):
        PLAClassifier(keep_path=True).fit(*XOR)


def test_homework_1_cyclic(homework):
    model = PLAClassifier().fit(*homework("hw1_15_train"))
    assert model.n_updates_ == 45
    assert_allclose(np.append(model.intercept_, model.coef_), [-3, 3.0841436, -1.583081, 2.391305, 4.5287635])


@pytest.mark.parametrize("rate", [1.0, 0.5])
def test_homework_1_shuffled(homework, rate):
    X, y = homework("hw1_15_train")
    model = PLAClassifier(order="shuffled", learning_rate=rate, random_state=np.random.RandomState(0))
    assert np.mean([model.fit(X, y).n_updates_ for _ in range(2000)]) == pytest.approx(40, abs=1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_near_tie_is_decided_alike_for_few_rows_and_for_many(form):
    X = np.random.default_rng(0).integers(-3, 4, (900, 40)) / 10
    model = PLAClassifier().fit(np.eye(2, 40), [0, 1])
    model.coef_[:], model.intercept_[:] = 0.1, 0.0
    few, many = (model.decision_function(form(X[:n]))[:300] for n in (300, 900))
    is_near = np.abs(many) < 1e-12
    assert many[is_near].any()
    assert np.array_equal(few[is_near], many[is_near])
