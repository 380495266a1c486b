"""Scale, choose C and γ by cross-validation, and compare with a linear SVM on rows that neither has seen."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sklearn_foundations import KernelSVC, PathSearchCV
from sklearn_foundations.plots import MarginDisplay, SearchDisplay
from sklearn_foundations.theory import generalization_report

X_all, y_all = make_moons(2200, noise=0.25, random_state=0)
X, X_test, y, y_test = train_test_split(X_all, y_all, train_size=200, random_state=0)

Cs = {"svm__C": [0.1, 1, 10, 100]}
searches = {}
for svm, grid in ((KernelSVC(), Cs | {"svm__gamma": [0.01, 0.1, 1, 10, 100]}), (LinearSVC(), Cs)):
    # Inside the Pipeline, the scaler never sees a fold's validation rows.
    search = PathSearchCV(Pipeline([("scale", StandardScaler()), ("svm", svm)]), grid, cv=3).fit(X, y)
    name = type(svm).__name__
    searches[name] = search
    print(f"{name}: test accuracy {search.score(X_test, y_test):.3f} at {search.best_params_}")

print()
print(generalization_report(searches["KernelSVC"], X, y, X_test, y_test))

_, (left, *others) = plt.subplots(1, 3, figsize=(14, 4.5), layout="constrained")
SearchDisplay.from_estimator(searches["KernelSVC"], ax=left)
left.set_title("The search for KernelSVC")
for ax, (name, search) in zip(others, searches.items(), strict=True):
    MarginDisplay.from_estimator(search, X, y, ax=ax)
    ax.set_title(name)
plt.show()
