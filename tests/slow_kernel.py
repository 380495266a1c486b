"""A kernel that is worth sharing out, notes where it runs, and can fail in a worker in mid-fit."""

import os
import signal
import time
import uuid

import pytest
from sklearn.svm import SVC

from tests.oracles import blobs, dual_objective, gaussian, multipliers


class SlowKernel:
    def __init__(self, folder, fault=None):
        self.folder, self.fault, self.parent, self.n_calls = folder, fault, os.getpid(), 0
        folder.mkdir()

    def __call__(self, A, B):
        if os.getpid() != self.parent:
            self.name, self.n_calls = vars(self).get("name") or uuid.uuid4().hex, self.n_calls + 1
            with (self.folder / f"{os.getpid()} {self.name}").open("a") as calls:
                calls.write(".")
            if self.n_calls == 1:
                self._wait_for_another_worker()
            if self.fault and self.n_calls == 3:
                self._fail_once()
        time.sleep(1e-5 * len(A) * len(B) * (len(A) != 300))
        return gaussian(A, B)

    def _wait_for_another_worker(self):
        """Or on a busy machine, this one might do all the work before the other has started."""
        end = time.monotonic() + 60
        while len(list(self.folder.glob("* *"))) < 2 and time.monotonic() < end:
            time.sleep(0.01)

    def _fail_once(self):
        try:
            (self.folder / "failed").mkdir()
        except FileExistsError:
            return
        if self.fault == "raise":
            raise ZeroDivisionError("in a worker")
        if self.fault == "die":
            os._exit(1)
        os.kill(self.parent, signal.SIGINT)

    def is_idle(self):
        before = [path.read_text() for path in sorted(self.folder.glob("* *"))]
        time.sleep(0.7)
        return before == [path.read_text() for path in sorted(self.folder.glob("* *"))]

    def report(self):
        users = [path.name.split()[0] for path in self.folder.glob("* *")]
        return {
            "copies": [users.count(pid) for pid in set(users)],
            "failed": (self.folder / "failed").exists(),
        }


def assert_outcome(found, fault):
    assert found["failed"] == (fault is not None)
    assert found["is idle"]
    # Each process got the kernel, and with it the samples, once. Dask may move a task that has not started.
    assert 0 < sum(found["copies"]) <= len(found["copies"]) + 1
    if fault in ("raise", "interrupt"):
        assert found["result"] == (
            "ZeroDivisionError('in a worker')" if fault == "raise" else "KeyboardInterrupt()"
        )
        return
    X, y = blobs(0, n=700)
    expected = dual_objective(gaussian(X, X), multipliers(SVC(kernel=gaussian, tol=1e-6).fit(X, y), 700))
    assert found["result"] == pytest.approx(expected, rel=1e-6)
    assert len(found["copies"]) >= 2
