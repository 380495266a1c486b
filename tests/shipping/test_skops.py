import pytest
from numpy.testing import assert_equal
from skops import io

import sklearn_foundations as sf
from tests.promises.models import cases, observe

CASES = cases()
#: The types that the manual says to trust.
PUBLIC = [vars(module)[name] for module in (sf, sf.kernels) for name in module.__all__ if name[0].isupper()]
OTHERS = [
    "numpy.dtype",
    "scipy.sparse._csr.csr_matrix",
    "scipy.sparse._csr.csr_array",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    # These are parts of a scorer in scikit-learn 1.6.
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
]
#: A user's own kernels, and what stands in for an asymmetric one.
OWN = (
    "tests.",
    "sklearn.gaussian_process",
    "sklearn.metrics",
    "sklearn_foundations.kernels._adapters.Symmetrised",
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The best candidate")
@pytest.mark.parametrize("name", CASES)
def test_every_estimator_and_kernel_round_trips(name):
    model, given, new = CASES[name]
    stored = io.dumps(model.fit(*given))
    own = [kind for kind in io.get_untrusted_types(data=stored) if kind.startswith(OWN)]
    assert_equal(observe(io.loads(stored, trusted=PUBLIC + OTHERS + own), new), observe(model, new))


@pytest.mark.parametrize("library", ["numpy", "polars"])
def test_a_kernel_on_columns_round_trips_on_other_tables(library):
    import polars

    _, (frame, y), _ = CASES["svm, columns"]
    table = frame.to_numpy() if library == "numpy" else polars.DataFrame(frame.to_dict("list"))
    k = sf.kernels
    model = sf.KernelSVC(kernel=k.OnColumns(k.Normalized(k.Spectrum(k=2)), 0) + k.OnColumns(k.RBF(), [1, 2]))
    loaded = io.loads(io.dumps(model.fit(table, y)), trusted=[*PUBLIC, polars.DataFrame])
    assert_equal(loaded.decision_function(table), model.decision_function(table))
