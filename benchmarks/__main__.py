"""Run the suites: python -m benchmarks [suite ...] [--sets name ...]."""

import argparse
from pathlib import Path

from benchmarks import (
    data,
    explanations_suite,
    family_suite,
    kernel_learners_suite,
    kernel_suites,
    learners_suite,
    linear_suite,
    long_suite,
    other_suites,
    own_kernels_suite,
    pipeline_suite,
    shapes_suite,
    startup_suite,
    strings_suite,
    tables_suite,
    tune_suite,
    wide_suite,
    workers_suite,
    workloads_suite,
)
from benchmarks.chart import save_chart, save_shapes_chart
from benchmarks.contenders import RUN
from benchmarks.machine import describe_machine
from benchmarks.measure import TIMES

SUITES = {
    "fit": kernel_suites.fit,
    "predict": kernel_suites.predict,
    "multiclass": other_suites.multiclass,
    "small": other_suites.small,
    "sparse": other_suites.sparse,
    "callable": own_kernels_suite.own_kernels,
    "scale": other_suites.scale,
    "wide": wide_suite.wide,
    "fashion": wide_suite.fashion,
    "million": wide_suite.million,
    "workers": workers_suite.workers,
    "long": long_suite.long_fits,
    "memory": other_suites.memory,
    "startup": startup_suite.startup,
    "linear": linear_suite.linear,
    "squared": linear_suite.squared,
    "liblinear": linear_suite.liblinear,
    "family": family_suite.family,
    "tune": tune_suite.tune,
    "pipeline": pipeline_suite.pipeline,
    "shapes": shapes_suite.all_shapes,
    "workloads": workloads_suite.workloads,
    "family-shapes": shapes_suite.family,
    "learners": learners_suite.learners,
    "kernel-learners": kernel_learners_suite.kernel_learners,
    "explanations": explanations_suite.explanations,
    "tables": tables_suite.tables,
    "spectrum": strings_suite.spectrum,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default, all")
    parser.add_argument(
        "--sets", nargs="+", default=(), help="limit fit, predict, learners and the linear SVMs to these sets"
    )
    parser.add_argument(
        "--chart", type=Path, help="draw the ratios in this image file, and shapes.png beside it"
    )
    parser.add_argument("--no-peers", action="store_true", help="leave out the other libraries")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    if unknown := set(arguments.sets) - set(data.available()):
        parser.error(f"no such set: {', '.join(sorted(unknown))}; there are {', '.join(data.available())}")

    RUN.has_peers = not arguments.no_peers
    print(describe_machine())
    if data.folder() is None:
        print("FOUNDATIONS_DATA is not set, so these runs use bundled and generated data.")
    for name in arguments.suites or SUITES:
        print(f"\n{name}\n{'=' * len(name)}", flush=True)
        SUITES[name](tuple(arguments.sets))
    if arguments.chart:
        save_chart(TIMES, arguments.chart)
        if "SVC" in TIMES.get("shapes", ()):
            save_shapes_chart(TIMES, arguments.chart.with_name("shapes.png"))


if __name__ == "__main__":
    main()
