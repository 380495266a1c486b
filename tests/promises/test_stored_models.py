"""Stored models keep loading: those that each release fitted and pickled are in this folder."""

import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import clone

import sklearn_foundations
from sklearn_foundations import kernels
from tests.promises.models import cases, observe, plain

pytestmark = pytest.mark.filterwarnings(
    "ignore:PLA still makes mistakes",
    "ignore:The best candidate lies",
    # The steps of a stored Pipeline come from the oldest scikit-learn.
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
)

FORMATS = {"078cfe1": 1, "7ca3dbf": 1}
STORED = {
    f"{path.stem}: {name}": record | {"format": FORMATS[path.stem]}
    for path in sorted(Path(__file__).parent.glob("*.pickle"))
    for name, record in pickle.loads(path.read_bytes()).items()
}


@pytest.fixture(params=STORED)
def record(request):
    return STORED[request.param]


def assert_holds(state, old):
    """A later release may add parameters and attributes."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_holds(state[name], value)
    elif isinstance(old, list):
        for item, old_item in zip(state, old, strict=True):
            assert_holds(item, old_item)
    else:
        assert_equal(state, old)


def assert_same_outputs(model, record, tolerance):
    outputs = observe(model, record["new"])["outputs"]
    for name, expected in record["outputs"].items():
        assert outputs[name].dtype == expected.dtype
        if expected.dtype.kind == "f":
            assert_allclose(outputs[name], expected, rtol=tolerance, atol=tolerance)
        else:
            assert_equal(outputs[name], expected)


def test_every_estimator_and_kernel_is_among_the_models_that_a_release_stores():
    stored = pickle.dumps([model.fit(*given) for model, given, _ in cases().values()])
    names = [name for name in sklearn_foundations.__all__ + kernels.__all__ if name[0].isupper()]
    # Neither is part of any fitted model.
    assert {name for name in names if name.encode() not in stored} <= {"Kernel", "KernelExpansion"}


def test_it_loads_whole_and_predicts_the_same(record):
    model = pickle.loads(record["pickle"])
    for loaded in (model, pickle.loads(pickle.dumps(model))):
        assert_holds(plain(loaded), record["state"])
        assert_same_outputs(loaded, record, 1e-11)


def without_old_probabilities(record, model):
    """An SVM's sigmoids are fitted otherwise than in format 1, as the changelog says."""
    is_changed = getattr(model, "probability", False) and record["format"] == 1
    outputs = {name: one for name, one in record["outputs"].items() if not (is_changed and "proba" in name)}
    return record | {"outputs": outputs}


def test_it_clones_and_refits_to_the_same_model(record):
    model = pickle.loads(record["pickle"])
    for refitted in (clone(model).fit(*record["training"]), model.fit(*record["training"])):
        assert plain(refitted).keys() >= record["state"].keys()
        if getattr(model, "max_rank", 0) == getattr(model, "rank_", None):
            # Every row ties for the first landmark, so rounding chooses among equally good approximations.
            assert refitted.approximation_error_ < 1.25 * record["state"]["approximation_error_"]
        else:
            assert_same_outputs(refitted, without_old_probabilities(record, model), 1e-5)


def test_it_takes_the_default_of_a_parameter_that_is_added_later(record, monkeypatch):
    def add_parameter(kind):
        old_init = kind.__init__

        def init(self, *, added="default", **parameters):
            self.added = added
            old_init(self, **parameters)

        old = [p for p in inspect.signature(old_init).parameters.values() if p.name not in ("args", "kwargs")]
        init.__signature__ = inspect.Signature([*old, inspect.signature(init).parameters["added"]])
        monkeypatch.setattr(kind, "__init__", init)

    before = pickle.loads(record["pickle"])
    parts = [before, *before.get_params().values()]
    ours = {type(part) for part in parts if type(part).__module__.startswith("sklearn_foundations")}
    for kind in ours:
        add_parameter(kind)
    model = pickle.loads(record["pickle"])
    for copy in (model, clone(model)):
        assert {part.added for part in [copy, *copy.get_params().values()] if type(part) in ours} == {
            "default"
        }
    assert_same_outputs(model, record, 1e-11)


@pytest.mark.parametrize("name", [name for name in STORED if ": pla, dense" in name or ": sgd" in name])
def test_partial_fit_goes_on_from_a_stored_model(name):
    model, training = pickle.loads(STORED[name]["pickle"]), STORED[name]["training"]
    expected = clone(model).fit(*training).partial_fit(*training)
    assert not np.array_equal(expected.coef_, model.coef_)
    assert_allclose(model.partial_fit(*training).coef_, expected.coef_, atol=1e-9)
