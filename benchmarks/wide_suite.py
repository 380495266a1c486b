"""The suites for large fits: `wide` rows in float32, all of `fashion`, and a `million` rows."""

from functools import partial

import numpy as np

import sklearn_foundations as sf
from benchmarks import data
from benchmarks.contenders import OURS, contenders
from benchmarks.kernel_suites import CS, kernel_peers
from benchmarks.measure import Table, describe_methods, held_out_accuracy, measure_each, measure_fits
from benchmarks.memory import peak_in_mib
from benchmarks.objectives import svm_dual


def wide(chosen: tuple[str, ...]) -> None:
    kinds = contenders(sf.KernelSVC, kernel_peers())
    binary, many = data.wide_rows()
    for title, tasks in (("wide", binary), ("wide, 10 classes", many)):
        table = Table(title, "dual", "accuracy")
        for name, task in tasks.items():
            for C in CS:
                # SVC takes minutes over the binary problems.
                models = {
                    label: kind(C=C) for label, kind in kinds.items() if label != "SVC" or tasks is many
                }
                took = measure_fits(models, task)
                results = {
                    label: (took[label], [f"{svm_dual(model, task):.3f}", held_out_accuracy(model, task)])
                    for label, model in models.items()
                }
                table.add(name, C, results)
        table.summarise()


def fashion(chosen: tuple[str, ...]) -> None:
    if (task := data.fashion_mnist()) is None:
        return print("Fashion-MNIST is not installed, so this suite is left out.")
    kinds = contenders(sf.KernelSVC, kernel_peers())
    models = {label: kind(C=10) for label, kind in kinds.items() if label != "SVC"}
    took = measure_fits(models, task)
    predicting = measure_each({label: partial(model.predict, task.X_test) for label, model in models.items()})
    table = Table("fashion", "vectors", "accuracy")
    figures = {label: [str(len(one.support_)), held_out_accuracy(one, task)] for label, one in models.items()}
    table.add("fit", 10, {label: (took[label], figures[label]) for label in models})
    table.add("predict 10,000", 10, {label: (predicting[label], []) for label in models})


def million(chosen: tuple[str, ...]) -> None:
    task = data.checkerboard(np.random.default_rng(0), 10**6, flipped=0.02)
    X, y = task.X, task.y
    models = contenders(sf.KernelSVC(C=10, gamma=4))
    for model in models.values():
        model.fit(X[:20_000], y[:20_000])
    table, took = Table("million", "vectors", "dual", "violation"), {}
    for label, model in models.items():
        took |= measure_each({label: partial(model.fit, X, y)})
        if label == OURS:
            describe_methods(model)
            print(f"  The process has peaked at {peak_in_mib():.0f} MiB.")
    results = {
        label: (
            took[label],
            [
                str(len(one.support_)),
                *np.char.mod("%.7g", [one.certificate_.dual, one.certificate_.kkt_violation]),
            ],
        )
        for label, one in models.items()
    }
    table.add("checkerboard", 10, results)
