"""Least squares fits d + 1 directions of the noise: E_in = σ²(1 − (d + 1)/N), E_out = σ²(1 + (d + 1)/N).

Both are exact on average, if E_out is measured on the same rows with new noise.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_foundations import LeastSquaresRegressor
from sklearn_foundations.datasets import make_noisy_linear
from sklearn_foundations.theory import hat_matrix

D, SIGMA, N_TRIALS = 5, 0.5, 2000
X, y, target = make_noisy_linear(100, D, noise=SIGMA, random_state=0, return_target=True)

H = hat_matrix(np.column_stack([np.ones(len(X)), X]))
print(f"The fit is Hy: {np.allclose(LeastSquaresRegressor().fit(X, y).predict(X), H @ y)}")
print(f"H projects, HH = H: {np.allclose(H @ H, H)}")
print(f"Its trace is d + 1 = {H.trace():.0f}\n")

rng = np.random.default_rng(0)
sizes = np.array([6, 8, 12, 18, 25, 40, 60, 100])
e_in, e_out = [], []
for n in sizes:
    # Each trial is one column of targets, and one fit solves them all.
    seen, unseen = target(X[:n])[:, None] + rng.normal(0, SIGMA, size=(2, n, N_TRIALS))
    fitted = LeastSquaresRegressor().fit(X[:n], seen).predict(X[:n])
    e_in.append(np.mean((fitted - seen) ** 2))
    e_out.append(np.mean((fitted - unseen) ** 2))

print("    N   E_in  theory   E_out  theory")
for n, inside, outside in zip(sizes, e_in, e_out, strict=True):
    gap = SIGMA**2 * (D + 1) / n
    print(f"{n:5}  {inside:.3f}   {SIGMA**2 - gap:.3f}   {outside:.3f}   {SIGMA**2 + gap:.3f}")

_, ax = plt.subplots(layout="constrained")
N = np.linspace(sizes[0], sizes[-1], 200)
for name, errors, sign, symbol in (("E_out", e_out, 1, "+"), ("E_in", e_in, -1, "−")):
    (line,) = ax.plot(N, SIGMA**2 * (1 + sign * (D + 1) / N), label=f"σ²(1 {symbol} (d + 1)/N)")
    ax.plot(sizes, errors, "o", color=line.get_color(), label=f"{name}, measured")
ax.axhline(SIGMA**2, color="gray", linestyle="dashed", label="σ²")
ax.set(title="The learning curve of least squares", xlabel="rows N", ylabel="mean squared error")
ax.legend()
plt.show()
