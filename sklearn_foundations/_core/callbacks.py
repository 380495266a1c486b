"""scikit-learn's callbacks, in the versions that have them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:
    CallbackSupportMixin = type("NoCallbackSupport", (), {})

CallbackSupport: Any = CallbackSupportMixin
BEGIN = "on_fit_task_begin"
END = "on_fit_task_end"


def callbacks_of(estimator: Any) -> Any:
    """scikit-learn has no public way to read them."""
    return getattr(estimator, "_skl_callbacks", ())


def with_callback_routes(estimator: Any, router: MetadataRouter) -> MetadataRouter:
    if not callbacks_of(estimator):
        return router
    hooks = MethodMapping().add(caller="fit", callee=BEGIN).add(caller="fit", callee=END)
    return router.add(callback=callbacks_of(estimator), method_mapping=hooks)


@dataclass(frozen=True)
class CallbackTask:
    """A part of a fit, whose beginning and end the callbacks hear of."""

    estimator: Any
    context: Any
    #: The training data, or functions that return them.
    X: Any
    y: Any
    #: By hook.
    metadata: Mapping[str, Mapping[str, Any]]

    def subtask(self, name: str, **options: Any) -> Self:
        return replace(self, context=self.context.subcontext(task_name=name, **options))

    def begin(self) -> Self:
        self.context.call_on_fit_task_begin(**self._arguments(BEGIN))
        return self

    def end(self, snapshot: Callable[[], Any] | None = None) -> bool:
        """Say whether a callback asks to stop. `snapshot` is called only if one wants a fitted estimator."""
        # Replacing the whole state leaves nothing of an earlier fit in the callbacks' copy.
        attributes = snapshot and (lambda: {"__dict__": dict(vars(snapshot()))})
        return self.context.call_on_fit_task_end(**self._arguments(END), reconstruction_attributes=attributes)

    @contextmanager
    def around(self, inner: Any | None) -> Iterator[None]:
        """Let the block be this task. An `inner` estimator that it fits gets the propagated callbacks."""
        with nullcontext() if inner is None else self.context.propagate_callback_context(inner):
            self.begin()
            try:
                yield
            finally:
                self.end()

    def _arguments(self, hook: str) -> dict[str, Any]:
        return {"estimator": self.estimator, "X": self.X, "y": self.y, "metadata": self.metadata[hook]}


@contextmanager
def root_task(
    estimator: Any, X: Any, y: Any, metadata: Mapping[str, Any], max_subtasks: int | None
) -> Iterator[CallbackTask | None]:
    """Let the block be an estimator's whole fit. Yield None if it has no callbacks."""
    if not callbacks_of(estimator):
        yield None
        return
    given = {name: value for name, value in metadata.items() if value is not None}
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, "fit", **given)["callback"]
        by_hook = {hook: routed[hook] for hook in (BEGIN, END)}
    else:
        weights = {name: value for name, value in given.items() if name == "sample_weight"}
        by_hook = dict.fromkeys((BEGIN, END), weights)
    try:
        context = estimator._init_callback_context(max_subtasks=max_subtasks)
        task = CallbackTask(estimator, context, X, y, by_hook).begin()
        yield task
        task.end((lambda: estimator) if getattr(estimator, "refit", True) else None)
    finally:
        # The public way to tear the callbacks down is to leave a method that has this decorator.
        with_callbacks(lambda estimator: None)(estimator)
