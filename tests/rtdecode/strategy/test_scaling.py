import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from rtdecode import strategy
from rtdecode.strategy.scaling import feature_scales
from streams.errors import InputError


@pytest.mark.parametrize("mean", [0, 3, -20])
def test_undoes_a_change_of_units(mean):
    values = np.random.default_rng(0).normal(mean, 1, (200, 1))
    assert feature_scales(values / [1, 70.3, 1e-3], "abc") == pytest.approx([1, 70.3, 1e-3])


def test_minimises_the_symmetrised_divergence():
    features = np.random.default_rng(0).normal([5, 0.2], [3, 0.02], (500, 2))

    def divergence(p, q):
        return np.log(q.std() / p.std()) + (p.var() + (p.mean() - q.mean()) ** 2) / (2 * q.var())

    size, brightness = features.T
    best = minimize_scalar(
        lambda c: divergence(size, c * brightness) + divergence(c * brightness, size),
        bounds=(1, 500),
    )
    assert feature_scales(features, "ab")[1] == pytest.approx(best.x, rel=1e-4)


def test_scaled_fits_do_not_depend_on_the_units():
    trials = strategy.simulate("SPK-S-NB-L", experiment=1, subjects=1, trials=200).people["1"]
    raw = {"1": trials._replace(features=trials.features / [1, 70.3])}
    expected = strategy.fit({"1": trials}, scale_features=True).values("nll")
    assert strategy.fit(raw, scale_features=True).values("nll") == pytest.approx(expected, abs=0.01)
    assert "--scale-features" in strategy.fit(raw).notes[0]


def test_a_constant_feature_is_refused():
    with pytest.raises(InputError, match="of b never varies"):
        feature_scales(np.array([[1, 0.1], [2, 0.1], [3, 0.1]]), "ab")
