"""The `workers` suite: one fit on two Dask workers, and a pure-Python kernel on two processes."""

import math
from functools import partial
from typing import Any

from distributed import Client, LocalCluster
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from benchmarks import data, shapes
from benchmarks.measure import seconds_for
from sklearn_foundations import KernelSVC
from sklearn_foundations.kernels import Pointwise


def gaussian(x: list[float], z: list[float]) -> float:
    return math.exp(-0.1 * sum((a - b) ** 2 for a, b in zip(x, z, strict=True)))


def gaussian_block(A: Any, B: Any) -> list[list[float]]:
    columns = B.tolist()
    return [[gaussian(x, z) for z in columns] for x in A.tolist()]


def workers(chosen: tuple[str, ...]) -> None:
    task = shapes.gaussians(1500, 10, 2, 2)
    for name, kernel in {"pointwise": Pointwise(gaussian), "block": gaussian_block}.items():
        KernelSVC(kernel=kernel).fit(task.X[:300], task.y[:300])
        fits = [
            partial(KernelSVC(kernel=kernel, n_jobs=n_jobs).fit, task.X, task.y) for n_jobs in (None, 2, 2)
        ]
        one, first, later = map(seconds_for, fits)
        print(f"A {name} kernel: {one:.1f} s alone; on two, {one / first:.2f}× and then {one / later:.2f}×")
    task = data.fashion_mnist() or shapes.gaussians(20_000, 784, 10, 6)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
        parallel_config(backend="dask"),
        threadpool_limits(1),
    ):
        # The workers load their compiled code.
        KernelSVC(C=10, n_jobs=2).fit(task.X[:15_000], task.y[:15_000])
        one, two = (seconds_for(partial(KernelSVC(C=10, n_jobs=n).fit, task.X, task.y)) for n in (None, 2))
    print(f"Ten classes: {one:.1f} s on one thread, {two:.1f} s on two Dask workers: {one / two:.2f}×")
