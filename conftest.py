"""Pictures, in tests and in docstrings alike, are drawn without a screen and then closed."""

import matplotlib.pyplot as plt
import pytest

plt.switch_backend("agg")


def pytest_addoption(parser):
    parser.addoption(
        "--precompiled", action="store_true", help="fail a test that compiles any of the package"
    )


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
