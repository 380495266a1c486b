import numpy as np
import pytest


@pytest.fixture
def homework(data_folder):
    """Read a file of Hsuan-Tien Lin's Machine Learning Foundations homework."""

    def read(name):
        table = np.loadtxt(data_folder / f"ntu/{name}.dat")
        return table[:, :-1], table[:, -1]

    return read
