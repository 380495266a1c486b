"""The format of pickled estimators."""

from typing import Any

from sklearn.base import BaseEstimator

#: The layout of fitted attributes. A release that changes it must migrate older ones in `__setstate__`.
FORMAT_VERSION = 1


class VersionedEstimator(BaseEstimator):
    """An estimator whose `fit` records `_format_version`."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("_format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {state['_format_version']}, and this "
                f"release reads formats up to {FORMAT_VERSION}. Upgrade sklearn-foundations."
            )
        super().__setstate__(state)
