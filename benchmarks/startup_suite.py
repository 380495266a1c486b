"""The `startup` suite: a new process, with and without compiled code on disk, in units of an import."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sklearn.datasets import load_iris

import sklearn_foundations as sf

PROGRAM = """
import time
start = time.perf_counter()
import sklearn.svm
unit = time.perf_counter() - start
import pickle
import numpy as np
from sklearn.datasets import load_iris
X, y = load_iris(return_X_y=True)
tall = np.random.default_rng(0).normal(size=(1000, 10))
start = time.perf_counter()
import sklearn_foundations as sf
{work}
print((time.perf_counter() - start) / unit, unit)
"""
WORK = {
    "load, and predict 1 and 100 rows": "model = pickle.load(open('model', 'rb'))\n"
    "model.predict(X[:1]), model.predict(X[:100])",
    "fit iris": "sf.KernelSVC().fit(X, y)",
    "fit 1,000 rows": "sf.KernelSVC().fit(tall, tall[:, 0] > 0)",
}


def startup(chosen: tuple[str, ...]) -> None:
    for work in WORK:
        runs = [_in_new_processes(work, n_processes=2) for _ in range(3)]
        cold, unit, warm, _ = map(median, zip(*runs, strict=True))
        print(f"import, {work}: {cold:.2f} cold, {warm:.2f} warm; a unit is {unit:.2f} s")


def cold_seconds(work: str) -> float:
    in_units, unit = _in_new_processes(work, n_processes=1)
    return in_units * unit


def _in_new_processes(work: str, n_processes: int) -> list[float]:
    """Return each one's time in units, and its unit. The first starts with an empty cache."""
    model = sf.KernelSVC().fit(*load_iris(return_X_y=True))
    command = [sys.executable, "-c", PROGRAM.format(work=WORK[work])]
    with TemporaryDirectory() as folder:
        Path(folder, "model").write_bytes(pickle.dumps(model))
        home = Path(sf.__path__[0]).parent
        environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(home)}
        outputs = [subprocess.check_output(command, env=environment, cwd=folder) for _ in range(n_processes)]
    return [float(figure) for output in outputs for figure in output.split()]
