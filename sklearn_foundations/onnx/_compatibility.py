"""What the export must know of scikit-learn's versions."""

from importlib import import_module

import sklearn
from sklearn import linear_model

SKLEARN_VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])
#: scikit-learn 1.10 has dropped these classes, which skl2onnx 1.20 asks for.
DROPPED = ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor")


def import_skl2onnx() -> None:
    """skl2onnx only files its converters under those classes, so empty ones serve, and only for a moment."""
    missing = {name: type(name, (), {}) for name in DROPPED if not hasattr(linear_model, name)}
    vars(linear_model).update(missing)
    try:
        import_module("skl2onnx")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{error}. To export models, install this package with its extra 'onnx'."
        ) from error
    finally:
        for name in missing:
            delattr(linear_model, name)
