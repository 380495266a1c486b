import multiprocessing
import sys
import threading
import time
from concurrent.futures import CancelledError

import numpy as np
import pytest
from joblib import Parallel, delayed
from scipy import sparse
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from sklearn_foundations._core import blas
from sklearn_foundations._core.threads import borrow_blas_threads, spans
from sklearn_foundations._gram.coordinates import CoordinateSums
from sklearn_foundations.kernels import Laplacian, Normalized


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.parametrize("limit", [1, 2])
def test_workers_take_the_place_of_blas_threads_and_give_them_back(limit):
    before = threading.active_count()
    with threadpool_limits(limit):
        allowed = blas_threads()
        with borrow_blas_threads() as workers:
            assert blas_threads() == {1}
            assert workers.n_helpers == max(allowed) - 1
            done = []
            workers.run(done.append, range(100))
        assert blas_threads() == allowed
    assert sorted(done) == list(range(100))
    assert threading.active_count() == before


def test_borrowers_divide_the_threads_and_give_them_back_whoever_leaves_last():
    def borrow_late():
        with borrow_blas_threads():
            turn.wait()
            turn.wait()

    allowed, turn = blas_threads(), threading.Barrier(2, timeout=60)
    late = threading.Thread(target=borrow_late)
    with borrow_blas_threads() as workers:
        late.start()
        turn.wait()
        assert workers.n_helpers == max(max(allowed) // 2 - 1, 0)
    turn.wait()
    late.join()
    assert blas_threads() == allowed


def blas_threads_after_the_first_of_two_callers_leaves(look):
    """Return what the first sees, what the second sees while it goes on, and what both see at the end."""

    def borrow_late():
        with borrow_blas_threads():
            turn.wait()
            turn.wait()
            seen.append(look())
        seen.append(look())

    seen, turn = [], threading.Barrier(2, timeout=60)
    with borrow_blas_threads():
        (late := threading.Thread(target=borrow_late)).start()
        turn.wait()
    seen.append(look())
    turn.wait()
    late.join()
    return [*seen, look()]


def test_a_limit_for_the_process_is_held_until_the_last_caller_leaves(eight_cores):
    eight_cores(openblas := LimitForTheProcess())
    assert blas_threads_after_the_first_of_two_callers_leaves(lambda: openblas.num_threads) == [1, 1, 4, 4]


def test_a_limit_for_each_thread_is_lifted_as_each_caller_leaves(eight_cores):
    eight_cores(mkl := LimitForEachThread())
    assert blas_threads_after_the_first_of_two_callers_leaves(lambda: mkl.num_threads) == [4, 1, 4, 4]


def test_the_installed_blas_stays_limited_for_the_caller_that_goes_on():
    with threadpool_limits(2):
        allowed = blas_threads()
        seen = blas_threads_after_the_first_of_two_callers_leaves(blas_threads)
    assert (seen[1], seen[3]) == ({1}, allowed)


def test_a_caller_in_another_thread_than_the_users_limit_holds_blas_too():
    def borrow():
        with borrow_blas_threads():
            seen.append(blas_threads())

    seen, before = [], blas_threads()
    with threadpool_limits(2):
        (other := threading.Thread(target=borrow)).start()
        other.join()
    assert (seen, blas_threads()) == ([{1}], before)


def test_a_limit_that_the_user_changed_meanwhile_is_not_overwritten(eight_cores):
    eight_cores(openblas := LimitForTheProcess())
    with borrow_blas_threads():
        openblas.set_num_threads(8)
    assert openblas.num_threads == 8


def test_an_error_in_any_thread_reaches_the_caller():
    def fail_late(task):
        if task == 50:
            raise KeyError(task)

    with borrow_blas_threads() as workers, pytest.raises(KeyError):
        workers.run(fail_late, range(100))


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_a_caller_that_fails_stops_its_helpers_and_waits_for_them(eight_cores, error):
    def write_or_fail(task):
        together.wait()
        if threading.current_thread() is caller:
            raise error
        try:
            for _ in range(1000):
                time.sleep(0.01)
                workers.stop_if_abandoned()
        except CancelledError:
            time.sleep(0.05)
            stopped.append(task)
            raise

    eight_cores(LimitForTheProcess())
    stopped, caller, together = [], threading.current_thread(), threading.Barrier(4, timeout=60)
    with borrow_blas_threads() as workers:
        with pytest.raises(error):
            workers.run(write_or_fail, range(4))
        assert (len(stopped), workers.n_helpers) == (3, 3)
        done = []
        workers.run(done.append, range(100))
        assert len(done) == 100


def test_a_failure_that_a_task_catches_stops_no_other_task(eight_cores):
    def fail(task):
        raise KeyError(task)

    def catch(task):
        with pytest.raises(KeyError):
            workers.run(fail, range(2))
        together.wait()
        workers.stop_if_abandoned()

    eight_cores(LimitForTheProcess())
    together = threading.Barrier(2, timeout=60)
    with borrow_blas_threads() as workers:
        workers.run(catch, range(2))
        assert workers.n_helpers == 3


def test_nested_callers_in_one_thread_take_one_share(eight_cores):
    eight_cores(LimitForTheProcess())
    with blas.BLAS.shared():
        assert count_threads() == 4


@pytest.mark.parametrize("length", [0, 1, 7, 8, 9, 100])
def test_spans_cover_the_range_once(length):
    pieces = [range(length)[span] for span in spans(length, 8)]
    assert [item for piece in pieces for item in piece] == list(range(length))
    assert all(0 < len(piece) <= 8 for piece in pieces)


def test_shared_tasks_start_no_more_threads_and_learn_when_they_are_abandoned():
    seen = []

    def look(task):
        together.wait()
        seen.append(workers.n_helpers)
        together.wait()

    with borrow_blas_threads() as workers:
        together = threading.Barrier(n_threads := workers.n_helpers + 1, timeout=60)
        workers.run(look, range(n_threads))
        assert (seen, workers.n_helpers) == ([0] * n_threads, n_threads - 1)
        workers.stop_if_abandoned()
    with pytest.raises(CancelledError):
        workers.stop_if_abandoned()


def count_threads():
    with borrow_blas_threads() as workers:
        return workers.n_helpers + 1


@pytest.fixture
def eight_cores(monkeypatch):
    """Return a function that sets the BLAS libraries which threadpoolctl finds."""

    def install(*libraries):
        controller = ThreadpoolController()
        controller.lib_controllers = list(libraries)
        monkeypatch.setattr(blas, "_libraries", lambda user_api: controller.select(user_api=user_api))

    monkeypatch.setattr(blas, "cpu_count", lambda: 8)
    for name in blas.LIMIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return install


class LimitForTheProcess:
    """Behaves as OpenBLAS does with threads of its own."""

    user_api, filepath, prefix, num_threads = "blas", "libblas.so", "libblas", 4

    def set_num_threads(self, count):
        self.num_threads = count

    def info(self, **options):
        return {name: getattr(self, name) for name in ("user_api", "filepath", "prefix", "num_threads")}


class LimitForEachThread(LimitForTheProcess, threading.local):
    """Behaves as MKL does."""


def test_without_a_visible_blas_the_limits_of_joblib_and_of_openmp_still_hold(eight_cores, monkeypatch):
    eight_cores()
    assert count_threads() == 8
    eight_cores(openmp := LimitForEachThread())
    openmp.user_api = "openmp"
    assert count_threads() == 4
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "2")
    assert count_threads() == 2


def test_a_limit_for_each_thread_is_set_in_every_helper_and_every_caller(eight_cores):
    def look(task):
        together.wait()
        seen.append(mkl.num_threads)

    def call_too():
        with borrow_blas_threads():
            seen.append(mkl.num_threads)
        seen.append(mkl.num_threads)

    eight_cores(mkl := LimitForEachThread())
    seen, together = [], threading.Barrier(4, timeout=60)
    with borrow_blas_threads() as workers:
        workers.run(look, range(4))
        (other := threading.Thread(target=call_too)).start()
        other.join()
    assert (seen, mkl.num_threads) == ([1, 1, 1, 1, 1, 4], 4)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_child_forked_during_another_threads_fit_gets_its_blas_threads_back():
    def fit():
        with borrow_blas_threads():
            turn.wait()
            turn.wait()

    allowed, turn = blas_threads(), threading.Barrier(2, timeout=60)
    (other := threading.Thread(target=fit)).start()
    turn.wait()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_child = pool.apply(blas_threads)
    turn.wait()
    other.join()
    assert in_child == allowed


@pytest.mark.skipif(sys.platform != "linux", reason="its workers must be forked, to find this module")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_the_workers_of_a_process_pool_take_one_thread_each(monkeypatch):
    for name in blas.LIMIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(blas, "cpu_count", lambda: max(blas_threads()))
    parallel = Parallel(2, backend=multiprocessing.get_context("fork"))
    assert parallel(delayed(count_threads)() for _ in range(2)) == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="it must be forked, to find this module")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_lone_daemon_process_takes_every_core(eight_cores):
    eight_cores()
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    (process := context.Process(target=lambda: answers.put(count_threads()), daemon=True)).start()
    assert answers.get(timeout=60) == 8
    process.join()


def test_an_abandoned_worker_starts_no_further_task():
    done = []
    with borrow_blas_threads(is_abandoned=lambda: len(done) >= 3) as workers, pytest.raises(CancelledError):
        workers.run(done.append, range(100), at_once=1)
    assert done == [0, 1, 2]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", [Laplacian(gamma=1), Normalized(Laplacian(gamma=1)) + 1.0])
def test_long_rows_are_compared_in_tiles_short_enough_for_ctrl_c(kernel, store, monkeypatch):
    def count_terms(matrix, A, B, term):
        terms.append(A.shape[0] * B.shape[0] * 1000)
        return np.zeros((A.shape[0], B.shape[0]))

    terms, X = [], store(np.tile([2.0, 0.0, 0.0, 0.0], (600, 1000)))
    monkeypatch.setattr(CoordinateSums, "_sums", count_terms)
    kernel(X, X)
    assert sum(terms) == 600 * 600 * 1000
    assert max(terms) < 2e7
