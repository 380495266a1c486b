"""The guard on speed tells a loss from noise."""

from benchmarks.compare import compare


def readings(*pairs):
    return iter(pairs).__next__


def test_a_good_ratio_is_measured_once():
    found = compare("fit", readings((1.0, 1.1)))
    assert (found.ratio, found.is_loss) == (1 / 1.1, False)


def test_one_slow_reading_is_no_loss():
    assert not compare("fit", readings((1.0, 2.0), (1.0, 1.05))).is_loss


def test_a_slow_reading_that_repeats_is_a_loss():
    found = compare("fit", readings((1.0, 2.0), (1.0, 1.25), (1.0, 1.5)))
    assert (found.ratio, found.is_loss) == (0.8, True)


def test_a_slow_reading_of_the_commit_hides_no_loss():
    assert compare("fit", readings((1.0, 2.0), (3.0, 2.0), (3.0, 2.0))).is_loss
