import pickle

import numpy as np
import pytest
from sklearn.svm import SVC

from sklearn_foundations.datasets import make_disc, make_noisy_linear, make_separable

GENERATORS = [make_separable, make_disc, make_noisy_linear]


@pytest.mark.parametrize(("d", "margin"), [(1, 0.05), (2, 0.3), (5, 20.0)])
def test_the_widest_margin_is_the_chosen_one_or_a_little_more(d, margin):
    X, y = make_separable(2000, d, margin=margin, random_state=d)
    widest = 1 / np.linalg.norm(SVC(kernel="linear", C=1e6, tol=1e-6).fit(X, y).coef_)
    assert margin <= widest < margin + 0.01


def test_both_classes_occur_among_two_rows():
    for seed in range(30):
        X, y, target = make_separable(2, margin=0, random_state=seed, return_target=True)
        assert sorted(y) == [-1, 1]
        np.testing.assert_array_equal(target(X), y)


@pytest.mark.parametrize("generator", [make_separable, make_disc])
@pytest.mark.parametrize("flip", [0, 0.2, 1])
def test_noise_turns_its_share_of_labels_and_moves_no_row(generator, flip):
    clean_X, clean_y = generator(10_000, random_state=0)
    X, y, target = generator(10_000, flip=flip, random_state=0, return_target=True)
    np.testing.assert_array_equal(X, clean_X)
    np.testing.assert_array_equal(target(X), clean_y)
    assert np.mean(y != clean_y) == pytest.approx(flip, abs=4 * np.sqrt(flip * (1 - flip) / 10_000))


def test_the_disc_is_the_courses_and_is_balanced_in_any_dimension():
    X, y = make_disc(1000, random_state=0)
    np.testing.assert_array_equal(y, np.sign(0.6 - X[:, 0] ** 2 - X[:, 1] ** 2))
    for d in (1, 2, 3, 100):
        assert abs(make_disc(4000, d, random_state=0)[1].mean()) < 0.1


def test_least_squares_recovers_the_linear_target_and_its_noise():
    X, y, target = make_noisy_linear(20_000, 3, noise=2.0, random_state=0, return_target=True)
    design = np.column_stack([X, np.ones(len(X))])
    fitted = design @ np.linalg.lstsq(design, y, rcond=None)[0]
    assert np.sqrt(np.mean((fitted - target(X)) ** 2)) < 0.06
    assert (y - fitted).std() == pytest.approx(2.0, rel=0.02)


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_seed_fixes_the_rows_and_the_target(generator):
    X, y, target = generator(np.int32(50), np.int8(3), random_state=np.int64(7), return_target=True)
    assert (X.shape, y.shape) == ((50, 3), (50,))
    np.testing.assert_array_equal(generator(50, 3, random_state=np.random.RandomState(7))[1], y)
    assert not np.array_equal(generator(50, 3, random_state=8)[0], X)
    other_target = pickle.loads(pickle.dumps(generator(9, 3, random_state=7, return_target=True)[2]))
    np.testing.assert_array_equal(other_target(X.tolist()), target(X))
    with pytest.raises(ValueError, match="takes 3"):
        target(X[:, :2])


@pytest.mark.parametrize(
    ("generator", "name", "value"),
    [
        *[(generator, "n_samples", 0) for generator in GENERATORS],
        (make_disc, "n_features", 1.5),
        (make_disc, "flip", 10),
        (make_disc, "random_state", -1),
        (make_separable, "flip", -0.1),
        (make_separable, "margin", -1),
        (make_noisy_linear, "noise", np.nan),
    ],
)
def test_an_argument_out_of_range_is_named(generator, name, value):
    with pytest.raises(ValueError, match=name):
        generator(**{name: value})
