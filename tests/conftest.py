import os
from pathlib import Path

import pytest

# SciPy reads this on import. Without it, check_estimator skips its array API check.
os.environ["SCIPY_ARRAY_API"] = "1"


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("FOUNDATIONS_DATA"):
        pytest.skip("FOUNDATIONS_DATA does not name the folder of public data sets")
    return Path(os.environ["FOUNDATIONS_DATA"])
