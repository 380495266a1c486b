"""Support vector regression: only rows on or outside the tube count, and ν sets how many lie outside."""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_foundations import KernelNuSVR, KernelSVR
from sklearn_foundations.plots import MarginDisplay

rng = np.random.default_rng(0)
X = rng.uniform(-3, 3, (120, 1))
y = np.sinc(X[:, 0]) + 0.1 * rng.normal(size=120)

models = {
    "epsilon = 0.2": KernelSVR(C=10, gamma=1, epsilon=0.2),
    "nu = 0.2": KernelNuSVR(C=10, gamma=1, nu=0.2),
    "nu = 0.6": KernelNuSVR(C=10, gamma=1, nu=0.6),
}
_, axes = plt.subplots(1, len(models), figsize=(13, 4), layout="constrained", sharey=True)
for ax, (title, model) in zip(axes, models.items(), strict=True):
    errors = np.abs(y - model.fit(X, y).predict(X))
    epsilon = model.epsilon if isinstance(model, KernelSVR) else model.epsilon_
    print(
        f"{title}: the tube is +-{epsilon:.3f}, {np.mean(errors > epsilon + model.tol):.0%} of the rows lie "
        f"outside it, and {len(model.support_) / len(y):.0%} are support vectors"
    )
    MarginDisplay.from_estimator(model, X, y, ax=ax)
    ax.set_title(title.replace("epsilon", "ε").replace("nu", "ν"))
plt.show()
