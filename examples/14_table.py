"""A model of a table with text, dates and missing cells, in one line; and how sure it is."""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_foundations import AutoSVR

rng = np.random.default_rng(0)
n = 900
area = rng.uniform(30, 200, n)
town = rng.choice(["Ayr", "Ely", "Rye"], n)
days = rng.integers(0, 3000, n)
price = 2000 * area * np.where(town == "Ely", 1.8, 1) * (1 + days / 9000) * rng.lognormal(0, 0.1, n)
columns = {
    "area": np.where(rng.random(n) < 0.02, None, area),
    "town": town,
    "sold": (np.datetime64("2015-01-01") + days).astype(str),
    "door number": rng.integers(1, 200, n),
}
X = np.column_stack([column.astype(object) for column in columns.values()])

model = AutoSVR().fit(X[:600], price[:600])

predicted = model.predict(X[600:])
lower, upper = model.predict_interval(X[600:]).T
is_inside = (lower <= price[600:]) & (price[600:] <= upper)
print(f"On flats that it has not seen, AutoSVR has an R2 of {model.score(X[600:], price[600:]):.2f}.")
print(f"It chose a {model.best_params_['kernel']} kernel and a {model.best_params_['target']} target.")
print(f"Its 90% intervals hold {is_inside.mean():.0%} of their prices.")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.vlines(predicted / 1000, lower / 1000, upper / 1000, color="lightgrey", label="90% interval")
left.scatter(predicted / 1000, price[600:] / 1000, s=6, zorder=2, label="true price")
left.set(title="New flats", xlabel="predicted price, in thousands", ylabel="price, in thousands")
left.legend()
right.barh(list(columns), model.feature_importances_)
right.invert_yaxis()
right.set(title="What the model uses", xlabel="share of importance")
plt.show()
