"""AutoSVC and AutoSVR, as graphs. Their steps are skl2onnx's to convert."""

from functools import cached_property

from sklearn.pipeline import Pipeline

from sklearn_foundations.onnx._graph import Tensor
from sklearn_foundations.onnx._predictor import Predictor


class Auto(Predictor):
    @cached_property
    def _svm(self) -> Predictor:
        *steps, (name, last) = self.model.pipeline_.steps
        if "read" in dict(steps):
            raise ValueError(
                f"This {type(self.model).__name__} reads a frame or text by a TableReader, which cannot be "
                "exported to ONNX. Fit it on an array of numbers, or ship it by pickle or skops."
            )
        return self.member(Pipeline([*steps, (name, getattr(last, "regressor_", last))]), self.inputs)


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
