"""Estimators of other packages that stand beside this package's in a wrapper. skl2onnx converts them."""

from functools import cached_property

import numpy as np
from skl2onnx._parse import _parse_sklearn
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.svm import LinearSVC

from sklearn_foundations.onnx._graph import Tensor
from sklearn_foundations.onnx._kernels import linear
from sklearn_foundations.onnx._options import set_options
from sklearn_foundations.onnx._predictor import Predictor, labels_of

LINEAR_CLASSIFIERS = (LinearSVC, LogisticRegression, RidgeClassifier, SGDClassifier)
#: With these options, a classifier's two outputs are those of ``predict`` and ``predict_proba``.
PLAIN_OUTPUTS = ("zipmap", "raw_scores", "nocl", "output_class_labels")


class Foreign(Predictor):
    @cached_property
    def _outputs(self) -> list[Tensor]:
        graph = self.inputs.graph
        options = {name: False for name in PLAIN_OUTPUTS if graph.container.has_options(self.model, name)}
        set_options(graph.scope, self.model, options)
        set_options(graph.container, self.model, options)
        inputs = (
            self.inputs
            if len(self.inputs.variables) == 1
            else self.inputs.subset(np.arange(self.inputs.width))
        )
        return [
            Tensor(graph, one.full_name) for one in _parse_sklearn(graph.scope, self.model, inputs.variables)
        ]

    def winners(self) -> Tensor:
        if not is_classifier(self.model):
            self.refuse("labels")
        return self._outputs[0].reshape(-1, 1).apply("Equal", labels_of(self.model)).as_numbers().argmax()

    def predict(self) -> Tensor:
        return self._outputs[0].as_numbers().apply("Flatten", axis=1)

    def predict_proba(self) -> Tensor:
        return self._outputs[1].as_numbers()

    def decision_function(self) -> Tensor:
        """skl2onnx's raw scores differ from this method's in sign, shape or meaning, by the estimator."""
        if type(self.model) not in LINEAR_CLASSIFIERS:
            self.refuse("decision_function")
        coef = self.model.coef_.reshape(-1, self.inputs.width).astype(np.float64)
        return linear(self.inputs, coef) + np.asarray(self.model.intercept_, dtype=np.float64)
