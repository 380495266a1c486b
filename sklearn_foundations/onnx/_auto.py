"""AutoSVC and AutoSVR, as graphs."""

from functools import cached_property

from sklearn_foundations.auto._targets import svm_within
from sklearn_foundations.onnx._encoding import encoded
from sklearn_foundations.onnx._graph import Tensor
from sklearn_foundations.onnx._predictor import Predictor


class Auto(Predictor):
    @cached_property
    def _svm(self) -> Predictor:
        steps = self.model.pipeline_.named_steps
        if "read" in steps:
            raise ValueError(
                f"This {type(self.model).__name__} reads a frame or text by a TableReader, which cannot be "
                "exported to ONNX. Fit it on an array of numbers, or ship it by pickle or skops."
            )
        svm = svm_within(steps["svm"])
        features = encoded(self.inputs.table(), steps["encode"])
        return self.member(svm, self.inputs.derived(features, svm.n_features_in_))


class AutoSVC(Auto):
    @cached_property
    def _probabilities(self) -> Tensor:
        return self._svm.predict_proba()

    def winners(self) -> Tensor:
        return self._probabilities.argmax()

    def predict_proba(self) -> Tensor:
        return self._probabilities


class AutoSVR(Auto):
    def predict(self) -> Tensor:
        transformer = self.model.pipeline_[-1].transformer_
        is_logarithm = self.model.best_params_["target"] == "log"
        scaler = transformer[-1] if is_logarithm else transformer
        values = self._svm.predict() * scaler.scale_ + scaler.mean_
        return values.apply("Exp") if is_logarithm else values
