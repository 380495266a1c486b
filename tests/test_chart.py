"""The pictures of the benchmarks can be drawn."""

from matplotlib.image import imread

from benchmarks.chart import save_chart, save_shapes_chart
from benchmarks.shapes_suite import PREDICTED_ROWS

PAIRS = [(2.0, 1.0), (0.001, 0.002)]


def test_each_peer_gets_a_row_and_our_own_variants_get_none(tmp_path):
    def height(*labels):
        save_chart({"fit": dict.fromkeys(labels, PAIRS)}, tmp_path / "speed.png")
        return len(imread(tmp_path / "speed.png"))

    assert height("SVC") == height("SVC", "ours", "grid of ours") < height("SVC", "intelex")


def test_the_shapes_are_drawn(tmp_path):
    suites = ["shapes", *(f"shapes, predict {n}" for n in PREDICTED_ROWS)]
    save_shapes_chart({suite: {"SVC": PAIRS} for suite in suites}, tmp_path / "shapes.png")
    assert imread(tmp_path / "shapes.png").std() > 0.0
