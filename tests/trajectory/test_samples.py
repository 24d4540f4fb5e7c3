import numpy as np
import pytest
from numpy.testing import assert_allclose

from gustline import InputError, Trajectory
from gustline.trajectory.piecewise import peak

AMPLITUDES, RATES = np.array([8, 4, 4 / 3]), np.array([0.8, 1.6, 2.4])
TIMES = np.arange(2001) / 100


def wave(t, order=0):
    """A path that starts in motion, and accelerates at up to 12 m/s²."""
    return AMPLITUDES * RATES**order * np.sin(np.outer(t, RATES) + order * np.pi / 2)


def errors(path, orders):
    t = np.linspace(0, path.duration, 9001)
    return np.array([np.abs(path.evaluate(t, d)[:, :3] - wave(t, d)).max() for d in orders])


@pytest.mark.parametrize("interval", [0.001, 0.01, 0.05])
def test_exact_samples_are_followed_to_a_micron_from_the_first(interval):
    t = np.arange(0, 20, interval)
    path = Trajectory.from_samples(t + 1000, wave(t))
    assert (errors(path, range(4)) < [1e-6, 1e-4, 5e-3, 0.2]).all()


def test_a_long_record_becomes_few_pieces():
    t = np.arange(0, 1200, 0.01)
    path = Trajectory.from_samples(t, wave(t))
    assert errors(path, [0]) < 1e-6
    assert len(path.coefficients) < len(t) / 10


@pytest.mark.parametrize(
    ("spoil", "position", "acceleration"),
    [
        (lambda t: (t, wave(t).round(4)), 1e-4, 0.1),
        (lambda t: (t, wave(t).round(3)), 1e-3, 0.5),
        (lambda t: (t, wave(t) + np.random.default_rng(0).normal(0, 1e-3, (len(t), 3))), 3e-3, 1),
        (lambda t: ((t * 10 / 9).round(3), wave(t * 10 / 9)), 1e-4, 0.01),
    ],
    ids=["four decimals", "three decimals", "a millimetre of noise", "rounded times"],
)
def test_rounding_and_noise_do_not_become_accelerations(spoil, position, acceleration):
    assert (errors(Trajectory.from_samples(*spoil(TIMES)), [0, 2]) < [position, acceleration]).all()


def test_the_stairs_of_slow_rounded_motion_are_smoothed():
    assert peak(Trajectory.from_samples(TIMES, (wave(TIMES / 50) / 20).round(3)), 2) < 0.01


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_uneven_samples_with_a_gap(noise):
    generator = np.random.default_rng(1)
    t = np.append(0, np.sort(generator.uniform(0, 20, 2000)))
    t = t[(t < 8) | (t > 8.5)]
    path = Trajectory.from_samples(t, wave(t) + generator.normal(0, noise, (len(t), 3)))
    assert (errors(path, [0, 2]) < [3e-4 + 10 * noise, 2]).all()


def test_a_corner_disturbs_only_its_neighbourhood():
    positions = np.outer(np.abs(TIMES - 7.003), [np.pi / 3, 0, 0])
    path = Trajectory.from_samples(TIMES, positions)
    assert_allclose(path.evaluate(TIMES)[:, :3], positions, atol=5e-3)
    assert np.abs(path.evaluate(TIMES[np.abs(TIMES - 7) > 0.5], 2)).max() < 0.01


@pytest.mark.parametrize("count", range(2, 16))
@pytest.mark.parametrize("interval", [0.1, 0.5, 2.0])
def test_a_few_samples_are_passed_without_straying(count, interval):
    t = interval * np.arange(count)
    positions = np.outer(t, [np.pi / 3, 0, 0])
    path = Trajectory.from_samples(t, positions)
    assert_allclose(path.evaluate(t)[:, :3], positions, atol=1e-6)
    between = np.linspace(0, t[-1], 200)
    assert_allclose(path.evaluate(between)[:, 0], between * np.pi / 3, atol=0.4 * interval)


def test_sparse_samples_that_repeat_a_position_wait_there():
    path = Trajectory.from_samples([0, 2, 12, 13], [(0, 0, 0), (1, 0, 0), (1, 0, 0), (1, 1, 0)])
    assert_allclose(path.evaluate(np.linspace(2, 12, 50)), [[1, 0, 0, 0]] * 50, atol=1e-9)


@pytest.mark.parametrize(
    ("times", "x"),
    [
        ([0, 0.1, 5, 5.2, 20], [0, 0.1, 3, 3.1, 0]),
        ([0, 0.5, 1, 1.5, 2, 2.5, 12, 30], [0, 0.5, 1, 1, 2, 2, 3, 0]),
        ([0, *(TIMES + 10), 60], [0, *np.sin(TIMES), np.sin(20)]),
    ],
)
def test_very_uneven_times_do_not_swing_the_path_wide(times, x):
    path = Trajectory.from_samples(times, np.outer(x, [1, 0, 0]))
    assert_allclose(path.evaluate(times)[:, 0], x, atol=5e-3)
    between = np.linspace(0, path.duration, 3000)
    assert_allclose(path.evaluate(between)[:, 0], np.interp(between, times, x), atol=0.9)


def test_wrapped_yaw_is_unwrapped():
    path = Trajectory.from_samples(TIMES, wave(TIMES), yaw=np.angle(np.exp(1j * TIMES)))
    assert_allclose(path.evaluate(TIMES, 1)[:, 3], 1, atol=1e-6)


def test_one_sample_or_a_repeated_row_is_plain():
    assert_allclose(Trajectory.from_samples([4], [(1, 2, 3)]).evaluate(0.5), [1, 2, 3, 0])
    t = np.sort(np.append(TIMES, 3.0))
    assert errors(Trajectory.from_samples(t, wave(t)), [0]) < 1e-6


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([0, 2, 1], r"times\[2\].*sort"),
        ([0, 1, 1], r"times\[2\]"),
        ([0, np.nan, 1], r"times\[1\].*finite"),
        ([0, 1], "one time for each"),
        ([0, 1e9, 2e9], "seconds"),
    ],
)
def test_bad_times_are_named(times, words):
    with pytest.raises(InputError, match=words):
        Trajectory.from_samples(times, np.eye(3))
