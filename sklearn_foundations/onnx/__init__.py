"""Importing this module lets skl2onnx's ``to_onnx`` take the package's estimators. See :doc:`shipping`."""

from sklearn_foundations.onnx._compatibility import import_skl2onnx as _import_skl2onnx

__all__: list[str] = []

_import_skl2onnx()

from sklearn_foundations.onnx._converters import register as _register  # noqa: E402

_register()
