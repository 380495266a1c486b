"""From an estimator's ``max_time``, ``verbose``, ``warm_start`` and callbacks to the monitor of its fit."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.callbacks import CallbackTask, callbacks_of, root_task
from sklearn_foundations._core.deadlines import Deadline
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.progress import StatusBar, relative
from sklearn_foundations._inputs.parameters import check_flags, check_positive


def deadline_of(estimator: Any) -> Deadline:
    max_time = getattr(estimator, "max_time", None)
    if max_time is not None:
        check_positive(max_time, "max_time, unless it is None,", allow_infinity=True)
    return Deadline.after(max_time)


def max_time_until(deadline: Deadline) -> float | None:
    """Even with no time left, a fit takes its one step."""
    return max(deadline.seconds_left, 1e-6) if deadline.is_set else None


@contextmanager
def monitored(
    estimator: Any, X: Any, y: Any, params: Mapping[str, Any], has_bar: bool = True, **metadata: Any
) -> Iterator[Monitor]:
    """Let the block be a whole fit. `params` are meant for callbacks, and `metadata` for the fit too."""
    name = type(estimator).__name__
    if params and not (callbacks_of(estimator) and get_config()["enable_metadata_routing"]):
        raise TypeError(
            f"{name}.fit() got an unexpected keyword argument {next(iter(params))!r}. It takes others than "
            "its own only for callbacks, after sklearn.set_config(enable_metadata_routing=True)."
        )
    check_flags(estimator, "verbose")
    monitor = Monitor(deadline_of(estimator), is_resumable=bool(getattr(estimator, "warm_start", False)))
    with root_task(estimator, X, y, {**params, **metadata}, max_subtasks=None) as root:
        iterations = _Iterations(root) if root else None
        monitor.call_back = iterations.advance if iterations else None
        if has_bar and estimator.verbose:
            monitor.bar = StatusBar(name, getattr(estimator, "max_time", None))
        try:
            yield monitor
        finally:
            # It refers to the fit's data, and to this monitor, which would keep them past the fit.
            monitor.snapshot = None
            if monitor.bar:
                monitor.bar.close()
        if iterations:
            iterations.current.end()
    if monitor.interrupt:
        raise monitor.interrupt


class _Iterations:
    """The subtasks of a fit. What follows its last iteration is one more."""

    def __init__(self, root: CallbackTask) -> None:
        self._root = root
        self.current = root.subtask("iteration").begin()

    def advance(self, snapshot: Callable[[], Any] | None) -> bool:
        must_stop = self.current.end(snapshot)
        self.current = self._root.subtask("iteration").begin()
        return must_stop


def out_of_time(name: str, gap: float = float("nan"), primal: float = 0.0) -> Warning:
    proof = f", with a duality gap of {relative(gap, primal)} of the objective" if gap < float("inf") else ""
    return ConvergenceWarning(
        f"{name} ran out of max_time{proof}. It keeps the best model so far. Raise max_time, or set "
        "warm_start=True so that each fit goes on from the last."
    )
