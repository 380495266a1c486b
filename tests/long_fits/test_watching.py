"""The progress bar, and scikit-learn's callbacks."""

import re
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV

import sklearn_foundations as sf
from sklearn_foundations._core import progress
from sklearn_foundations._solvers.dual import tracking
from tests.long_fits.problems import CASES, LABELS, THREE, X, case, fit_quietly, primal_of

try:
    from sklearn import callback
except ImportError:
    callback = None

needs_callbacks = pytest.mark.skipif(callback is None, reason="This scikit-learn has no callbacks.")
WATCHED = {
    name: CASES[name] for name in ("C", "linear kernel", "nu SVR", "squared hinge", "kernel logistic")
} | {
    "probabilities": (sf.KernelNuSVC(probability=True, random_state=0), X[:300], THREE[:300]),
    "PLA": (sf.PLAClassifier(max_updates=500), X[:300], THREE[:300]),
    "kernel PLA": (sf.PLAClassifier(kernel="rbf", max_updates=500), X[:300], THREE[:300]),
    "pocket": (sf.PocketClassifier(random_state=0), X[:300], THREE[:300]),
    "kernel pocket": (sf.PocketClassifier(kernel="rbf", random_state=0), X[:300], THREE[:300]),
}


def recorder(stops=False):
    class Recorder(callback.FitCallback):
        def on_fit_task_begin(self, estimator, context):
            self.events["begin", context.task_name] += 1

        def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
            self.events["end", context.task_name] += 1
            self.models += [] if fitted_estimator is None else [fitted_estimator]
            return stops

        def teardown(self, estimator, context):
            self.events["teardown"] += 1

    found = Recorder()
    found.events, found.models = Counter(), []
    return found


def test_the_bar_shows_the_violation_the_gap_the_support_vectors_and_the_time_left(capfd, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_PER_REFRESH", 0.0)
    # Compiled code then returns after each working set.
    monkeypatch.setattr(tracking, "LONGEST_CALL", np.inf)
    model, samples, y = case("C", verbose=True)
    model.fit(samples, y)
    pattern = r"(\d+)%\|[^|]*\| \d+:\d+<\d+:\d+, violation (\S+), gap (\S+)%, (\S+) SVs"
    shown = np.array(re.findall(pattern, re.sub(r"(?<=\d),(?=\d)", "", capfd.readouterr().err)), dtype=float)
    assert len(shown) > 5
    done, violations, gaps, n_support = shown.T
    assert done[0] < 30 < 80 < done[done < 100][-1] < done[-1] == 100
    assert violations[-1] <= 1e-3 < 1.0 < violations[0]
    assert gaps[0] > 10.0
    assert gaps[-1] == pytest.approx(100 * model.certificate_.gap / model.certificate_.primal, rel=0.01)
    assert n_support[-1] == len(model.support_)


@pytest.mark.parametrize("name", WATCHED)
def test_every_learner_shows_its_way_to_the_end(name, capfd, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_PER_REFRESH", 0.0)
    model, samples, y = WATCHED[name]
    fit_quietly(clone(model).set_params(verbose=True), samples, y)
    shares = [int(share) for share in re.findall(r"(\d+)%\|", capfd.readouterr().err)]
    assert shares[-1] == 100
    assert any(0 < share < 100 for share in shares) or name == "probabilities"


@needs_callbacks
@pytest.mark.parametrize("name", WATCHED)
def test_callbacks_get_models_that_predict_and_change_nothing(name):
    model, samples, y = WATCHED[name]
    heard = recorder()
    # An earlier model must leave nothing in the callbacks' copies.
    watched = fit_quietly(clone(model), samples[:50, :2], y[:50]).set_callbacks(heard)
    fit_quietly(watched, samples, y)
    plain = fit_quietly(clone(model), samples, y)
    method = "decision_function" if is_classifier(model) else "predict"
    outputs = [getattr(one, method)(samples[:50]) for one in (*heard.models, watched, plain)]
    assert_array_equal(outputs[-2], outputs[-1])
    assert_array_equal(outputs[-3], outputs[-1])
    assert heard.events["begin", "iteration"] == heard.events["end", "iteration"] == len(heard.models) > 1
    assert heard.events["begin", "fit"] == heard.events["end", "fit"] == heard.events["teardown"] == 1


@needs_callbacks
def test_callbacks_draw_nothing_from_the_global_generator():
    found = []
    for callbacks in ([], [recorder()]):
        np.random.seed(0)  # noqa: NPY002
        model = sf.KernelSVC(probability=True).set_callbacks(*callbacks).fit(X[:99], LABELS[:99])
        found.append(model.probA_)
    assert_array_equal(*found)


@needs_callbacks
def test_the_models_on_the_way_have_true_certificates():
    model, samples, y = case("C")
    heard = recorder()
    model.set_callbacks(heard).fit(samples, y)
    for one in heard.models[::4]:
        assert one.certificate_.primal == pytest.approx(primal_of(one, samples, y))
    assert heard.models[0].certificate_.gap > 100 * heard.models[-2].certificate_.gap


@needs_callbacks
@pytest.mark.parametrize("name", WATCHED)
def test_a_callback_stops_the_fit_without_a_warning(name):
    model, samples, y = WATCHED[name]
    heard = recorder(stops=True)
    assert len(clone(model).set_callbacks(heard).fit(samples, y).predict(samples)) == len(y)
    assert heard.events["end", "iteration"] == 2


@needs_callbacks
def test_a_scoring_monitor_scores_weighted_training_rows_and_validation_rows():
    weights = np.arange(300) % 3
    monitor = callback.ScoringMonitor(scoring_train="accuracy")
    model = sf.KernelSVC().set_callbacks(monitor).fit(X[:300], LABELS[:300], weights)
    assert monitor.get_logs().train_scores[0]["accuracy"] == model.score(X[:300], LABELS[:300], weights)
    with config_context(enable_metadata_routing=True):
        monitor = callback.ScoringMonitor(scoring_val="accuracy")
        monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        model = sf.LogisticClassifier().set_callbacks(monitor)
        model.fit(X[:300], LABELS[:300], X_val=X[300:], y_val=LABELS[300:])
    scores = [entry["accuracy"] for entry in monitor.get_logs().val_scores]
    assert len(scores) == model.n_iter_ + 1
    assert scores[-1] == model.score(X[300:], LABELS[300:])


def test_other_keywords_are_refused():
    with pytest.raises(TypeError, match="unexpected keyword argument 'sample_weight'"):
        sf.PLAClassifier().fit(X, LABELS, sample_weight=np.ones(len(X)))


@needs_callbacks
@pytest.mark.parametrize("learner", [sf.KernelSVC(), sf.LinearSVMClassifier()], ids=str)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_search_has_the_tasks_of_grid_search_and_its_learner_keeps_its_own(learner, n_jobs):
    events = []
    for kind, options in ((sf.PathSearchCV, {"n_jobs": n_jobs}), (GridSearchCV, {})):
        outer, inner = recorder(), recorder()
        kind(learner, {"C": [1, 2, 3]}, cv=2, **options).set_callbacks(outer).fit(X[:99], LABELS[:99])
        kind(clone(learner).set_callbacks(inner), {"C": [1, 2, 3]}, cv=2).fit(X[:99], LABELS[:99])
        events.append((outer.events, inner.events))
    assert events[0] == events[1]
    assert events[0][0]["end", "candidate-split-evaluation"] == 6


@needs_callbacks
@pytest.mark.filterwarnings("ignore:The best candidate")
@pytest.mark.parametrize(
    "model",
    [
        sf.KernelSVC(),
        sf.KernelSVCCV(Cs=3),
        sf.PathSearchCV(sf.PocketClassifier(), {"init": ["zeros"]}),
        sf.AutoSVC(),
    ],
    ids=str,
)
def test_scikit_learns_own_callbacks_run(model, capfd):
    monitor = callback.ScoringMonitor(scoring_train="accuracy")
    model = clone(model).set_callbacks(callback.ProgressBar(), monitor).fit(X[:60], LABELS[:60])
    assert re.search(rf"{type(model).__name__} - fit.*100%", capfd.readouterr().out)
    assert_allclose(monitor.get_logs().train_scores[0]["accuracy"], model.score(X[:60], LABELS[:60]))
