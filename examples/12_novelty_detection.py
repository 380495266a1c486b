"""A one-class SVM: ν lies between the share of outliers and the share of support vectors."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from sklearn_foundations import KernelOneClassSVM
from sklearn_foundations.plots import MarginDisplay

X, fresh = np.split(make_moons(600, noise=0.08, random_state=0)[0], 2)
strangers = np.random.default_rng(0).uniform([-2, -1.5], [3, 2], (300, 2))

_, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
for ax, nu in zip(axes, (0.02, 0.1, 0.4), strict=True):
    model = KernelOneClassSVM(nu=nu, gamma=3).fit(X)
    own, new, strange = (np.mean(model.predict(rows) == -1) for rows in (X, fresh, strangers))
    print(f"nu = {nu}: {own:.1%} are outliers, and {len(model.support_) / len(X):.1%} support vectors")
    print(f"  it rejects {new:.0%} of new rows of the same kind, and {strange:.0%} of uniform ones")
    MarginDisplay.from_estimator(model, X, ax=ax).ax_.set(title=f"ν = {nu}")
plt.show()
