"""Searches and fits on a real cluster, in a process of their own, so that a hang cannot outlast its limit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from sklearn_foundations._plan.methods import Method
from tests.slow_kernel import assert_outcome

SECONDS = 240


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    command = [sys.executable, "-m", "tests.cluster", str(folder)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=os.environ) as process:
        try:
            assert process.wait(SECONDS) == 0
        except subprocess.TimeoutExpired:
            for descendant in psutil.Process(process.pid).children(recursive=True):
                descendant.kill()
            process.kill()
            raise
    return json.loads((folder / "report.json").read_text())


def test_the_search_uses_both_workers_and_gives_the_local_scores(report):
    assert len(report["undisturbed"]["scorers"]) == 2
    assert report["undisturbed"]["scores"] == report["local"]


def test_each_worker_receives_the_data_once(report):
    assert report["undisturbed"]["copies"] == [1, 1]


@pytest.mark.parametrize("moment", ["halfway", "both at once"])
def test_killing_a_worker_does_not_change_the_result(report, moment):
    assert report[moment]["killed"]
    assert report[moment]["scores"] == report["local"]


def test_a_pipelines_search_outlives_a_worker_that_dies_in_a_step(report):
    assert report["pipeline"] == {"scores": report["local pipeline"], "killed": True}


def test_a_fit_in_a_worker_does_not_wait_for_the_other_workers(report):
    assert report["nested"] == report["local nested"]


def test_one_fit_on_wide_rows_leaves_this_process_only_if_asked_and_if_it_is_large(report):
    assert {Method.REMOTE, Method.STORED_CHUNKS} <= set(report["wide"]["methods"])
    assert (
        report["wide"]["dual"]
        == report["small"]["dual"]
        == pytest.approx(report["wide, local"]["dual"], rel=1e-6)
    )
    assert Method.REMOTE not in report["small"]["methods"] + report["no jobs"]["methods"]


@pytest.mark.parametrize("fault", [None, "die", "raise", "interrupt"])
def test_one_fit_outlives_a_worker_and_an_error_leaves_no_task_running(report, fault):
    assert_outcome(report[f"fit, {fault}"], fault)
