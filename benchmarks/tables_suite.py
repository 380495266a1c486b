"""The `tables` suite: AutoSVC and AutoSVR on raw tables, beside default gradient boosting."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets, ensemble
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sklearn_foundations as sf
from benchmarks import data
from benchmarks.measure import measure

FILES = ("ames", "attrition", "churn", "credit", "hotels", "jobs")
ARCHIVES = ("spam", "magic", "letter", "cal_housing", "diamonds")
BUNDLED = {"cancer": datasets.load_breast_cancer, "diabetes": datasets.load_diabetes}
REGRESSIONS = ("ames", "hotels", "cal_housing", "diamonds", "diabetes")
#: The method was designed without these.
SET_ASIDE = ("credit", "hotels", "magic", "cancer")
N_SPLITS = 3
MOST_ROWS = 8000
#: HistGradientBoosting takes no more categories. A column with more goes in by its sorted codes.
MOST_CATEGORIES = 255


def load(name: str) -> tuple[Any, Any]:
    import pandas as pd

    root = data.folder()
    if name in BUNDLED or root is None:
        X, y = BUNDLED[name](return_X_y=True)
    elif name in FILES:
        frame = pd.read_csv(root / "tables" / f"{name}.csv.gz")
        return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    else:
        with np.load(root / f"{name}.npz") as arrays:
            X, y = arrays["X"].astype(float), arrays["y"]
    return pd.DataFrame(X).add_prefix("x"), np.log(y.astype(float)) if name == "diamonds" else y


def contenders(X: Any, is_regression: bool) -> Iterator[tuple[str, Any, Any]]:
    """Yield each name, its model, and the table in the form that the model needs."""
    import catboost

    text = list(X.select_dtypes(exclude="number"))
    yield "ours", sf.AutoSVR() if is_regression else sf.AutoSVC(), X
    typed = X.astype(dict.fromkeys(text, "category"))
    typed = typed.assign(**{one: typed[one].cat.codes for one in text if X[one].nunique() > MOST_CATEGORIES})
    kind = (
        ensemble.HistGradientBoostingRegressor if is_regression else ensemble.HistGradientBoostingClassifier
    )
    yield "boosting", kind(random_state=0), typed
    filled = X.fillna(dict.fromkeys(text, "missing"))
    kind = catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier
    yield "CatBoost", kind(cat_features=text, verbose=False, allow_writing_files=False), filled
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
    )
    svr = TransformedTargetRegressor(sf.KernelSVR(), transformer=StandardScaler())
    yield "SVM", make_pipeline(encoder, svr if is_regression else sf.KernelSVC()), filled


def figures(model: Any, X: Any, y: Any, seed: int, is_regression: bool) -> list[float]:
    """Return the error, the seconds of the fit, and the log loss or the coverage."""
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = np.split(order, [min(int(0.6 * len(y)), MOST_ROWS)])
    start = time.perf_counter()
    model.fit(X.iloc[train], y[train])
    seconds = time.perf_counter() - start
    new, truth = X.iloc[test], y[test]
    predicted = np.ravel(model.predict(new))
    error = np.sqrt(np.mean((predicted - truth) ** 2)) if is_regression else np.mean(predicted != truth)
    if hasattr(model, "predict_interval"):
        lower, upper = model.predict_interval(new).T
        return [error, seconds, np.mean((lower <= truth) & (truth <= upper))]
    has_loss = hasattr(model, "predict_proba")
    return [error, seconds, log_loss(truth, model.predict_proba(new)) if has_loss else np.nan]


def tables(chosen: tuple[str, ...]) -> None:
    names = chosen or ((*FILES, *ARCHIVES, *BUNDLED) if data.folder() else tuple(BUNDLED))
    warnings.simplefilter("ignore")
    sf.AutoSVC().fit(*load("cancer"))
    found = {name: _on_table(name) for name in names}
    parts: dict[str, Callable[[str], bool]] = {"all": bool, "set aside": SET_ASIDE.__contains__}
    for title, is_in in parts.items():
        rows = [row for name, row in found.items() if is_in(name)]
        for label in rows[0] if rows else ():
            error = np.exp(np.mean([np.log(row[label][0] / row["boosting"][0]) for row in rows]))
            seconds = np.mean([row[label][1] for row in rows])
            print(f"{title}, {label}: {error:.3f} of boosting's error, {seconds:.1f} s")
    if data.folder() and not chosen:
        all_of_diamonds()


def all_of_diamonds() -> None:
    X, y = load("diamonds")
    for label, model, table in contenders(X, is_regression=True):
        if label in ("ours", "CatBoost"):
            took = measure(partial(model.fit, table, y))
            print(f"all of diamonds, {label}: {took.seconds:.1f} s and {took.peak_mib:.0f} MiB", flush=True)


def _on_table(name: str) -> dict[str, Any]:
    X, y = load(name)
    is_regression = name in REGRESSIONS
    runs: dict[str, list[list[float]]] = {}
    for seed in range(N_SPLITS):
        for label, model, table in contenders(X, is_regression):
            runs.setdefault(label, []).append(figures(model, table, y, seed, is_regression))
    row = {label: np.mean(own, axis=0) for label, own in runs.items()}
    ratios = ", ".join(
        f"{label} {own[0] / row['boosting'][0]:.2f} in {own[1]:.1f} s" for label, own in row.items()
    )
    if is_regression:
        print(f"{name}: {ratios}; coverage {row['ours'][2]:.1%}", flush=True)
    else:
        print(
            f"{name}: {ratios}; log loss {row['ours'][2] / row['boosting'][2]:.2f} of boosting's", flush=True
        )
    return row
