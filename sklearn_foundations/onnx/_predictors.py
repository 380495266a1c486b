"""Which graph stands for which estimator.

skl2onnx's converters of wrappers mistake scores for probabilities, and votes or positions for labels. So a
wrapper that holds one of this package's estimators is written here, from the methods of its members.
"""

from typing import Any

from skl2onnx._parse import _parse_sklearn
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, RFECV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils.validation import check_is_fitted

import sklearn_foundations as sf
from sklearn_foundations.onnx import _auto, _ensembles, _models, _multiclass
from sklearn_foundations.onnx._calibration import Calibrated
from sklearn_foundations.onnx._foreign import Foreign
from sklearn_foundations.onnx._inputs import Inputs
from sklearn_foundations.onnx._nesting import OURS, is_chain, require_transformer, steps_of
from sklearn_foundations.onnx._predictor import Predictor
from sklearn_foundations.svm._base import KernelSVM

WRAPPERS: dict[type, type[Predictor]] = {
    OneVsRestClassifier: _multiclass.OneVsRest,
    OneVsOneClassifier: _multiclass.OneVsOne,
    CalibratedClassifierCV: Calibrated,
    MultiOutputRegressor: _ensembles.MultiOutputRegressor,
    ensemble.AdaBoostClassifier: _ensembles.AdaBoostClassifier,
    ensemble.AdaBoostRegressor: _ensembles.AdaBoostRegressor,
    ensemble.BaggingClassifier: _ensembles.BaggingClassifier,
    ensemble.BaggingRegressor: _ensembles.BaggingRegressor,
    ensemble.StackingClassifier: _ensembles.Stacking,
    ensemble.StackingRegressor: _ensembles.Stacking,
    ensemble.VotingClassifier: _ensembles.VotingClassifier,
    ensemble.VotingRegressor: _ensembles.VotingRegressor,
}


def predictor(model: Any, inputs: Inputs) -> Predictor:
    if type(model) in (RFE, RFECV):
        return predictor(model.estimator_, inputs.for_model(model).subset(model.get_support(indices=True)))
    if not is_chain(model):
        return _kind_of(model)(model, inputs.for_model(model), predictor)
    *transformers, last = steps_of(model)
    for step in transformers:
        require_transformer(step)
        inputs = Inputs(inputs.graph, list(_parse_sklearn(inputs.graph.scope, step, inputs.variables)))
    return predictor(last, inputs)


def _kind_of(model: Any) -> type[Predictor]:
    if type(model).__name__ == "_ConstantPredictor":
        return _multiclass.ConstantLabel
    if type(model) not in OURS:
        return WRAPPERS.get(type(model), Foreign)
    check_is_fitted(model)
    if isinstance(model, sf.AutoSVC | sf.AutoSVR):
        return _auto.AutoSVC if isinstance(model, sf.AutoSVC) else _auto.AutoSVR
    if isinstance(model, sf.KernelFeatures):
        return _models.Features
    if isinstance(model, sf.KernelOneClassSVM):
        return _models.OneClass
    return _models.SVM if isinstance(model, KernelSVM) else _models.Linear
