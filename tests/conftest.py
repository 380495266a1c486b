import os
from pathlib import Path

import pytest
from numba.core import event

# SciPy reads this on import. Without it, check_estimator skips its array API check.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(autouse=True)
def nothing_compiles(request):
    """After `precompile`, every test also shows that its path was in the cache."""
    with event.install_recorder("numba:compile") as recorder:
        yield
    calls = [(one.data["dispatcher"], one.data["args"]) for _, one in recorder.buffer if one.is_start]
    ours = [f"{call.__name__}{types}" for call, types in calls if "sklearn_foundations" in call.__module__]
    if request.config.getoption("--precompiled") and not request.node.get_closest_marker("compiles"):
        assert ours == []


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("FOUNDATIONS_DATA"):
        pytest.skip("FOUNDATIONS_DATA does not name the folder of public data sets")
    return Path(os.environ["FOUNDATIONS_DATA"])
