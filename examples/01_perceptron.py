"""PLA ends on separable data, because w turns towards a separator faster than it grows."""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_foundations import KernelSVC, PLAClassifier
from sklearn_foundations.datasets import make_separable
from sklearn_foundations.plots import PathDisplay
from sklearn_foundations.theory import perceptron_bound

X, y = make_separable(100, margin=0.05, random_state=3)
pla = PLAClassifier(keep_path=True).fit(X, y)
print(f"PLA made {pla.n_updates_} updates. The bound R^2/rho^2 allows {perceptron_bound(X, y):.1f}.")

# With x0 = 1 in each row, a separator is a vector u with u.z > 0 for every z = y x.
Z = y[:, None] * np.column_stack([X, np.ones(len(X))])
R = np.linalg.norm(Z, axis=1).max()
# The best one is the hard-margin SVM between these rows and their mirror images.
svm = KernelSVC(kernel="linear", C=np.inf, tol=1e-8).fit(np.vstack([Z, -Z]), np.repeat([1, -1], len(Z)))
u = svm.coef_[0] / np.linalg.norm(svm.coef_)
rho = (Z @ u).min()

w = np.column_stack([pla.coef_path_, pla.intercept_path_])
T = np.arange(len(w))
progress, length = w @ u, np.linalg.norm(w, axis=1)
print(f"R = {R:.3f} and rho = {rho:.4f}, so R^2/rho^2 = {(R / rho) ** 2:.1f}.")
print("After each number T of updates,")
print(f"  w.u >= rho T:       {np.all(progress >= rho * T - 1e-9)}")
print(f"  |w|^2 <= T R^2:     {np.all(length**2 <= T * R**2 + 1e-9)}")
print("And w.u <= |w|, so rho T <= sqrt(T) R: T cannot pass R^2/rho^2.")

_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
PathDisplay.from_estimator(pla, X, y, ax=left)
right.plot(T, R * np.sqrt(T), "k--", label="R √T")
right.plot(T, length, label="‖w‖")
right.plot(T, progress, label="w·u")
right.plot(T, rho * T, "k:", label="ρ T")
left.set(title="The boundary after some of the updates")
right.set(title="ρ T ≤ w·u ≤ ‖w‖ ≤ R √T", xlabel="updates T", ylabel="length")
right.legend()
plt.show()
