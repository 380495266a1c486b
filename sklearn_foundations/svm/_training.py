"""What a fit knows before it computes any kernel value."""

from dataclasses import dataclass

from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._types import Samples, Vector
from sklearn_foundations.kernels import Kernel


@dataclass(frozen=True)
class Training:
    """The checked input of a fit. None of it depends on C."""

    #: Not yet resolved; or "precomputed".
    kernel: Kernel | str
    samples: Samples
    rows: TrainingRows
    class_weight: Vector
    #: ``n_features_in_`` and ``feature_names_in_``, where they apply.
    columns: dict[str, object]

    @property
    def weights(self) -> Vector:
        """What C is multiplied by, for each merged row."""
        return self.rows.weights * self.class_weight[self.rows.labels]
