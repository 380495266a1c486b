"""Search and fit on a two-process Dask cluster, and note what happened: python -m tests.cluster FOLDER."""

import faulthandler
import json
import logging
import os
import sys
import time
import uuid
import warnings
from pathlib import Path
from unittest.mock import patch

import dask
import psutil
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_foundations import KernelSVC, KernelSVCCV, PathSearchCV
from sklearn_foundations._core import processes
from sklearn_foundations._plan import entries
from tests.oracles import blobs, gaussian
from tests.slow_kernel import SlowKernel

X, y = blobs(0, n=400, d=4)
GRID = {"Cs": [0.1, 1, 10], "kernel_grid": {"gamma": [0.03, 0.1, 0.3, 1, 3, 10]}}


class Witness:
    """A scorer, which travels with the data. It notes where each copy is used, and can kill a worker."""

    def __init__(self, folder, kill_at, others):
        self.folder, self.kill_at, self.others, self.parent = folder, kill_at, others, os.getpid()

    def __call__(self, model, X, y):
        self.name = vars(self).get("name") or uuid.uuid4().hex
        (self.folder / f"{os.getpid()} {self.name}").touch()
        if self.kill_at == model.gamma and os.getpid() != self.parent:
            self._die_once()
        # A worker that is slow to start must still find work left.
        deadline = time.monotonic() + 60
        while self.kill_at is None and len(users(self.folder)) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return model.score(X, y)

    def _die_once(self):
        try:
            (self.folder / "killed").mkdir()
        except FileExistsError:
            return
        for pid in [*set(self.others) - {os.getpid()}, os.getpid()]:
            psutil.Process(pid).kill()


def users(folder):
    copies = [path.name.split()[0] for path in folder.glob("* *")]
    return {pid: copies.count(pid) for pid in copies}


def search(folder, kill_at=None, others=()):
    folder.mkdir()
    with parallel_config(backend="dask", wait_for_workers_timeout=120):
        fitted = KernelSVCCV(**GRID, scoring=Witness(folder, kill_at, others)).fit(X, y)
    return {
        "scores": fitted.cv_results_["mean_test_score"].tolist(),
        "scorers": list(users(folder)),
        "copies": list(users(folder).values()),
        "killed": (folder / "killed").exists(),
    }


class Mortal(StandardScaler):
    """A step whose first fit in a worker ends that worker."""

    def __init__(self, witness=None):
        super().__init__()
        self.witness = witness

    def fit(self, X, y=None):
        if os.getpid() != self.witness.parent:
            self.witness._die_once()
        return super().fit(X, y)


def pipeline_search(folder):
    pipeline = Pipeline([("scale", Mortal(Witness(folder, None, ()))), ("svm", KernelSVC())])
    fitted = PathSearchCV(pipeline, {"svm__C": GRID["Cs"], "svm__gamma": [0.1, 1]}).fit(X, y)
    return fitted.cv_results_["mean_test_score"].tolist()


def wide_fit(**settings):
    model = KernelSVC(**settings).fit(*blobs(0, n=3500, d=200, shift=0.14))
    return {"dual": model.certificate_.dual, "methods": model.certificate_._methods}


def fits(folder, client):
    """One fit on both workers. The wide fits set their thresholds, so that no clock decides."""
    report, table = {"wide, local": wide_fit()}, blobs(0, n=700)
    with parallel_config(backend="dask"), patch.object(entries, "PRODUCTS_CORE_RATIO", 1e-9):
        with patch.multiple(processes, START_SECONDS=600.0, STEP_SECONDS=0.0):
            report["small"] = wide_fit(n_jobs=2)
        with patch.multiple(processes, START_SECONDS=0.0, STEP_SECONDS=0.0):
            report["wide"], report["no jobs"] = wide_fit(n_jobs=2), wide_fit()
        for fault in (None, "die", "raise", "interrupt"):
            kernel = SlowKernel(folder / f"fit {fault}", fault)
            try:
                result = KernelSVC(kernel=kernel, n_jobs=-1).fit(*table).certificate_.dual
            except (ZeroDivisionError, KeyboardInterrupt) as error:
                result = repr(error)
            report[f"fit, {fault}"] = {"result": result, "is idle": kernel.is_idle(), **kernel.report()}
            while len(client.run(os.getpid, on_error="ignore")) < 2:
                time.sleep(0.1)
    return report


def slow_gaussian(A, B):
    time.sleep(1e-5 * len(A) * len(B) * (len(A) != 300))
    return gaussian(A, B)


def nested(kernel, n_jobs):
    """Every worker runs a fit or a search that asks for all the workers."""
    models = KernelSVC(kernel=kernel, n_jobs=n_jobs), KernelSVCCV(Cs=[1, 10], n_jobs=n_jobs)
    return [cross_val_score(one, *blobs(0, n=1400), cv=2, n_jobs=n_jobs).tolist() for one in models]


def main(folder):
    warnings.filterwarnings("ignore", "The best candidate lies on the edge")
    report = {"local": KernelSVCCV(**GRID).fit(X, y).cv_results_["mean_test_score"].tolist()}
    report["local pipeline"] = pipeline_search(folder)
    report["local nested"] = nested(gaussian, n_jobs=None)
    private = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(folder)}
    with (
        # Or the cluster would give up on a worker that is down again 15 s after a death.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **private) as cluster,
        Client(cluster) as client,
    ):
        with parallel_config(backend="dask"):
            report["nested"] = nested(slow_gaussian, n_jobs=-1)
        report |= fits(folder, client)
        # On a timer, Dask drops the copy of a worker that is between jobs, which then fetches it again.
        client.amm.stop()
        report["undisturbed"] = search(folder / "undisturbed")
        client.amm.start()
        report["halfway"] = search(folder / "halfway", kill_at=1)
        while len(client.run(os.getpid, on_error="ignore")) < 2:
            time.sleep(0.1)
        with parallel_config(backend="dask", wait_for_workers_timeout=120):
            report["pipeline"] = {"scores": pipeline_search(folder), "killed": (folder / "killed").exists()}
        while len(pids := client.run(os.getpid, on_error="ignore")) < 2:
            time.sleep(0.1)
        # Whichever worker holds the data then dies, and is restarted with nothing in its memory.
        report["both at once"] = search(folder / "both", kill_at=1, others=list(pids.values()))
    (folder / "report.json").write_text(json.dumps(report))


if __name__ == "__main__":
    # Under its own name, so that the workers can import the scorer.
    from tests.cluster import main

    # Shows where a hang is, before the test ends it.
    faulthandler.dump_traceback_later(200)
    main(Path(sys.argv[1]))
