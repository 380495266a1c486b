"""Which features does a kernel model use, and why did it make one prediction?"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_foundations import LeastSquaresRegressor
from sklearn_foundations.inspection import feature_importances, influential_samples, shapley_values

diabetes = load_diabetes(scaled=False)
names = np.array(diabetes.feature_names)
X, X_test, y, y_test = train_test_split(diabetes.data, diabetes.target, random_state=1)
model = make_pipeline(StandardScaler(), LeastSquaresRegressor(kernel="rbf")).fit(X, y)
print(f"Kernel ridge predicts a year's advance of diabetes with an R2 of {model.score(X_test, y_test):.2f}.")

importances = feature_importances(model, X)
print(f"Redrawing {names[importances.argmax()]} moves its predictions most.")

patient = X_test[[model.predict(X_test).argmax()]]
result = shapley_values(model, patient, background=X[:100])
values = result.values[0]
highest = model.predict(patient)[0]
print(f"Its highest prediction is {highest:.0f}, where the average is {result.base_values[0]:.0f}.")
print(f"The features' Shapley values add up to the difference, {values.sum():.0f}.")
print(f"The training rows that add most to it are {influential_samples(model, patient, n=3).indices[0]}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
order = importances.argsort()
left.barh(names[order], importances[order])
left.set(title="All predictions", xlabel="share of importance")
order = np.abs(values).argsort()
labels = [f"{name} = {value:.3g}" for name, value in zip(names, patient[0], strict=True)]
right.barh(np.array(labels)[order], values[order], color=np.where(values[order] > 0, "tab:red", "tab:blue"))
right.axvline(0, color="black", linewidth=0.8)
right.set(title="The highest prediction", xlabel="Shapley value, in the target's units")
plt.show()
