"""Why a model predicts what it does: by feature, overall and for one row, and by training sample."""

from sklearn_foundations.inspection._importances import feature_importances
from sklearn_foundations.inspection._influence import influential_samples
from sklearn_foundations.inspection._shapley import shapley_values

__all__ = ["feature_importances", "influential_samples", "shapley_values"]
