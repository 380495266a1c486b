"""The `workers` suite: one fit on two Dask workers, and a pure-Python kernel on two processes."""

import math
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

from distributed import Client, LocalCluster
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from benchmarks import data, shapes
from benchmarks.measure import seconds_for
from sklearn_foundations import KernelSVC
from sklearn_foundations._core.processes import Processes
from sklearn_foundations.kernels import Pointwise

N_RUNS = 3


def gaussian(x: list[float], z: list[float]) -> float:
    return math.exp(-0.1 * sum((a - b) ** 2 for a, b in zip(x, z, strict=True)))


def gaussian_block(A: Any, B: Any) -> list[list[float]]:
    columns = B.tolist()
    return [[gaussian(x, z) for z in columns] for x in A.tolist()]


def workers(chosen: tuple[str, ...]) -> None:
    task = shapes.gaussians(1200, 10, 2, 2)
    for name, kernel in {"pointwise": Pointwise(gaussian), "block": gaussian_block}.items():
        fits = [partial(KernelSVC(kernel=kernel, n_jobs=n_jobs).fit, task.X, task.y) for n_jobs in (None, 2)]
        runs = [[seconds_for(fit) for fit in fits] for _ in range(2)]
        one, two = map(min, zip(*runs, strict=True))
        print(f"A {name} kernel: {one:.1f} s in one process, {two:.1f} s in two: {one / two:.2f}×")
    task = data.shirts(40_000) or shapes.gaussians(20_000, 784, 2, 3)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
        parallel_config(backend="dask"),
    ):
        _on_cluster(task)


def _on_cluster(task: data.Task) -> None:
    """They take turns, so that a slow spell of the machine falls on all alike."""
    ways = {
        "one thread": (None, 1),
        "two threads": (None, 2),
        "two workers, one thread here": (2, 1),
        "two workers": (2, 2),
    }
    runs: dict[str, list[tuple[float, list[tuple[float, int, int]]]]] = {name: [] for name in ways}
    for _ in range(N_RUNS):
        for name, (n_jobs, n_threads) in ways.items():
            with threadpool_limits(n_threads), _recorded_steps() as steps:
                runs[name].append((seconds_for(partial(KernelSVC(n_jobs=n_jobs).fit, task.X, task.y)), steps))
    for name, (seconds, steps) in ((name, min(own)) for name, own in runs.items()):
        print(f"{name}: {seconds:.1f} s, {min(runs['one thread'])[0] / seconds:.2f}×")
        for step_seconds, n_sent, n_received in steps:
            print(f"  {step_seconds:.2f} s: {n_sent / 1e6:.1f} MB sent, {n_received / 1e6:.1f} MB received")


@contextmanager
def _recorded_steps() -> Iterator[list[tuple[float, int, int]]]:
    send, steps = Processes._send, []

    def recorded(processes: Processes, function: Any, tasks: list[Any]) -> list[Any]:
        results: list[Any] = []
        seconds = seconds_for(lambda: results.extend(send(processes, function, tasks)))
        steps.append((seconds, *(sum(len(pickle.dumps(one)) for one in some) for some in (tasks, results))))
        return results

    with patch.object(Processes, "_send", recorded):
        yield steps
