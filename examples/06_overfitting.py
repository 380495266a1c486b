"""A higher degree fits the training rows better, and past some point the test rows worse."""

import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sklearn_foundations import LeastSquaresClassifier
from sklearn_foundations.datasets import make_disc
from sklearn_foundations.plots import MarginDisplay, plot_complexity
from sklearn_foundations.theory import generalization_report

X_all, y_all = make_disc(2120, flip=0.1, random_state=0)
X, y, X_test, y_test = X_all[:120], y_all[:120], X_all[120:], y_all[120:]
models = {
    degree: make_pipeline(PolynomialFeatures(degree), LeastSquaresClassifier()).fit(X, y)
    for degree in (1, 2, 3, 4, 6, 8, 10)
}

print("degree  d_VC   E_in  E_test  VC bound")
for degree, model in models.items():
    report = generalization_report(model, X, y, X_test, y_test)
    errors = f"{report.training_error:.3f}   {report.test_error:.3f}"
    print(f"{degree:6}  {report.d_vc:4}  {errors}  {report.bounds['vc'].value:8.2f}")
print("\nThe truth is a circle, so degree 2 was the right guess:\n")
print(generalization_report(models[2], X, y, X_test, y_test))

_, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 4.3), layout="constrained")
for ax, degree in ((left, 2), (middle, 10)):
    MarginDisplay.from_estimator(models[degree], X, y, ax=ax)
    ax.set(title=f"degree {degree}", aspect="equal")
plot_complexity(models.values(), X, y, X_test, y_test, ax=right)
right.set(title="degrees 1 to 10")
plt.show()
