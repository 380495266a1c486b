"""The names that the manual's API reference shows, with their parameters, as plain data."""

import inspect
import re
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

PACKAGE = "sklearn_foundations"
REFERENCE = Path(__file__).parents[2] / "docs" / "api.rst"
MODULES = re.findall(r"automodule:: (\S+)", REFERENCE.read_text())


def public_signatures():
    """Map each dotted name to its parameters, or to None if it cannot be called."""
    found = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = parameters(value)
            found |= members(value, path) if inspect.isclass(value) else {}
    for name, result in results().items():
        found |= members(type(result), name)
    return found


def results():
    """Return one of each kind of object that programs get back, and whose class they cannot import."""
    kernels, theory = import_module(f"{PACKAGE}.kernels"), import_module(f"{PACKAGE}.theory")
    X, y = [[0.0], [1.0]], [0, 1]
    mercer = kernels.check_mercer("precomputed", [[0, 1], [1, 0]])
    metric = kernels.check_metric(lambda A, B: A - B.T, X)
    report = theory.generalization_report(import_module(PACKAGE).PLAClassifier().fit(X, y), X, y)
    return {
        "check_mercer()": mercer,
        "check_mercer().witness": mercer.witness,
        "check_metric()": metric,
        "check_metric().witness": metric.witness,
        "generalization_report()": report,
        "generalization_report().bounds[]": report.bounds["vc"],
    }


def members(kind, path):
    """What scikit-learn adds to a class changes with its version, so only the package's own members count."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith(PACKAGE)]
    names = {name for base in ours for name in vars(base) if not name.endswith("_request")}
    names -= inspect.signature(kind).parameters.keys()
    names |= {"score"} & set(dir(kind))
    names |= {field.name for field in fields(kind)} if is_dataclass(kind) else set()
    public = sorted(name for name in names if name == "__call__" or not name.startswith("_"))
    return {f"{path}.{name}": parameters(getattr(kind, name, None)) for name in public}


def parameters(function):
    if not callable(function):
        return None
    return [
        [name, parameter.kind.name, None if parameter.default is parameter.empty else repr(parameter.default)]
        for name, parameter in inspect.signature(function).parameters.items()
        if not name.startswith("_")
    ]


def breaks(old, new):
    """Return why some call that suited the parameters `old` would fail, or mean another thing, with `new`."""
    if old is None or new is None:
        return [] if old == new else ["is called, or is no longer called"]
    faults = []
    for position, (name, kind, default) in enumerate(old):
        now = next((entry for entry in new if entry[0] == name), None)
        if now is None:
            faults.append(f"lost {name}")
        elif kind != "KEYWORD_ONLY" and (
            now[1] != kind or ("POSITIONAL" in kind and new.index(now) != position)
        ):
            faults.append(f"moved {name}")
        elif default not in (None, now[2]):
            faults.append(f"changed the default of {name}")
    known = {name for name, _, _ in old}
    required = (name for name, kind, default in new if default is None and not kind.startswith("VAR"))
    return faults + [f"now requires {name}" for name in required if name not in known]
