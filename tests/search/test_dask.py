"""The search on a real cluster. It runs in a process of its own, so that a hang cannot outlast its limit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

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
