import numpy as np

from rtdecode.preprocess import PreprocessSettings, build_space, reduce_run
from rtdecode.simulation.head import render_run


def render(signal, seed=0, person=0):
    return render_run(signal, np.random.default_rng(seed), person_seed=person)


def test_the_head_has_the_papers_grid_and_about_its_regions():
    data, affine = render(np.zeros((2, 345)))
    assert (data.shape, data.dtype) == ((64, 64, 26, 2), np.int16)
    assert 310 < build_space(data[..., 0], affine, PreprocessSettings()).n_regions < 380


def test_the_seeds_decide_everything():
    still = np.zeros((2, 345))
    np.testing.assert_array_equal(render(still)[0], render(still)[0])
    assert np.abs(render(still)[0] - render(still, person=1)[0]).mean() > 10


def test_nearly_every_source_shows_in_some_region():
    signal = np.random.default_rng(0).normal(0, 1, (120, 345))
    data, affine = render(signal)
    settings = PreprocessSettings()
    space = build_space(data[..., 0], affine, settings)
    regions, _ = reduce_run(space, settings, np.moveaxis(data, -1, 0), affine)
    best = np.corrcoef(signal.T, regions.T)[:345, 345:].max(axis=1)
    assert np.mean(best > 0.5) > 0.9
