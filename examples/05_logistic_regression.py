"""The most likely w minimises the cross-entropy. Gradient descent and SGD both find it."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit as theta

from sklearn_foundations import LogisticClassifier
from sklearn_foundations.plots import LossCurveDisplay, plot_losses

rng = np.random.default_rng(0)
X, true_w = rng.normal(size=(500, 2)), np.array([2.0, -1.0])
y = np.where(rng.random(len(X)) < theta(X @ true_w), 1, -1)
plain = {"C": np.inf, "fit_intercept": False}

best = LogisticClassifier(**plain).fit(X, y)
likelihood = np.prod(theta(y * (X @ best.coef_[0])))
print(f"The labels were drawn with w = {true_w}, and are most likely under w = {best.coef_[0].round(2)}.")
print(f"Their likelihood is then {likelihood:.3g}.")
print(f"  -ln(likelihood) / N    {-np.log(likelihood) / len(X):.6f}")
print(f"  the least loss         {best.loss_curve_[-1]:.6f}\n")

w = np.zeros(2)
for _ in range(30):
    gradient = np.mean(theta(-y * (X @ w))[:, None] * -y[:, None] * X, axis=0)
    w -= 1.0 * gradient

budget = {"max_iter": 30, "tol": 0, **plain}
gd = LogisticClassifier(solver="gd", learning_rate=1.0, **budget).fit(X, y)
sgd = LogisticClassifier(solver="sgd", learning_rate=0.02, random_state=0, **budget).fit(X, y)
print(f"Gradient descent by hand gives the library's w: {np.allclose(w, gd.coef_[0])}")
print("A step of it reads every row, and so does an epoch of SGD. The loss after so many:")
for n_passes in (1, 3, 30):
    print(f"  {n_passes:2}   GD {gd.loss_curve_[n_passes]:.4f}   SGD {sgd.loss_curve_[n_passes]:.4f}")

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
plot_losses(ax=left)
right.axhline(best.loss_curve_[-1], color="gray", linestyle="dashed", label="the minimum")
LossCurveDisplay.from_estimator(gd, name="gradient descent, η = 1", ax=right)
LossCurveDisplay.from_estimator(sgd, name="SGD, η = 0.02", ax=right)
left.set(title="The logistic loss among the others")
right.set(title="Two ways to its minimum")
plt.show()
