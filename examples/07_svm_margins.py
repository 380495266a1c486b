"""Hard and soft margins: the primal and the dual meet, and the KKT conditions sort the rows in three."""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_foundations import KernelSVC
from sklearn_foundations.datasets import make_separable
from sklearn_foundations.plots import MarginDisplay
from sklearn_foundations.theory import functional_margin, geometric_margin, losses

X, y = make_separable(60, margin=0.15, random_state=3)
hard = KernelSVC(kernel="linear", C=np.inf, tol=1e-8).fit(X, y)
print("Hard margin")
print(f"  1/|w|                      {hard.margin_[0]:.6f}")
print(f"  the nearest row's distance {geometric_margin(hard, X, y).min():.6f}\n")

C = 1.0
_, noisy = make_separable(60, margin=0.15, flip=0.1, random_state=3)
soft = KernelSVC(kernel="linear", C=C, tol=1e-8).fit(X, noisy)
w, margins = soft.coef_[0], functional_margin(soft, X, noisy)
alpha = np.zeros(len(X))
alpha[soft.support_] = np.abs(soft.dual_coef_[0])
signed = alpha * noisy

print(f"Soft margin, C = {C:g}, with {np.sum(noisy != y)} labels flipped")
print(f"  primal, from w             {w @ w / 2 + C * losses.hinge(margins).sum():.6f}")
print(f"  dual, from alpha           {alpha.sum() - signed @ (X @ X.T) @ signed / 2:.6f}")
print(f"  w = sum of alpha y x: {np.allclose(w, signed @ X)}")
print(f"  sum of alpha y = 0: {np.isclose(signed.sum(), 0)}")
for name, rows, claim, holds in (
    ("alpha = 0", alpha == 0, "y f(x) >= 1", margins >= 1 - 1e-6),
    ("0 < alpha < C", (alpha > 0) & (alpha < C), "y f(x) = 1", np.isclose(margins, 1)),
    ("alpha = C", alpha == C, "y f(x) <= 1", margins <= 1 + 1e-6),
):
    print(f"  all {rows.sum()} rows with {name} have {claim}: {holds[rows].all()}")

_, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
MarginDisplay.from_estimator(hard, X, y, ax=left)
MarginDisplay.from_estimator(soft, X, noisy, ax=right)
left.set(title="hard margin", aspect="equal")
right.set(title=f"soft margin, C = {C:g}", aspect="equal")
plt.show()
