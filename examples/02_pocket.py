"""On noisy labels PLA never settles, so pocket keeps the best weights that it meets."""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_foundations import PocketClassifier
from sklearn_foundations.datasets import make_separable
from sklearn_foundations.plots import MarginDisplay, PathDisplay

X_all, y_all = make_separable(5200, margin=0.05, flip=0.1, random_state=3)
X, y, X_test, y_test = X_all[:200], y_all[:200], X_all[200:], y_all[200:]

pocket_errors, last_errors = [], []
for seed in range(50):
    pocket = PocketClassifier(max_updates=100, keep_path=True, random_state=seed).fit(X, y)
    last_scores = X_test @ pocket.coef_path_[-1] + pocket.intercept_path_[-1]
    pocket_errors.append(np.mean(pocket.predict(X_test) != y_test))
    last_errors.append(np.mean(np.where(last_scores > 0, 1, -1) != y_test))

print("A tenth of the labels are flipped, so no model can expect a test error below 0.1.")
print("Mean test error of 50 runs, after 100 updates:")
print(f"  the pocket's weights  {np.mean(pocket_errors):.3f}")
print(f"  PLA's last weights    {np.mean(last_errors):.3f}")

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
MarginDisplay.from_estimator(pocket, X, y, ax=left)
PathDisplay.from_estimator(pocket, X, y, ax=right)
left.set(title="The pocket's boundary")
right.set(title="The training error after each update")
plt.show()
