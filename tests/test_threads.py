import threading
from concurrent.futures import CancelledError

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_foundations._threads import borrow_blas_threads, spans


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


def test_an_error_in_any_thread_reaches_the_caller():
    def fail_late(task):
        if task == 50:
            raise KeyError(task)

    with borrow_blas_threads() as workers, pytest.raises(KeyError):
        workers.run(fail_late, range(100))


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
