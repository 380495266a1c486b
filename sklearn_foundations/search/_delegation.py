"""The methods that a fitted search passes on to its best estimator."""

from collections.abc import Callable
from typing import Any

from sklearn.model_selection import GridSearchCV
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.types import Samples

DOCSTRING = """Call ``{name}`` of ``best_estimator_``. It needs ``refit``.

        Parameters
        ----------
        X : samples
            Whatever that method takes.
        """


def require_refit(search: Any, name: str) -> None:
    if not search.refit:
        raise AttributeError(
            f"This {type(search).__name__} has `refit=False`, so it keeps no model and has no {name}. Pass "
            "refit=True, or fit an estimator with best_params_."
        )


def best_attribute(search: Any, name: str) -> Any:
    """Before a fit, the estimator that was given shows which methods there will be."""
    require_refit(search, name)
    return getattr(getattr(search, "best_estimator_", search.estimator), name)


def diagram(search: Any) -> Any:
    """Return a notebook's diagram of ``best_estimator_``, or before a fit, of ``estimator``.

    scikit-learn has no public way to say what a diagram shows. It calls this only while it has this hook.
    """
    return GridSearchCV._sk_visual_block_(search)


def delegated(name: str) -> Callable[..., Any]:
    def method(self: Any, X: Samples) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__ = name
    method.__qualname__ = f"PathSearchCV.{name}"
    method.__doc__ = DOCSTRING.format(name=name)
    return available_if(lambda search: best_attribute(search, name) is not None)(method)
