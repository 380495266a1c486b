"""A fit that runs out of time keeps a good model with a true certificate, and the next fit goes on."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, r2_score
from skops import io

import sklearn_foundations as sf
from tests.long_fits.problems import CASES, GAMMA, LABELS, TARGETS, X, case, fit_quietly, gaussian, primal_of

each_case = pytest.mark.parametrize("name", CASES)


@cache
def optimum(name):
    model, samples, y = case(name)
    return model.fit(samples, y)


def outputs(model, samples):
    return getattr(model, "decision_function", model.predict)(samples[:50])


def assert_true_certificate(model, name):
    _, samples, y = CASES[name]
    found, best = model.certificate_, optimum(name).certificate_
    assert found.dual <= best.primal + 1e-9 * abs(best.primal)
    assert found.primal >= best.dual - 1e-9 * abs(best.dual)
    assert found.gap == pytest.approx(found.primal - found.dual, abs=1e-9)
    expected = primal_of(model, samples, y)
    assert expected is None or found.primal == pytest.approx(expected, rel=1e-7)


@each_case
def test_it_stops_in_time_and_its_certificate_holds(name, clock):
    model, samples, y = case(name, max_time=2)
    with pytest.warns(ConvergenceWarning, match="ran out of max_time") as caught:
        model.fit(samples, y)
    assert [one.filename for one in caught] == [__file__]
    # One call of compiled code may take several steps.
    assert clock.seconds <= 6
    assert not model.certificate_.converged
    assert not hasattr(model, "_checkpoints")
    assert_true_certificate(model, name)


@pytest.mark.parametrize("name", ["C", "SVR", "nu SVR", "one class", "hinge", "linear SVR"])
def test_no_other_intercept_is_better(name, clock):
    model, samples, y = case(name, max_time=2)
    least = primal_of(fit_quietly(model, samples, y), samples, y)
    assert all(primal_of(model, samples, y, shift) >= least - 1e-9 * abs(least) for shift in (-0.01, 0.01))


def test_the_model_is_better_than_the_last_iterate(clock):
    model, samples, y = case("C", max_time=3)
    last, *_ = case("C", max_iter=int(fit_quietly(model, samples, y).n_iter_[0]))
    assert primal_of(model, samples, y) < 0.9 * primal_of(fit_quietly(last, samples, y), samples, y)


@each_case
def test_time_to_spare_changes_nothing(name, capfd):
    model, samples, y = case(name, max_time=1e6, warm_start=True, verbose=True)
    assert_array_equal(outputs(model.fit(samples, y), samples), outputs(optimum(name), samples))
    assert "gap" in capfd.readouterr().err


@each_case
def test_parts_reach_the_optimum_through_pickles_and_never_get_worse(name, clock):
    model, samples, y = case(
        name, max_time=12 if name in ("linear kernel", "huge C", "logistic") else 3, warm_start=True
    )
    primals = [fit_quietly(model, samples, y).certificate_.primal]
    while not model.certificate_.converged:
        assert len(primals) < 60
        model = fit_quietly(pickle.loads(pickle.dumps(model)), samples, y)
        primals.append(model.certificate_.primal)
    assert len(primals) > 1 or name == "huge C"
    assert (np.diff(primals[:-1]) <= 1e-9 * np.abs(primals[0])).all()
    assert not hasattr(model, "_checkpoints")
    assert_true_certificate(model, name)
    assert model.certificate_.dual == pytest.approx(optimum(name).certificate_.dual, rel=2e-3)


def test_any_limit_allows_a_step_so_that_parts_gain():
    model, samples, y = case("C", max_time=1e-9, warm_start=True)
    duals = [fit_quietly(model, samples, y).certificate_.dual for _ in range(3)]
    assert 0.0 < duals[0] < duals[1] < duals[2]


@each_case
def test_ctrl_c_keeps_the_work_under_warm_start(name, clock):
    model, samples, y = case(name, warm_start=True)
    clock.interrupt_at = 3
    with pytest.raises(KeyboardInterrupt):
        model.fit(samples, y)
    assert not model.certificate_.converged
    assert_true_certificate(model, name)
    model = pickle.loads(pickle.dumps(model))
    assert model.fit(samples, y).certificate_.converged
    assert_true_certificate(model, name)


def test_the_fit_after_ctrl_c_does_only_the_rest(clock):
    model, samples, y = case("C", warm_start=True)
    n_whole = optimum("C").n_iter_[0]
    clock.interrupt_at = clock.seconds + 0.7 * n_whole
    with pytest.raises(KeyboardInterrupt):
        model.fit(samples, y)
    assert model.fit(samples, y).n_iter_[0] < 0.7 * n_whole


@pytest.mark.parametrize("name", ["C", "hinge", "logistic"])
def test_ctrl_c_without_warm_start_leaves_the_earlier_model(name, clock):
    model, samples, y = case(name)
    before = outputs(model.fit(samples[:60], y[:60]), samples)
    clock.interrupt_at = clock.seconds + 2
    with pytest.raises(KeyboardInterrupt):
        model.fit(samples, y)
    assert_array_equal(outputs(model, samples), before)


@pytest.mark.parametrize("change", ["C", "gamma", "rows", "labels", "function"])
def test_a_changed_problem_takes_nothing_on_trust(change, clock):
    def scaled(A, B):
        return gaussian(factors[0] * A, factors[0] * B)

    factors = [1.0]
    samples, y = X[:1600], LABELS[:1600]
    kernel = {"kernel": scaled} if change == "function" else {"gamma": GAMMA}
    model = fit_quietly(sf.KernelSVC(C=30, max_time=2, warm_start=True, **kernel), samples, y)
    factors[0] = 2.0
    samples = 2.0 * samples if change == "rows" else samples
    y = 1 - y if change == "labels" else y
    model.set_params(max_time=None, **{"C": {"C": 3}, "gamma": {"gamma": 1.0}}.get(change, {})).fit(
        samples, y
    )
    cold = sf.KernelSVC(**model.get_params()).fit(samples, y)
    assert_allclose(outputs(model, samples), outputs(cold, samples), atol=0.02)


def test_skops_stores_a_stopped_fit(clock):
    model, samples, y = case("C", max_time=3, warm_start=True)
    stored = io.dumps(fit_quietly(model, samples, y))
    loaded = io.loads(stored, trusted=[sf.KernelSVC, sf.Certificate, sf.kernels.RBF])
    assert fit_quietly(loaded, samples, y).certificate_ == fit_quietly(model, samples, y).certificate_


def test_every_pair_of_classes_gets_its_share(clock):
    model, samples, y = case("three classes", max_time=9, cache_size=1)
    assert fit_quietly(model, samples, y).n_iter_.min() >= 2


@pytest.mark.parametrize("name", ["nu", "one class"])
def test_without_time_for_a_feasible_start_a_sample_gives_the_model(name, slow_products):
    model, samples, y = case(name, max_time=30)
    with pytest.warns(ConvergenceWarning, match="sample of the rows"):
        model.fit(samples, y)
    assert_true_certificate(model, name)
    assert np.mean(model.predict(samples) == optimum(name).predict(samples)) > 0.65


def test_probabilities_come_without_folds_if_time_runs_out_for_those(clock):
    n_steps = sf.KernelSVC().fit(X, LABELS).n_iter_[0]
    with pytest.warns(ConvergenceWarning, match="folds behind its probabilities"):
        model = sf.KernelSVC(probability=True, max_time=n_steps + 1).fit(X, LABELS)
    assert model.certificate_.converged
    assert log_loss(LABELS, model.predict_proba(X)) < 0.5


def test_sgd_in_parts_goes_on_with_new_draws_and_a_lower_rate(clock):
    model = sf.LogisticClassifier(solver="sgd", max_time=1, warm_start=True, random_state=0)
    losses = [fit_quietly(model, X, LABELS).certificate_.primal for _ in range(30)]
    assert losses[-1] < 1.001 * sf.LogisticClassifier().fit(X, LABELS).certificate_.primal < losses[0]


@pytest.mark.parametrize(("kind", "y"), [(sf.AutoSVC, LABELS), (sf.AutoSVR, TARGETS)])
def test_an_automatic_model_divides_its_time(kind, y, clock):
    with pytest.warns(ConvergenceWarning, match="share of max_time"):
        model = kind(max_time=100).fit(X[:300], y[:300])
    assert clock.seconds <= 100
    assert 1 <= len(model.cv_results_["params"]) < 15
    assert model.certificate_.converged
    assert r2_score(y[300:], model.predict(X[300:])) > -0.2
    assert not any(value for name, value in model.pipeline_.get_params().items() if name.endswith("max_time"))


@pytest.mark.parametrize(
    "kind", [sf.KernelSVR, sf.LinearSVMClassifier, sf.LogisticClassifier, sf.KernelSVCCV]
)
@pytest.mark.parametrize("value", [0, -1.0, np.nan, "soon"])
def test_a_bad_limit_is_refused(kind, value):
    with pytest.raises(ValueError, match="max_time"):
        kind(max_time=value).fit(X[:40], LABELS[:40])


@pytest.mark.parametrize("name", ["C", "nu", "nu SVR", "one class"])
def test_a_warm_fit_that_is_stopped_at_once_keeps_the_earlier_optimum(name, slow_products):
    model, samples, y = case(name, warm_start=True)
    before = outputs(model.fit(samples, y), samples)
    fit_quietly(model.set_params(max_time=30), samples, y)
    assert_allclose(outputs(model, samples), before, atol=0.02)


def test_a_stop_with_a_small_violation_but_a_large_gap_warns_and_resumes(clock):
    given = X[:500], LABELS[:500]
    model = sf.KernelSVC(C=1e8, gamma=0.5, max_time=1, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="ran out"):
        model.fit(*given)
    for _ in range(20):
        found = (
            model.certificate_ if model.certificate_.converged else fit_quietly(model, *given).certificate_
        )
    assert found.converged
    assert found.gap <= 0.01 * found.dual


def test_kernel_logistic_regression_converges_in_the_shortest_parts():
    model, samples, y = case("kernel logistic", max_time=1e-9, warm_start=True)
    assert any(fit_quietly(model, samples, y).converged_ for _ in range(30))
