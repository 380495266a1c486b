"""The `pipeline` suite: PathSearchCV on whole Pipelines, beside GridSearchCV of scikit-learn's learners."""

from typing import Any

from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import sklearn_foundations as sf
from benchmarks import data
from benchmarks.contenders import contenders
from benchmarks.data import Task
from benchmarks.measure import Table
from benchmarks.tune_suite import CS, FOLDS, GAMMAS_TIMES_D, compare_searches

PEER = "GridSearchCV"
#: For each kind of set: our learner, and its peer.
LEARNERS = {
    "narrow": ("KernelSVC", svm.SVC),
    "wide": ("KernelSVC", svm.SVC),
    "regression": ("KernelSVR", svm.SVR),
    "text": ("LinearSVMClassifier", svm.LinearSVC),
}


def pipeline(chosen: tuple[str, ...]) -> None:
    sets = data.for_pipelines()
    for kind, named in sets.items():
        print(f"\n{kind}")
        table = Table(f"pipeline, {kind}", "best score", "off ours by")
        for name, task in named.items():
            compare_searches(table, name, task, searches(kind, task.X.shape[1]))
        table.summarise()
    _other_learners(next(iter(sets["narrow"].values())))


def searches(kind: str, n_features: int) -> dict[str, Any]:
    ours, peer = LEARNERS[kind]
    step, folds = TfidfTransformer() if kind == "text" else StandardScaler(), FOLDS
    grid = {"svm__C": CS, "svm__gamma": [scale / n_features for scale in GAMMAS_TIMES_D]}
    if kind == "regression":
        grid = {"svm__C": CS[1:-1], "svm__gamma": grid["svm__gamma"][1:]}
        folds = KFold(5, shuffle=True, random_state=0)
    elif kind == "text":
        grid = {"svm__C": [C / 10 for C in CS]}

    def search(tool: Any, learner: Any, n_jobs: int | None = None) -> Any:
        return tool(Pipeline([("scale", step), ("svm", learner())]), grid, cv=folds, n_jobs=n_jobs)

    def own(n_jobs: int | None = None) -> Any:
        return search(sf.PathSearchCV, getattr(sf, ours), n_jobs)

    peers = {"ours, n_jobs=-1": own(-1), PEER: search(GridSearchCV, peer, -1)}
    return contenders(own(), peers)


def _other_learners(task: Task) -> None:
    """Both searches get the same estimator and the same `n_jobs`."""
    print("\nother learners")
    depths, neighbours = {"max_depth": [1, 2, 3, 4, 6, 8]}, {"knn__n_neighbors": [1, 3, 9, 27]}
    steps = [("scale", StandardScaler()), ("reduce", PCA(5)), ("knn", KNeighborsClassifier())]
    cases = {
        "tree": (DecisionTreeClassifier(random_state=0), depths),
        "forest": (RandomForestClassifier(20, random_state=0), depths),
        "neighbours": (Pipeline(steps), neighbours),
        "swapped steps": (Pipeline(steps), {"scale": [StandardScaler(), None], "reduce": [PCA(3), PCA(6)]}),
    }
    table = Table("pipeline, other learners", "best score", "off ours by")
    for name, case in cases.items():
        for n_jobs in (1, -1):
            settings = {"cv": FOLDS, "n_jobs": n_jobs}
            own = sf.PathSearchCV(*case, **settings)
            both = contenders(own, {PEER: GridSearchCV(*case, **settings)})
            compare_searches(table, f"{name}, {n_jobs}", task, both)
    table.summarise()
